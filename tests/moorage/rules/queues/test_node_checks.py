"""`capacityCheck: Nodes` beside claims and preemption, and the work that it takes."""

import pytest

from moorage.rules.pod_summary import summarize
from moorage.rules.pods.policies import Policies
from moorage.rules.queues import capacity, search
from moorage.rules.queues.eviction import Eviction, EvictionReason
from moorage.rules.queues.reports import why_waiting
from tests.builders import cluster_state, node, pod
from tests.queue_builders import InMemoryQueues, cluster_queue, preempting, workload

NODES = {"capacityCheck": "Nodes"}


def member(name, cpu, more=None):
    return cluster_queue(name, cohort="all", cpu=cpu, more=NODES | (more or {}))


def on_nodes(sizes, *objects):
    nodes = [node(f"n{n}", cpu=cpu, labels={"host": f"n{n}"}) for n, cpu in enumerate(sizes)]
    return InMemoryQueues(*objects, policies=Policies(state=cluster_state(nodes)))


def bind(cluster, name, cpu, on="n0", **labels):
    """Return whether a Workload that waits may fit now."""
    labels |= {"moorage.dev/workload": name}
    bound = summarize(pod(namespace="lab", cpu=cpu, nodeName=on, labels=labels))
    cluster.view.policies.state.put_pod(bound)
    return cluster.scheduler.capacity.note_bound(bound)


def unbind(cluster, name):
    for each in cluster.view.pods_naming(cluster.key(name)):
        cluster.view.policies.state.remove_pod(each.key)
    cluster.scheduler.capacity.forget_refusals()
    cluster.scheduler.mark_nodes_changed()


def borrowing(count, start=0):
    return [workload(f"b{n}", queue="bor", cpu=1) for n in range(start, start + count)]


def too_large(count, **more):
    """Each differs, and fits the total room of two nodes of 8 CPUs but neither alone."""
    return [workload(f"big{n}", cpu=f"{9000 + n}m", **more) for n in range(count)]


def why(cluster, name):
    return why_waiting(cluster.scheduler, cluster.key(name)).message


def look(cluster):
    scheduler = cluster.sync()
    return scheduler.reserve(next(iter(scheduler.cohorts_to_try)))


@pytest.fixture
def simulated(monkeypatch):
    """The Workload of each simulated pod."""
    names, real = [], capacity.simulate

    def simulate(state, pods, now):
        names.extend(each.labels["moorage.dev/workload"] for each in pods)
        return real(state, pods, now)

    monkeypatch.setattr(capacity, "simulate", simulate)
    return names


@pytest.fixture
def one_step_at_a_time(monkeypatch):
    monkeypatch.setattr(search, "MOST_WORK", 1)


@pytest.mark.parametrize(("cohort", "at_first"), [("", []), ("all", ["x"])])
def test_a_preemptor_counts_only_on_the_leaving_workloads_that_it_waits_for(cohort, at_first):
    other = cluster_queue("other", cohort=cohort, memory=1)
    cluster = on_nodes([8], member("own", 8, preempting("Any")), member("bor", 0), other)
    cluster.put(workload("slow", queue="other", memory=1), workload("x", queue="bor", cpu=4))
    assert sorted(cluster.admit()) == ["slow", "x"]
    bind(cluster, "slow", 4)
    cluster.evict("slow", Eviction(EvictionReason.DEACTIVATED, "off"))
    cluster.put(workload("urgent", queue="own", cpu=8))
    assert (cluster.admit(), cluster.victims()) == ([], at_first)
    for name in at_first:
        cluster.evict(name)
        cluster.requeue(name)
    assert (cluster.admit(), cluster.victims()) == ([], [])
    unbind(cluster, "slow")
    cluster.finish("slow")
    if not at_first:
        assert (cluster.admit(), cluster.victims()) == ([], ["x"])
        cluster.evict("x")
        cluster.requeue("x")
    assert cluster.admit() == ["urgent"]


def full_of_borrowers(reclaim):
    """The cohort has quota to spare, and the only node has no room."""
    queues = member("own", 4, preempting(reclaim)), member("idle", 8), member("bor", 0)
    cluster = on_nodes([8], *queues, *borrowing(8))
    assert len(cluster.admit()) == 8
    cluster.put(workload("mine", queue="own", cpu=4), *borrowing(4, start=8))
    return cluster


def test_an_owner_claims_when_borrowers_hold_its_nodes():
    cluster, order = full_of_borrowers("Never"), []
    for number in range(4):
        cluster.finish(f"b{number}")
        order.append(cluster.admit())
    assert order == [[], [], [], ["mine"]]


@pytest.mark.parametrize("most_work", [1, search.MOST_WORK])
def test_an_owner_reclaims_room_and_nobody_takes_it_meanwhile(monkeypatch, most_work):
    monkeypatch.setattr(search, "MOST_WORK", most_work)
    cluster, order = full_of_borrowers("Any"), []
    assert (cluster.admit(), cluster.victims()) == ([], ["b4", "b5", "b6", "b7"])
    for name in cluster.victims():
        bind(cluster, name, 1)
        cluster.evict(name)
    for name in ("b4", "b5", "b6", "b7"):
        unbind(cluster, name)
        cluster.requeue(name)
        order.append(cluster.admit())
    assert (order, cluster.victims()) == ([[], [], [], ["mine"]], [])


def test_a_victim_within_its_min_waits_until_its_preemptor_has_the_room():
    cluster = on_nodes([8], member("own", 9, preempting(within="LowerPriority")))
    cluster.put(workload("large", queue="own", cpu=7), workload("small", queue="own", cpu=1))
    assert cluster.admit() == ["large", "small"]
    bind(cluster, "large", 7)
    cluster.put(workload("urgent", queue="own", cpu=8, priority=1))
    assert (cluster.admit(), cluster.victims()) == ([], ["large", "small"])
    cluster.evict("large"), cluster.evict("small"), cluster.requeue("small")
    assert cluster.admit() == []
    assert "kept for Workload lab/urgent" in why(cluster, "small")


def test_room_alone_is_no_ground_to_preempt_in_the_same_queue():
    cluster = on_nodes([8], member("own", 99, preempting("Any", "LowerPriority")))
    cluster.put(workload("low", queue="own", cpu=8))
    assert cluster.admit() == ["low"]
    cluster.put(workload("high", queue="own", cpu=8, priority=1))
    assert (cluster.admit(), cluster.victims()) == ([], [])


def test_a_workload_that_no_node_can_hold_claims_nothing_and_is_told_why():
    cluster = on_nodes([8, 8], member("own", 16), member("bor", 0))
    cluster.put(workload("never", queue="own", cpu=16), *borrowing(16))
    assert len(cluster.admit()) == 16
    assert why(cluster, "never") == (
        "does not fit ClusterQueue own, even with nothing borrowed: pod set main: flavor default: "
        "the nodes have room for only 0 of its 1 pod (no room for 16 cpu)"
    )


def test_what_a_borrower_runs_within_its_own_min_is_not_counted_as_gone():
    cluster = on_nodes([8], member("own", 8), member("bor", 4), *borrowing(5))
    assert len(cluster.admit()) == 5
    cluster.put(workload("mine", queue="own", cpu=6), *borrowing(3, start=5))
    assert cluster.admit() == ["b5", "b6", "b7"]


def test_any_number_of_unplaceable_workloads_block_neither_admission_nor_preemption():
    queue = cluster_queue(cpu=10, more=NODES | preempting(within="LowerPriority"))
    cluster = on_nodes([8, 8], queue, *too_large(100, priority=2), workload("small", cpu=4))
    assert cluster.admit() == ["small"]
    cluster.put(workload("urgent", cpu=8, priority=1))
    assert (cluster.admit(), cluster.victims()) == ([], ["small"])


def test_a_refusal_lasts_until_the_room_grows(simulated):
    cluster = on_nodes([8, 8], cluster_queue(cpu=99, more=NODES), *too_large(1))
    cluster.put(workload("twin", cpu=9), workload("small", cpu=1))
    assert cluster.admit() == ["small"]
    assert not bind(cluster, "unrelated", 1)
    cluster.scheduler.mark_nodes_changed()
    assert cluster.admit() == [] and "no room for 9 cpu" in why(cluster, "twin")
    # Once to admit it, and once to find a node for its unbound pod.
    assert simulated == ["big0", "small", "small"]
    cluster.view.policies.state.put_node(node("large", cpu=9))
    cluster.scheduler.capacity.forget_nodes()
    cluster.scheduler.mark_nodes_changed()
    assert len(cluster.admit()) == 1


def test_a_refusal_ends_when_admitted_pods_bind_elsewhere_than_expected():
    cluster = on_nodes([8, 8], cluster_queue(cpu=99, more=NODES))
    cluster.put(workload("pair", cpu=2, count=2), workload("whole", cpu=8))
    assert cluster.admit() == ["pair"]
    assert [bind(cluster, "pair", 2), bind(cluster, "pair", 2)] == [False, True]
    cluster.scheduler.mark_nodes_changed()
    assert cluster.admit() == ["whole"]


def test_a_refusal_ends_when_a_pod_that_it_needs_nearby_is_bound():
    term = {"topologyKey": "host", "labelSelector": {"matchLabels": {"app": "db"}}}
    near = {"podAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}
    queue = cluster_queue(cpu=99, more=NODES)
    cluster = on_nodes([8], queue, workload("w", cpu=1, affinity=near))
    assert cluster.admit() == []
    assert bind(cluster, "unrelated", 1, app="db")
    cluster.scheduler.mark_nodes_changed()
    assert cluster.admit() == ["w"]


def test_the_end_of_another_cohorts_workload_with_no_pods_frees_its_room():
    queues = cluster_queue("other", cpu=8), cluster_queue(cpu=8, more=NODES)
    cluster = on_nodes([8], *queues, workload("first", queue="other", cpu=8))
    assert cluster.admit() == ["first"]
    cluster.put(workload("second", cpu=8))
    assert cluster.admit() == []
    cluster.finish("first")
    assert cluster.admit() == ["second"]


@pytest.mark.usefixtures("one_step_at_a_time")
def test_a_search_pauses_and_ends_though_the_room_keeps_growing(simulated):
    queue = cluster_queue(cpu=99, more=NODES)
    cluster = on_nodes([8, 8], queue, *too_large(3), workload("small", cpu=1))
    looks = []
    for _ in range(4):
        assumed = look(cluster)
        looks.append((list(simulated), assumed and assumed.workload.name))
        simulated.clear()
        cluster.scheduler.capacity.forget_refusals()
    assert looks == [(["big0"], None), (["big1"], None), (["big2"], None), (["small"], "small")]


@pytest.mark.usefixtures("one_step_at_a_time")
def test_a_paused_search_admits_nothing_into_room_that_has_gone(simulated):
    cluster = on_nodes([8, 8], member("a", 8), member("b", 9))
    cluster.put(workload("w", queue="a", cpu=8), *too_large(1, queue="b"))
    assert (look(cluster), simulated) == (None, ["w"])
    bind(cluster, "unrelated", 1), bind(cluster, "unrelated", 1, on="n1")
    assert cluster.admit() == []
