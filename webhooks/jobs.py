"""`/mutate/jobs`: keeps a queued Job, JobSet or pod from running until it has quota."""

from collections.abc import Iterator
from contextlib import suppress

from aiohttp import web

from moorage.apis.base import Json, Key
from moorage.apis.batch import GRANT, Job
from moorage.apis.core import POD, Pod
from moorage.apis.jobset import JOB_SET, JobSet
from moorage.cluster.errors import ApiError
from moorage.cluster.queues import QueueCache
from moorage.rules.jobs import pods
from moorage.rules.jobs.batch import BatchJob
from moorage.rules.jobs.framework import GenericJob, check_job, guard, reads_workload
from moorage.rules.jobs.job_set import JobSetJob
from moorage.rules.pods.draft import AdmissionDenied, Draft, Edit, Path
from moorage.rules.pods.patch import patch_for
from moorage.rules.queues.future_pods import future_draft
from moorage.rules.validation import describe
from webhooks.review import ALLOW, AdmissionResponse, Request, Review, add_review_route

ROUTE = "/mutate/jobs"


def add_job_route(app: web.Application, queues: QueueCache) -> None:
    async def decide(request: Request[Json], body: bytes) -> AdmissionResponse:
        if request.object is None or request.sub_resource or not queues.enabled():
            return ALLOW
        if request.kind.kind == POD.name:
            return _gate(request.object, request.namespace) if not request.old_object else ALLOW
        new = _job(request.kind.kind, request.object, request.namespace)
        old = request.old_object and _job(request.kind.kind, request.old_object, request.namespace)
        return await _guard(new, old or None, request.object, queues)

    add_review_route(app, ROUTE, Review[Json], decide)


def _job(kind: str, raw: Json, namespace: str) -> GenericJob:
    parsed = (JobSet if kind == JOB_SET.name else Job).model_validate(raw)
    metadata = parsed.metadata.model_copy(update={"namespace": namespace})
    parsed = parsed.model_copy(update={"metadata": metadata})
    return JobSetJob(parsed) if isinstance(parsed, JobSet) else BatchJob(parsed)


def _gate(raw: Json, namespace: str) -> AdmissionResponse:
    draft = Draft(Pod.model_validate(raw), namespace)
    if not pods.is_queued(draft.pod):
        return ALLOW
    if errors := describe(pods.check_pod(draft.pod)):
        return AdmissionResponse(refusal=errors)
    pods.gate(draft)
    return AdmissionResponse(patch=patch_for(raw, draft.edits))


async def _guard(
    new: GenericJob, old: GenericJob | None, raw: Json, queues: QueueCache
) -> AdmissionResponse:
    if not (new.queue_name or (old and old.queue_name)):
        return ALLOW
    if await _has_queued_parent(new, queues):
        return ALLOW
    if refusal := describe(check_job(new, old)) or (old is None and _pods_refused(new, queues)):
        return AdmissionResponse(refusal=refusal)
    workload = None
    if reads_workload(new, old):
        # Read the API server, as a stale cache could show an admission that has been cleared.
        workload = await queues.workloads.refresh(new.workload_key)
    edit = guard(new, old, workload, raw=raw, has_pods=queues.view.has_pods(new))
    merged = (edit.patch, {"metadata": {"annotations": {GRANT: edit.grant}}})
    edits = [*(each for patch in merged for each in _as_edits(raw, patch)), *edit.edits]
    warnings = [edit.warning] if edit.warning else []
    return AdmissionResponse(patch=patch_for(raw, edits), warnings=warnings)


async def _has_queued_parent(job: GenericJob, queues: QueueCache) -> bool:
    owner = job.resource.metadata.controller
    if owner and owner.kind == JOB_SET.name and not queues.view.parent_of(job.resource):
        # A JobSet's Jobs can arrive before the watch has brought the JobSet.
        with suppress(ApiError):
            await queues.job_sets.refresh(Key(job.resource.namespace, owner.name))
    return queues.view.parent_of(job.resource) is not None


def _pods_refused(job: GenericJob, queues: QueueCache) -> str | None:
    """Return why the job could never run. One that names a missing object just waits for it."""
    try:
        for pod_set in job.pod_sets():
            future_draft(job, pod_set, queues.view)
    except AdmissionDenied as refusal:
        return None if refusal.is_missing else f"its pods would be refused: {refusal}"
    return None


def _as_edits(current: Json, changes: Json, path: Path = ()) -> Iterator[Edit]:
    """Turn a JSON merge patch into edits, since a webhook may answer only with a JSON patch."""
    for key, value in changes.items():
        if isinstance(value, dict):
            yield from _as_edits(current.get(key) or {}, value, (*path, key))
        elif value is not None:
            yield Edit("set", (*path, key), value)
        elif key in current:
            yield Edit("remove", (*path, key))
