import asyncio

import pytest

from moorage.apis.core import POD
from moorage.controllers.queues.room import track_room
from moorage.rules.pod_summary import summarize
from tests.builders import pod


@pytest.mark.usefixtures("queues")
async def test_a_pod_that_leaves_a_node_wakes_the_queues_and_a_bind_does_not(
    env, syncer, scheduler, monkeypatch
):
    timers = []
    monkeypatch.setattr(asyncio.get_running_loop(), "call_later", lambda *each: timers.append(each))
    with track_room(scheduler, syncer, lambda: None):
        bound = pod(nodeName="n", cpu=1)
        env.cache.pods.put(summarize(bound))
        assert len(timers) == 0
        env.remove(POD, bound.to_json())
        assert len(timers) == 1
    monkeypatch.undo()
