"""Queues that see nodes, interruptions and the pods' mutation, and the kinds other than Job."""

import pytest

from moorage.apis.batch import ON_INTERRUPTION
from moorage.apis.kueue import POD_GROUP_NAME, POD_GROUP_TOTAL, QUEUE_NAME
from tests.builders import spot_policy
from tests.e2e.harness import (
    ApiError,
    condition,
    job,
    name_of,
    node,
    node_of,
    pod,
    taint,
    wait_for,
)
from tests.e2e.harness.builders import stand_in_crd
from tests.e2e.harness.lifecycle import created, interrupt
from tests.e2e.harness.queues import Team
from tests.e2e.harness.spot import spot_workload
from tests.queue_builders import GPU, flavor, flavors_given, job_set

pytestmark = pytest.mark.usefixtures("moorage")
CAPACITY = "karpenter.sh/capacity-type"
SPOT, ON_DEMAND = (flavor(name, **{CAPACITY: name}) for name in ("spot", "on-demand"))
BOTH = {"spot": 8, "on-demand": 8}
NODES = {"capacityCheck": "Nodes"}


def machine(name, capacity, *, gpus=0, taints=(), **labels):
    labels |= {CAPACITY: capacity, "moorage.dev/interruption-frequency": "0"}
    made = node(name, labels, cpu=8, taints=list(taints))
    for part in ("allocatable", "capacity") * bool(gpus):
        made["status"][part][GPU] = str(gpus)
    return made


def gpus(count, cpu=0):
    return {"resources": {"limits": {GPU: str(count)}, "requests": {"cpu": str(cpu)}}}


@pytest.fixture
def team(kube, namespace):
    return Team(kube, namespace)


def test_the_first_combination_of_flavors_that_agrees_is_taken(kube, team):
    kube.create_all([machine("spot", "spot", gpus=1), machine("steady", "on-demand", gpus=1)])
    a100 = flavor("a100-spot", **{CAPACITY: "spot"}), flavor("a100-od", **{CAPACITY: "on-demand"})
    team.open(SPOT, ON_DEMAND, *a100, cpu=BOTH, gpu={"a100-spot": 1, "a100-od": 1})
    for name, home in (("first", "spot"), ("second", "steady")):
        team.run(name, **gpus(1, cpu=1))
        assert team.running(name) == [home]
    assert flavors_given(team.get("second"))["flavors"]["main"] == {
        "cpu": "on-demand",
        GPU: "a100-od",
    }


@pytest.mark.parametrize("check", ["None", "Nodes"])
def test_a_flavor_with_no_nodes_traps_no_job(kube, team, check):
    kube.create(machine("steady", "on-demand"))
    team.open(SPOT, ON_DEMAND, cpu={"spot": 8, "on-demand": 1}, more={"capacityCheck": check})
    team.run("first", cpu=1)
    assert team.running("first") == ["steady"]
    team.run("second", cpu=1)
    if check == "Nodes":
        team.wait_told("second", "flavor spot: no node has its labels")
    else:
        team.wait_admitted("first", "second")
    team.end("first")
    assert team.running("second") == ["steady"]
    if check == "None":
        kube.create(machine("spot", "spot", taints=[taint("closed", "yes")]))
        team.run("third", cpu=1)
        wait_for(lambda: [condition(each, "PodScheduled") for each in team.pods("third")], any)
        team.end("second")
        kube.delete("Node", "spot")
        assert team.running("third") == ["steady"]


def test_half_a_gang_is_not_admitted_and_admitted_pods_count_before_they_are_bound(kube, team):
    kube.create(machine("one", "on-demand", gpus=6))
    team.open(gpu=16, more=NODES)
    team.run("gang", parallelism=4, **gpus(2))
    team.wait_told("gang", f"room for only 3 of its 4 pods (no room for 2 {GPU})")
    assert team.pods("gang") == []
    team.submit("no-pods-yet", gpu=2)
    team.wait_admitted("no-pods-yet")
    kube.create(machine("two", "on-demand", gpus=2))
    team.submit("later", gpu=8)
    team.wait_told("later", "room for only 0")
    assert team.admitted() == {"no-pods-yet"}
    team.finish("no-pods-yet")
    assert team.running("gang", 4) == ["one", "one", "one", "two"]


def test_an_interrupted_job_keeps_its_place_and_in_the_end_leaves_spot(kube, team):
    kube.create_all([machine("steady", "on-demand"), machine("spot-1", "spot")])
    team.open(SPOT, ON_DEMAND, cpu={"spot": 2, "on-demand": 2})
    team.run("filler", cpu=2, nodeSelector={CAPACITY: "on-demand"})
    team.run("job", cpu=1, parallelism=2, restartPolicy="OnFailure")
    assert team.running("job", 2) == ["spot-1"] * 2
    team.run("later", cpu=2)
    team.wait_told("later", "cpu is short")
    kube.create(machine("spot-2", "spot"))
    interrupt(kube, "spot-1")
    wait_for(lambda: team.running("job", 2) == ["spot-2"] * 2)
    kube.create(machine("spot-3", "spot"))
    interrupt(kube, "spot-2")
    team.wait_told("job", "it is spot, and the Workload had 2 interruptions")
    assert team.running("later") == ["spot-3"]
    team.end("filler")
    assert team.running("job", 2) == ["steady"] * 2
    team.end("job")
    assert team.get("job")["status"]["interruptions"] == 2
    assert not team.get("job", "Job")["status"].get("failed")


def test_a_job_moves_to_on_demand_when_all_of_spot_is_interrupted_by_an_event(kube, team):
    kube.create_all([machine("steady", "on-demand"), spot := machine("spot", "spot")])
    team.open(SPOT, ON_DEMAND, cpu=BOTH).run("job", cpu=1)
    assert team.running("job") == ["spot"]
    about = {
        "kind": "Node",
        "name": "spot",
        "uid": kube.get("Node", name_of(spot))["metadata"]["uid"],
    }
    event = {"metadata": {"name": team.name}, "involvedObject": about, "reason": "SpotInterrupted"}
    kube.create({"apiVersion": "v1", "kind": "Event", **event}, "default")
    wait_for(lambda: team.running("job") == ["steady"])
    team.wait_event("job", "its node spot is interrupted")
    team.end("job")


def test_independent_pods_lose_only_the_interrupted_node_and_no_retry(kube, team):
    kube.create_all([machine(name, "spot") for name in ("a", "b")])
    team.open(cpu=16).run("job", cpu=5, parallelism=2, annotations={ON_INTERRUPTION: "Continue"})
    assert team.running("job", 2) == ["a", "b"]
    kube.create(machine("c", "spot"))
    with kube.watch("Pod", team.name) as watch:
        interrupt(kube, "a")
        wait_for(lambda: team.running("job", 2) == ["b", "c"])
    assert len(created(watch)) == 1
    team.end("job")
    assert team.get("job")["status"]["interruptions"] == 1


@pytest.mark.parametrize("by", ["SpotWorkload", "SpotPolicy"])
def test_the_queue_sees_the_tolerations_and_size_that_a_policy_gives(kube, team, by):
    tainted = [taint(CAPACITY, "spot")]
    kube.create_all([machine("steady", "on-demand"), machine("spot", "spot", taints=tainted)])
    team.open(flavor("spot", taints=tainted, **{CAPACITY: "spot"}), ON_DEMAND, cpu=BOTH, more=NODES)
    labels, size = {"moorage.dev/spot-workload": "shop", "moorage.dev/component": "batch"}, "3"
    if by == "SpotWorkload":
        kube.create(spot_workload("shop", team.name, batch={"vCPUs": 3}))
    else:
        kube.create(spot_policy(kinds=["Job"]))
        labels, size = {}, "1"
    team.run("job", cpu=1, labels=labels)
    assert team.running("job") == ["spot"]
    team.wait_status(usedResources={"cpu": {"spot": {"total": size}, "on-demand": {"total": "0"}}})
    kube.create(job("unqueued", team.name, labels=labels))
    assert "podFailurePolicy" in kube.warnings[0]


def test_a_topology_sizes_a_job_before_admission_and_refuses_one_that_fits_no_group(kube, team):
    group = {"topologyValue": "large", "resources": {"requests": {"cpu": "4"}}}
    spec = {"topologyKey": "size", "nodeSelectionPolicy": "LabelSelector", "nodeGroups": [group]}
    sizes = {"kind": "NodeTopology", "metadata": {"name": "sizes"}, "spec": spec}
    kube.create({"apiVersion": "node.k8s.appscode.com/v1alpha1", **sizes})
    kube.create(machine("large", "on-demand", size="large"))
    labels = {"moorage.dev/topology": "sizes"}
    team.open(cpu=6).run("sized", labels=labels | {"moorage.dev/node-group": "large"})
    assert team.running("sized") == ["large"]
    team.wait_status(usedResources={"cpu": {"default": {"total": "4"}}})
    with pytest.raises(ApiError, match="its pods would be refused: NodeTopology sizes cannot hold"):
        team.run("huge", cpu=5, labels=labels)


def test_a_bare_pod_is_queued_and_a_cron_job_is_told_where_the_label_goes(cluster, kube, team):
    kube.create_all([machine("spot", "spot"), machine("steady", "on-demand")])
    team.open(ON_DEMAND, cpu={"on-demand": 2})
    queued = {QUEUE_NAME: team.name}
    kube.create(pod("first", team.name, cpu=2, labels=queued, restartPolicy="Never"))
    assert list(map(node_of, kube.wait_ready(team.name, 1))) == ["steady"]
    kube.create(pod("second", team.name, cpu=1, labels=queued))
    team.wait_told("pod-second", "cpu is short")
    assert "cpu is short" in cluster.cli("explain", "second", "-n", team.name).stdout
    kube.finish_pod("first", team.name)
    wait_for(lambda: node_of(team.get("second", "Pod")) == "steady")
    kube.delete("Pod", "second", team.name)
    team.wait_admitted()

    spec = {"schedule": "0 0 1 1 *", "jobTemplate": {"spec": job("")["spec"]}}
    metadata = {"name": "nightly", "labels": queued}
    kube.create(
        {"apiVersion": "batch/v1", "kind": "CronJob", "metadata": metadata, "spec": spec}, team.name
    )
    assert "move it to spec.jobTemplate.metadata" in kube.warnings[0]


def test_a_pod_group_starts_whole_takes_a_replacement_and_stops_whole(kube, team):
    def member(name, cpu, total="3"):
        labels = {QUEUE_NAME: team.name, POD_GROUP_NAME: "group"}
        stated = {"labels": labels, "annotations": {POD_GROUP_TOTAL: total}}
        kube.create(pod(name, team.name, cpu=cpu, restartPolicy="Never", **stated))

    kube.create(machine("steady", "on-demand"))
    team.open(cpu=4)
    with pytest.raises(ApiError, match=POD_GROUP_TOTAL):
        member("driver", 2, total="many")
    member("driver", 2), member("worker-1", 1)
    team.wait_event("driver", "its group has 2 of its 3 pods")
    member("worker-2", 1)
    kube.wait_ready(team.name, 3)
    assert sorted(each["count"] for each in team.get("group")["spec"]["podSets"]) == [1, 2]
    member("worker-3", 1)
    kube.finish_pod("worker-1", team.name, exit_code=1)
    wait_for(lambda: node_of(team.get("worker-3", "Pod")))
    team.wait_status(usedResources={"cpu": {"default": {"total": "4"}}})
    team.patch("group", active=False)
    wait_for(lambda: list(map(name_of, kube.list("Pod", team.name))) == ["worker-1"])
    team.wait_status(admittedWorkloads=0)
    for name in ("first-run", "second-run"):
        member(name, 1, total="1")
        wait_for(lambda name=name: condition(team.get(name, "Pod"), "Ready"))
        kube.finish_pod(name, team.name)
        wait_for(lambda: condition(team.get("group"), "Finished"))


def test_a_job_set_waits_is_labelled_and_frees_its_quota(kube, team):
    """On a stand-in CRD. tests/e2e/peers has the real one, with its controller."""
    kube.create(stand_in_crd("jobset.x-k8s.io", "v1alpha2", "JobSet"))
    kube.kubectl("wait", "--for=condition=Established", "crd/jobsets.jobset.x-k8s.io")
    team.open(cpu=5).submit("first", cpu=1)
    team.wait_admitted("first")
    assert kube.create(job_set("train", team.name))["spec"]["suspend"]
    team.wait_told("jobset-train", "pod set workers: flavor default: cpu is short by 1")
    team.finish("first")
    started = wait_for(lambda: team.get("train", "JobSet"), lambda s: not s["spec"]["suspend"])
    for part in started["spec"]["replicatedJobs"]:
        assert part["template"]["spec"]["template"]["metadata"]["labels"] == {
            "moorage.dev/workload": "jobset-train",
            "moorage.dev/pod-set": part["name"],
        }
    done = {"conditions": [{"type": "Completed", "status": "True"}]}
    kube.patch("JobSet", "train", {"status": done}, team.name)
    wait_for(lambda: condition(team.get("jobset-train"), "Finished"))
    kube.delete("JobSet", "train", team.name)
