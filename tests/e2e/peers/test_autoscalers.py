"""Beside the real Karpenter and the real Cluster Autoscaler, from the folder MOORAGE_PEERS."""

import json
import math
import subprocess
import time
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import replace

import pytest

from benchmarks.autoscalers.cluster_autoscaler import ClusterAutoscaler
from benchmarks.autoscalers.deployments import NAMESPACE
from benchmarks.autoscalers.karpenter import Karpenter
from benchmarks.autoscalers.mixes import SIX_SERVICES
from benchmarks.autoscalers.trial import Setup, Trial
from benchmarks.drains.scenarios import drift, scale_down
from benchmarks.results import Skipped
from moorage.apis.apps import Replicated
from moorage.apis.labels import ZONE
from moorage.rules.disruption.records import DisruptionReason
from moorage.rules.disruption.release import baseline_of, release_patch
from moorage_app.install.apply import shipped
from tests.builders import spot_policy, spot_workload
from tests.e2e.harness import (
    condition,
    deployment,
    is_ready,
    job,
    node_of,
    pod,
    stateful_set,
    wait_for,
)
from tests.e2e.harness.kube import AdminKube
from tests.e2e.nodes.objects import SHARED_DATA

pytestmark = pytest.mark.timeout(3600)
WEB = SIX_SERVICES[0]
REST_SECONDS = 180
PATIENCE = {"timeout": 900}


@pytest.fixture(params=[Karpenter, ClusterAutoscaler], ids=lambda peer: peer.program)
def start(request):
    """Starts a cluster with no nodes. Its `kube` can watch."""
    with ExitStack() as stack:

        def started(setup):
            try:
                trial = stack.enter_context(Trial(request.param, setup, SHARED_DATA))
            except Skipped as cause:
                pytest.skip(str(cause))
            trial.kube = AdminKube(trial)
            return trial

        yield started


@pytest.fixture
def trial(start):
    return start(Setup.WITH_MOORAGE)


def cli(trial, *arguments):
    command = trial.python_command("moorage_app", *arguments)
    return subprocess.run(command, env=trial.python_env, capture_output=True, text=True).stdout


def on_spot(trial):
    machines = trial.machines()
    return sum(machines[each.node_name].spot for each in trial.pods() if each.node_name)


def shop_condition(trial, name):
    return condition(trial.kube.get("SpotWorkload", "shop", NAMESPACE), name)["status"] == "True"


def offer_only(trial, *, spot):
    trial.peer.offer([each for each in trial.offerings.machines if each.spot == spot])


def label_keys(*watches):
    events = (body for watch in watches for _, body in watch.events)
    return {key for node in events for key in node["metadata"]["labels"]}


@contextmanager
def keeping_ready(trial):
    """The budget and the rollout strategy each allow a quarter of the replicas to be away."""
    with trial.kube.watch("Pod", NAMESPACE) as watch:
        yield
    for service in SIX_SERVICES:
        fewest = min(
            sum(is_ready(p) for p in pods if p["metadata"]["labels"]["app"] == service.name)
            for pods in watch.states()
        )
        assert fewest >= service.replicas - math.ceil(service.replicas / 4), service.name


def assert_at_rest(trial):
    with trial.kube.watch("Pod", NAMESPACE) as pods, trial.kube.watch("Node") as nodes:
        # That nothing happens can only be shown by letting the time pass.
        trial.peer.look_again()
        time.sleep(REST_SECONDS)
    changes = [(type_, body["metadata"]["name"]) for type_, body in (*pods.events, *nodes.events)]
    assert [each for each in changes if each[0] != "MODIFIED"] == []


def scale_up_and_down(trial):
    trial.deploy([replace(WEB, replicas=30)], "2")
    trial.settle()
    assert trial.setup == Setup.BY_HAND or trial.audit().broken_rules() == []
    trial.deploy([WEB], "2")


def kill_the_leader_in_a_rollout(trial):
    trial.deploy(SIX_SERVICES, "3")
    if trial.setup == Setup.WITH_MOORAGE:
        assert trial.leader.metric("moorage_leader") == 1
        trial.leader.server.kill()
        wait_for(lambda: any(each.gated for each in trial.pods()), what="a pod left at its gate")


STEPS = {
    "start": lambda trial: trial.deploy(SIX_SERVICES),
    "rollout": lambda trial: trial.deploy(SIX_SERVICES, "2"),
    "scale": scale_up_and_down,
    "interruption": Trial.interrupt_largest_pool,
    "killed leader": kill_the_leader_in_a_rollout,
}


def test_the_rules_hold_at_the_bill_of_a_split_by_hand_whatever_happens(start):
    ours, by_hand = start(Setup.WITH_MOORAGE), start(Setup.BY_HAND)
    ours.cover(SIX_SERVICES)
    with ours.kube.watch("Node") as our_nodes, by_hand.kube.watch("Node") as other_nodes:
        for name, step in STEPS.items():
            with ExitStack() as stack, ThreadPoolExecutor() as pool:
                if name not in ("start", "interruption"):
                    stack.enter_context(keeping_ready(ours))
                list(pool.map(lambda each, step=step: (step(each), each.settle()), (ours, by_hand)))
                # No repair moves a pod to an interrupted pool for ten minutes.
                if shop_condition(ours, "RepairNeeded"):
                    wait_for(lambda: not shop_condition(ours, "RepairNeeded"), **PATIENCE)
                    ours.settle()
            print(f"{ours.peer.title}, {name}: {ours.bill():.3f}, by hand {by_hand.bill():.3f}")
            assert ours.audit().broken_rules() == [], name
            assert ours.bill() <= by_hand.bill() * 1.05, name
            assert_at_rest(ours)
    assert label_keys(our_nodes) <= label_keys(other_nodes)


def test_without_spot_pods_run_on_demand_and_return_when_it_is_back(trial):
    offer_only(trial, spot=False)
    trial.cover(SIX_SERVICES)
    trial.deploy(SIX_SERVICES)
    trial.kube.wait_ready(NAMESPACE, 36, **PATIENCE)
    before = trial.bill()
    assert on_spot(trial) == 0
    with keeping_ready(trial):
        wait_for(lambda: shop_condition(trial, "RepairBackoff"), **PATIENCE)
        assert shop_condition(trial, "SpotUnavailable")
        trial.peer.offer(trial.offerings.machines)
        wait_for(lambda: not shop_condition(trial, "RepairNeeded"), **PATIENCE)
        trial.settle()
    print(f"{trial.peer.title}: {before:.3f}, then {trial.bill():.3f}, {on_spot(trial)} on spot")
    assert trial.audit().broken_rules() == []
    # The others fill on-demand nodes that the floors keep anyway.
    assert on_spot(trial) >= 18
    assert trial.bill() < before * 0.8
    assert_at_rest(trial)


def test_services_on_demand_are_moved_and_the_emptied_nodes_go(trial):
    offer_only(trial, spot=False)
    trial.deploy(SIX_SERVICES)
    trial.settle()
    before = trial.bill()
    with keeping_ready(trial):
        trial.cover(SIX_SERVICES)
        trial.peer.offer(trial.offerings.machines)
        wait_for(lambda: on_spot(trial) and not shop_condition(trial, "RepairNeeded"), **PATIENCE)
        trial.settle()
    print(f"{trial.peer.title}: {before:.3f}, then {trial.bill():.3f}, {on_spot(trial)} on spot")
    assert trial.audit().broken_rules() == []
    assert on_spot(trial) >= 18
    assert trial.bill() < before * 0.8
    assert {each.node_name for each in trial.pods()} == trial.machines().keys()
    assert_at_rest(trial)


def test_one_spot_policy_adopts_a_cluster_keeps_its_rules_and_withdraws(trial):
    def apply(mode):
        trial.kube.apply(spot_policy(mode=mode, frequency=2, minOnDemand="25%"))

    def wait_for_status(settles=True, **wanted):
        def status():
            return trial.kube.get("SpotPolicy", "all").get("status", {})

        wait_for(status, lambda seen: seen.items() >= wanted.items(), **PATIENCE)
        if settles:
            trial.settle()
        print(f"{trial.peer.title}, {wanted}: {trial.bill():.3f}, {on_spot(trial)} on spot")

    offer_only(trial, spot=False)
    trial.deploy(SIX_SERVICES)
    apply("Observe")
    # Karpenter's kwok provider cannot come to rest while it wants a spot node and has none.
    wait_for_status(settles=False, owners=6, ready=36)
    with keeping_ready(trial):
        trial.peer.offer(trial.offerings.machines)
        apply("Enforce")
        trial.kube.create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "later"}})
        trial.kube.create(deployment("web", "later", replicas=4, cpu="500m"))
        wait_for(lambda: on_spot(trial) >= 20, **PATIENCE)
        wait_for_status(owners=7, ready=40, needRepair=0)
    assert trial.audit().broken_rules() == []
    with keeping_ready(trial):
        trial.interrupt_largest_pool()
        wait_for_status(ready=40, pending=0)
        drained = trial.pods()[0].node_name
        # Karpenter knows a cordon by the taint that a cluster's node lifecycle controller adds.
        trial.kube.kubectl("taint", "node", drained, "node.kubernetes.io/unschedulable:NoSchedule")
        trial.kube.kubectl("drain", drained, "--timeout=300s")
        trial.kube.delete("Node", drained)
        wait_for_status(ready=40, needRepair=0)
        assert trial.audit().broken_rules() == []
        apply("Withdraw")
        wait_for_status(spot=0, onDemand=40, ready=40)
    assert condition(trial.kube.get("SpotPolicy", "all"), "Withdrawn")["status"] == "True"


def test_a_floor_with_no_on_demand_node_to_be_had_runs_on_spot_and_says_so(trial):
    offer_only(trial, spot=True)
    trial.cover([WEB])
    trial.deploy([WEB])
    trial.kube.wait_ready(NAMESPACE, WEB.replicas, **PATIENCE)
    wait_for(lambda: shop_condition(trial, "FloorUnmet"))
    trial.peer.offer(trial.offerings.machines)
    wait_for(lambda: not shop_condition(trial, "FloorUnmet"), **PATIENCE)
    trial.settle()
    assert trial.audit().broken_rules() == []


@pytest.mark.parametrize("start", [Karpenter], indirect=True)
def test_drift_keeps_the_rules(trial):
    trial.cover(SIX_SERVICES)
    trial.deploy(SIX_SERVICES)
    trial.settle()
    old, before = trial.machines().keys(), trial.bill()
    with keeping_ready(trial):
        changed = {"spec": {"template": {"metadata": {"annotations": {"example.com/new": "yes"}}}}}
        trial.kube.patch("NodePool", "default", changed)
        wait_for(lambda: old.isdisjoint(trial.machines()), **PATIENCE)
        trial.settle()
    print(f"Karpenter, drift: {before:.3f}, then {trial.bill():.3f}")
    assert trial.audit().broken_rules() == []


@pytest.mark.parametrize("start", [ClusterAutoscaler], indirect=True)
def test_a_released_pod_blocks_no_scale_down(start):
    trial = start(Setup.ALONE)
    kube, small = trial.kube, {"cpu": "100m", "namespace": NAMESPACE}
    web = Replicated.model_validate(kube.create(deployment("web", **small)))
    kube.wait_ready(NAMESPACE, 1)
    (old,) = trial.pods()
    patch = release_patch(old, web, baseline_of([old]), DisruptionReason.FALLBACK, old.created)
    kube.patch("Pod", old.name, {"metadata": patch}, NAMESPACE, strategic=True)
    elsewhere = {trial.peer.capacity[0]: "ON_DEMAND"}
    kube.create(deployment("other", nodeSelector=elsewhere, **small))
    wait_for(lambda: old.node_name not in trial.machines(), **PATIENCE)


def test_wait_with_a_floor_and_summed_bandwidth_get_their_nodes(trial):
    services = [WEB, replace(WEB, name="stream", replicas=4, millicores=100, gbps=2)]
    trial.cover(services, fallback="Wait")
    trial.deploy(services)
    trial.settle()
    assert trial.audit().broken_rules() == []
    assert on_spot(trial) == 9


def test_every_kind_of_pod_gets_its_nodes(trial):
    kube, rules = trial.kube, {"frequency": 2, "minOnDemand": "25%"}
    components = dict.fromkeys(("store", "batch", "zonal", "front"), rules) | {
        "lone": rules | {"anti-affinity": ["lone"]},
        "cache": {"frequency": 1, "affinity": ["front"]},
    }
    kube.create(spot_workload("shop", NAMESPACE, **components))
    selector = {"matchLabels": {"app": "zonal"}}
    spread = {
        "topologyKey": ZONE,
        "maxSkew": 1,
        "minDomains": 3,
        "whenUnsatisfiable": "DoNotSchedule",
    }
    member = {"moorage.dev/spot-workload": "shop", "moorage.dev/component": "batch", "app": "batch"}
    size = {"namespace": NAMESPACE, "cpu": "250m"}
    for each in (
        stateful_set("store", replicas=4, **size),
        job("batch", labels=member, spec={"parallelism": 4}, **size),
        deployment(
            "zonal",
            replicas=6,
            topologySpreadConstraints=[spread | {"labelSelector": selector}],
            **size,
        ),
        deployment("lone", replicas=4, **size),
        deployment("front", replicas=2, **size),
        deployment("cache", replicas=2, **size),
    ):
        kube.create(each)
    trial.settle()
    machines, nodes = trial.machines(), defaultdict(list)
    for each in trial.pods():
        nodes[each.labels["app"]].append(each.node_name)
    print(
        trial.peer.title,
        {app: [(machines[n].spot, *machines[n].pool) for n in own] for app, own in nodes.items()},
    )
    assert {app: len(own) for app, own in nodes.items()} == {
        "store": 4,
        "batch": 4,
        "zonal": 6,
        "lone": 4,
        "front": 2,
        "cache": 2,
    }
    assert all(each.frequency <= 2 for each in machines.values() if each.spot)
    for app, floor in {"store": 1, "zonal": 2, "lone": 1, "front": 1}.items():
        assert sum(not machines[name].spot for name in nodes[app]) >= floor, app
    assert sorted(Counter(machines[name].zone for name in nodes["zonal"]).values()) == [2, 2, 2]
    assert len(set(nodes["lone"])) == 4
    assert set(nodes["cache"]) <= set(nodes["front"])
    assert_at_rest(trial)


def test_moorages_own_pods_get_an_on_demand_node_with_no_made_up_label(trial):
    (own,) = (each for each in shipped("moorage-system") if each["kind"] == "Deployment")
    affinity = own["spec"]["template"]["spec"]["affinity"]
    trial.kube.create(pod("own", NAMESPACE, cpu=1, affinity=affinity))
    (running,) = trial.kube.wait_ready(NAMESPACE, 1)
    node = trial.kube.get("Node", node_of(running))
    assert not trial.machines()[node_of(running)].spot
    foreign = ("moorage.dev", "cloud.google.com", "kubernetes.azure.com", "node-role")
    assert not [key for key in node["metadata"]["labels"] if key.startswith(foreign)]
    if isinstance(trial.peer, Karpenter):
        assert "eks.amazonaws.com" not in json.dumps(trial.kube.list("NodeClaim"))


def test_explain_and_doctor_speak_of_the_autoscaler(trial):
    huge = replace(WEB, name="huge", replicas=1, millicores=64_000, on_demand_percent=0)
    trial.cover([huge])
    trial.deploy([huge])
    asked = f"It asks {trial.peer.title} for spot capacity, else on-demand"
    wait_for(
        lambda: cli(trial, "explain", trial.pods()[0].name, "-n", NAMESPACE),
        lambda said: asked in said,
    )
    checks = {
        each["name"]: each for each in json.loads(cli(trial, "doctor", "-o", "json"))["checks"]
    }
    assert checks["autoscaler"]["status"] == "ok"
    assert checks["autoscaler"]["detail"].startswith(trial.peer.title)


@pytest.mark.parametrize(
    ("scenario", "peer"),
    [(scale_down, Karpenter), (drift, Karpenter), (scale_down, ClusterAutoscaler)],
)
def test_the_autoscalers_own_drains_finish_and_cost_no_replica(scenario, peer):
    try:
        shares = scenario(peer, Setup.WITH_MOORAGE, SHARED_DATA)
    except Skipped as cause:
        pytest.skip(str(cause))
    assert set(shares.values()) == {1}


def test_a_stateful_set_that_evicts_first_returns_to_spot_one_pod_at_a_time(trial):
    offer_only(trial, spot=False)
    rules = {"frequency": 2, "repair": "EvictFirst"}
    trial.kube.create(spot_workload("shop", NAMESPACE, spec={"mode": "NewPods"}, store=rules))
    trial.kube.create(stateful_set("store", NAMESPACE, replicas=3, cpu="1500m"))
    trial.kube.wait_ready(NAMESPACE, 3, **PATIENCE)
    # Karpenter's own consolidation would move them too.
    if isinstance(trial.peer, Karpenter):
        when_empty = {"disruption": {"consolidationPolicy": "WhenEmpty"}}
        trial.kube.patch("NodePool", "default", {"spec": when_empty})
    trial.peer.offer(trial.offerings.machines)
    with trial.kube.watch("Pod", NAMESPACE) as watch:
        trial.kube.patch("SpotWorkload", "shop", {"spec": {"mode": "Enforce"}}, NAMESPACE)
        wait_for(lambda: on_spot(trial) == 3, **PATIENCE)
        trial.settle()
    assert min(sum(map(is_ready, pods)) for pods in watch.states()) == 2
    assert all(each.spot for each in trial.machines().values())


def test_a_karpenter_that_buys_for_released_pods_still_comes_to_rest():
    # Moorage leaves a pod's own annotation alone, so this one acts as one before 1.12 does.
    own = {"karpenter.sh/do-not-disrupt": "false"}
    try:
        shares = scale_down(Karpenter, Setup.WITH_MOORAGE, SHARED_DATA, own)
    except Skipped as cause:
        pytest.skip(str(cause))
    assert len(shares) == 6
