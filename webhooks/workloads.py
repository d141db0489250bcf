"""`/mutate/workloads` fills in priority and arrival. Validation asks who may admit."""

from collections.abc import Callable
from datetime import datetime

from aiohttp import web
from pydantic_core import from_json

from moorage.apis.base import Json, Key, Kind, Model, Resource
from moorage.apis.kueue import ADMIT, ARRIVAL, CLUSTER_QUEUE, Workload, WorkloadSpec
from moorage.cluster.client import Client
from moorage.cluster.queues import QueueCache
from moorage.rules.queues.validation import check_workload
from moorage.rules.validation import FieldError
from webhooks.patch import Patch
from webhooks.resources import Change, Check
from webhooks.review import ALLOW, Request, Review, UserInfo, Verdict, add_review_route

ROUTE = "/mutate/workloads"
_ACCESS_REVIEW = Kind(
    "authorization.k8s.io/v1",
    "SubjectAccessReview",
    "subjectaccessreviews",
    Resource,
    namespaced=False,
)


class _Priority(Model):
    priority: int | None = None
    priority_class_name: str = ""


class _Arriving(Resource):
    """Without its pod sets, so that one that is invalid gets as far as validation."""

    spec: _Priority = _Priority()


def add_workload_route(
    app: web.Application, queues: QueueCache, now: Callable[[], datetime]
) -> None:
    async def decide(request: Request[_Arriving], body: bytes) -> Verdict:
        if request.object is None or request.operation != "CREATE" or not queues.enabled():
            return ALLOW
        patch = Patch(from_json(body)["request"]["object"])
        if ARRIVAL not in request.object.annotations:
            patch.set(("metadata", "annotations", ARRIVAL), f"{now().timestamp() * 1e6:.0f}")
        priority = await _priority(
            queues, WorkloadSpec.model_construct(**dict(request.object.spec))
        )
        if priority is not None:
            patch.set(("spec", "priority"), priority)
        return Verdict(patch=patch.operations)

    add_review_route(app, ROUTE, Review[_Arriving], decide)


def workload_check(queues: QueueCache, client: Client) -> Check[Workload]:
    async def check(change: Change[Workload]) -> list[FieldError]:
        new, old, request = change.new, change.old, change.request
        priority = await _priority(queues, new.spec)
        errors = list(check_workload(new, old, queues.defaults))
        unfilled = new.spec.priority_class_name and new.spec.priority is None
        if unfilled and priority is not None and request.operation == "CREATE":
            late = "was not filled in, as its PriorityClass appeared only just now; try again"
            errors.append(FieldError("spec.priority", late))
        # As stored: the model drops most of a pod spec.
        if old is not None and _pod_sets(request.object) != _pod_sets(request.old_object):
            errors.append(FieldError("spec.podSets", "is immutable"))
        admission = new.spec.admission
        if admission is not None and (old is None or old.spec.admission != admission):
            user, queue = request.user_info, admission.cluster_queue
            if not await _may_admit(client, user, queue):
                lack = f"the verb {ADMIT} on ClusterQueue {queue!r}, which {user.username} lacks"
                errors.append(FieldError("spec.admission", f"setting it takes {lack}"))
        return errors

    return check


async def _priority(queues: QueueCache, spec: WorkloadSpec) -> int | None:
    """Asks the API server for a class that the cache lacks, as it may be a moment old."""
    if queues.defaults.priority(spec) is None:
        await queues.priority_classes.refresh(Key("", spec.priority_class_name))
    return queues.defaults.priority(spec)


def _pod_sets(raw: Json | None) -> object:
    return (raw or {}).get("spec", {}).get("podSets")


async def _may_admit(client: Client, user: UserInfo, queue: str) -> bool:
    if not (user.username or user.groups):
        return False
    attributes = {
        "verb": ADMIT,
        "group": CLUSTER_QUEUE.group,
        "version": CLUSTER_QUEUE.version,
        "resource": CLUSTER_QUEUE.plural,
        "name": queue,
    }
    subject = {"user": user.username, "uid": user.uid, "groups": user.groups, "extra": user.extra}
    review = await client.create(
        _ACCESS_REVIEW, {"spec": {**subject, "resourceAttributes": attributes}}
    )
    return bool(review["status"]["allowed"])
