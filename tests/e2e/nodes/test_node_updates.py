"""Updates and chaos, with the shipped accounts and the agent's admission policy in force."""

import shlex
from datetime import timedelta

import pytest

from moorage.apis import node_keys as keys
from moorage.apis.deckhouse import NODE_GROUP
from moorage.apis.machines import MACHINE
from moorage.rules.nodes.settings import (
    CONTAINERD_DROP_IN,
    DOCKER_SETTINGS,
    ENVIRONMENT,
    KUBELET_DROP_IN,
)
from moorage_app.manifests import MANIFESTS
from moorage_app.sandbox.installation import install_account
from tests.e2e.harness import deployment, is_ready, name_of, node_of, wait_for
from tests.e2e.nodes import objects
from tests.e2e.nodes.in_process import (
    APPLY_COMMAND,
    Background,
    Controllers,
    agent_kubeconfig,
    run_agents,
)
from tests.e2e.nodes.objects import (
    add_service,
    cordoned,
    marked,
    marks,
    member,
    wait_message,
    wait_status,
)
from tests.node_builders import raw_group

NODES = [f"w{number}" for number in range(5)]
MONDAY_NIGHT = {"from": "23:00", "to": "1:30", "days": ["Mon"]}

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def controllers(cluster):
    objects.install_crd(cluster.kube, MACHINE)
    running = Controllers(install_account(cluster))
    yield running
    running.stop()


@pytest.fixture(scope="module")
def kubeconfigs(cluster, kube):
    kube.kubectl("apply", "-k", MANIFESTS / "install" / "node-agent")
    kube.create_all([member(name, "workers") for name in NODES])
    return {name: agent_kubeconfig(cluster, name) for name in NODES}


@pytest.fixture(scope="module")
def roots(cluster, kubeconfigs, tmp_path_factory):
    """Each node's file system, with its agent running. The last is the real command."""
    roots, last = {name: tmp_path_factory.mktemp(name) for name in NODES}, NODES[-1]
    agents = Background(run_agents({name: kubeconfigs[name] for name in NODES[:-1]}, roots))
    process = cluster.start_python(
        "moorage-node-agent",
        "moorage_app",
        "node-agent",
        f"--kubeconfig={kubeconfigs[last]}",
        f"--node-name={last}",
        f"--root={roots[last]}",
        f"--apply-command={shlex.join(APPLY_COMMAND)}",
    )
    yield roots
    agents.stop()
    process.stop()


@pytest.fixture
def change(kube, controllers, roots):
    """Patches the spec of a group whose five nodes are up to date."""
    kube.create(raw_group("workers", update={"maxConcurrent": "100%"}))
    wait_settled(kube)
    for root in roots.values():
        (root / "runs").write_text("")
    return lambda **spec: kube.patch("NodeGroup", "workers", {"spec": spec})


def workers(kube):
    return kube.list("Node", labels=f"{keys.GROUP}=workers")


def wait_settled(kube, roots=None, max_pods=110):
    if roots:
        wait_for(lambda: having(roots, max_pods), lambda names: names == NODES)
    wait_for(lambda: not any(keys.UPDATE_PREFIX in str(marks(each)) for each in workers(kube)))
    wait_status(
        kube, "workers", upToDate=5, conditionSummary={"ready": "True", "statusMessage": ""}
    )


def having(roots, max_pods):
    texts = {name: (root / KUBELET_DROP_IN).read_text() for name, root in roots.items()}
    return [name for name, text in texts.items() if f"maxPods: {max_pods}\n" in text]


def test_a_change_rolls_within_its_limit_window_and_budget(
    kube, namespace, controllers, roots, change
):
    before = add_service(kube, namespace, 5, minAvailable=5)
    assert sorted(map(node_of, before)) == NODES
    controllers.set_clock("2027-01-04T22:59")
    with kube.watch("Node") as nodes, kube.watch("Pod", namespace) as pods:
        change(
            kubelet={"maxPods": 64},
            update={"maxConcurrent": 2},
            disruptions={"automatic": {"windows": [MONDAY_NIGHT]}},
        )
        wait_for(lambda: len(marked(workers(kube), keys.DISRUPTION_REQUIRED)) == 2)
        wait_message(kube, "workers", "waiting for a maintenance window")
        controllers.let_act("node-update")
        assert not any(map(cordoned, nodes.states()))

        controllers.set_clock("2027-01-04T23:00")
        wait_for(lambda: len(cordoned(workers(kube))) == 2)
        wait_for(lambda: [e for e in kube.events() if e["reason"] == "DrainBlocked"])
        # While the budget refuses: an eviction that is granted and cut off holds it for 2 minutes.
        controllers.restart()
        controllers.set_clock("2027-01-05T01:30")
        wait_for(lambda: not cordoned(workers(kube)), what="the closing window to end the drains")
        assert set(map(name_of, kube.pods(namespace))) == set(map(name_of, before))

        kube.patch("PodDisruptionBudget", "web", {"spec": {"minAvailable": 4}}, namespace)
        controllers.set_clock("2027-01-12T00:30")
        wait_settled(kube, roots, 64)

    assert max(len(marked(state, keys.APPROVED)) for state in nodes.states()) == 2
    assert min(sum(map(is_ready, state)) for state in pods.states()) == 4
    allowed = [node for _, node in nodes.events if keys.DISRUPTION_APPROVED in marks(node)]
    assert set(marked(allowed, keys.DRAINED)) == set(cordoned(allowed)) == set(NODES)
    times = {marks(node)[keys.DISRUPTION_APPROVED][:16] for node in allowed}
    assert times <= {"2027-01-04T23:00", "2027-01-12T00:30"}
    assert not set(map(name_of, kube.pods(namespace))) & set(map(name_of, before))
    assert not cordoned(workers(kube))
    assert all((root / "runs").read_text().endswith("apply\n") for root in roots.values())


def test_a_failed_apply_restores_the_files_and_stops_the_roll(kube, controllers, roots, change):
    change(kubelet={"maxPods": 13}, update={"maxConcurrent": 1})
    status = wait_message(kube, "workers", "exited with 1: the kubelet does not start")
    (failed,) = marked(workers(kube), keys.APPLY_FAILED)
    assert failed in status["error"] and status["conditionSummary"]["ready"] == "False"

    change(update={"maxConcurrent": 5})
    controllers.let_act("node-update")
    assert marked(workers(kube), keys.APPROVED) == [failed]
    assert having(roots, 110) == NODES
    assert (roots[failed] / "runs").read_text() == "apply\nrollback\n"

    change(
        kubelet={"maxPods": 14, "rootDir": "/data/kubelet"},
        cri={"type": "Containerd", "containerd": {"maxConcurrentDownloads": 7}},
        operatingSystem={"manageKernel": False},
    )
    wait_settled(kube, roots, 14)
    assert not cordoned(workers(kube))
    for root in roots.values():
        variables = set((root / ENVIRONMENT).read_text().splitlines())
        assert variables >= {"KUBELET_ROOT_DIR=/data/kubelet", "MANAGE_KERNEL=false"}
        assert "max_concurrent_downloads = 7\n" in (root / CONTAINERD_DROP_IN).read_text()


def test_manual_waits_for_a_person_whose_cordon_stays(kube, controllers, roots, change):
    kube.cordon("w4")
    docker = {"type": "Docker", "docker": {"maxConcurrentDownloads": 9}}
    change(kubelet={"maxPods": 50}, cri=docker, disruptions={"approvalMode": "Manual"})
    wait_for(lambda: marked(workers(kube), keys.DISRUPTION_REQUIRED) == NODES)
    wait_message(kube, "workers", "and 2 more: waiting for a person")
    controllers.let_act("node-update")
    assert having(roots, 50) == []

    kube.annotate("Node", "w4", {keys.DISRUPTION_APPROVED: ""})
    wait_for(lambda: marked(workers(kube), keys.APPROVED) == NODES[:4])
    assert having(roots, 50) == ["w4"]
    assert '"max-concurrent-downloads": 9' in (roots["w4"] / DOCKER_SETTINGS).read_text()
    assert not (roots["w4"] / CONTAINERD_DROP_IN).exists()

    with kube.watch("Node") as nodes:
        undrained = {"approvalMode": "Automatic", "automatic": {"drainBeforeApproval": False}}
        change(disruptions=undrained)
        wait_settled(kube, roots, 50)
    assert all(cordoned(state) == ["w4"] for state in nodes.states())
    kube.cordon("w4", on=False)


def test_a_group_that_escaped_validation_is_reported_and_not_applied(kube, roots, change):
    before = workers(kube)
    change(kubelet={"rootDir": "/a b"}, nodeTemplate={"labels": {"a": "b"}})
    assert "spec.kubelet.rootDir" in wait_message(kube, "workers", "absolute path")["error"]
    change(kubelet=None, cloudInstances={"standbyHolder": {"notHeldResources": {"cpu": "lots"}}})
    wait_message(kube, "workers", "'lots' is not a quantity")
    assert workers(kube) == before


def test_an_agent_does_nothing_for_someone_elses_crd(
    cluster, kube, controllers, kubeconfigs, tmp_path, caplog
):
    with objects.foreign_crd(kube, NODE_GROUP):
        kube.create(raw_group("theirs"))
        kube.create(member("t0", "theirs"))
        kubeconfig = agent_kubeconfig(cluster, "t0")
        agent = Background(run_agents({"t0": kubeconfig}, {"t0": tmp_path}))
        wait_for(lambda: "t0 is left alone: the NodeGroup CRD is not" in caplog.text)
        assert keys.WAITING_FOR_APPROVAL not in marks(kube.get("Node", "t0"))
    wait_for(lambda: keys.CHECKSUM in marks(kube.get("Node", "t0")))
    agent.stop()


def test_an_agent_is_confined_to_asking_for_its_own_node(cluster, kube, kubeconfigs):
    def refusal(*arguments):
        agent = f"--kubeconfig={kubeconfigs['w0']}"
        return cluster.kubectl(agent, *arguments, "--dry-run=server", check=False).stderr

    asking = f"{keys.WAITING_FOR_APPROVAL}=now"
    wait_for(lambda: "only the node that it runs on" in refusal("annotate", "node/w1", asking))
    assert refusal("annotate", "node/w0", asking) == ""
    for annotation in (keys.APPROVED, keys.DISRUPTION_APPROVED, keys.DRAINED, keys.BEFORE_INFRA):
        assert "may not approve" in refusal("annotate", "node/w0", f"{annotation}=now")
    kube.annotate("Node", "w0", {"example.com/owner": "me"})
    assert "only its own annotations" in refusal("annotate", "node/w0", "example.com/owner-")
    assert "nothing but annotations" in refusal("label", "node/w0", "tier=gold")
    assert "nothing but annotations" in refusal("taint", "node", "w0", "a=b:NoSchedule")


def test_chaos_needs_a_healthy_group_and_a_node_with_a_machine(
    cluster, kube, namespace, controllers
):
    def let_a_year_pass():
        controllers.now += timedelta(days=365)
        controllers.let_act("node-chaos", passes=2)

    kube.create_all([member(name, "frail") for name in ("c0", "c1", "c2")])
    objects.add_machine(kube, "behind-c0", "c0")
    objects.add_machine(kube, "namesake", "c1", cluster="another")
    objects.set_ready(kube, "c2", False)
    kube.create(deployment("web", namespace, nodeSelector={"kubernetes.io/hostname": "c0"}))
    kube.wait_ready(namespace, 1)
    with kube.watch("Node") as nodes:
        chaos = {"mode": "DrainAndDelete", "period": "10m"}
        kube.create(raw_group("frail", "CloudPermanent", chaos=chaos))
        wait_status(kube, "frail", nodes=3, ready=2)
        for _ in range(3):
            let_a_year_pass()

        pause = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "moorage-pause"}}
        kube.create(pause, "moorage-system")
        controllers.let_act("node-chaos")
        objects.set_ready(kube, "c2", True)
        wait_status(kube, "frail", ready=3)
        let_a_year_pass()
        assert not any(map(cordoned, nodes.states()))

    kube.delete("ConfigMap", "moorage-pause", "moorage-system")
    wait_for(lambda: cordoned(kube.list("Node")) or let_a_year_pass())
    assert "behind-c0" in objects.wait_event(kube, "frail", "ChaosDeleted")
    assert list(map(name_of, kube.list(MACHINE))) == ["namesake"]
    assert cordoned(kube.list("Node")) == ["c0"]
    assert not any(map(node_of, kube.pods(namespace)))


def test_a_new_node_gets_its_first_settings_without_a_drain(kube, controllers, change):
    controllers.set_clock(kube.get("Node", "w0")["metadata"]["creationTimestamp"].removesuffix("Z"))
    with kube.watch("Node") as nodes:
        kube.patch("Node", "w0", {"metadata": {"annotations": {keys.CHECKSUM: None}}})
        wait_for(lambda: any(marked(state, keys.DISRUPTION_APPROVED) for state in nodes.states()))
        wait_settled(kube)
        assert not any(map(cordoned, nodes.states()))
