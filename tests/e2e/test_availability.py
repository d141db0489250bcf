"""A move leaves a service no less available: spread, architecture, ports, volumes and surge."""

import json
import random
from collections import Counter

import pytest

from moorage.apis.labels import ARCH, HOSTNAME, ZONE
from moorage.apis.selectors import REQUIRED
from tests.e2e.harness import condition, deployment, is_ready, node_of, stateful_set, wait_for
from tests.e2e.harness.lifecycle import (
    budget,
    created,
    drain,
    fewest_ready,
    first_node,
    interrupt,
    is_going,
    is_released,
    let_pass,
    settle,
    shop_status,
    spare_node,
    start_web,
)
from tests.e2e.harness.spot import machine, nodes_of, refusal_of, spot_workload

SERVE_FLAGS = ["--return-after=0s"]
pytestmark = pytest.mark.usefixtures("moorage")


def spread(key=ZONE, app="web", skew=1):
    constraint = {"topologyKey": key, "maxSkew": skew, "whenUnsatisfiable": "DoNotSchedule"}
    selector = {"labelSelector": {"matchLabels": {"app": app}}}
    return {"topologySpreadConstraints": [constraint | selector]}


def apart(key=ZONE, app="web"):
    term = {"topologyKey": key, "labelSelector": {"matchLabels": {"app": app}}}
    return {"affinity": {"podAntiAffinity": {REQUIRED: [term]}}}


def in_zones(kube, namespace, prefix, zones="abc", **facts):
    """The later a zone, the cheaper its node. A type is not reused, as interruptions are kept."""
    for number, zone in enumerate(zones):
        own = {"type": f"{prefix}-{namespace}", "price": 0.3 - number / 10, **facts}
        kube.create(machine(f"{prefix}-{zone}", zone=zone, **own))


def fault(kube, namespace, name):
    found = condition(kube.get("SpotWorkload", "shop", namespace), name)
    return found["message"] if found.get("status") == "True" else ""


def claim(kube, namespace, name, modes, zone=""):
    """Bound to a volume of its own."""
    both = {"accessModes": modes, "storageClassName": ""}
    volume = {
        "capacity": {"storage": "1Gi"},
        "csi": {"driver": "example.com", "volumeHandle": name},
    }
    if zone:
        terms = [{"matchExpressions": [{"key": ZONE, "operator": "In", "values": [zone]}]}]
        volume["nodeAffinity"] = {"required": {"nodeSelectorTerms": terms}}
    own = {"name": f"{namespace}-{name}"}
    kube.create(
        {"apiVersion": "v1", "kind": "PersistentVolume", "metadata": own, "spec": both | volume}
    )
    bound = {"pv.kubernetes.io/bind-completed": "yes"}
    metadata = {"name": name, "namespace": namespace, "annotations": bound}
    spec = both | {"resources": {"requests": {"storage": "1Gi"}}, "volumeName": own["name"]}
    kube.create(
        {"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": metadata, "spec": spec}
    )


def test_a_hard_spread_outlasts_adoption_and_an_interruption(kube, namespace):
    in_zones(kube, namespace, "steady", spot=False)
    kube.create(deployment("web", namespace, replicas=6, cpu=1, **spread()))
    kube.wait_ready(namespace, 6)
    in_zones(kube, namespace, "spot")
    with kube.watch("Pod", namespace) as watch:
        kube.create(spot_workload("shop", namespace, web={}))
        settle(watch, ["spot-a", "spot-b", "spot-c"] * 2)
        in_zones(kube, namespace, "spare", "a", price=1)
        interrupt(kube, "spot-a")
        settle(watch, ["spare-a", "spot-b", "spot-c"] * 2)
    assert (fewest_ready(watch), len(created(watch))) == (6, 8)


def test_with_no_room_in_its_zone_a_pod_goes_elsewhere_and_is_brought_back(kube, namespace):
    in_zones(kube, namespace, "spot")
    kube.create(spot_workload("shop", namespace, web={}))
    kube.create(deployment("web", namespace, replicas=6, cpu=1, **spread()))
    kube.wait_ready(namespace, 6)
    with kube.watch("Pod", namespace) as watch:
        # The sandbox has no node controller, which gives every cordoned node this taint.
        interrupt(kube, "spot-a", signal="node.kubernetes.io/unschedulable")
        drain(kube, "spot-a", namespace)
        settle(watch, ["spot-b", "spot-c"] * 3)
        said = wait_for(lambda: fault(kube, namespace, "SpreadUnmet"))
        assert said == f"web: its spread over {ZONE} is past its maxSkew of 1"
        kube.patch("Node", "spot-a", {"spec": {"unschedulable": False, "taints": []}})
        settle(watch, ["spot-a", "spot-b", "spot-c"] * 2)
    assert fewest_ready(watch) == 6
    wait_for(lambda: not fault(kube, namespace, "SpreadUnmet"))


def test_the_floor_and_the_fallback_spread_before_price(cluster, kube, namespace):
    for prefix, price in (("cheap", 0.1), ("dear", 1)):
        in_zones(kube, namespace, prefix, spot=False, price=price)
    kube.create(spot_workload("shop", namespace, web={"minOnDemand": 3}))
    kube.create(deployment("web", namespace, replicas=6, cpu=1))
    assert set(nodes_of(kube, namespace, "web", 6).values()) == {1}
    with kube.watch("Pod", namespace) as watch:
        in_zones(kube, namespace, "spot")
        wait_for(lambda: shop_status(kube, namespace)["spot"] == 3)
        on_demand = [n for n in nodes_of(kube, namespace, "web", 6) if not n.startswith("spot")]
    assert (len({name[-1] for name in on_demand}), fewest_ready(watch)) == (3, 6)
    (row,) = json.loads(cluster.cli("report", "-n", namespace, "-o", "json").stdout)["components"]
    assert (row["worstNode"], row["worstNodeLoss"]) == ("spot-c", 2)
    assert (row["worstZone"], row["worstZoneLoss"]) == ("c", 3)


def test_an_adopted_floor_keeps_a_node_for_each_pod(kube, namespace):
    for prefix, price in (("cheap", 0.1), ("dear", 1)):
        in_zones(kube, namespace, prefix, spot=False, price=price)
    kube.create(deployment("web", namespace, replicas=6, cpu=1))
    kube.wait_ready(namespace, 6)
    in_zones(kube, namespace, "spot")
    kube.create(spot_workload("shop", namespace, web={"minOnDemand": 3}))
    wait_for(lambda: shop_status(kube, namespace)["spot"] == 3)
    wait_for(lambda: not fault(kube, namespace, "RepairNeeded"))
    on_demand = [n for n in nodes_of(kube, namespace, "web", 6) if not n.startswith("spot")]
    assert len({name[-1] for name in on_demand}) == 3


def test_max_surge_0_never_runs_one_pod_more(kube, namespace):
    first_node(kube, namespace)
    strategy = {"rollingUpdate": {"maxSurge": 0, "maxUnavailable": 1}}
    start_web(kube, namespace, replicas=2, spec={"strategy": strategy})
    spare_node(kube)
    with kube.watch("Pod", namespace) as watch:
        interrupt(kube, "first")
        settle(watch, ["spare"] * 2)
    assert max(sum(not is_going(pod) for pod in pods) for pods in watch.states()) == 2
    assert fewest_ready(watch) == 1


def test_a_move_keeps_the_architecture_unless_the_policy_allows_any(kube, moorage, namespace):
    first_node(kube, namespace, labels={ARCH: "amd64"})
    start_web(kube, namespace)
    kube.create(machine("arm", type="arm", price=0.01, labels={ARCH: "arm64"}))
    with kube.watch("Pod", namespace) as watch:
        interrupt(kube, "first")
        refusal_of(kube, namespace, "web", "CPU architecture")
        spare_node(kube, spot=False, labels={ARCH: "amd64"})
        settle(watch, ["spare"])
        let_pass(moorage)
        assert len(created(watch)) == 1
        anywhere = {"spec": {"components": {"web": {"architecture": "Any"}}}}
        kube.patch("SpotWorkload", "shop", anywhere, namespace)
        settle(watch, ["arm"])
    assert fewest_ready(watch) == 1


def test_no_pod_is_restarted_for_a_node_whose_host_port_is_taken(kube, moorage, namespace):
    in_zones(kube, namespace, "steady", spot=False)
    in_zones(kube, namespace, "other", spot=False)
    web = deployment("web", namespace, replicas=5)
    web["spec"]["template"]["spec"]["containers"][0]["ports"] = [
        {"containerPort": 80, "hostPort": 80}
    ]
    kube.create(web)
    kube.wait_ready(namespace, 5)
    in_zones(kube, namespace, "spot")
    with kube.watch("Pod", namespace) as watch:
        kube.create(spot_workload("shop", namespace, web={}))
        said = "2 pod(s) cannot be replaced, as its host port is in use on every better node"
        wait_for(lambda: fault(kube, namespace, "RepairNeeded"), lambda message: said in message)
        let_pass(moorage)
    assert (len(created(watch)), shop_status(kube, namespace)["spot"]) == (3, 3)


def test_a_zonal_volume_binds_explain_and_repair_to_its_zone(cluster, kube, namespace):
    in_zones(kube, namespace, "steady", "ab", spot=False)
    for number, zone in enumerate("ab"):
        claim(kube, namespace, f"data-db-{number}", ["ReadWriteOnce"], zone)
    size = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    templates = {"volumeClaimTemplates": [{"metadata": {"name": "data"}, "spec": size}]}
    kube.create(spot_workload("shop", namespace, db={}))
    kube.create(stateful_set("db", namespace, replicas=2, spec=templates))
    kube.wait_ready(namespace, 2)
    in_zones(kube, namespace, "spot", "bc")

    def explained(*what, **options):
        said = cluster.cli("explain", *what, "-n", namespace, "-o", "json", **options)
        return json.loads(said.stdout)

    assert [each["node"] for each in explained("db-0")["pod"]["verdict"]["allowed"]] == ["steady-a"]
    (plan,) = explained("-f", "-", input=json.dumps(spot_workload("shop", namespace, db={})))[
        "plans"
    ]
    assert plan["placed"] == {"steady-a": 1, "spot-b": 1}
    said = "1 pod(s) cannot be replaced, as a StatefulSet's pod must not run twice; with `repair:"
    wait_for(lambda: fault(kube, namespace, "RepairNeeded"), lambda message: said in message)
    with kube.watch("Pod", namespace) as watch:
        opted_in = {"spec": {"components": {"db": {"repair": "EvictFirst"}}}}
        kube.patch("SpotWorkload", "shop", opted_in, namespace)
        settle(watch, ["steady-a", "spot-b"])
        wait_for(lambda: not fault(kube, namespace, "RepairNeeded"))
    assert len(created(watch)) == 1


def test_a_shared_claim_that_is_only_read_is_replaced_first(kube, namespace):
    first_node(kube, namespace)
    claim(kube, namespace, "assets", ["ReadWriteMany"])
    source = {"claimName": "assets", "readOnly": True}
    start_web(kube, namespace, volumes=[{"name": "assets", "persistentVolumeClaim": source}])
    spare_node(kube)
    with kube.watch("Pod", namespace) as watch:
        interrupt(kube, "first")
        settle(watch, ["spare"])
    assert fewest_ready(watch) == 1


@pytest.mark.parametrize(
    ("build", "template", "obstacle"),
    [
        (stateful_set, {}, "a StatefulSet's pod must not run twice"),
        (deployment, {"spec": {"strategy": {"type": "Recreate"}}}, "strategy is Recreate"),
        (deployment, apart(), "it keeps its replacement from every better node"),
    ],
    ids=["StatefulSet", "Recreate", "anti-affinity"],
)
def test_evict_first_returns_one_pod_at_a_time(kube, namespace, build, template, obstacle):
    in_zones(kube, namespace, "steady", spot=False)
    kube.create(spot_workload("shop", namespace, web={}))
    kube.create(build("web", namespace, replicas=3, cpu=1, **template))
    kube.wait_ready(namespace, 3)
    kube.create(budget("web", namespace, maxUnavailable=1))
    in_zones(kube, namespace, "spot")
    said = f"{obstacle}; with `repair: EvictFirst` it is evicted first"
    wait_for(lambda: fault(kube, namespace, "RepairNeeded"), lambda message: said in message)
    with kube.watch("Pod", namespace) as watch:
        opted_in = {"spec": {"components": {"web": {"repair": "EvictFirst"}}}}
        kube.patch("SpotWorkload", "shop", opted_in, namespace)
        wait_for(lambda: [node_of(p)[:4] for p in watch.current if is_ready(p)] == ["spot"] * 3)
    assert (fewest_ready(watch), len(created(watch))) == (2, 3)
    wait_for(lambda: not kube.get("SpotWorkload", "shop", namespace)["metadata"].get("annotations"))


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.slow
def test_on_a_random_cluster_every_hard_rule_holds_or_is_reported(kube, namespace, seed):
    dice, zones = random.Random(seed), {}

    def add_nodes(prefix, **facts):
        for zone in "abc":
            for number in range(dice.randint(1, 2)):
                zones[name := f"{prefix}-{zone}{number}"] = zone
                own = {"type": f"{name}-{namespace}", "price": round(dice.random(), 2)}
                kube.create(machine(name, zone=zone, cpu=dice.choice([4, 8]), **own, **facts))

    def counts(app, pods):
        nodes = [node_of(pod) for pod in pods if pod["metadata"]["labels"]["app"] == app]
        return Counter(nodes), Counter(map(zones.get, nodes))

    def unreported():
        pods = kube.pods(namespace)
        if len(pods) != sum(replicas.values()) or any(map(is_released, pods)):
            return ["a move"]
        if "await repair" in fault(kube, namespace, "RepairNeeded") or not all(map(is_ready, pods)):
            return ["a repair"]
        assert max(counts("alone", pods)[0].values()) == 1
        by_zone = {app: [counts(app, pods)[1][zone] for zone in "abc"] for app in skews}
        broken = [app for app, each in by_zone.items() if max(each) - min(each) > skews[app]]
        return [app for app in broken if f"{app}: " not in fault(kube, namespace, "SpreadUnmet")]

    add_nodes("steady", spot=False)
    skews = {"tight": 1, "loose": 2}
    replicas = {"tight": dice.randint(3, 6), "loose": dice.randint(4, 6), "alone": 2}
    for app, count in replicas.items():
        rule = spread(app=app, skew=skews[app]) if app in skews else apart(HOSTNAME, app)
        kube.create(deployment(app, namespace, replicas=count, cpu="250m", **rule))
    kube.wait_ready(namespace, sum(replicas.values()))
    add_nodes("spot")
    components = {app: {"minOnDemand": dice.randint(0, 1)} for app in replicas}
    with kube.watch("Pod", namespace) as watch:
        kube.create(spot_workload("shop", namespace, **components))
        wait_for(lambda: shop_status(kube, namespace)["spot"] >= sum(replicas.values()) - 3)
        wait_for(unreported, lambda found: not found, what="adoption")
        assert not fault(kube, namespace, "SpreadUnmet")
        for step in dice.sample(["interruption", "drain"], 2):
            node = dice.choice(sorted(map(node_of, kube.pods(namespace))))
            if step == "drain":
                interrupt(kube, node, signal="node.kubernetes.io/unschedulable")
                drain(kube, node, namespace)
            else:
                interrupt(kube, node)
                wait_for(lambda node=node: node not in map(node_of, kube.pods(namespace)))
            wait_for(unreported, lambda found: not found, what=step)
    assert {app: fewest_ready(watch, app) for app in replicas} == replicas
