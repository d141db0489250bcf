"""The controller's next step for a batch/v1 Job, and the webhook's edit of a write to one."""

from datetime import timedelta

import pytest

from moorage.apis.batch import Job
from moorage.apis.kueue import QUEUE_NAME, Workload
from moorage.rules.jobs.batch import BatchJob
from moorage.rules.jobs.framework import JobStep, check_job, decide, grant_for, guard, workload_for
from tests.builders import NOW
from tests.queue_builders import (
    FINISHED,
    STORED_GRANT,
    InMemoryQueues,
    admission,
    cluster_queue,
    job,
    job_workload,
    started_job,
    workload,
)

WITH_POD_REQUESTS = STORED_GRANT.replace("}}", '},"podRequests":{"cpu":"2"}}', 1)
COMPLETE = {"conditions": [{"type": "Complete", "status": "True"}]}
PASSED, AHEAD = NOW.isoformat(), (NOW + timedelta(seconds=1)).isoformat()
PENDING, ADMITTED = job_workload(), job_workload(admission())
EVICTED = ADMITTED | {"status": {"conditions": [{"type": "Evicted", "status": "True"}]}}
RECLAIMED, ONE = ADMITTED | {"status": {"reclaimablePods": [{"count": 1}]}}, {"succeeded": 1}


def stopped_job(**arguments):
    return started_job(suspend=True, **arguments)


def terminating(raw):
    return raw | {"metadata": raw["metadata"] | {"deletionTimestamp": NOW}}


def parsed(raw):
    if raw is None:
        return None
    return BatchJob(Job.model_validate(raw)) if raw["kind"] == "Job" else Workload(**raw)


STEPS = {
    "new": (job(), None, JobStep.CREATE_WORKLOAD),
    "no pods": (job(parallelism=0), None, JobStep.WARN),
    "started outside the queue": (job(suspend=False), None, JobStep.WARN),
    "pending": (job(), PENDING, JobStep.WAIT),
    "moved": (job(queue="other"), PENDING, JobStep.MOVE_WORKLOAD),
    "moved after admission": (job(queue="other"), ADMITTED, JobStep.DELETE_WORKLOAD),
    "resized": (job(parallelism=3), ADMITTED, JobStep.DELETE_WORKLOAD),
    "new template": (job(cpu=2), PENDING, JobStep.DELETE_WORKLOAD),
    "admitted": (job(), ADMITTED, JobStep.START),
    "Workload terminating": (job(), terminating(ADMITTED), JobStep.WAIT),
    "few completions": (job(parallelism=9, completions=2), ADMITTED, JobStep.START),
    "running": (started_job(), ADMITTED, JobStep.WAIT),
    "podRequests dropped": (started_job(grant=WITH_POD_REQUESTS), ADMITTED, JobStep.WAIT),
    "lowered": (started_job(parallelism=1), ADMITTED, JobStep.WAIT),
    "raised": (started_job(parallelism=3), ADMITTED, JobStep.STOP),
    "admission cleared": (started_job(), PENDING, JobStep.STOP),
    "on another flavor": (started_job(), job_workload(admission(cpu="other")), JobStep.STOP),
    "Workload deleted": (started_job(), None, JobStep.STOP),
    "Workload finished": (started_job(), ADMITTED | {"status": FINISHED}, JobStep.STOP),
    "not yet Ready": (started_job(ready_by=AHEAD, status={"ready": 1}), ADMITTED, JobStep.WAIT),
    "Ready too late": (started_job(ready_by=PASSED, status={"ready": 1}), ADMITTED, JobStep.STOP),
    "Ready or succeeded": (
        started_job(ready_by=PASSED, status={"ready": 1, "succeeded": 1}),
        ADMITTED,
        JobStep.MARK_READY,
    ),
    "pods active": (stopped_job(status={"active": 1}), ADMITTED, JobStep.WAIT),
    "pods terminating": (stopped_job(status={"terminating": 1}), None, JobStep.WAIT),
    "stopped": (stopped_job(), ADMITTED, JobStep.DELETE_WORKLOAD),
    "stopped, no Workload": (stopped_job(), None, JobStep.RELEASE),
    "stopped, admission cleared": (stopped_job(), PENDING, JobStep.RELEASE),
    "released": (stopped_job(grant=None), None, JobStep.CREATE_WORKLOAD),
    "evicted": (started_job(), EVICTED, JobStep.STOP),
    "evicted before its start": (job(), EVICTED, JobStep.FREE_QUOTA),
    "evicted, pods left": (stopped_job(status={"terminating": 1}), EVICTED, JobStep.WAIT),
    "evicted and stopped": (stopped_job(), EVICTED, JobStep.FREE_QUOTA),
    "evicted, quota freed": (stopped_job(), PENDING | {"status": EVICTED["status"]}, JobStep.WAIT),
    "one of two done": (started_job(completions=2, status=ONE), ADMITTED, JobStep.RECLAIM),
    "one of many done": (started_job(completions=9, status=ONE), ADMITTED, JobStep.WAIT),
    "reclaimed": (started_job(completions=2, status=ONE), RECLAIMED, JobStep.WAIT),
    "needs the reclaimed pod": (started_job(completions=2), RECLAIMED, JobStep.STOP),
    "complete": (started_job(status=COMPLETE), ADMITTED, JobStep.FINISH_WORKLOAD),
    "complete, no Workload": (started_job(status=COMPLETE), None, JobStep.WAIT),
    "being deleted": (terminating(started_job()), ADMITTED, JobStep.DELETE_WORKLOAD),
}


@pytest.mark.parametrize("case", STEPS)
def test_next_step(case):
    subject, its_workload, expected = STEPS[case]
    assert decide(parsed(subject), parsed(its_workload), NOW).step is expected


def test_a_job_that_is_not_ready_yet_is_checked_again_at_its_deadline():
    decision = decide(parsed(started_job(ready_by=AHEAD)), parsed(ADMITTED), NOW)
    assert decision.again_at.isoformat() == AHEAD


def test_the_grant_is_stored_as_the_first_release_stored_it():
    assert grant_for(parsed(job()), parsed(ADMITTED)).to_annotation() == STORED_GRANT


def test_the_workload_gets_the_jobs_name_uid_priority_class_and_whole_pod_spec():
    spec = {"priorityClassName": "urgent", "containers": [{"image": "app"}]}
    raw = job(uid="u1", template={"spec": spec}, completions=1)
    owner = {"apiVersion": "batch/v1", "kind": "Job", "name": "j", "uid": "u1", "controller": True}
    body = workload_for(parsed(raw), raw)
    assert body["metadata"] == {
        "name": "j",
        "namespace": "lab",
        "labels": {"moorage.dev/job-uid": "u1"},
        "ownerReferences": [owner],
    }
    assert body["spec"] == {
        "queueName": "team",
        "priorityClassName": "urgent",
        "podSets": [{"name": "main", "count": 1, "spec": spec}],
    }


@pytest.mark.parametrize(
    ("subject", "its_workload", "free"),
    [
        (started_job(), ADMITTED, 1),
        (started_job(), None, 1),
        (stopped_job(status={"terminating": 1}), PENDING, 1),
        (stopped_job(grant=None), None, 3),
        (started_job(status=COMPLETE), None, 3),
        (job(suspend=False, grant=STORED_GRANT), None, 3),
    ],
)
def test_a_started_job_is_counted_once_with_or_without_its_workload(subject, its_workload, free):
    cluster = InMemoryQueues(cluster_queue(cpu=3), subject, *filter(None, [its_workload]))
    cluster.put(*(workload(f"w{n}", cpu=1) for n in range(4)))
    assert cluster.admit() == [f"w{n}" for n in range(free)]


def with_labels(labels, **spec):
    return {"spec": {**spec, "template": {"metadata": {"labels": labels}}}}


STOP = {"spec": {"suspend": True}}
START = with_labels({"moorage.dev/workload": "j", "moorage.dev/pod-set": None}, suspend=False)
UNLABEL = with_labels({"moorage.dev/workload": None})
# The old Job, the new one, the Workload, whether the Grant is stored, and the patch.
EDITS = {
    "created": (None, job(suspend=False, grant=STORED_GRANT), None, False, STOP),
    "resumed before admission": (job(), job(suspend=False), PENDING, False, STOP),
    "started": (job(), job(suspend=False), ADMITTED, True, START),
    "started larger": (job(), job(suspend=False, parallelism=3), ADMITTED, False, STOP),
    "another Job's Workload": (job(uid="x"), job(uid="x", suspend=False), ADMITTED, False, STOP),
    "joined and started": (job(queue=None), job(suspend=False), None, False, STOP),
    "resumed while stopping": (stopped_job(), started_job(), ADMITTED, True, STOP),
    "raised": (started_job(), started_job(parallelism=3), None, True, STOP),
    "raised back": (started_job(parallelism=1), started_job(), None, True, {}),
    "grant forged": (job(), job(grant=STORED_GRANT), None, False, {}),
    "grant dropped": (started_job(), stopped_job(grant=None), None, True, {}),
    "released early": (stopped_job(status={"active": 1}), stopped_job(grant=None), None, True, {}),
    "released": (stopped_job(), stopped_job(grant=None), None, False, {}),
    "left": (job(labelled=True), job(queue=None, labelled=True), None, False, UNLABEL),
    "outside the queue": (job(suspend=False), job(suspend=False, parallelism=9), None, False, {}),
}


@pytest.mark.parametrize("case", EDITS)
def test_edit(case):
    old, new, its_workload, granted, patch = EDITS[case]
    edit = guard(parsed(new), parsed(old), parsed(its_workload))
    assert (edit.grant, edit.patch) == (STORED_GRANT if granted else None, patch)
    assert bool(edit.warning) == (patch == STOP and old is not None)


@pytest.mark.parametrize(
    ("old", "new", "refused"),
    [
        (job(), job(queue="other"), False),
        (job(queue=None), job(), False),
        (None, job(queue="Not a name"), True),
        (started_job(), started_job(queue="other"), True),
        (stopped_job(grant=None), stopped_job(queue=None), True),
        (job(queue=None, suspend=False), job(), True),
    ],
)
def test_only_a_job_that_has_not_started_may_change_its_queue(old, new, refused):
    paths = [error.path for error in check_job(parsed(new), parsed(old))]
    assert paths == [f"metadata.annotations[{QUEUE_NAME}]"] * refused


def test_a_label_and_an_annotation_must_name_the_same_queue():
    both = job()
    both["metadata"]["labels"] = {QUEUE_NAME: "other"}
    [error] = check_job(parsed(both), None)
    assert "'team'" in error.message and "'other'" in error.message
