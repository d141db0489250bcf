import pytest

from moorage.apis.batch import JOB
from moorage.apis.core import NAMESPACE
from moorage.apis.flavor import RESOURCE_FLAVOR
from moorage.apis.kueue import CLUSTER_QUEUE, LOCAL_QUEUE, WORKLOAD
from moorage.apis.pod_defaults import LIMIT_RANGE, PRIORITY_CLASS, RUNTIME_CLASS
from moorage.controllers.queues.event_handlers import track_changes
from tests import queue_builders as build
from tests.moorage.controllers.queues.helpers import with_metadata

WAITING = build.workload("w", cpu=3)
CONDITIONS = {"conditions": [{"type": "Admitted", "status": "False"}]}


def edited(raw):
    return with_metadata(raw, generation=2)


@pytest.fixture
def tracked(env, queues, syncer, scheduler):
    env.put(WORKLOAD, WAITING)
    with track_changes(scheduler, queues, syncer, lambda: None):
        scheduler.sync()
        scheduler.take_changes()
        yield scheduler


CHANGES = {
    "Workload spec": (WORKLOAD, edited(WAITING), True),
    "Workload conditions": (WORKLOAD, WAITING | {"status": CONDITIONS}, False),
    "quota": (CLUSTER_QUEUE, edited(build.cluster_queue(cpu=4)), True),
    "queue status": (CLUSTER_QUEUE, build.cluster_queue(cpu=2) | {"status": {}}, False),
    "flavor": (RESOURCE_FLAVOR, edited(build.flavor(pool="a")), True),
    "its LocalQueue": (LOCAL_QUEUE, edited(build.local_queue()), True),
    "another LocalQueue": (LOCAL_QUEUE, build.local_queue("other"), False),
    "namespace labels": (NAMESPACE, build.namespace(paid="yes"), True),
    "its LimitRange": (LIMIT_RANGE, build.limit_range(cpu=1), True),
    "a LimitRange elsewhere": (LIMIT_RANGE, build.limit_range("shop", cpu=1), False),
    "RuntimeClass": (RUNTIME_CLASS, build.runtime_class("vm", cpu=1), True),
    "PriorityClass": (PRIORITY_CLASS, build.priority_class("high", 9), True),
    "a Job without a grant": (JOB, build.job(), False),
}


@pytest.mark.parametrize("case", CHANGES)
def test_a_pending_workload_is_read_again_only_after_a_relevant_change(env, tracked, case):
    kind, changed, relevant = CHANGES[case]
    env.put(kind, changed)
    tracked.sync()
    assert bool(tracked.take_changes().waiting) == relevant


def test_a_started_job_uses_quota_until_it_is_deleted_whatever_happens_to_its_workload(
    env, tracked
):
    def admitted():
        tracked.sync()
        return tracked.quota.admitted_count["team"]

    its_workload = build.job_workload(build.admission())
    env.put(JOB, build.started_job())
    assert admitted() == 1
    env.put(WORKLOAD, its_workload)
    assert admitted() == 1
    env.remove(WORKLOAD, its_workload)
    assert admitted() == 1
    env.put(JOB, build.job(uid="recreated"))
    assert admitted() == 0


def test_no_change_is_tracked_after_the_block(env, queues, syncer, scheduler):
    with track_changes(scheduler, queues, syncer, lambda: None):
        scheduler.sync()
    env.put(WORKLOAD, WAITING)
    env.put(JOB, build.started_job())
    assert scheduler.synced
