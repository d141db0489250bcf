"""Timeouts, interruptions and the nodes' room."""

from datetime import timedelta

import pytest

from moorage.rules.pod_summary import summarize
from moorage.rules.pods.policies import Policies
from moorage.rules.queues import eviction
from moorage.rules.queues.eviction import Eviction, EvictionReason
from moorage.rules.queues.reports import why_waiting
from tests.builders import NOW, cluster_state, node, pod
from tests.queue_builders import (
    InMemoryQueues,
    admission,
    cluster_queue,
    flavor,
    job_workload,
    preempting,
    started_job,
    workload,
)

LATE = Eviction(EvictionReason.PODS_READY_TIMEOUT, "late")
SPOT = {"karpenter.sh/capacity-type": "spot"}
NODES = {"capacityCheck": "Nodes"}


def on_nodes(nodes, *objects, pods=(), **settings):
    policies = Policies(state=cluster_state(nodes, pods=pods))
    return InMemoryQueues(*objects, policies=policies, **settings)


def cpu_flavor(cluster, name="w"):
    return cluster.get(name).spec.admission.of("main").flavors["cpu"]


def test_the_back_off_doubles_to_its_limit_and_the_flavors_take_turns():
    waiting = {"waitForPodsReady": {"backoffMaxSeconds": 30, "backoffLimitCount": 3}}
    queue = cluster_queue(cpu=dict.fromkeys("abc", 1), more=waiting)
    cluster, tried = InMemoryQueues(*map(flavor, "abc"), queue, workload("w", cpu=1)), []
    while cluster.admit():
        given = cpu_flavor(cluster)
        cluster.evict("w", LATE)
        cluster.requeue("w")
        assert cluster.admit() == []
        _, until = eviction.requeued(cluster.get("w"), NOW)
        tried.append((given, until and (until - NOW).seconds))
        cluster.edit(
            "w", status=eviction.requeued(cluster.get("w"), NOW + timedelta(hours=1))[0].to_json()
        )
    assert tried == [("a", 10), ("b", 20), ("c", 30), ("a", None)]
    cluster.edit("w", active=True)
    assert (cluster.admit(), cpu_flavor(cluster)) == (["w"], "a")


@pytest.mark.parametrize(
    ("interruptions", "on_demand", "expected"), [(1, 2, "spot"), (2, 2, "steady"), (2, 1, "spot")]
)
def test_after_its_interruptions_it_leaves_spot_if_it_can_ever_fit_elsewhere(
    interruptions, on_demand, expected
):
    queue = cluster_queue(cpu={"spot": 2, "steady": on_demand})
    waiting = workload("w", cpu=2) | {"status": {"interruptions": interruptions}}
    cluster = InMemoryQueues(flavor("spot", **SPOT), flavor("steady"), queue, waiting)
    assert (cluster.admit(), cpu_flavor(cluster)) == (["w"], expected)


def test_an_interruption_of_several_nodes_counts_once():
    owner = {"ownerReferences": [{"kind": "Job", "name": "j", "uid": "j", "controller": True}]}
    stated = {"namespace": "lab", "labels": {"moorage.dev/workload": "j"}, "metadata": owner}
    nodes = [node(name, taints=["moorage.dev/interrupted"]) for name in "ab"]
    objects = cluster_queue(cpu=2), started_job(), job_workload(admission())
    cluster = on_nodes(nodes, *objects, pods=[pod(nodeName=name, **stated) for name in "ab"])
    cause = eviction.why_interrupted(cluster.get("j"), cluster.view)
    assert cause == (EvictionReason.INTERRUPTED, "its node a, b is interrupted")
    cluster.evict("j", cause)
    assert eviction.why_interrupted(cluster.get("j"), cluster.view) is None
    cluster.view.policies.state.remove_node("a")
    status = eviction.with_interruptions(cluster.get("j"), cluster.view)
    assert (status.interruptions, status.interrupted_nodes) == (1, ("b",))


@pytest.mark.parametrize(("autoscaled", "expected"), [(False, "full"), (True, "empty")])
def test_a_flavor_with_no_nodes_comes_last_unless_an_autoscaler_may_add_some(autoscaled, expected):
    flavors = flavor("empty", pool="empty"), flavor("full", pool="full")
    objects = *flavors, cluster_queue(cpu={"empty": 1, "full": 1}), workload("w", cpu=1)
    cluster = on_nodes([node("n", labels={"pool": "full"})], *objects, autoscaled=autoscaled)
    assert (cluster.admit(), cpu_flavor(cluster)) == (["w"], expected)


@pytest.mark.parametrize(
    ("second", "why"),
    [
        ({}, None),
        ({"cpu": 3}, "room for only 1 of its 2 pods (no room for 4 cpu)"),
        ({"taints": ["karpenter.sh/disrupted"]}, "room for only 1"),
        ({"taints": ["moorage.dev/interrupted"]}, "room for only 1"),
    ],
)
def test_all_pods_need_a_node_that_stays(second, why):
    anywhere = [{"operator": "Exists"}]
    objects = cluster_queue(cpu=99, more=NODES), workload("w", cpu=4, count=2, tolerations=anywhere)
    cluster = on_nodes([node("a", cpu=7), node("b", **second)], *objects)
    assert cluster.admit() == ([] if why else ["w"])
    assert not why or why in why_waiting(cluster.scheduler, cluster.key("w")).message


def test_admitted_pods_take_room_once_whether_or_not_they_are_bound():
    cluster = on_nodes([node("n", cpu=8)], cluster_queue(cpu=99, more=NODES))
    cluster.put(*(workload(name, cpu=3) for name in "abc"))
    assert cluster.admit() == ["a", "b"]
    bound = pod(namespace="lab", labels={"moorage.dev/workload": "a"}, nodeName="n", cpu=3)
    cluster.view.policies.state.put_pod(summarize(bound))
    cluster.put(workload("d", cpu=2))
    assert cluster.admit() == ["d"]


@pytest.mark.parametrize(("cpu", "victims"), [(4, ["low"]), (5, [])])
def test_nothing_is_preempted_for_pods_that_no_node_could_hold(cpu, victims):
    queue = cluster_queue(cpu=5, more=NODES | preempting(within="LowerPriority"))
    cluster = on_nodes([node(name, cpu=4) for name in "ab"], queue, workload("low", cpu=4))
    assert cluster.admit() == ["low"]
    cluster.put(workload("high", cpu=cpu, priority=1))
    assert (cluster.admit(), cluster.victims()) == ([], victims)


def test_a_workload_that_lacks_only_nodes_does_not_stop_the_lending():
    own, bor = (
        cluster_queue("own", cohort="c", cpu=16, more=NODES),
        cluster_queue("bor", cohort="c", cpu=0),
    )
    waiting = workload("huge", queue="own", cpu=9), workload("small", queue="bor", cpu=1)
    assert on_nodes([node("n", cpu=8)], own, bor, *waiting).admit() == ["small"]
