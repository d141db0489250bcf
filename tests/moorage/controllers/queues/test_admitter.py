import asyncio

import pytest
from prometheus_client import REGISTRY

from moorage.apis.base import Key
from moorage.apis.kueue import CLUSTER_QUEUE, WORKLOAD
from moorage.cluster.errors import ApiError, Conflict, NotLeader
from moorage.controllers.queues.admitter import Admitter
from moorage.controllers.queues.finalizers import QueueFinalizers
from tests.moorage.controllers.queues.helpers import (
    as_reply,
    with_finalizer,
    with_metadata,
    written,
)
from tests.moorage.tasks import eventually
from tests.queue_builders import FINISHED, admission, cluster_queue, workload

A, B = workload("a", cpu=2), workload("b", cpu=2)
A_ADMITTED = with_metadata(workload("a", cpu=2, spec={"admission": admission()}), generation=2)
ADMIT_A, ADMIT_B = ("PATCH", "workloads/a"), ("PATCH", "workloads/b")
FENCE_A = ("PATCH", "workloads/a/status")


def admissions():
    labels = {"cluster_queue": "team"}
    return REGISTRY.get_sample_value("kueue_admitted_workloads_total", labels) or 0


@pytest.fixture
def run(env, queues, syncer, scheduler, start):
    """Start the loop on these Workloads. The queue already has its finalizer."""
    env.put(CLUSTER_QUEUE, with_finalizer(cluster_queue(cpu=2)))

    def run(*workloads, replies=(), reporters=()):
        env.put(WORKLOAD, *workloads)
        env.client.replies.extend(replies)
        finalizers = QueueFinalizers(env.context, queues, scheduler)
        start(Admitter(env.context, queues, scheduler, finalizers).run(syncer, *reporters))

    return run


@pytest.fixture
def idle(scheduler):
    return lambda: scheduler.synced and not scheduler.cohorts_to_try


async def test_the_admission_is_conditional_on_the_version_that_was_read(env, queues, run):
    before = admissions()
    run(A)
    await eventually(lambda: admissions() == before + 1)
    version = {"resourceVersion": queues.workloads[Key("lab", "a")].resource_version}
    [patch] = env.client.writes
    assert patch.body == {"metadata": version, "spec": {"admission": admission()}}


async def test_the_queue_gets_its_finalizer_before_the_first_admission(env, run):
    env.put(CLUSTER_QUEUE, cluster_queue(cpu=2))
    run(A)
    await eventually(lambda: ADMIT_A in written(env))
    assert written(env) == [("PATCH", "clusterqueues/team"), ADMIT_A]


async def test_quota_is_not_given_twice_while_the_cache_lacks_the_admission(env, run, idle):
    run(A, B)
    await eventually(lambda: written(env) and idle())
    assert written(env) == [ADMIT_A]
    env.put(WORKLOAD, A_ADMITTED)
    await eventually(idle)
    assert written(env) == [ADMIT_A]
    env.put(WORKLOAD, A_ADMITTED | {"status": FINISHED})
    await eventually(lambda: written(env) == [ADMIT_A, ADMIT_B])


async def test_after_a_conflict_the_workload_is_read_and_tried_again(env, scheduler, run):
    run(A, replies=[Conflict(409, "changed"), as_reply(A, 77)])
    await eventually(lambda: written(env) == [ADMIT_A, ADMIT_A])
    assert env.client.writes[1].body["metadata"] == {"resourceVersion": "77"}
    assert not scheduler.backing_off


@pytest.mark.parametrize("error", [ApiError(403, "a policy says no"), NotLeader("lease lost")])
async def test_a_write_that_was_certainly_not_stored_frees_the_quota(env, run, error):
    run(A, B, replies=[error])
    await eventually(lambda: ADMIT_B in written(env))
    assert written(env) == [ADMIT_A, ADMIT_B]


async def test_a_refused_admission_is_tried_again(env, run):
    run(A, replies=[ApiError(403, "a policy says no")])
    await eventually(lambda: written(env) == [ADMIT_A, ADMIT_A])


async def test_an_unanswered_admission_keeps_its_quota_until_a_status_write_is_stored(env, run):
    run(A, B, replies=[ApiError(0, "timeout"), ApiError(503, "away"), as_reply(A)])
    await eventually(lambda: ADMIT_B in written(env))
    assert written(env) == [ADMIT_A, FENCE_A, FENCE_A, ADMIT_B]
    assert len({each.body["metadata"]["resourceVersion"] for each in env.client.writes[:3]}) == 1


async def test_an_unanswered_admission_that_was_stored_is_counted_once(env, scheduler, run, idle):
    before = admissions()
    run(A, B, replies=[ApiError(0, "timeout"), Conflict(409, "changed"), as_reply(A_ADMITTED)])
    await eventually(lambda: admissions() > before and idle())
    assert written(env) == [ADMIT_A, FENCE_A]
    assert (admissions() - before, scheduler.quota.admitted_count["team"]) == (1, 1)


async def test_at_most_32_writes_are_in_flight(env, scheduler, run, monkeypatch):
    answered, call, in_flight = asyncio.Event(), env.client.call, []

    async def slow_call(*arguments, **options):
        in_flight.append(len(scheduler.assumed) - len(env.client.writes))
        await answered.wait()
        return await call(*arguments, **options)

    monkeypatch.setattr(env.client, "call", slow_call)
    run(*(workload(f"w{n}", cpu="10m") for n in range(40)))
    await eventually(lambda: len(in_flight) >= 32)
    answered.set()
    await eventually(lambda: len(written(env)) == 40)
    assert max(in_flight) == 32


async def test_a_workload_that_does_not_fit_is_reported_and_not_written(env, run):
    reported = []
    run(workload("big", cpu=3), reporters=[lambda changes: reported.extend(changes.waiting)])
    await eventually(lambda: reported)
    assert (reported, written(env)) == ([Key("lab", "big")], [])
