"""Plain pods, pod groups and JobSets as generic jobs."""

import pytest

from moorage.apis.batch import GRANT
from moorage.apis.core import Pod
from moorage.apis.jobset import JobSet
from moorage.apis.kueue import POD_GROUP_NAME, POD_GROUP_TOTAL, QUEUE_NAME, Workload
from moorage.apis.labels import WORKLOAD_UID
from moorage.rules.jobs import pods
from moorage.rules.jobs.framework import (
    JobStep,
    decide,
    grant_for,
    guard,
    newly_reclaimable,
    workload_for,
    workload_name,
)
from moorage.rules.jobs.job_set import JobSetJob
from moorage.rules.pods.draft import Draft
from moorage.rules.pods.patch import patch_for
from moorage.rules.validation import is_dns_subdomain, is_label_value
from tests.builders import NOW, pod, raw_pod
from tests.queue_builders import FINISHED, admission, job_set

QUEUED = {QUEUE_NAME: "team"}


def owned_by(kind):
    return {"ownerReferences": [{"kind": kind, "name": "o", "uid": "o", "controller": True}]}


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ({"labels": QUEUED}, True),
        ({"labels": QUEUED, "metadata": owned_by("Workflow")}, True),
        ({"labels": QUEUED, "of": "web"}, False),
        ({"labels": QUEUED, "metadata": owned_by("DaemonSet")}, False),
        ({"labels": QUEUED, "nodeName": "n"}, False),
        ({"labels": QUEUED | {"moorage.dev/workload": "j"}}, False),
        ({"labels": {QUEUE_NAME: ""}}, False),
    ],
)
def test_which_pods_are_queued(arguments, expected):
    assert pods.is_queued(pod(**arguments)) == expected


@pytest.mark.parametrize("total", [None, "0", "-1", "501", "two", "²", "9" * 5000])
def test_a_group_needs_its_size(total):
    metadata = {"annotations": {POD_GROUP_TOTAL: total} if total else {}}
    (error,) = pods.check_pod(pod(labels=QUEUED | {POD_GROUP_NAME: "g"}, metadata=metadata))
    assert POD_GROUP_TOTAL in error.path


def test_long_names_give_different_valid_workload_names():
    names = {workload_name("pod", f"{'a' * 49}.{'b' * 100}{end}") for end in "xy"}
    assert len(names) == 2 and all(map(is_label_value, names)) and all(map(is_dns_subdomain, names))


def member(state="gated", grant=None, run="first"):
    metadata = {"annotations": {POD_GROUP_TOTAL: "2"}, "creationTimestamp": NOW}
    raw = raw_pod(labels=QUEUED | {POD_GROUP_NAME: "g"}, metadata=metadata, cpu=1)
    pods.gate(draft := Draft(Pod.model_validate(raw), "shop"))
    patch_for(raw, draft.edits)
    if state != "gated":
        del raw["spec"]["schedulingGates"]
        raw["metadata"]["annotations"] |= {GRANT: grant.to_annotation()} if grant else {}
        raw["metadata"]["labels"] |= {WORKLOAD_UID: run} if grant else {}
        raw["status"] = {"phase": state}
    return Pod.model_validate(raw)


def admitted(job, raw, uid="first", **status):
    body = workload_for(job, raw) | {"status": status}
    body["metadata"]["uid"] = uid
    body["spec"]["admission"] = admission()
    return Workload.model_validate(body)


@pytest.mark.parametrize(
    ("states", "step", "starts"),
    [
        (["gated", "gated"], JobStep.START, 2),
        (["gated", "gated", "gated"], JobStep.START, 2),
        (["Running", "gated"], JobStep.START, 1),
        (["Running", "Running", "gated"], JobStep.WAIT, 0),
        (["Running", "Failed"], JobStep.WAIT, 0),
        (["Running", "Failed", "gated"], JobStep.START, 1),
        (["Running", "Succeeded", "gated"], JobStep.RECLAIM, 0),
        (["Succeeded", "Succeeded"], JobStep.FINISH_WORKLOAD, 0),
        (["Succeeded", "Succeeded", "gated"], JobStep.FINISH_WORKLOAD, 0),
        (["Succeeded", "Failed", "gated"], JobStep.START, 1),
        (["Succeeded", "Failed"], JobStep.FINISH_WORKLOAD, 0),
        (["gated"], JobStep.DELETE_WORKLOAD, 1),
    ],
)
def test_an_admitted_groups_next_step(states, step, starts):
    whole = pods.PodGroup([member(), member()])
    workload = admitted(whole, {})
    grant = grant_for(whole, workload)
    group = pods.PodGroup([member(state, grant) for state in states], workload)
    assert decide(group, workload, NOW).step is step
    assert len(list(group.start_patches(grant, workload, {}))) == starts


def test_a_group_waits_for_all_its_pods_and_one_whose_gate_was_lifted_runs_outside():
    assert "has 1 of its 2 pods" in decide(pods.PodGroup([member()]), None, NOW).why
    assert "outside its queue" in decide(pods.PodGroup([member("Running")]), None, NOW).why


@pytest.fixture
def whole():
    return pods.PodGroup([member(), member()])


@pytest.fixture
def grant(whole):
    return grant_for(whole, admitted(whole, {}))


def test_a_group_that_runs_again_counts_none_of_its_earlier_pods(whole, grant):
    def step(members, workload):
        return decide(pods.PodGroup(members, workload), workload, NOW).step

    old, finished = [member("Succeeded", grant) for _ in range(2)], admitted(whole, {}, **FINISHED)
    assert step(old, finished) is step(old, None) is JobStep.WAIT
    assert step([*old, member()], None) is JobStep.WARN
    members = [*old, member(), member()]
    assert step(members, finished) is JobStep.DELETE_WORKLOAD
    assert step(members, None) is JobStep.CREATE_WORKLOAD
    second = admitted(whole, {}, uid="second")
    patches = pods.PodGroup(members, second).start_patches(grant, second, {})
    assert [patch["metadata"]["labels"][WORKLOAD_UID] for _, patch in patches] == ["second"] * 2
    assert step([*old, *(member("Running", grant, "second") for _ in "ab")], second) is JobStep.WAIT


def test_a_workload_that_finished_during_its_eviction_makes_way_for_the_next_run(whole, grant):
    conditions = [*FINISHED["conditions"], {"type": "Evicted", "status": "True"}]
    workload = admitted(whole, {}, conditions=conditions)
    group = pods.PodGroup([member("Failed", grant), member(), member()], workload)
    assert decide(group, workload, NOW).step is JobStep.DELETE_WORKLOAD


def test_deleting_a_succeeded_pod_stops_no_other(whole, grant):
    freed = [{"name": whole.pod_sets()[0].name, "count": 1}]
    workload = admitted(whole, {}, reclaimablePods=freed)
    running = member("Running", grant).to_json()
    running["status"]["conditions"] = [{"type": "Ready", "status": "True"}]
    group = pods.PodGroup([Pod.model_validate(running), member()], workload)
    assert (decide(group, workload, NOW).step, group.pods_ready(grant)) == (JobStep.WAIT, (2, 2))
    assert pods.PodGroup([member("Succeeded", grant)], workload).outcome.type == "Complete"


@pytest.mark.parametrize("conditions", [[], [{"type": "Evicted", "status": "True"}]])
def test_a_pod_whose_gate_was_lifted_loses_its_workload(whole, conditions):
    workload = admitted(whole, {}, conditions=conditions)
    group = pods.PodGroup([member("Running"), member()], workload)
    assert decide(group, workload, NOW).step is JobStep.DELETE_WORKLOAD


def test_a_job_set_has_a_pod_set_for_each_replicated_job_and_keeps_its_labels():
    def parsed(suspend, grant=None, **status):
        raw = job_set("train", "lab")
        raw["metadata"] |= {"uid": "t", "annotations": {GRANT: grant} if grant else {}}
        raw["spec"]["suspend"] = suspend
        return JobSetJob(JobSet.model_validate(raw | {"status": status}))

    workload = admitted(parsed(True), job_set("train", "lab"))
    assert [(p.name, p.count) for p in workload.spec.pod_sets] == [("driver", 1), ("workers", 4)]
    started = guard(parsed(False), parsed(True), workload)
    # `kubectl apply` sends the templates again, without the labels.
    reapplied = guard(parsed(False), parsed(False, started.grant), None)
    assert len(started.edits) == 4 and (reapplied.edits, reapplied.grant) == (
        started.edits,
        started.grant,
    )
    half = parsed(False, started.grant, replicatedJobsStatus=[{"name": "workers", "succeeded": 1}])
    assert newly_reclaimable(half, workload) == {"workers": 2}
