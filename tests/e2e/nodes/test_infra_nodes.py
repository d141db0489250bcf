"""InfraScheduler and MachineSetManaged under `moorage serve`."""

import pytest

from moorage.apis import node_keys as keys
from moorage.apis.machines import MACHINE_SET
from moorage.rules.nodes.machine_sets import NAMESPACE as MACHINE_API
from tests.e2e.harness import (
    ApiError,
    condition,
    deployment,
    name_of,
    node,
    node_of,
    pod,
    taint,
    wait_for,
)
from tests.e2e.nodes import objects
from tests.e2e.nodes.objects import member, taints_of
from tests.node_builders import raw_group, raw_infra, raw_worker_set

MOORAGE_SCHEDULER = False
OWN = "moorage-system"
WORKER = {keys.WORKER_ROLE: ""}
RESERVED = "node-role.kubernetes.io/infra=reserved:NoSchedule"
pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("moorage")]


def wait_reason(kube, kind, reason, namespace=OWN):
    body = wait_for(
        lambda: kube.get(kind, "infra", namespace),
        lambda body: condition(body, "Ready").get("reason") == reason,
        what=f"{kind} to say {reason}",
    )
    return body["status"]


def wait_infra(kube, *names):
    def infra():
        return tuple(map(name_of, kube.list("Node", labels=keys.INFRA_ROLE)))

    wait_for(infra, lambda found: found == names, what=f"the infra nodes {names}")


def state(kube, name):
    body = kube.get("Node", name)
    return body["metadata"]["labels"], objects.marks(body), taints_of(body)


def landed(kube, namespace):
    kube.create(deployment("app", namespace, replicas=6))
    return set(map(node_of, kube.wait_ready(namespace, 6)))


@pytest.mark.parametrize("method", ["taints", "defaultnodeselector", "taints, defaultnodeselector"])
def test_infra_pods_land_on_infra_nodes_and_others_stay_off(cluster, kube, namespace, method):
    kube.create_all([node(name, WORKER) for name in ("i1", "i2", "plain")])
    kube.create(raw_infra(nodes="i1, i2", method=method))
    assert wait_reason(kube, "InfraScheduler", "InEffect")["nodes"] == ["i1", "i2"]
    wait_infra(kube, "i1", "i2")
    assert (RESERVED in state(kube, "i1")[2]) == ("taints" in method)

    assert landed(kube, cluster.new_namespace(labels={keys.INFRA_NAMESPACE: "true"})) <= {
        "i1",
        "i2",
    }
    assert landed(kube, namespace) == {"plain"}
    if "defaultnodeselector" in method:
        with pytest.raises(ApiError, match=r"InfraScheduler infra needs .* label the namespace"):
            kube.create(pod("pushy", namespace, nodeSelector={keys.INFRA_ROLE: ""}))


def test_nodes_are_put_back_as_they_were_even_if_the_server_was_down(cluster, kube, moorage):
    ingress = cluster.new_namespace("openshift-ingress")
    theirs = [taint(keys.INFRA_ROLE, "theirs"), taint("other")]
    kube.create(node("own", WORKER | {keys.INFRA_ROLE: "true"}, taints=theirs))
    kube.create(member("grouped", "worker"))
    kube.create(raw_group("worker"))
    wait_for(lambda: keys.WORKER_ROLE in state(kube, "grouped")[0])
    before = {name: state(kube, name) for name in ("own", "grouped")}

    with kube.watch("Node") as nodes:
        kube.create(raw_infra(nodes="own grouped typo", isolate=True))
        assert wait_reason(kube, "InfraScheduler", "UnknownNodes")["unknownNodes"] == ["typo"]
        wait_for(lambda: not kube.list("Node", labels=keys.WORKER_ROLE))
        assert state(kube, "own")[2] == {RESERVED, "other=:NoSchedule"}
        router = kube.create(pod("router", ingress), dry_run=True)
        assert router["spec"]["nodeSelector"] == {keys.INFRA_ROLE: ""}
    # The group, whose role is `worker`, did not fight for its label.
    assert len(nodes.events) <= 2

    kube.patch("InfraScheduler", "infra", {"spec": {"nodes": "own"}}, OWN)
    wait_for(lambda: state(kube, "grouped") == before["grouped"])
    moorage.server.stop()
    kube.delete("InfraScheduler", "infra", OWN)
    moorage.restart()
    wait_for(lambda: state(kube, "own") == before["own"])
    assert "nodeSelector" not in kube.create(pod("router", ingress), dry_run=True)["spec"]


def test_one_in_a_tenants_namespace_does_nothing(kube, namespace):
    created = kube.create(node("n", WORKER))
    kube.create(raw_infra(namespace=namespace, nodes="n", method="taints,defaultnodeselector"))
    assert f"only in the namespace {OWN}" in kube.warnings[0]
    kube.create(raw_infra("MachineSetManaged", namespace=namespace))
    assert wait_reason(kube, "InfraScheduler", "WrongNamespace", namespace)["nodes"] == []
    wait_reason(kube, "MachineSetManaged", "WrongNamespace", namespace)
    assert kube.get("Node", "n") == created
    assert "affinity" not in kube.create(pod("app", namespace), dry_run=True)["spec"]

    with pytest.raises(ApiError, match=r"spec\.method: 'magic'.*spec\.nodes: cannot be given"):
        kube.create(raw_infra(nodes="n", managed=True, method="magic"))


def test_machine_sets_are_kept_and_their_nodes_become_infra(cluster, kube):
    def ours():
        listed = kube.list(MACHINE_SET, MACHINE_API, labels=keys.MACHINE_SET_MANAGED)
        return {name_of(each): each["spec"]["replicas"] for each in listed}

    def edit(name, patch):
        return kube.patch(MACHINE_SET, name, patch, MACHINE_API)

    kube.create(raw_infra("MachineSetManaged"))
    wait_reason(kube, "MachineSetManaged", "NoMachineAPI")
    objects.install_crd(kube, MACHINE_SET)
    cluster.new_namespace(MACHINE_API)
    for zone in "abcd":
        kube.create(raw_worker_set(zone))
    wait_for(ours, lambda found: found == {f"ocp-infra-{zone}": 1 for zone in "abc"})

    bounds = {
        f"machine.openshift.io/cluster-api-autoscaler-node-group-{end}-size": size
        for end, size in (("min", "1"), ("max", "6"))
    }
    scaled = edit("ocp-infra-a", {"metadata": {"annotations": bounds}, "spec": {"replicas": 5}})
    spec = {"availabilityZones": "a,b d", "replicas": 2}
    kube.patch("MachineSetManaged", "infra", {"spec": spec}, OWN)
    assert "no longer has its zone" in objects.wait_event(kube, "ocp-infra-c", "MachinesLeft")
    assert ours() == {"ocp-infra-a": 5, "ocp-infra-b": 2, "ocp-infra-c": 1, "ocp-infra-d": 2}
    assert kube.get(MACHINE_SET, "ocp-infra-a", MACHINE_API) == scaled

    machine = scaled["spec"]["template"]["spec"]
    assert (
        machine["providerSpec"] == raw_worker_set("a")["spec"]["template"]["spec"]["providerSpec"]
    )
    kube.create(node("made", WORKER | machine["metadata"]["labels"], taints=machine["taints"]))
    kube.create(node("plain", WORKER))
    kube.create(raw_infra(managed=True, isolate=True))
    assert wait_reason(kube, "InfraScheduler", "InEffect")["nodes"] == ["made"]
    wait_for(lambda: keys.WORKER_ROLE not in state(kube, "made")[0])
    assert landed(kube, cluster.new_namespace("openshift-monitoring")) == {"made"}
