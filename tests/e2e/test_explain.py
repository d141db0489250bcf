"""`explain` and `report` on a real cluster, as a user who may only read."""

import json
from collections import Counter

import pytest
import yaml

from moorage_app.manifests import MANIFESTS, read_objects
from moorage_app.sandbox.installation import install_kinds
from tests import queue_builders as queues
from tests.e2e.harness import deployment, job, name_of, node_of, wait_for
from tests.e2e.harness.spot import machine, nodes_of, refusal_of, spot_workload

CLUSTER = {"crds": False}
SERVE_FLAGS = ["--max-repairs=0", "--default-frequency=2"]
CLUSTER_ROLE, ROLE = read_objects(MANIFESTS / "examples" / "explain" / "reader.yaml")


def grant(kube, account, role, namespace=""):
    kind = "Role" if namespace else "ClusterRole"
    binding = {
        "apiVersion": "rbac.authorization.k8s.io/v1",
        "kind": f"{kind}Binding",
        "metadata": {"name": f"{account}-{role}"},
        "roleRef": {"kind": kind, "name": role},
        "subjects": [{"kind": "ServiceAccount", "name": account, "namespace": "default"}],
    }
    kube.create(binding, namespace)
    user = f"--as=system:serviceaccount:default:{account}"
    check = ["configmaps", "-n", namespace] if namespace else ["nodes"]
    wait_for(lambda: kube.kubectl("auth", "can-i", "--list", user, *check[1:]).count(check[0]))


def account(cluster, name):
    body = {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": name}}
    cluster.kube.create(body, "default")
    return f"--kubeconfig={cluster.kubeconfig_for('default', name)}"


@pytest.fixture(scope="module")
def reader(cluster, kube):
    kube.create(CLUSTER_ROLE)
    grant(kube, "reader", "moorage-reader")
    return account(cluster, "reader")


@pytest.fixture(scope="module")
def installed(request, cluster, kube, reader):
    install_kinds(cluster)
    kube.create(ROLE)
    grant(kube, "reader", "moorage-reader", "moorage-system")
    request.getfixturevalue("moorage")
    wait_for(lambda: kube.find("ConfigMap", "moorage-settings", "moorage-system"))


@pytest.fixture
def ask(cluster, reader, namespace):
    def run(*arguments, objects=()):
        file, text = ["-f", "-"] * bool(objects), yaml.safe_dump_all(objects)
        done = cluster.cli(*arguments, *file, reader, "-n", namespace, "-o", "json", input=text)
        return json.loads(done.stdout)

    return run


def test_a_files_policy_and_catalog_with_nothing_installed(cluster, kube, namespace, ask, tmp_path):
    if kube.list("CustomResourceDefinition"):
        pytest.skip("another test has installed Moorage on this cluster")
    kube.create(machine("steady", spot=False, type="m", cpu=4))
    kube.create(deployment("web", namespace, replicas=2, cpu=1))
    kube.wait_ready(namespace, 2)
    kube.create(machine("spot", type="m", cpu=4, frequency=None))
    prices = tmp_path / "prices.csv"
    prices.write_text("instance_type,on_demand_price,spot_price,frequency\nm,0.4,0.1,0\n")
    catalog = yaml.safe_load_all(cluster.cli("catalog", "import", prices, "-o", "yaml").stdout)
    objects = [*catalog, spot_workload("shop", namespace, web={})]

    answer = ask("explain", objects=objects)
    assert [(each["name"], each["placed"]) for each in answer["plans"]] == [("web", {"spot": 2})]
    assert any("may not list configmaps in moorage-system" in gap for gap in answer["gaps"])
    # Half a node, at 0.40 today and at 0.10 under the policy.
    bill = ask("report", objects=objects)
    assert (bill["today"]["hourlyCost"], bill["total"]["hourlyCost"]) == (0.2, 0.05)


@pytest.mark.usefixtures("installed")
@pytest.mark.slow
def test_a_plan_comes_true_and_is_billed(kube, namespace, ask):
    prices = {"a": 0.08, "b": 0.16, "c": 0.24}
    nodes = [machine(name, type=name, price=price) for name, price in prices.items()]
    # 0.80 an hour.
    group = {"topologyValue": "steady", "cost": {"unit": "USD", "price": "584"}}
    sizes = {
        "apiVersion": "node.k8s.appscode.com/v1alpha1",
        "kind": "NodeTopology",
        "metadata": {"name": "sizes"},
        "spec": {"topologyKey": "kubernetes.io/hostname", "nodeGroups": [group]},
    }
    kube.create_all([*nodes, machine("steady", spot=False), sizes])
    shop = spot_workload("shop", namespace, web={"minOnDemand": 1, "vCPUs": 2})
    objects = [shop, deployment("web", namespace, replicas=5, cpu=1)]
    (plan,) = ask("explain", objects=objects)["plans"]
    for each in objects:
        kube.create(each)
    assert nodes_of(kube, namespace, "web", 5) == Counter(plan["placed"])
    assert plan["placed"] == {"steady": 1, "a": 2, "b": 2}

    # Each pod is a quarter of its node: (0.8 + 2 x 0.08 + 2 x 0.16) / 4.
    (line,) = ask("report")["components"]
    assert (line["spot"], line["onDemand"], line["hourlyCost"]) == (4, 1, 0.32)
    # A manifest that leaves the count to an autoscaler keeps the cluster's.
    del objects[1]["spec"]["replicas"]
    assert ask("report", objects=objects)["components"] == [line]

    running = next(each for each in kube.pods(namespace) if node_of(each) == "steady")
    answer = ask("explain", name_of(running))
    assert answer["gaps"] == []
    assert answer["pod"]["added"] == plan["mutation"]["sources"]
    assert answer["pod"]["today"]["patch"] == []
    assert answer["pod"]["verdict"]["allowed"][0]["node"] == "steady"


@pytest.mark.usefixtures("installed")
def test_the_remedy_for_a_pending_pod_places_it(cluster, kube, namespace, ask, reader):
    nodes = [machine("unrated", frequency=None), machine("risky", frequency=4)]
    kube.create_all([*nodes, machine("tiny", cpu=1, frequency=1)])
    kube.create(spot_workload("shop", namespace, web={}))
    kube.create(deployment("web", namespace, cpu=2))
    said = refusal_of(kube, namespace, "web", "frequency")

    pod = ask("explain", "deployment/web")["pod"]
    refused = {each["nodes"][0]: each for each in pod["verdict"]["refused"]}
    assert refused["tiny"]["rule"] == "resources"
    assert all(refused[name]["reason"] in said for name in ("unrated", "risky"))
    # The 2 is the server's own --default-frequency.
    change = "set frequency: 2 in component web of SpotWorkload shop"
    assert pod["remedies"][0] == {"changes": [change], "node": "unrated", "needsNewPod": False}
    text = cluster.cli("explain", pod["name"], "-n", namespace, reader).stdout
    assert f"1. {change} -> unrated" in text

    (replica_set,) = kube.list("ReplicaSet", namespace)
    assert ask("explain", f"rs/{name_of(replica_set)}")["pod"]["name"] == pod["name"]

    kube.patch(
        "SpotWorkload", "shop", {"spec": {"components": {"web": {"frequency": 2}}}}, namespace
    )
    (placed,) = kube.wait_ready(namespace, 1)
    assert (name_of(placed), node_of(placed)) == (pod["name"], "unrated")


@pytest.mark.usefixtures("installed")
@pytest.mark.slow
def test_a_queued_jobs_place_and_shortfall(cluster, kube, namespace, ask, reader):
    for each in (
        queues.flavor(),
        queues.cluster_queue(cpu=4),
        queues.local_queue("team", namespace),
    ):
        kube.create(each)
    queued = {"labels": {"kueue.x-k8s.io/queue-name": "team"}}
    for name, cores in {"running": 3, "next": 2, "last": 4}.items():
        kube.create(job(name, namespace, metadata=queued, cpu=cores))
        stored = wait_for(
            lambda name=name: kube.find("Workload", name, namespace),
            lambda found: found and found.get("status", {}).get("conditions"),
        )
    answer = ask("explain", "job/last")["queue"]
    assert (answer["state"], answer["place"], answer["lineLength"]) == ("Pending", 2, 2)
    assert [(each["resource"], each["short"]) for each in answer["lacks"]] == [("cpu", "3")]
    assert answer["message"] == stored["status"]["conditions"][0]["message"]
    text = cluster.cli("explain", "job/next", "-n", namespace, reader).stdout
    assert "Its place is 1 of 2 in ClusterQueue team." in text

    run = {"metadata": queued, "spec": job("", cpu=2)["spec"]}
    spec = {"schedule": "@yearly", "suspend": True, "jobTemplate": run}
    nightly = {"apiVersion": "batch/v1", "kind": "CronJob", "metadata": {"name": "nightly"}}
    kube.create(nightly | {"spec": spec}, namespace)
    (plan,) = ask("explain", "cronjob/nightly")["plans"]
    assert (plan["kind"], plan["queue"]["place"]) == ("CronJob", 3)
    kube.kubectl("create", "job", "tonight", "--from=cronjob/nightly", "-n", namespace)
    wait_for(lambda: kube.find("Workload", "tonight", namespace))
    answer = ask("explain", "cronjob/nightly")["queue"]
    assert (answer["name"], answer["place"]) == ("tonight", 3)


@pytest.mark.usefixtures("installed")
def test_what_a_file_states_in_vain_is_named(kube, namespace, ask):
    saved = kube.create(deployment("saved", namespace, replicas=0, cpu=1))
    objects = [
        saved,
        deployment("web", nodeselector={"disk": "ssd"}),
        deployment("db") | {"kind": "Deploymnet"},
        spot_workload("shop", namespace, web=None, saved={"network": 1}),
    ]
    gaps = ask("explain", objects=objects)["gaps"]
    assert [gap.removeprefix("standard input: ") for gap in gaps] == [
        "Deployment web: spec.template.spec.nodeselector is an unknown field"
        " (the nearest is nodeSelector)",
        "Deploymnet db: the cluster has no kind Deploymnet in apps/v1 (the nearest is Deployment)",
        "SpotWorkload shop: the component web has no value and is dropped; write `web: {}`",
        "SpotWorkload shop: spec.components.saved.network: 1 asks for nothing;"
        " the least that counts is 2",
        "left out: 1 apps/v1 Deploymnet",
    ]


@pytest.mark.usefixtures("installed")
@pytest.mark.slow
def test_failures_are_one_line(cluster, kube, namespace, reader):
    kube.create(deployment("web", namespace))
    for arguments, cause in {
        ("explain", "deploy/web", reader): f"in the namespace default; try -n {namespace}",
        ("explain", "web", "-n", namespace, reader): "; try deployment/web",
        ("doctor", "-n", "nowhere"): 'namespaces "nowhere" not found',
        ("report", account(cluster, "stranger")): "is forbidden",
        ("doctor", "--kubeconfig=/nonexistent"): "no kubeconfig at /nonexistent",
    }.items():
        done = cluster.cli(*arguments, check=False)
        assert (done.returncode, done.stdout, done.stderr.count("\n")) == (1, "", 1), done.stderr
        assert cause in done.stderr


@pytest.mark.usefixtures("installed")
def test_doctor_skips_only_the_dry_run_for_a_reader(cluster, reader):
    done = cluster.cli("doctor", reader, "-o", "json", check=False)
    checks = {each["name"]: each for each in json.loads(done.stdout)["checks"]}
    assert [name for name, each in checks.items() if "forbidden" in each["detail"]] == ["webhook"]
    assert checks["certificates"]["status"] == "ok"
