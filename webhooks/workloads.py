"""Webhooks for Workloads: fills in defaults, validates, and checks who may set an admission."""

from collections.abc import Callable
from datetime import datetime

from aiohttp import web
from pydantic_core import from_json

from moorage.apis.base import Key, Kind, Model, Resource
from moorage.apis.kueue import (
    ADMIT,
    ARRIVAL,
    CLUSTER_QUEUE,
    DEFAULT_POD_SET,
    WORKLOAD_PRIORITY_SOURCE,
    Workload,
    WorkloadSpec,
)
from moorage.cluster.client import Client
from moorage.cluster.queues import QueueCache
from moorage.rules.pods.patch import Patch
from moorage.rules.queues.validation import check_workload, stored_pod_sets
from moorage.rules.validation import FieldError
from webhooks.resources import Change, Check
from webhooks.review import ALLOW, AdmissionResponse, Request, Review, UserInfo, add_review_route

ROUTE = "/mutate/workloads"
_ACCESS_REVIEW = Kind(
    "authorization.k8s.io/v1",
    "SubjectAccessReview",
    "subjectaccessreviews",
    Resource,
    namespaced=False,
)


class _PodSetName(Model):
    name: str = DEFAULT_POD_SET


class _PartialSpec(Model):
    priority: int | None = None
    priority_class_name: str = ""
    priority_class_source: str = ""
    pod_sets: tuple[_PodSetName, ...] = ()


class _PartialWorkload(Resource):
    """A Workload without its pod specs, so that validation is what reports an invalid one."""

    spec: _PartialSpec = _PartialSpec()


def add_workload_route(
    app: web.Application, queues: QueueCache, now: Callable[[], datetime]
) -> None:
    async def decide(request: Request[_PartialWorkload], body: bytes) -> AdmissionResponse:
        if request.object is None or request.operation != "CREATE" or not queues.enabled():
            return ALLOW
        patch = Patch(from_json(body)["request"]["object"])
        if ARRIVAL not in request.object.annotations:
            patch.set(("metadata", "annotations", ARRIVAL), f"{now().timestamp() * 1e6:.0f}")
        spec = request.object.spec
        # A Go client sends an unset name as "", which the CRD's default does not replace.
        if [each.name for each in spec.pod_sets] == [""]:
            patch.set(("spec", "podSets", 0, "name"), DEFAULT_POD_SET)
        priority = await _priority(queues, WorkloadSpec.model_construct(**dict(spec)))
        if priority is not None:
            patch.set(("spec", "priority"), priority)
        return AdmissionResponse(patch=patch.operations)

    add_review_route(app, ROUTE, Review[_PartialWorkload], decide)


def workload_check(queues: QueueCache, client: Client) -> Check[Workload]:
    async def check(change: Change[Workload]) -> list[FieldError]:
        new, old, request = change.new, change.old, change.request
        priority = await _priority(queues, new.spec)
        errors = list(check_workload(new, old, queues.defaults))
        unfilled = new.spec.priority_class_name and new.spec.priority is None
        if unfilled and priority is not None and request.operation == "CREATE":
            late = "was not filled in, because its PriorityClass was only just created; try again"
            errors.append(FieldError("spec.priority", late))
        if old is not None and (
            new.spec.pod_sets != old.spec.pod_sets
            or stored_pod_sets(request.object or {}) != stored_pod_sets(request.old_object or {})
        ):
            errors.append(FieldError("spec.podSets", "is immutable"))
        admission = new.spec.admission
        if admission is not None and not admission.continues(old.spec.admission if old else None):
            user, queue = request.user_info, admission.cluster_queue
            if not await _may_admit(client, user, queue):
                verb = f"the verb {ADMIT} on ClusterQueue {queue!r}, which {user.username} lacks"
                errors.append(FieldError("spec.admission", f"setting it requires {verb}"))
        return errors

    return check


async def _priority(queues: QueueCache, spec: WorkloadSpec) -> int | None:
    """Return the priority. A class that the cache lacks is fetched, as it may be brand new."""
    if queues.defaults.priority(spec) is None:
        is_own = spec.priority_class_source == WORKLOAD_PRIORITY_SOURCE
        classes = queues.workload_priority_classes if is_own else queues.priority_classes
        await classes.refresh(Key("", spec.priority_class_name))
    return queues.defaults.priority(spec)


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
