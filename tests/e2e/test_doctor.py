"""`doctor` is quiet on a healthy install, and finds each fault when it is the only one."""

import base64
import json
from datetime import UTC, datetime, timedelta

import pytest
from cryptography.hazmat.primitives.serialization import load_pem_private_key

from certs.issuing import KeyPair, new_leaf, read_certificates, to_pem
from moorage_app.doctor.examination import examine
from moorage_app.manifests import MANIFESTS
from moorage_app.sandbox.installation import as_admin
from tests.e2e.harness import deployment, wait_for
from tests.e2e.harness.spot import machine, spot_workload

CLUSTER = {"scheduler": False}
SERVE_FLAGS = ["--lease-duration=6"]
HOME = "moorage-system"
HOOKS = "MutatingWebhookConfiguration"
TOPOLOGIES = "nodetopologies.node.k8s.appscode.com"


@pytest.fixture(scope="module")
def healthy(kube, moorage):
    """The server runs outside the cluster, so its Deployment only names the scheduler's image."""
    kube.create(machine("known", price=0.1))
    version = json.loads(kube.kubectl("get", "--raw", "/version"))["gitVersion"]
    scheduler = {"name": "scheduler", "image": f"example.invalid/kube-scheduler:{version}"}
    kube.create(deployment("moorage", HOME, replicas=0, containers=[scheduler]))


@pytest.fixture
def finds(cluster, healthy):
    """Waits until exactly those checks fail, each with those words. Starts from good health."""

    def problems():
        diagnosis = as_admin(cluster, lambda client: examine(client, HOME, None))
        assert all(each.fix for check in diagnosis.checks for each in check.findings)
        return {c.name: [f.problem for f in c.findings] for c in diagnosis.checks if c.findings}

    def wait(**expected):
        wait_for(
            problems,
            lambda found: (
                found.keys() == expected.keys()
                and all(
                    words in problem for name, words in expected.items() for problem in found[name]
                )
            ),
            timeout=90,
        )

    wait()
    return wait


def test_a_healthy_install_and_the_exit_status(cluster, kube, finds):
    checks = json.loads(cluster.cli("doctor", "-o", "json").stdout)["checks"]
    assert {each["status"] for each in checks} == {"ok"}, checks
    kube.create(
        {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "moorage-pause"}}, HOME
    )
    finds(pause="Moorage is paused")
    done = cluster.cli("doctor", check=False)
    assert done.returncode == 1
    assert "Fix: run `moorage resume`" in done.stdout
    assert done.stdout.endswith("1 finding.\n")


def test_a_crd_that_is_someone_elses(kube, finds):
    kube.kubectl("label", "--overwrite", "crd", TOPOLOGIES, "app.kubernetes.io/managed-by=Helm")
    finds(crds=f"{TOPOLOGIES} is someone else's")
    kube.kubectl("label", "--overwrite", "crd", TOPOLOGIES, "app.kubernetes.io/managed-by=moorage")


def test_a_missing_crd(kube, finds):
    kube.delete("CustomResourceDefinition", TOPOLOGIES)
    finds(crds=f"{TOPOLOGIES} is missing")
    kube.kubectl("create", "-f", MANIFESTS / "crds" / "pods" / f"{TOPOLOGIES}.yaml")


def test_a_webhook_that_pods_pass_by(kube, finds):
    def select(selector):
        edit = {"op": "replace", "path": "/webhooks/0/objectSelector", "value": selector}
        kube.patch(HOOKS, "moorage", [edit])

    select({"matchLabels": {"no": "pod"}})
    finds(webhook="does not reach the webhook")
    select({})


def test_a_certificate_that_cannot_be_renewed(kube, finds):
    data = kube.get("Secret", "moorage-certs", HOME)["data"]
    stored = {name: base64.b64decode(text) for name, text in data.items()}
    ca = KeyPair(
        read_certificates(stored["ca.crt"])[0], load_pem_private_key(stored["ca.key"], None)
    )
    old = new_leaf(ca, ["127.0.0.1"], datetime.now(UTC) - timedelta(days=85))
    files = {"tls.crt": to_pem([old.certificate]), "tls.key": old.key_pem}
    aged = {name: base64.b64encode(pem).decode() for name, pem in files.items()}
    kube.patch("Secret", "moorage-certs", {"data": aged, "immutable": True}, HOME)
    finds(certificates="should have been renewed")
    # The fix that it gives.
    kube.delete("Secret", "moorage-certs", HOME)
    finds()


def test_version_skew(kube, finds):
    image = kube.get("Deployment", "moorage", HOME)["spec"]["template"]["spec"]["containers"][0]
    kube.kubectl("-n", HOME, "set", "image", "deploy/moorage", "scheduler=kube-scheduler:v1.29.0")
    finds(version="the scheduler is version 1.29")
    kube.kubectl("-n", HOME, "set", "image", "deploy/moorage", f"scheduler={image['image']}")


def test_a_node_that_the_catalog_lacks(kube, finds):
    kube.create(machine("strange", type="x9.huge", frequency=None))
    finds(catalog="x9.huge (1)")


def test_a_policy_out_of_the_webhooks_reach(kube, finds):
    kube.create(spot_workload("system", "kube-system", dns={}))
    finds(policies="the webhook leaves out kube-system")


def test_a_size_that_moves_an_autoscalers_threshold(kube, namespace, finds):
    kube.create(spot_workload("shop", namespace, web={"vCPUs": 2}))
    kube.create(deployment("web", namespace, replicas=0, cpu="500m"))
    kube.kubectl("-n", namespace, "autoscale", "deployment", "web", "--max=3")
    finds(hpa="scales at 1600m a pod, not 400m")
    target = {"type": "AverageValue", "averageValue": "400m"}
    metrics = [{"type": "Resource", "resource": {"name": "cpu", "target": target}}]
    kube.patch("HorizontalPodAutoscaler", "web", {"spec": {"metrics": metrics}}, namespace)
    finds()


def test_a_scheduler_that_is_down(moorage, finds):
    moorage.scheduler.stop()
    finds(scheduler="scheduler is not running")
    moorage.scheduler.start()


def test_a_server_that_is_down(moorage, finds):
    moorage.server.kill()
    finds(server="no server leads", webhook="cannot reach the webhook")
    moorage.restart(wait=False)
