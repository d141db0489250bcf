"""Lending, fair sharing and the choice of victims."""

import pytest

from moorage.apis.kueue import ClusterQueue
from moorage.rules.explain.queue_overview import overview
from moorage.rules.pods.policies import Policies
from moorage.rules.queues.reports import queue_status, why_waiting
from moorage.rules.queues.scheduler import QueueScheduler
from moorage.rules.queues.validation import check_cluster_queue
from moorage_app.explain.queues_text import print_queues
from tests.builders import NOW, cluster_state
from tests.queue_builders import InMemoryQueues, cluster_queue, flavor, preempting, workload


def member(name, cpu, **arguments):
    return cluster_queue(name, cohort="all", cpu=cpu, **arguments)


def admitted(cluster, *running):
    """Each is (name, queue, cpu, priority), in the order of admission."""
    for name, queue, cpu, priority in running:
        cluster.put(workload(name, queue=queue, cpu=cpu, priority=priority))
        assert cluster.admit() == [name]
    return cluster


def test_a_lending_limit_keeps_the_rest_for_its_owner():
    cluster = InMemoryQueues(member("own", (4, None, 1)), member("bor", 0))
    cluster.put(*(workload(f"b{n}", queue="bor", cpu=1) for n in range(2)))
    cluster.put(workload("fits", queue="own", cpu=3), workload("large", queue="bor", cpu=2))
    assert sorted(cluster.admit()) == ["b0", "fits"]
    why = why_waiting(cluster.scheduler, cluster.key("large"))
    assert "at most 1 with nothing running" in why.message
    cluster.finish("fits")
    assert cluster.admit() == []


def test_a_held_queue_lends_nothing_and_what_it_borrowed_still_counts():
    cluster = admitted(InMemoryQueues(member("a", 2), member("b", 2)), ("big", "a", 3, 0))
    cluster.put(member("a", 2, more={"stopPolicy": "Hold"}))
    cluster.put(*(workload(f"b{n}", queue="b", cpu=1) for n in range(4)))
    assert cluster.admit() == ["b0"]
    cluster.finish("big")
    assert cluster.admit() == ["b1"]


@pytest.mark.parametrize(
    ("weights", "expected"), [((None, None), 6), ((1, None), 3), ((1, 2), 2), ((0, 1), 0)]
)
def test_spare_quota_goes_to_the_lowest_weighted_share(weights, expected):
    fair = [{} if each is None else {"fairSharing": {"weight": each}} for each in weights]
    cluster = InMemoryQueues(
        member("own", 6), member("a", 0, more=fair[0]), member("b", 0, more=fair[1])
    )
    cluster.put(*(workload(f"{q}{n}", queue=q, cpu=1) for q in "ab" for n in range(6)))
    assert sum(name.startswith("a") for name in cluster.admit()) == expected
    status = queue_status(cluster.scheduler, cluster.scheduler.quota.queues["a"], (), NOW)
    share = status.fair_sharing and status.fair_sharing.weighted_share
    assert share == (round(expected / 6 * 1000) if any(fair) else None)


@pytest.mark.parametrize(
    ("policy", "running", "cpu", "victims"),
    [
        (("Never", "Never"), [("x", "bor", 4, 0)], 2, []),
        (("Any", "Never"), [("old", "bor", 2, 0), ("new", "bor", 2, 0)], 2, ["new"]),
        (("Any", "Never"), [("low", "bor", 2, 0), ("high", "bor", 2, 9)], 2, ["low"]),
        (("Any", "Never"), [("big", "bor", 3, 1), ("small", "bor", 1, 0)], 3, ["big"]),
        (("Any", "LowerPriority"), [("x", "bor", 2, 9), ("own", "own", 2, 0)], 2, ["x"]),
        (("Any", "LowerPriority"), [("x", "bor", 2, 9), ("own", "own", 2, 0)], 4, ["own", "x"]),
        (("LowerPriority", "Never"), [("low", "bor", 2, 0), ("equal", "bor", 2, 5)], 2, ["low"]),
        (("LowerPriority", "Never"), [("low", "bor", 2, 0), ("equal", "bor", 2, 5)], 3, []),
        (("Any", "Never"), [("own", "own", 3, 0), ("x", "bor", 1, 0)], 2, []),
        (("Never", "LowerPriority"), [("equal", "own", 2, 5), ("low", "own", 2, 4)], 2, ["low"]),
    ],
)
def test_the_victims(policy, running, cpu, victims):
    cluster = InMemoryQueues(member("own", 4, more=preempting(*policy)), member("bor", 0))
    admitted(cluster, *running).put(workload("urgent", queue="own", cpu=cpu, priority=5))
    assert (cluster.admit(), cluster.victims()) == ([], victims)


def with_two_flavors(*queues):
    return InMemoryQueues(flavor("f1", pool="f1"), flavor("f2", pool="f2"), *queues)


def pinned(name, queue, pool, cpu=1, priority=0):
    return workload(name, queue=queue, cpu=cpu, priority=priority, nodeSelector={"pool": pool})


@pytest.mark.parametrize(
    ("selector", "order"), [({}, [[], ["mine"]]), ({"pool": "f1"}, [["b2"], ["b3"]])]
)
def test_an_owner_claims_every_flavor_that_it_accepts(selector, order):
    cluster = with_two_flavors(member("own", {"f1": 2, "f2": 2}), member("bor", {"f1": 0, "f2": 0}))
    cluster.put(pinned("long", "bor", "f1", 2), *(pinned(f"b{n}", "bor", "f2") for n in range(4)))
    assert cluster.admit() == ["long", "b0", "b1"]
    cluster.put(workload("mine", queue="own", cpu=2, nodeSelector=selector))
    assert [cluster.finish(name) or cluster.admit() for name in ("b0", "b1")] == order


def test_preemption_takes_the_next_flavor_if_the_first_cannot_be_freed():
    cluster = with_two_flavors(
        member("own", {"f1": 4, "f2": 4}, more=preempting("LowerPriority")),
        member("a", {"f1": 3, "f2": 0}),
        member("b", {"f1": 0, "f2": 0}),
    )
    cluster.put(*(pinned(f"low{n}", "a", "f1") for n in range(4)))
    cluster.put(pinned("high", "b", "f1", 3, priority=9), pinned("second", "b", "f2", 4))
    assert len(cluster.admit()) == 6
    cluster.put(workload("urgent", queue="own", cpu=4, priority=5))
    assert (cluster.admit(), cluster.victims()) == ([], ["second"])


@pytest.fixture
def preempted():
    """`urgent` borrows, so only its preemption puts it ahead of the older `rival`."""
    own = member("own", 0, more=preempting(within="LowerPriority"))
    cluster = admitted(
        InMemoryQueues(own, member("other", 0), member("lender", 2)), ("low", "own", 2, 0)
    )
    cluster.put(workload("rival", queue="other", cpu=1))
    cluster.put(workload("urgent", queue="own", cpu=2, priority=1))
    assert (cluster.admit(), cluster.victims()) == ([], ["low"])
    return cluster


@pytest.mark.parametrize("restarts", [False, True])
def test_the_freed_quota_goes_to_the_preemptor(preempted, restarts):
    preempted.evict("low")
    if restarts:
        preempted.scheduler = QueueScheduler(preempted.view)
    assert (preempted.admit(), preempted.victims()) == ([], [])
    preempted.requeue("low")
    assert preempted.admit() == ["urgent"]


def test_a_victim_is_spared_if_its_preemptor_goes_first(preempted):
    preempted.delete("Workload", "urgent")
    assert (preempted.admit(), preempted.victims()) == ([], [])


def test_nothing_is_preempted_during_a_pause():
    paused = Policies(state=cluster_state(paused=True))
    cluster = InMemoryQueues(
        member("own", 1, more=preempting("Any")), member("bor", 0), policies=paused
    )
    admitted(cluster, ("x", "bor", 1, 0)).put(workload("urgent", queue="own", cpu=1))
    assert (cluster.admit(), cluster.victims()) == ([], [])


def test_the_overview_says_who_lends_to_whom_and_what_has_no_queue(capsys):
    cluster = InMemoryQueues(member("a", 3), member("b", 2), member("bor", 0))
    admitted(cluster, ("x", "bor", 4, 0))
    cluster.put(workload("next", queue="bor", cpu=2), workload("lost", queue="typo", cpu=1))
    answer = overview(cluster.sync())
    assert [(q.quota[0].lent, q.quota[0].borrowed) for q in answer.queues] == [
        ("3", {}),
        ("1", {}),
        ("0", {"a": "3", "b": "1"}),
    ]
    print_queues(answer)
    text = capsys.readouterr().out
    assert all(
        each in text for each in ("3 from a, 1 from b", "lab/next", "lab/typo does not exist")
    )


@pytest.mark.parametrize(
    ("arguments", "path"),
    [
        ({"cpu": (2, None, 3)}, "spec.resources[0].flavors[0].quota.lendingLimit"),
        ({"cpu": (2, None, -1)}, "spec.resources[0].flavors[0].quota.lendingLimit"),
        ({"more": {"fairSharing": {"weight": -1}}}, "spec.fairSharing.weight"),
        ({"more": {"spot": {"maxInterruptions": -1}}}, "spec.spot.maxInterruptions"),
        ({"more": {"waitForPodsReady": {"timeout": "5"}}}, "spec.waitForPodsReady.timeout"),
        ({"more": {"waitForPodsReady": {"timeout": "99999h"}}}, "spec.waitForPodsReady.timeout"),
        (
            {"more": {"waitForPodsReady": {"backoffLimitCount": -1}}},
            "spec.waitForPodsReady.backoffLimitCount",
        ),
    ],
)
def test_a_bad_value_is_named_by_its_path(arguments, path):
    queue = ClusterQueue.model_validate(cluster_queue(**{"cpu": 1} | arguments))
    assert [error.path for error in check_cluster_queue(queue, None)] == [path]
