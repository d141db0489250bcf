"""Counts and affinities hold in bursts on the real scheduler, with no help from repair."""

from collections import Counter

import pytest

from moorage.apis.base import Key
from moorage.apis.core import Pod
from moorage.apis.karpenter import NODE_POOL
from moorage.apis.labels import DELETION_COST
from moorage.rules.scheduling.matching import required_terms
from tests.e2e.harness import (
    NEVER,
    READY_AFTER,
    condition,
    deployment,
    is_ready,
    job,
    name_of,
    node_of,
    wait_for,
)
from tests.e2e.harness.spot import machine, nodes_of, refusal_of, spot_workload
from tests.e2e.nodes.objects import install_crd

SERVE_FLAGS = ["--max-repairs=0", "--lease-duration=6s"]
pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("moorage")]

SOFT_SPREAD = {"maxSkew": 1, "topologyKey": "rack", "whenUnsatisfiable": "ScheduleAnyway"}


def three_pools_and_on_demand():
    prices = {"a": 0.1, "b": 0.2, "c": 0.3, "steady": 1}
    return [
        machine(f"{pool}-{i}", type=pool, price=price, spot=pool != "steady")
        for pool, price in prices.items()
        for i in range(3)
    ]


def pools(pods):
    return Counter(node_of(each).partition("-")[0] for each in pods)


def steady_and_ready(pods):
    staying = [each for each in pods if "deletionTimestamp" not in each["metadata"]]
    return pools(filter(is_ready, staying))["steady"]


def costs(kube, namespace):
    return [each["metadata"]["annotations"].get(DELETION_COST) for each in kube.pods(namespace)]


def wait_until_protected(kube, namespace, count):
    """Until the floor has that many pods, and every replica has a deletion cost of its own."""
    wait_for(lambda: pools(kube.pods(namespace))["steady"] == count)
    wait_for(lambda: costs(kube, namespace), lambda own: len(set(own) - {None}) == len(own))


def test_a_scale_down_keeps_the_floor_and_the_spread_and_the_costs_end_with_the_policy(
    cluster, kube, namespace
):
    kube.create_all(three_pools_and_on_demand())
    kube.create(spot_workload("shop", namespace, web={"minOnDemand": "25%"}))
    kube.create(deployment("web", namespace, replicas=12, cpu="100m"))
    before = set(map(name_of, kube.wait_ready(namespace, 12)))
    wait_until_protected(kube, namespace, 3)
    kube.patch("Deployment", "web", {"spec": {"replicas": 4}}, namespace)
    left = kube.wait_ready(namespace, 4)
    assert set(map(name_of, left)) <= before
    assert (pools(left)["steady"], max(pools(left).values()) <= 2) == (1, True)

    labels = {"moorage.dev/spot-workload": "shop", "moorage.dev/component": "web"}
    spec = {"schedule": "@yearly", "jobTemplate": {"spec": job("", labels=labels)["spec"]}}
    nightly = {"apiVersion": "batch/v1", "kind": "CronJob", "metadata": {"name": "nightly"}}
    kube.create(nightly | {"spec": spec}, namespace)
    deleted = cluster.kubectl("delete", "spotworkload", "shop", "-n", namespace)
    assert "new pods of CronJob nightly will be refused" in deleted.stderr
    wait_for(lambda: costs(kube, namespace), lambda own: own == [None] * 4)
    examined = cluster.cli("doctor", check=False).stdout
    assert f"the pods of CronJob {namespace}/nightly are refused" in " ".join(examined.split())


def test_the_floor_holds_through_a_burst_a_rollout_a_restart_and_a_scale_down(
    kube, moorage, namespace
):
    def change(**spec):
        kube.patch("Deployment", "web", {"spec": spec}, namespace)

    kube.create_all(three_pools_and_on_demand())
    kube.create(spot_workload("shop", namespace, web={"minOnDemand": "20%"}))
    kube.create(deployment("web", namespace, replicas=50, cpu="100m"))
    assert pools(kube.wait_ready(namespace, 50)) == {"steady": 10, "a": 20, "b": 20}
    wait_until_protected(kube, namespace, 10)

    with kube.watch("Pod", namespace) as watch:
        change(template={"metadata": {"labels": {"version": "2"}}})
        rolled = kube.wait_ready(namespace, 50, "version=2")
        wait_for(lambda: len(watch.current) == 50)
    assert pools(rolled) == {"steady": 10, "a": 20, "b": 20}
    # The rollout may go down to 38 Ready replicas, of which 20% is 8.
    assert min(map(steady_and_ready, watch.states())) >= 8

    moorage.restart()
    change(replicas=60)
    assert pools(kube.wait_ready(namespace, 60)) == {"steady": 12, "a": 24, "b": 24}

    wait_until_protected(kube, namespace, 12)
    change(replicas=15)
    assert pools(kube.wait_ready(namespace, 15))["steady"] >= 3
    wait_until_protected(kube, namespace, 3)


def test_pods_with_their_own_preferences_are_spread_too(kube, namespace):
    kube.create_all(three_pools_and_on_demand())
    kube.create(spot_workload("shop", namespace, web={"minOnDemand": 2}))
    spread = [SOFT_SPREAD | {"labelSelector": {}}]
    kube.create(deployment("web", namespace, replicas=12, topologySpreadConstraints=spread))
    landed = pools(kube.wait_ready(namespace, 12))
    assert (landed.pop("steady"), max(landed.values())) == (2, 5)


def test_bandwidth_is_summed_in_a_burst(kube, namespace):
    kube.create_all([machine(f"n{i}", network=10) for i in range(3)])
    kube.create(spot_workload("shop", namespace, web={"network": 4}))
    kube.create(deployment("web", namespace, replicas=7))
    refusal_of(kube, namespace, "web", "3 less than 4 Gbps of network bandwidth is left")

    def landed():
        return Counter(filter(None, map(node_of, kube.pods(namespace))))

    assert wait_for(landed, lambda found: found.total() >= 6) == {"n0": 2, "n1": 2, "n2": 2}


LAX = {"frequency": 4}
AFFINITIES = {
    "followers first": {"a": {"affinity": ["b"]}, "b": LAX | {"affinity": ["c"]}, "c": LAX},
    "a cycle": {
        "c": {"affinity": ["a"]},
        "b": LAX | {"affinity": ["c"]},
        "a": LAX | {"affinity": ["b"]},
    },
    "two at once": {"c": LAX | {"affinity": ["a", "b"]}, "b": LAX, "a": {}},
}


@pytest.mark.parametrize("components", AFFINITIES.values(), ids=AFFINITIES)
def test_affinity(kube, namespace, components):
    """One component is strict, and left alone the others would take the cheap risky node."""
    kube.create_all([machine("risky", frequency=3, price=0.1), machine("safe", price=0.2)])
    kube.create(spot_workload("shop", namespace, **components))
    first, *others = components
    kube.create(deployment(first, namespace, cpu=1))
    refusal_of(kube, namespace, first, "affinity")
    kube.create_all([deployment(name, namespace, cpu=1) for name in others])
    assert {node_of(each) for each in kube.wait_ready(namespace, 3)} == {"safe"}


def test_anti_affinity_holds_when_one_side_states_it(kube, namespace):
    kube.create_all([machine(f"n{i}", price=0.1) for i in range(3)])
    kube.create(spot_workload("shop", namespace, db={"anti-affinity": ["db", "web"]}, web={}))
    kube.create(deployment("web", namespace, replicas=3, cpu=1))
    web = nodes_of(kube, namespace, "web", 3)
    kube.create(deployment("db", namespace, replicas=2, cpu=1))
    db = nodes_of(kube, namespace, "db", 2)
    assert (len(web), len(db), len(web | db)) == (1, 2, 3)
    kube.patch("Deployment", "web", {"spec": {"replicas": 9}}, namespace)
    refusal_of(kube, namespace, "web", "anti-affinity")


def test_an_unshared_app_keeps_its_nodes_from_a_namesake_elsewhere(cluster, kube, namespace):
    other = cluster.new_namespace()
    kube.create_all([machine(f"n{i}", price=0.1 * (i + 1)) for i in range(2)])
    kube.create(spot_workload("shop", namespace, spec={"share": False}, web={}, db={}))
    kube.create(spot_workload("blog", namespace, blog={}))
    kube.create(spot_workload("shop", other, web={}))
    landed = []
    for where, name in [(other, "web"), (namespace, "web"), (namespace, "db"), (namespace, "blog")]:
        kube.create(deployment(name, where, cpu=1))
        landed += nodes_of(kube, where, name)
    assert landed == ["n0", "n1", "n1", "n0"]


def test_status_follows_the_pods(kube, namespace):
    def status(until):
        return wait_for(lambda: kube.get("SpotWorkload", "shop", namespace), until)

    def web(workload):
        return workload["status"]["components"]["web"]

    kube.create(spot_workload("shop", namespace, web={"minOnDemand": 1}))
    never_ready = {READY_AFTER: NEVER}
    kube.create(deployment("web", namespace, replicas=2, annotations=never_ready))
    waiting = status(lambda each: web(each)["pending"] == 2)
    assert web(waiting)["stage"] == "pending"
    assert condition(waiting, "SpotUnavailable")["message"] == "web: the cluster has no spot nodes"

    kube.create(machine("cheap"))
    placed = status(lambda each: web(each)["stage"] == "scheduled")
    assert (web(placed)["spot"], web(placed)["instance-name"]) == (2, "cheap")
    assert condition(placed, "SpotUnavailable")["status"] == "False"
    assert (
        condition(placed, "FloorUnmet")["message"] == "web: 0 of 1 replicas are on on-demand nodes"
    )

    for each in kube.pods(namespace):
        kube.annotate("Pod", each["metadata"]["name"], dict.fromkeys(never_ready, "0"), namespace)
    status(lambda each: web(each)["stage"] == "deployed")
    header, row = kube.kubectl("get", "spotworkloads", "-n", namespace).splitlines()
    assert header.split()[:7] == ["NAME", "APP", "MODE", "STAGE", "SPOT", "ON-DEMAND", "PENDING"]
    assert row.split()[:7] == ["shop", "shop", "Enforce", "deployed", "2", "0", "0"]
    wait_for(lambda: "FloorUnmet" in {each["reason"] for each in kube.events(namespace, "shop")})

    kube.create(spot_workload("shop2", namespace, web={}))
    conflict = wait_for(
        lambda: condition(kube.get("SpotWorkload", "shop2", namespace), "NameConflict")["message"]
    )
    assert conflict == "web: the older SpotWorkload shop has a component of this name"


def test_an_autoscaler_is_found_and_a_slot_that_gets_no_node_times_out(kube, moorage, namespace):
    def first_term(name):
        pod = kube.pods(namespace, f"app={name}")[0]
        return list(map(str, required_terms(Pod.model_validate(pod).spec)[0].match_expressions))

    eks = "eks.amazonaws.com/capacityType"
    kube.create(machine("spot", spot=False, labels={eks: "SPOT"}))
    status = {"name": "cluster-autoscaler-status", "namespace": "kube-system"}
    kube.create({"apiVersion": "v1", "kind": "ConfigMap", "metadata": status})
    moorage.restart([*moorage.flags, "--slot-timeout=1s"])
    kube.create(
        spot_workload(
            "shop", namespace, web={"frequency": 4, "minOnDemand": 1}, api={"frequency": 4}
        )
    )
    kube.create(deployment("web", namespace))
    assert nodes_of(kube, namespace, "web") == {"spot": 1}
    assert first_term("web") == [f"{eks} In (ON_DEMAND)"]

    install_crd(kube, NODE_POOL)
    node_class = {"group": "example.com", "kind": "NodeClass", "name": "default"}
    template = {"spec": {"nodeClassRef": node_class, "requirements": []}}
    kube.create(NODE_POOL.stub(Key("", "default")) | {"spec": {"template": template}})
    moorage.restart(moorage.flags)
    kube.create(deployment("api", namespace))
    assert wait_for(lambda: first_term("api")) == ["karpenter.sh/capacity-type In (spot)"]
