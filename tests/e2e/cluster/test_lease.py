import asyncio
import time

import pytest

from moorage.apis.base import Key
from moorage.apis.core import CONFIG_MAP
from moorage.cluster.client import connect
from moorage.cluster.errors import ApiError, NotLeader
from moorage.cluster.lease import LEASE, LEASE_NAME, Election
from tests.e2e.cluster.objects import config_map
from tests.e2e.harness.proxy import Proxy
from tests.moorage.tasks import eventually, running

SECONDS = 3
# So long that only a handover explains a new leader.
FOREVER = 300

pytestmark = pytest.mark.slow


class Candidate:
    def __init__(self, name, client, namespace, story, seconds):
        self.election = Election(client, namespace, name, seconds=seconds)
        self.client = client.fenced(self.election)
        self._name, self._story = name, story

    def standing(self):
        return running(self.election.run(self._lead))

    async def _lead(self):
        self._story.append(f"{self._name} leads")
        try:
            await asyncio.Future()
        finally:
            self._story.append(f"{self._name} stops")


@pytest.fixture
def story():
    return []


@pytest.fixture
async def candidate(cluster, client, namespace, story):
    """Only `a` goes through the proxy."""
    async with connect(cluster.kubeconfig) as direct:
        yield lambda name, seconds=SECONDS: Candidate(
            name, client if name == "a" else direct, namespace, story, seconds
        )


def lease(kube, namespace):
    return kube.get(LEASE, LEASE_NAME, namespace)["spec"]


async def test_one_of_several_simultaneous_candidates_leads(candidate, story):
    elections = [candidate(name, FOREVER).election for name in "abcd"]
    won = await asyncio.gather(*(election._claim() for election in elections))
    assert sum(won) == sum(election.leading for election in elections) == 1


async def test_a_leader_that_stops_hands_over_at_once(candidate, story, kube, namespace):
    async with candidate("a", FOREVER).standing():
        await eventually(lambda: story)
    async with candidate("b").standing():
        await eventually(lambda: story == ["a leads", "a stops", "b leads"])
        assert lease(kube, namespace)["leaseTransitions"] == 1


async def test_a_leader_that_is_cut_off_stops_before_the_next_starts(
    candidate, story, proxy, namespace
):
    a = candidate("a")
    async with a.standing():
        await eventually(lambda: story)
        async with candidate("b").standing():
            with proxy.intercepting(lambda _: Proxy.NEVER_ANSWER):
                await eventually(lambda: "b leads" in story)
                assert not a.election.leading
            await eventually(lambda: "a stops" in story)
            with pytest.raises(NotLeader):
                await a.client.create(CONFIG_MAP, config_map("late", namespace))
            assert await a.client.get(CONFIG_MAP, Key(namespace, "late")) is None
        await eventually(lambda: story.count("a leads") >= 2)


async def test_a_lease_expires_by_the_local_clock(candidate, story, kube, namespace):
    spec = {
        "holderIdentity": "x",
        "leaseDurationSeconds": 2,
        "renewTime": "2001-01-01T00:00:00.000000Z",
    }
    kube.create(LEASE.stub(Key(namespace, LEASE_NAME)) | {"spec": spec})
    started = time.monotonic()
    async with candidate("b").standing():
        await eventually(lambda: story)
    assert time.monotonic() - started >= 2


async def test_a_deleted_lease_is_made_again_by_its_holder(candidate, story, kube, namespace):
    async with candidate("a", 15).standing():
        await eventually(lambda: story)
        b = candidate("b", 15).election
        assert not await b._claim()
        kube.delete(LEASE, LEASE_NAME, namespace)
        assert not await b._claim()
        await eventually(lambda: kube.find(LEASE, LEASE_NAME, namespace))
        assert (lease(kube, namespace)["holderIdentity"], story) == ("a", ["a leads"])


async def test_a_write_of_unknown_outcome_delays_releasing_the_lease(
    candidate, story, proxy, namespace
):
    a = candidate("a", 6)
    async with a.standing():
        await eventually(lambda: story)
        proxy.intercept = lambda call: Proxy.LOSE_REPLY if "configmaps" in call.path else None
        started = time.monotonic()
        with pytest.raises(ApiError):
            await a.client.create(CONFIG_MAP, config_map("a", namespace))
    (write,) = (call for call in proxy.calls if "configmaps" in call.path)
    timeout = float(write.query["timeout"].removesuffix("s"))
    assert timeout < 6 / 3
    assert proxy.calls[-1].method == "PUT" and proxy.calls[-1].at - started >= timeout


async def test_a_lease_that_lapsed_before_the_start_is_taken_at_the_first_try(
    candidate, kube, namespace
):
    assert await candidate("a", 1).election._claim()
    assert not await candidate("b").election._claim()
    for name in map(str, range(200)):
        # Each candidate is new, so it has seen no time pass.
        if await candidate(name).election._claim():
            break
        await asyncio.sleep(0.05)
    assert lease(kube, namespace)["holderIdentity"] == name
