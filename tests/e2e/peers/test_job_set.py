"""Beside the real JobSet controller and its webhooks, from the folder MOORAGE_PEERS."""

import base64
import json
import os
from pathlib import Path

import pytest

from benchmarks.autoscalers.peer import PEERS
from benchmarks.stage import write_certificates
from moorage_app.sandbox.processes import LOOPBACK
from tests.e2e.harness import STOP_AFTER, condition, name_of, node, node_of, wait_for
from tests.e2e.harness.lifecycle import interrupt
from tests.e2e.harness.queues import Team
from tests.queue_builders import flavor, job_set

PROGRAM, CRD = (Path(os.environ.get(PEERS, ""), name) for name in ("jobset", "jobset-crd.yaml"))
MOORAGE_SCHEDULER = False
pytestmark = pytest.mark.skipif(
    not (PROGRAM.is_file() and CRD.is_file()), reason=f"{PEERS} names no folder with JobSet"
)


def webhooks(kind, verb, operations, port, authority):
    rule = {"apiGroups": ["jobset.x-k8s.io"], "apiVersions": ["v1alpha2"], "resources": ["jobsets"]}
    url = f"https://{LOOPBACK}:{port}/{verb}-jobset-x-k8s-io-v1alpha2-jobset"
    hook = {
        "name": f"{verb}.jobset.example.com",
        "clientConfig": {"url": url, "caBundle": base64.b64encode(authority).decode()},
        "rules": [rule | {"operations": operations}],
        "sideEffects": "None",
        "admissionReviewVersions": ["v1"],
    }
    named = {"kind": f"{kind}WebhookConfiguration", "metadata": {"name": "jobset"}}
    return {"apiVersion": "admissionregistration.k8s.io/v1", **named, "webhooks": [hook]}


@pytest.fixture(scope="module", autouse=True)
def _controller(cluster, kube, moorage):
    kube.kubectl("create", "-f", CRD)
    wait_for(lambda: "jobsets" in kube.kubectl("api-resources", "--api-group=jobset.x-k8s.io"))
    folder, port = write_certificates(cluster.directory / "jobset"), cluster.group.reserve_port()
    # By default it serves its webhooks, metrics and health on every address.
    config = {
        "apiVersion": "config.jobset.x-k8s.io/v1alpha1",
        "kind": "Configuration",
        "webhook": {"host": LOOPBACK, "port": port, "certDir": str(folder)},
        "metrics": {"bindAddress": "0"},
        "health": {"healthProbeBindAddress": "0"},
        "leaderElection": {"leaderElect": False},
        "internalCertManagement": {"enable": False},
    }
    (folder / "config.json").write_text(json.dumps(config))
    process = cluster.group.start(
        "jobset", [PROGRAM, f"--config={folder}/config.json"], cluster.env
    )
    process.wait_until(lambda: "Serving webhook server" in process.logs())
    authority = (folder / "ca.crt").read_bytes()
    kube.create(webhooks("Mutating", "mutate", ["CREATE"], port, authority))
    kube.create(webhooks("Validating", "validate", ["CREATE", "UPDATE"], port, authority))


def test_it_waits_runs_on_its_flavor_outlives_an_interruption_and_completes(kube, namespace):
    kube.create_all([node(pool, {"pool": pool}, cpu=8) for pool in "ab"])
    team = Team(kube, namespace).open(
        flavor("a", pool="a"), flavor("b", pool="b"), cpu={"a": 5, "b": 5}
    )
    team.submit("first", cpu=3, nodeSelector={"pool": "a"}), team.submit("second", cpu=5)
    team.wait_admitted("first", "second")
    body = job_set("train", namespace)
    for part in body["spec"]["replicatedJobs"]:
        # JobSet fills this in only at creation, and refuses a second apply that leaves it out.
        part["template"]["spec"]["completionMode"] = "Indexed"
        part["template"]["spec"]["template"]["metadata"] = {"annotations": {STOP_AFTER: "1"}}
    wait_for(lambda: "successPolicy" in kube.create(body, dry_run=True)["spec"])
    kube.kubectl("apply", "-f", "-", input=json.dumps(body))
    team.wait_told("jobset-train", "cpu is short")
    assert kube.list("Pod", namespace) == []
    team.finish("first")
    assert set(map(node_of, kube.wait_ready(namespace, 5))) == {"a"}
    kube.kubectl("apply", "-f", "-", input=json.dumps(body))
    team.finish("second")

    with kube.watch("Pod", namespace) as watch:
        interrupt(kube, "a")
        wait_for(lambda: list(map(node_of, kube.wait_ready(namespace, 5))) == ["b"] * 5)
    assert max(map(len, watch.states())) == 5
    for each in kube.pods(namespace, "moorage.dev/pod-set=workers"):
        kube.finish_pod(name_of(each), namespace)
    team.wait_status(usedResources={"cpu": {"a": {"total": "0"}, "b": {"total": "1"}}})
    (driver,) = kube.pods(namespace, "moorage.dev/pod-set=driver")
    kube.finish_pod(name_of(driver), namespace)
    wait_for(lambda: condition(team.get("jobset-train"), "Finished").get("reason") == "JobComplete")
    assert team.get("train", "JobSet")["status"]["restarts"] == 0
