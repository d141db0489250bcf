import asyncio
import gc
from contextlib import suppress

import pytest
from prometheus_client import REGISTRY

from moorage.apis.kueue import WORKLOAD
from moorage.cluster.informer import Informer
from moorage.controllers.queues.manager import run_queues
from moorage.rules.queues.scheduler import QueueScheduler
from tests.moorage.controllers.queues.helpers import written
from tests.moorage.tasks import eventually
from tests.queue_builders import admission, workload


def gauge(name, **labels):
    return REGISTRY.get_sample_value(name, {"cluster_queue": "team", **labels})


@pytest.fixture
def run(env, queues, syncer, start, monkeypatch):
    """Start the controllers, with `on_list` called in place of listing the Workloads again."""

    def run(on_list=lambda: None):
        async def catch_up(informer):
            await asyncio.sleep(0)
            if informer is queues.workloads:
                on_list()

        monkeypatch.setattr(Informer, "catch_up", catch_up)
        return start(run_queues(env.context, queues, syncer, pods_ready_seconds=0, lease_seconds=0))

    return run


async def test_a_new_leader_counts_admissions_that_its_watch_had_not_delivered(env, run):
    env.put(WORKLOAD, workload("waiting", cpu=2))
    run(lambda: env.put(WORKLOAD, workload("earlier", cpu=1, spec={"admission": admission()})))
    await eventually(lambda: ("PATCH", "workloads/waiting/status") in written(env))
    assert ("PATCH", "workloads/waiting") not in written(env)


async def test_the_controllers_restart_after_a_crash(env, run):
    env.put(WORKLOAD, workload("w", cpu=1))
    env.client.replies.append(RuntimeError("a bug"))
    run()
    await eventually(lambda: ("PATCH", "workloads/w") in written(env))


async def test_the_gauges_are_exported_only_while_the_controllers_run(env, run):
    running = workload("running", cpu="1500m", spec={"admission": admission()})
    env.put(WORKLOAD, running, workload("big", cpu=3))
    task = run()
    await eventually(lambda: gauge("kueue_pending_workloads", status="inadmissible") == 1)
    quota = {"cohort": "", "resource": "cpu", "flavor": "default"}
    assert gauge("kueue_admitted_active_workloads") == 1
    assert gauge("kueue_cluster_queue_status", status="active") == 1
    assert gauge("moorage_queue_usage", **quota) == 1.5
    assert gauge("moorage_queue_quota", bound="min", **quota) == 2
    assert gauge("moorage_queue_quota", bound="max", **quota) is None
    task.cancel()
    await eventually(task.done)
    assert gauge("kueue_admitted_active_workloads") is None


async def test_no_scheduler_outlives_its_term_as_leader(queues, run):
    for _ in range(3):
        task = run()
        await eventually(lambda: gauge("kueue_admitted_active_workloads") == 0)
        task.cancel()
        with suppress(asyncio.CancelledError):
            await task
    await asyncio.sleep(0)
    gc.collect()
    schedulers = (each for each in gc.get_objects() if type(each) is QueueScheduler)
    assert [each for each in schedulers if each.view is queues.view] == []
