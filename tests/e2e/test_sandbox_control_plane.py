"""The control plane, the kubelet's stand-in and the harness over them."""

import time

import pytest

from tests.e2e.harness import (
    EXIT_CODE,
    NEVER,
    READY_AFTER,
    RUN_FOR,
    STOP_AFTER,
    ApiError,
    condition,
    deployment,
    is_ready,
    job,
    name_of,
    node,
    pod,
    wait_for,
)


@pytest.fixture(autouse=True)
def worker(kube):
    """Fails with a Conflict unless the test before was cleaned up after."""
    assert kube.list("Pod") == []
    kube.create(node("worker"))


def status_of(kube, name, namespace):
    return kube.get("Pod", name, namespace)["status"]


def test_a_deployment_becomes_available_and_its_pods_leave(kube, namespace):
    with kube.watch("Pod", namespace) as watch:
        kube.create(deployment("web", replicas=3, spec={"minReadySeconds": 1}), namespace)
        wait_for(lambda: kube.get("deployments", "web", namespace)["status"]["availableReplicas"])
        kube.wait_ready(namespace, 3)
        assert kube.kubectl("get", "pods", "-n", namespace).count("1/1     Running") == 3
        kube.patch("Deployment", "web", {"spec": {"replicas": 1}}, namespace)
        wait_for(lambda: [type_ for type_, _ in watch.events].count("DELETED") == 2)
    assert max(sum(map(is_ready, pods)) for pods in watch.states()) == 3
    assert len(watch.current) == 1


@pytest.mark.parametrize(("exit_code", "outcome"), [("0", "Complete"), ("3", "Failed")])
def test_a_job_ends_as_its_annotations_say(kube, namespace, exit_code, outcome):
    script = {RUN_FOR: "0.2", EXIT_CODE: exit_code}
    kube.create(job("work", annotations=script, spec={"backoffLimit": 0}), namespace)
    wait_for(lambda: condition(kube.get("Job", "work", namespace), outcome))
    [container] = kube.pods(namespace)[0]["status"]["containerStatuses"]
    assert container["state"]["terminated"]["exitCode"] == int(exit_code)


def test_suspending_a_job_removes_its_pod_and_another_is_finished_by_hand(kube, namespace):
    kube.create(job("work"), namespace)
    kube.wait_ready(namespace, 1)
    kube.patch("Job", "work", {"spec": {"suspend": True}}, namespace)
    wait_for(lambda: kube.list("Pod", namespace) == [])
    kube.patch("Job", "work", {"spec": {"suspend": False}}, namespace)
    [running] = kube.wait_ready(namespace, 1)
    kube.finish_pod(name_of(running), namespace)
    wait_for(lambda: condition(kube.get("Job", "work", namespace), "Complete"))


def test_a_nodes_annotation_holds_back_only_new_pods(kube, namespace):
    kube.create(pod("old"), namespace)
    kube.wait_ready(namespace, 1)
    kube.annotate("Node", "worker", {READY_AFTER: NEVER})
    kube.create(pod("new"), namespace)
    wait_for(lambda: status_of(kube, "new", namespace)["phase"] == "Running")
    assert [name_of(each) for each in kube.pods(namespace) if is_ready(each)] == ["old"]
    kube.annotate("Node", "worker", {READY_AFTER: None})
    kube.wait_ready(namespace, 2)


def test_a_pod_takes_its_time_to_start_and_stop(kube, namespace):
    started = time.monotonic()
    kube.create(pod("slow", annotations={READY_AFTER: "0.5", STOP_AFTER: "0.5"}), namespace)
    kube.wait_ready(namespace, 1)
    deleted = time.monotonic()
    kube.evict("slow", namespace)
    wait_for(lambda: kube.find("Pod", "slow", namespace) is None)
    assert min(deleted - started, time.monotonic() - deleted) >= 0.5


def test_a_bad_annotation_is_named_in_the_pods_status(kube, namespace):
    kube.create(pod("typo", annotations={READY_AFTER: "soon"}), namespace)
    message = wait_for(lambda: status_of(kube, "typo", namespace)["message"])
    assert f"{READY_AFTER} is 'soon'" in message


def test_rbac_holds_for_tokens_and_for_impersonation(cluster, kube, namespace):
    kube.kubectl("create", "serviceaccount", "tenant", "-n", namespace)
    kubeconfig = cluster.kubeconfig_for(namespace, "tenant")
    refused = cluster.kubectl("--kubeconfig", kubeconfig, "get", "nodes", check=False)
    assert f'"system:serviceaccount:{namespace}:tenant" cannot list' in refused.stderr
    with pytest.raises(ApiError, match='"tenant" cannot list') as error:
        kube.as_user("tenant").list("Node")
    assert error.value.status == 403


def test_warnings_are_readable(kube, namespace):
    kube.create(pod("odd", unheardOf=1), namespace, dry_run=True)
    assert kube.warnings == ['unknown field "spec.unheardOf"']


def test_the_api_server_restarts_on_its_port_with_its_data(cluster, kube, namespace):
    cluster.restart_api_server()
    assert [name_of(each) for each in kube.list("Node")] == ["worker"]
    assert kube.list("spotworkloads", namespace) == []
