"""Order, cohorts, inactive queues, and the quota of assumed Workloads."""

import dataclasses
from unittest import mock

import pytest

from moorage.apis.base import Key
from moorage.apis.kueue import ARRIVAL
from moorage.cluster.informer import InvalidObject
from moorage.rules.queues import cycle
from moorage.rules.queues.reports import queue_status, why_waiting
from moorage.rules.queues.scheduler import QueueScheduler
from tests.builders import NOW
from tests.queue_builders import (
    InMemoryQueues,
    admission,
    cluster_queue,
    flavor,
    local_queue,
    namespace,
    workload,
)

DELETED = {"deletionTimestamp": NOW}


def with_metadata(raw, **metadata):
    return raw | {"metadata": raw["metadata"] | metadata}


def aged(name, second, arrival=None, **arguments):
    annotations = {} if arrival is None else {ARRIVAL: str(arrival)}
    raw = workload(name, **{"cpu": 1, **arguments})
    return with_metadata(raw, creationTimestamp=NOW.replace(second=second), annotations=annotations)


def running(name, queue, cpu):
    return workload(name, queue=queue, cpu=cpu, spec={"admission": admission(queue)})


def reason_of(cluster, name):
    return why_waiting(cluster.sync(), cluster.key(name))


@pytest.mark.parametrize("strict", [True, False])
def test_order_is_priority_then_age_then_arrival(strict):
    cluster = InMemoryQueues(cluster_queue(cpu=9, memory=9, strict=strict))
    cluster.put(aged("f", 3), aged("g", 3), aged("e", 2, 20), aged("d", 2, 10, memory=1))
    cluster.put(aged("c", 1), aged("h", 0, priority=-1), aged("b", 9, priority=1))
    assert [each.key.name for each in cluster.sync().backlog.queues["team"]] == list("bcdefgh")
    assert cluster.admit() == list("bcdefgh")


@pytest.mark.parametrize(("strict", "expected"), [(True, []), (False, ["small"])])
@pytest.mark.parametrize("head", [{"cpu": 3}, {"gpu": 1}])
def test_a_head_that_does_not_fit_blocks_only_a_strict_queue(strict, expected, head):
    cluster = InMemoryQueues(cluster_queue(cpu=2, strict=strict), workload("big", **head))
    cluster.put(workload("small", cpu=1))
    assert cluster.admit() == expected
    if strict:
        assert "waits behind other Workloads" in reason_of(cluster, "small").message
        cluster.delete("Workload", "big")
        assert cluster.admit() == ["small"]


def test_a_namespace_mismatch_never_blocks():
    cluster = InMemoryQueues(
        cluster_queue(cpu=2, strict=True, selector={"matchLabels": {"paid": "yes"}})
    )
    cluster.put(namespace("shop", paid="yes"), local_queue("team", "shop"))
    cluster.put(workload("outsider", cpu=1), workload("member", "shop", cpu=1))
    assert cluster.admit() == ["member"]
    cluster.put(namespace("lab", paid="yes"))
    assert cluster.admit() == ["outsider"]


@pytest.mark.parametrize(
    ("objects", "reason", "text"),
    [
        ([], "Inadmissible", "LocalQueue lab/team does not exist"),
        ([local_queue()], "Inadmissible", "ClusterQueue team does not exist"),
        ([cluster_queue(cpu={"default": 1, "gone": 1})], "Inadmissible", "is named gone"),
        ([with_metadata(cluster_queue(cpu=1), **DELETED)], "Inadmissible", "being deleted"),
        ([cluster_queue(cpu=1, selector=None)], "Pending", "has no namespaceSelector"),
        ([cluster_queue(cpu=1), workload("w", cpu=-1)], "Inadmissible", "may not be negative"),
        ([cluster_queue(cpu=1), workload("w", count=0)], "Inadmissible", "at least 1"),
    ],
)
def test_a_workload_that_cannot_compete_for_quota_says_why(objects, reason, text):
    cluster = InMemoryQueues(workload("w", cpu=1), *objects)
    assert cluster.admit() == []
    assert reason_of(cluster, "w").reason == reason
    assert text in reason_of(cluster, "w").message


@pytest.mark.parametrize(
    ("own", "peer", "peer_uses", "most"),
    [(2, 3, 0, 5), ((2, 4), 3, 0, 4), (0, 3, 1, 2), (2, 3, 4, 1), (2, {"other": 3}, 0, 2)],
)
def test_borrowing_stops_at_max_and_at_the_cohorts_total(own, peer, peer_uses, most):
    cluster = InMemoryQueues(flavor("other"), cluster_queue(cpu=own, cohort="c"))
    cluster.put(cluster_queue("peer", cpu=peer, cohort="c"), cluster_queue("stranger", cpu=99))
    cluster.put(running("theirs", "peer", peer_uses), *(workload(f"w{n}", cpu=1) for n in range(9)))
    assert len(cluster.admit()) == most


def test_in_a_cohort_heads_that_need_no_borrowing_go_first_then_older_ones():
    cluster = InMemoryQueues(
        *(cluster_queue(q, cpu=n, cohort="c") for q, n in [("a", 0), ("b", 0), ("c", 3)])
    )
    cluster.put(aged("urgent", 2, queue="a", priority=9), aged("old", 1, queue="b"))
    cluster.put(aged("owner", 3, queue="c"))
    assert cluster.admit() == ["owner", "old", "urgent"]


def test_an_inactive_queue_lends_nothing_and_keeps_its_admitted_workloads():
    cluster = InMemoryQueues(cluster_queue(cpu=1, cohort="c"), workload("w", cpu=2))
    cluster.put(cluster_queue("peer", cpu={"default": 5, "late": 0}, cohort="c"))
    cluster.put(running("theirs", "peer", 3))
    assert cluster.admit() == []
    assert cluster.scheduler.quota.admitted_count["peer"] == 1
    cluster.put(flavor("late"))
    assert cluster.admit() == ["w"]
    status = queue_status(cluster.sync(), cluster.scheduler.quota.queues["team"], (), NOW).to_json()
    assert status["usedResources"] == {"cpu": {"default": {"total": "2", "borrowing": "1"}}}
    assert (status["pendingWorkloads"], status["admittedWorkloads"]) == (0, 1)


def test_an_assumed_workload_uses_quota_until_its_write_is_known_to_have_failed():
    cluster = InMemoryQueues(cluster_queue(cpu=1), workload("a", cpu=1), workload("b", cpu=1))
    first = cluster.reserve()
    cluster.scheduler.mark_dirty(cluster.key("a"))
    assert cluster.reserve() is None
    cluster.edit("a", priority=0)
    second = cluster.reserve()
    assert (second.workload.name, second is first) == ("a", False)
    cluster.scheduler.forget(first)
    assert cluster.reserve() is None
    cluster.store(second)
    cluster.scheduler.forget(second)
    assert cluster.reserve() is None


@pytest.mark.parametrize(("strict", "expected"), [(True, []), (False, ["b"])])
def test_a_workload_that_is_backing_off_blocks_only_a_strict_queue(strict, expected):
    cluster = InMemoryQueues(
        cluster_queue(cpu=1, strict=strict), workload("a", cpu=1), workload("b", cpu=1)
    )
    assumed = cluster.reserve()
    cluster.scheduler.backing_off[cluster.key("a")] = "denied"
    cluster.scheduler.forget(assumed)
    assert cluster.admit() == expected
    assert reason_of(cluster, "a").message == "denied"


def test_a_strict_queue_writes_one_admission_at_a_time_and_lends_nothing_meanwhile():
    cluster = InMemoryQueues(cluster_queue(cpu=2, strict=True, cohort="c"))
    cluster.put(cluster_queue("peer", cpu=0, cohort="c"), workload("borrower", queue="peer", cpu=1))
    cluster.put(workload("a", cpu=1), workload("b", cpu=1))
    first = cluster.reserve()
    assert cluster.reserve() is None
    cluster.store(first)
    assert cluster.admit() == ["b"]


def test_an_admitted_workload_that_cannot_be_read_frees_no_quota():
    cluster = InMemoryQueues(
        cluster_queue(cpu=4, cohort="c"), cluster_queue("peer", cpu=1, cohort="c")
    )
    cluster.put(workload("own", cpu=1), workload("borrower", queue="peer", cpu=2))
    cluster.put(workload("modest", queue="peer", cpu=1))
    key = Key("lab", "broken")
    unreadable = {key: InvalidObject(running("broken", "team", "lots"), "cpu: not a quantity")}
    cluster.scheduler = QueueScheduler.of(
        dataclasses.replace(cluster.view, unreadable_workloads=unreadable)
    )
    assert cluster.admit() == ["modest"]
    assert "lab/broken is invalid" in reason_of(cluster, "own").message
    unreadable.clear()
    cluster.scheduler.mark_dirty(key)
    assert cluster.admit() == ["own", "borrower"]


def test_a_workload_that_becomes_unreadable_later_deactivates_its_queue():
    cluster, unreadable = InMemoryQueues(cluster_queue(cpu=4)), {}
    view = dataclasses.replace(cluster.view, unreadable_workloads=unreadable)
    cluster.scheduler = QueueScheduler.of(view)
    key = Key("lab", "broken")
    unreadable[key] = InvalidObject(running("broken", "team", "lots"), "cpu: not a quantity")
    cluster.scheduler.mark_dirty(key)
    cluster.put(workload("w", cpu=1))
    assert cluster.admit() == []
    assert reason_of(cluster, "w").reason == "Inadmissible"


@pytest.mark.parametrize("backlog", [10, 1000])
def test_a_finish_tries_one_workload_however_long_the_backlog(backlog):
    cluster = InMemoryQueues(
        cluster_queue(cpu=10), running("done", "team", 1), running("long", "team", 9)
    )
    cluster.put(*(workload(f"w{n}", cpu=f"{2000 + n}m") for n in range(backlog)))
    cluster.put(workload("small", cpu=1))
    assert cluster.admit() == []
    cluster.finish("done")
    with mock.patch.object(cycle, "assign", wraps=cycle.assign) as assign:
        assert cluster.admit() == ["small"]
    assert assign.call_count == 1


def test_the_backlog_keeps_nothing_of_a_queue_in_which_nothing_waits():
    cluster = InMemoryQueues(cluster_queue(cpu=1), workload("w", cpu=1))
    assert cluster.admit() == ["w"]
    assert len(cluster.scheduler.backlog.queues["deleted"]) == 0
    assert cluster.scheduler.backlog.queues == {}


@pytest.mark.parametrize(("type_", "admitted"), [("Other", ["small"]), ("Finished", ["large"])])
def test_a_condition_that_cannot_be_read_affects_no_other_workload(type_, admitted):
    odd = {"type": type_, "status": "True", "lastTransitionTime": "0000-01-01T00:00:00Z"}
    cluster = InMemoryQueues(cluster_queue(cpu=4))
    cluster.put(running("odd", "team", 3) | {"status": {"conditions": [odd]}})
    cluster.put(workload("large", cpu=4), workload("small", cpu=1))
    assert cluster.admit() == admitted
