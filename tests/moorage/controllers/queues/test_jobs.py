from datetime import timedelta

import pytest

from moorage.apis.base import Key
from moorage.apis.batch import GRANT, JOB, READY_BY
from moorage.apis.core import POD, Pod
from moorage.apis.jobset import JOB_SET, JOB_SET_NAME
from moorage.apis.kueue import WORKLOAD
from moorage.apis.pod_defaults import PRIORITY_CLASS
from moorage.cluster.errors import ApiError, Conflict
from moorage.controllers.queues.jobs import JobController
from moorage.rules.pod_summary import summarize
from tests.builders import raw_pod
from tests.moorage.controllers.queues.helpers import as_reply, with_metadata, written
from tests.moorage.tasks import eventually
from tests.queue_builders import (
    STORED_GRANT,
    admission,
    job,
    job_set,
    job_workload,
    of_job_set,
    priority_class,
    started_job,
)

KEY = Key("lab", "j")
ADMITTED = job_workload(admission())


@pytest.fixture
def controller(env, queues):
    return JobController(env.context, queues, pods_ready_seconds=60)


@pytest.fixture
def reconcile(env, controller):
    async def reconcile(subject, *workloads, replies=(), uid="j"):
        env.put(JOB, *filter(None, [subject]))
        env.put(WORKLOAD, *workloads)
        env.client.replies.extend(replies)
        return await controller._reconcile(uid)

    return reconcile


async def test_the_workload_copies_template_fields_that_the_cache_drops(env, reconcile):
    stored = job()
    stored["spec"]["template"]["spec"]["hostAliases"] = [{"hostnames": ["db"]}]
    await reconcile(job(), replies=[as_reply(stored)])
    [create] = env.client.writes
    assert create.body["spec"]["podSets"][0]["spec"] == stored["spec"]["template"]["spec"]
    assert env.events.reasons == ["Queued"]


async def test_a_created_workload_is_not_created_again_before_the_watch_brings_it(env, reconcile):
    await reconcile(job(), replies=[as_reply(job()), as_reply(job_workload())])
    await reconcile(None)
    assert written(env) == [("POST", "workloads")]


@pytest.mark.parametrize(
    "stored",
    [None, job(queue=None), job(uid="recreated"), job(parallelism=0)],
    ids=["deleted", "left its queue", "recreated", "scaled to zero"],
)
async def test_no_workload_is_created_from_a_stale_job(env, reconcile, stored):
    await reconcile(job(), replies=[as_reply(stored)] if stored else [])
    assert (written(env), env.events) == ([], [])


@pytest.mark.parametrize(
    ("error", "reasons"), [(ApiError(403, "denied"), ["NotQueued"]), (Conflict(409, "exists"), [])]
)
async def test_a_failed_create_is_retried_and_reported_unless_it_is_a_conflict(
    env, reconcile, error, reasons
):
    with pytest.raises(type(error)):
        await reconcile(job(), replies=[as_reply(job()), error])
    assert env.events.reasons == reasons


async def test_one_conditional_write_starts_an_admitted_job(env, queues, reconcile):
    await reconcile(job(), ADMITTED, replies=[as_reply(started_job())])
    [patch] = env.client.writes
    deadline = (env.now + timedelta(seconds=60)).isoformat()
    assert patch.body["metadata"]["annotations"] == {GRANT: STORED_GRANT, READY_BY: deadline}
    assert patch.body["metadata"]["resourceVersion"]
    assert patch.body["spec"]["suspend"] is False
    assert patch.body["spec"]["template"]["metadata"]["labels"]["moorage.dev/workload"] == "j"
    assert env.events.reasons == ["Started"]
    assert not queues.jobs[KEY].spec.suspend


@pytest.mark.parametrize("reply", [as_reply(job()), Conflict(409, "changed")])
async def test_a_start_that_the_webhook_undid_or_that_conflicted_records_no_event(
    env, reconcile, reply
):
    with pytest.raises(Conflict):
        await reconcile(job(), ADMITTED, replies=[reply])
    assert env.events == []


@pytest.mark.parametrize(
    ("subject", "its_workload"),
    [(job(), job_workload()), (started_job(), ADMITTED), (job(queue=None), None)],
    ids=["waiting", "running", "not queued"],
)
async def test_nothing_is_written_for_a_job_that_needs_no_step(
    env, reconcile, subject, its_workload
):
    assert await reconcile(subject, *filter(None, [its_workload])) is None
    assert (env.client.requests, env.events) == ([], [])


async def test_a_job_whose_admission_is_cleared_is_suspended_and_keeps_its_grant(env, reconcile):
    await reconcile(started_job(), job_workload())
    [patch] = env.client.writes
    assert (patch.body["spec"], patch.body["metadata"]["annotations"]) == ({"suspend": True}, {})
    assert env.events == [
        ("j", "Stopped", "queued again, because its Workload is no longer admitted")
    ]


async def test_the_grant_is_removed_only_after_the_pods_are_gone(env, reconcile):
    await reconcile(started_job(suspend=True, status={"terminating": 1}))
    assert written(env) == []
    await reconcile(started_job(suspend=True))
    [patch] = env.client.writes
    assert patch.body["metadata"]["annotations"] == {GRANT: None, READY_BY: None}


async def test_a_job_set_whose_workload_is_deleted_keeps_its_grant_until_its_pods_are_gone(
    env, queues, controller
):
    stopping = with_metadata(job_set("train", "lab"), annotations={GRANT: STORED_GRANT})
    stopping["spec"]["suspend"] = True
    labels = {"moorage.dev/workload": "jobset-train", JOB_SET_NAME: "train"}
    owner = {"ownerReferences": [{"kind": "Job", "name": "j", "uid": "j", "controller": True}]}
    left = raw_pod(namespace="lab", labels=labels, metadata=owner)
    env.put(JOB_SET, stopping)
    env.cache.pods.put(summary := summarize(Pod.model_validate(left)))
    await controller._reconcile("train")
    assert (written(env), controller._job_for_pod(summary)) == ([], ["train"])
    env.remove(POD, left)
    await controller._reconcile("train")
    [patch] = env.client.writes
    assert patch.body["metadata"]["annotations"] == {GRANT: None, READY_BY: None}


async def test_a_release_that_the_webhook_undid_is_tried_again(reconcile):
    stopped = started_job(suspend=True)
    with pytest.raises(Conflict):
        await reconcile(stopped, replies=[as_reply(stopped)])


@pytest.mark.parametrize("child_first", [False, True])
def test_only_the_job_set_is_queued_if_its_jobs_name_a_queue_too(env, queues, child_first):
    objects = [(JOB_SET, job_set("train", "lab")), (JOB, of_job_set("train", job()))]
    for kind, raw in objects[::-1] if child_first else objects:
        env.put(kind, raw)
    assert list(queues.view.jobs) == ["train"]


async def test_the_ready_deadline_is_waited_for_and_removed_once_met(env, reconcile):
    deadline = (env.now + timedelta(seconds=45)).isoformat()
    assert await reconcile(started_job(ready_by=deadline), ADMITTED) == 45
    await reconcile(started_job(ready_by=deadline, status={"ready": 2}))
    [patch] = env.client.writes
    assert patch.body["metadata"]["annotations"] == {READY_BY: None}


async def test_a_pending_workload_follows_its_job_to_another_queue(env, queues, reconcile):
    await reconcile(job(queue="other"), job_workload())
    version = {"resourceVersion": queues.workloads[KEY].resource_version}
    [patch] = env.client.writes
    assert patch.body == {"metadata": version, "spec": {"queueName": "other"}}


async def test_a_failed_job_finishes_its_workload(env, reconcile):
    failed = {"conditions": [{"type": "Failed", "status": "True", "message": "backoff limit"}]}
    await reconcile(started_job(status=failed), ADMITTED)
    assert written(env) == [("PATCH", "workloads/j/status")]
    [finished] = env.client.writes[0].body["status"]["conditions"]
    assert (finished["reason"], finished["message"]) == ("JobFailed", "backoff limit")


@pytest.mark.parametrize(
    "subject",
    [None, job(queue=None), job(uid="recreated"), job(parallelism=3)],
    ids=["deleted", "left its queue", "recreated", "resized"],
)
async def test_a_workload_that_no_job_needs_is_deleted_by_its_uid(env, reconcile, subject):
    await reconcile(subject, ADMITTED)
    assert written(env) == [("DELETE", "workloads/j")]
    assert env.client.writes[0].body["preconditions"] == {"uid": "j"}


async def test_a_copy_of_a_workload_is_deleted_and_never_starts_the_job(env, reconcile):
    await reconcile(job(), job_workload(admission(), name="copy"), job_workload())
    assert written(env) == [("DELETE", "workloads/copy")]


async def test_a_recreated_job_does_not_start_on_its_predecessors_admission(env, reconcile):
    await reconcile(job(uid="new"), ADMITTED, replies=[as_reply(job(uid="new"))], uid="new")
    assert (written(env), env.events) == ([], [])


async def test_someone_elses_workload_is_left_alone_and_its_deletion_queues_the_job(
    env, controller, start
):
    theirs = job_workload(admission(), job_uid=None)
    env.put(JOB, job())
    env.put(WORKLOAD, theirs)
    start(controller.controller.run())
    await eventually(lambda: "NotQueued" in env.events.reasons)
    assert written(env) == []
    env.client.replies.append(as_reply(job()))
    env.remove(WORKLOAD, theirs)
    await eventually(lambda: written(env) == [("POST", "workloads")])


async def test_a_new_priority_class_reconciles_the_jobs_that_name_it(env, queues, controller):
    urgent = job("urgent", uid="u", template={"spec": {"priorityClassName": "high"}})
    env.put(JOB, urgent, job())
    env.put(PRIORITY_CLASS, priority_class("high", 9))
    assert controller._jobs_for_priority_class(queues.priority_classes[Key("", "high")]) == ["u"]
