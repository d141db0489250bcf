"""`/validate/jobs`: warns of a Job or CronJob that will not do what it seems to."""

from collections.abc import Callable, Iterator

from aiohttp import web

from moorage.apis.base import Json
from moorage.apis.batch import JOB, Queued
from moorage.apis.kueue import QUEUE_NAME
from moorage.rules.explain.subjects import CRON_JOB, subject_of
from moorage.rules.jobs.failure_policy import ADVICE, handles_disruptions
from moorage.rules.policy.resolution import resolve_policy
from moorage.rules.state import ClusterState
from webhooks.review import ALLOW, AdmissionResponse, Request, Review, add_review_route

ROUTE = "/validate/jobs"


def add_job_warning_route(
    app: web.Application, state: ClusterState, has_queues: Callable[[], bool]
) -> None:
    def warnings(kind: str, raw: Json, namespace: str) -> Iterator[str]:
        maker = (CRON_JOB if kind == CRON_JOB.name else JOB).model.model_validate(raw)
        subject = subject_of(kind, maker)
        job = subject.job
        if job is None or (job.queue_name and has_queues()):
            return
        if Queued(metadata=maker.metadata).queue_name and has_queues():
            yield f"{QUEUE_NAME} does nothing on a CronJob; move it to spec.jobTemplate.metadata"
        is_covered = resolve_policy(subject.pod, state, namespace).enforced
        if is_covered and not handles_disruptions(job.spec):
            yield ADVICE

    async def decide(request: Request[Json], _body: bytes) -> AdmissionResponse:
        if request.object is None or request.sub_resource:
            return ALLOW
        found = warnings(request.kind.kind, request.object, request.namespace)
        return AdmissionResponse(warnings=list(found))

    add_review_route(app, ROUTE, Review[Json], decide)
