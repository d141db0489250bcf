"""The Job and Workload routes, over informers that are filled by the test and never started."""

import base64
import json

import jsonpatch
import pytest
from aiohttp import web

from moorage.apis.batch import GRANT
from moorage.apis.extensions import Crd
from moorage.apis.jobset import JobSet
from moorage.apis.kueue import ARRIVAL, CLUSTER_QUEUE, KUEUE_GROUP, QUEUE_NAME, WORKLOAD, Workload
from moorage.apis.labels import MANAGED_BY
from moorage.apis.pod_defaults import PriorityClass
from moorage.cluster.cache import Cache
from moorage.cluster.queues import QueueCache
from moorage.rules.pod_summary import summarize
from moorage.rules.queues.validation import check_cluster_queue
from tests.builders import NOW, pod
from tests.queue_builders import (
    admission,
    cluster_queue,
    job,
    job_set,
    job_workload,
    of_job_set,
    pod_set,
    priority_class,
    started_job,
    workload,
)
from webhooks.jobs import add_job_route
from webhooks.resources import ResourceValidator
from webhooks.workloads import add_workload_route, workload_check

QUEUED = {"metadata": {"generateName": "run-", "annotations": {QUEUE_NAME: "team", GRANT: "x"}}}


def crd(manager, version="v1alpha2"):
    metadata = {"name": WORKLOAD.crd_name, "labels": {MANAGED_BY: manager}, "uid": manager}
    spec = {"versions": [{"name": version, "served": True}]}
    status = {"conditions": [{"type": "Established", "status": "True"}]}
    return Crd.model_validate({"metadata": metadata, "spec": spec, "status": status})


@pytest.fixture
def cache():
    cache = Cache(None, "moorage-system")
    cache.crds.put(crd("moorage"))
    return cache


@pytest.fixture
def queues(cache):
    return QueueCache(cache)


@pytest.fixture
async def post(aiohttp_client, cache, queues):
    async def check(change):
        return check_cluster_queue(change.new, change.old)

    app = web.Application()
    queues.priority_classes.put(PriorityClass.model_validate(priority_class("urgent", 50)))
    cache.synced.set()
    add_job_route(app, queues)
    add_workload_route(app, queues, lambda: NOW)
    validator = ResourceValidator(app)
    validator.register(CLUSTER_QUEUE, check)
    validator.register(WORKLOAD, workload_check(queues, None))
    client = await aiohttp_client(app)
    return lambda path, body, **request: client.post(
        path, json={"request": {"uid": "1", "namespace": "lab", "object": body, **request}}
    )


async def answer(sending):
    return (await (await sending).json())["response"]


async def mutated(post, path, body):
    """Return the patched object, and check that a second pass changes nothing."""
    patch = json.loads(base64.b64decode((await answer(post(path, body)))["patch"]))
    result = jsonpatch.apply_patch(body, patch)
    assert await answer(post(path, result)) == {"uid": "1", "allowed": True}
    return result


async def test_a_job_with_no_name_yet_is_suspended_and_loses_a_copied_grant(post):
    result = await mutated(post, "/mutate/jobs", QUEUED)
    assert result["spec"] == {"suspend": True}
    assert result["metadata"]["annotations"] == {QUEUE_NAME: "team"}


async def updated(post, old, new):
    response = await answer(post("/mutate/jobs", new, oldObject=old, operation="UPDATE"))
    return jsonpatch.apply_patch(new, json.loads(base64.b64decode(response["patch"])))


async def test_a_job_that_leaves_its_queue_loses_the_workload_label(post):
    assert await updated(post, job(labelled=True), job(queue=None, labelled=True)) == job(
        queue=None
    )


async def test_a_job_that_outgrows_its_grant_is_suspended_and_keeps_the_grant(post):
    result = await updated(post, started_job(), started_job(parallelism=3, grant=None))
    assert result == started_job(parallelism=3, suspend=True)


@pytest.mark.parametrize(
    ("before", "succeeded", "recorded", "is_stopped"),
    [((2, 2), 1, 0, True), ((1, 2), 1, 1, True), ((1, 8), 1, 0, False)],
    ids=["about to be given back", "given back", "kept"],
)
async def test_a_job_is_suspended_if_it_needs_quota_that_it_has_given_back(
    post, queues, monkeypatch, before, succeeded, recorded, is_stopped
):
    async def refresh(_key):
        status = {"reclaimablePods": [{"count": recorded}]}
        return Workload.model_validate(job_workload(admission(), status=status))

    monkeypatch.setattr(queues.workloads, "refresh", refresh)
    status = {"succeeded": succeeded, "active": 1}
    old = started_job(parallelism=before[0], completions=before[1], status=status)
    result = await updated(post, old, started_job(completions=8, status=status, grant=None))
    assert result["spec"]["suspend"] == is_stopped


async def test_a_grant_stays_while_pods_that_the_status_does_not_show_are_left(post, cache):
    owner = {"ownerReferences": [{"kind": "Job", "name": "j", "uid": "j", "controller": True}]}
    left = pod(namespace="lab", labels={"moorage.dev/workload": "j"}, metadata=owner)
    cache.pods.put(summarize(left))
    stopped = started_job(suspend=True)
    assert await updated(post, stopped, started_job(suspend=True, grant=None)) == stopped


@pytest.mark.parametrize("parent_is_queued", [True, False])
async def test_a_job_of_a_queued_job_set_is_not_queued_again(
    post, queues, monkeypatch, parent_is_queued
):
    async def refresh(_key):
        parent = job_set("train", "lab")
        parent["metadata"] |= {"uid": "train"} | ({} if parent_is_queued else {"labels": {}})
        queues.job_sets.put(JobSet.model_validate(parent))

    monkeypatch.setattr(queues.job_sets, "refresh", refresh)
    response = await answer(post("/mutate/jobs", of_job_set("train", job(suspend=False))))
    assert ("patch" not in response) == parent_is_queued


def applied(spec):
    return {"annotations": {"kubectl.kubernetes.io/last-applied-configuration": spec}}


def managed(operation):
    fields = {"f:spec": {"f:podReplacementPolicy": {}}}
    return {"managedFields": [{"operation": operation, "fieldsV1": fields}]}


@pytest.mark.parametrize(
    ("metadata", "is_kept"),
    [
        (applied('{"spec": {"podReplacementPolicy": "TerminatingOrFailed"}}'), True),
        (managed("Apply"), True),
        (applied('{"spec": {}}'), False),
        (applied("[not json"), False),
        (managed("Update"), False),
    ],
)
async def test_a_pod_replacement_policy_is_kept_unless_it_may_be_the_default(
    post, metadata, is_kept
):
    body = job(podReplacementPolicy="TerminatingOrFailed", suspend=False)
    body["spec"]["template"]["spec"]["restartPolicy"] = "Never"
    body["metadata"] |= {"labels": {QUEUE_NAME: "team"}} | metadata
    response = await answer(post("/mutate/jobs", body))
    spec = jsonpatch.apply_patch(body, json.loads(base64.b64decode(response["patch"])))["spec"]
    assert spec["podReplacementPolicy"] == ("TerminatingOrFailed" if is_kept else "Failed")
    assert ("podFailurePolicy" not in spec) == is_kept
    assert any("backoffLimit" in each for each in response.get("warnings", ())) == is_kept


@pytest.mark.parametrize(
    ("spec", "priority"), [({}, 0), ({"priorityClassName": "urgent"}, 50), ({"priority": -3}, -3)]
)
async def test_a_workload_gets_its_priority_and_arrival(post, spec, priority):
    result = await mutated(post, "/mutate/workloads", workload("w", cpu="lots", spec=spec))
    assert result["spec"]["priority"] == priority
    assert int(result["metadata"]["annotations"][ARRIVAL]) == NOW.timestamp() * 10**6


async def test_a_lone_pod_set_with_an_empty_name_is_main(post):
    result = await mutated(post, "/mutate/workloads", workload("w", sets=[pod_set("")]))
    assert result["spec"]["podSets"][0]["name"] == "main"


def admitted(container, **recorded):
    given = admission()
    given["podSetFlavors"][0] |= recorded
    return workload("w", containers=[container], spec={"admission": given})


SIZED = {"resources": {"requests": {"cpu": 0.5, "memory": 0}, "limits": {"memory": "1024Mi"}}}
REWRITTEN = {
    "name": "",
    "resources": {"requests": {"cpu": "500m", "memory": "0"}, "limits": {"memory": "1Gi"}},
}
NO_ZERO = {"resources": SIZED["resources"] | {"requests": {"cpu": 0.5}}}


@pytest.mark.parametrize(
    ("container", "allowed"),
    [(REWRITTEN, True), (SIZED | {"image": "other"}, False), (NO_ZERO, False)],
)
async def test_a_typed_client_may_write_a_workload_back_in_its_own_form(post, container, allowed):
    kind = {"group": KUEUE_GROUP, "kind": "Workload"}
    old = admitted(SIZED, podRequests={"cpu": "1"})
    sent = post("/validate/resources", admitted(container), kind=kind, oldObject=old)
    response = await answer(sent)
    assert response["allowed"] == allowed
    assert allowed or response["status"]["message"].endswith("spec.podSets: is immutable")


@pytest.mark.parametrize("version", ["v1beta1", "v1alpha2"])
async def test_jobs_pass_unchanged_if_another_kueue_owns_the_crds(post, cache, version):
    cache.crds.put(crd("Helm", version))
    assert await answer(post("/mutate/jobs", QUEUED)) == {"uid": "1", "allowed": True}


async def test_before_the_cache_is_synced_the_failure_policy_decides(post, cache):
    cache.synced.clear()
    assert (await post("/mutate/jobs", QUEUED)).status == 503


@pytest.mark.parametrize(
    ("spec", "text"),
    [
        ({"priorityClassName": "urgent"}, "spec.priority: was not filled in"),
        ({"admission": admission()}, "spec.admission: setting it requires the verb admit"),
    ],
    ids=["class-made-between-the-two-webhooks", "admission-by-nobody"],
)
async def test_a_workload_is_refused(post, spec, text):
    kind = {"group": KUEUE_GROUP, "kind": "Workload"}
    response = await answer(post("/validate/resources", workload("w", spec=spec), kind=kind))
    assert text in response["status"]["message"]


async def test_a_field_that_cannot_be_parsed_hides_no_other_error(post):
    body, kind = (
        cluster_queue(cohort="A", cpu="lots"),
        {"group": KUEUE_GROUP, "kind": "ClusterQueue"},
    )
    message = (await answer(post("/validate/resources", body, kind=kind)))["status"]["message"]
    assert "spec.resources[0].flavors[0].quota.min: 'lots' is not a quantity" in message
    assert "spec.cohort: 'A' is not a valid name" in message
