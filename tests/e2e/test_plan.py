"""`moorage plan` on a cluster that has nothing of Moorage's, and then its fleet in use."""

import json
from collections import Counter

import pytest

from moorage.apis.karpenter import CAPACITY_TYPE
from moorage.apis.labels import INSTANCE_TYPE, ZONE
from moorage_app.manifests import MANIFESTS, read_objects
from moorage_app.sandbox.installation import install_kinds
from tests.builders import spot_policy
from tests.e2e.harness import Moorage, node, node_of, wait_for

CLUSTER = {"crds": False}
SHOP = MANIFESTS / "examples" / "plan" / "shop.yaml"
PRICES = MANIFESTS / "examples" / "catalog" / "made-up-prices.csv"
POLICY = ("--frequency=2", "--min-on-demand=25%")
REPLICAS = {"web": 12, "api": 8, "search": 4, "thumbnails": 12, "orders": 2}

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module", autouse=True)
def _namespace(cluster):
    cluster.new_namespace("shop")


def viewer(cluster, kube):
    """An account with the role `view`, which may also list nodes."""
    kube.kubectl("create", "serviceaccount", "viewer")
    kube.kubectl("create", "clusterrole", "nodes", "--verb=list", "--resource=nodes")
    for role in ("view", "nodes"):
        binding = ("clusterrolebinding", f"viewer-{role}", f"--clusterrole={role}")
        kube.kubectl("create", *binding, "--serviceaccount=default:viewer")
    return f"--kubeconfig={cluster.kubeconfig_for('default', 'viewer')}"


def plan(cluster, *flags):
    return json.loads(cluster.cli("plan", f"--catalog={PRICES}", *POLICY, "-ojson", *flags).stdout)


def create_shop(kube, nodes):
    kube.create_all(nodes)
    kube.create_all(read_objects(SHOP))
    return kube.wait_ready("shop", sum(REPLICAS.values()) + len(nodes))


def test_a_viewer_gets_todays_bill_and_the_same_fleet_as_from_a_dump(cluster, kube, tmp_path):
    account = viewer(cluster, kube)
    labels = [{INSTANCE_TYPE: "demo.large", ZONE: f"demo-1{zone}"} for zone in "abababab"]
    create_shop(
        kube, [node(f"old-{n}", each, cpu=8, memory="32Gi") for n, each in enumerate(labels)]
    )
    answer = plan(cluster, account)
    assert (answer["pods"], answer["coveredPods"], answer["currentHourlyCost"]) == (38, 36, 3.2)
    assert answer["lowerBound"] <= answer["hourlyCost"] < answer["onDemandHourlyCost"]
    (tmp_path / "dump.json").write_text(kube.kubectl("get", "all,nodes", "-A", "-ojson"))
    offline = plan(cluster, f"-f{tmp_path}", f"--kubeconfig={tmp_path}/none")
    assert (offline["fleet"], offline["currentFleet"]) == (answer["fleet"], answer["currentFleet"])


def test_the_real_scheduler_places_every_pod_on_the_planned_nodes(cluster, kube):
    answer, entry_of = plan(cluster, f"-f{SHOP}", "--zone=demo-1a,demo-1b"), {}
    for entry in (*answer["fleet"], *answer["spareNodes"]):
        entry_of |= {f"new-{len(entry_of) + number}": entry for number in range(entry["count"])}
    nodes = [
        node(
            name,
            {INSTANCE_TYPE: e["instanceType"], ZONE: e["zone"], CAPACITY_TYPE: e["capacityType"]},
            cpu=e["allocatable"]["cpu"],
            memory=e["allocatable"]["memory"],
            taints=e["taints"],
        )
        for name, e in entry_of.items()
    ]
    install_kinds(cluster)
    with Moorage(cluster, ["--max-repairs=0"]) as moorage:
        kube.create(spot_policy(mode="Enforce", frequency=2, minOnDemand="25%"))
        cluster.cli("catalog", "import", PRICES)
        moorage.add_replica(scheduler=True)
        wait_for(lambda: not kube.pods("shop"))
        pods = create_shop(kube, nodes)
    for app, replicas in REPLICAS.items():
        homes = [entry_of[node_of(p)] for p in pods if p["metadata"]["labels"]["app"] == app]
        spot = [each for each in homes if each["capacityType"] == "spot"]
        pools = Counter((each["instanceType"], each["zone"]) for each in spot)
        assert len(spot) <= (0 if app == "orders" else replicas * 3 // 4), app
        assert all(each["frequency"] <= 2 for each in spot), app
        assert max(pools.values(), default=0) <= (len(spot) + 1) // 2, app
