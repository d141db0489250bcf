"""Decisions about a queued job of any kind: the controller's next step, and the webhook's edits.

A job gets a Workload, starts with a Grant once that is admitted, and loses the Grant after it has
stopped. The Grant is stored on the job, so its quota stays in use even if the Workload is deleted.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from enum import Enum, auto
from typing import NamedTuple, Protocol

from moorage.apis.base import Condition, Json, Key, Kind, ObjectMeta, Resource, find_condition
from moorage.apis.batch import GRANT, ON_INTERRUPTION, READY_BY, Grant
from moorage.apis.kueue import (
    EVICTED,
    JOB_UID,
    PRIORITY_CLASS_LABEL,
    QUEUE_NAME,
    WORKLOAD,
    WORKLOAD_PRIORITY_SOURCE,
    PodSet,
    Workload,
)
from moorage.apis.labels import FLAVOR
from moorage.rules.digest import digest
from moorage.rules.pod_summary import PodSummary
from moorage.rules.pods.draft import Edit
from moorage.rules.queues.validation import check_name
from moorage.rules.validation import Errors, FieldError, is_label_value

_LONGEST_LABEL, _DIGEST = 63, 8
_ON_INTERRUPTION_VALUES = ("Requeue", "Continue")


class GenericJob(Protocol):
    """One version of a job object, as queueing sees it. Its patches are JSON merge patches."""

    kind: Kind[Resource]
    resource: Resource
    queue_name: str
    # The name to give its Workload. Its pods carry it in a label, so it may never change.
    workload_key: Key
    # The ResourceFlavor that its pods name in a label. Its Workload gets the same label.
    flavor: str = ""
    grant: Grant | None
    suspended: bool
    # Whether it runs or has run, and whether it did so without the labels of `start_patch`.
    started: bool
    started_outside_queue: bool
    has_pods: bool
    succeeded: int
    # The condition that says how it ended, once it has.
    outcome: Condition | None
    # Whether it makes new pods after a stop. If not, stopping it means evicting its `parts`.
    can_restart: bool = True

    @property
    def subject(self) -> Resource:
        """The stored object that gets its events."""
        return self.resource

    @property
    def parts(self) -> Sequence[Resource]:
        """The stored objects that hold its Grant."""
        return [self.resource]

    @property
    def continues(self) -> bool:
        """Whether its pods are independent, so that an interruption takes only one node's."""
        return self.resource.annotations.get(ON_INTERRUPTION, "").lower() == "continue"

    def why_incomplete(self) -> str | None:
        """Return why it cannot have a Workload yet."""
        counts = [each.count for each in self.pod_sets()]
        return None if counts and all(counts) else "its pod count is 0; raise it to join the queue"

    def pod_sets(self) -> Sequence[PodSet]: ...

    def pod_specs(self, raw: Json) -> Sequence[Json]:
        """Return each pod set's full spec from the stored object, as `pod_sets` drops fields."""

    def pod_metadata(self, pod_set: str) -> ObjectMeta:
        """Return the labels, annotations and owner that the pod set's pods will have."""
        return ObjectMeta()

    def owns(self, pod: PodSummary) -> bool:
        """Return whether a pod that names its Workload is its own."""
        return True

    def reclaimable_pods(self) -> Mapping[str, int]:
        """Return, by pod set, how many of its pods have finished and will not be replaced."""
        return {}

    def pods_ready(self, grant: Grant) -> tuple[int, int]:
        """Return how many pods are Ready or have succeeded since the start, and how many must."""

    def start_patch(self, grant: Grant) -> Json:
        """Return the patch that resumes the job and labels its pods with their Workload."""

    def start_patches(
        self, grant: Grant, workload: Workload, node_labels: Mapping[str, Mapping[str, str]]
    ) -> Iterator[tuple[Resource, Json]]:
        """Yield each object that has yet to start, and its patch. `node_labels` are by pod set."""
        if self.suspended:
            yield self.resource, self.start_patch(grant)

    def stop_patch(self) -> Json: ...

    def creation_edits(self, raw: Json) -> Iterable[Edit]:
        """Return the webhook's other edits to a new job, which it got as `raw`."""
        return ()

    def creation_warning(self, raw: Json) -> str | None:
        return None

    def running_edits(self) -> Iterable[Edit]:
        """Return the edits that the webhook makes to each write while the job may run."""
        return ()

    def leave_queue_patch(self) -> Json:
        """Return the patch that removes the Workload's label from a job that leaves its queue."""


class JobStep(Enum):
    WAIT = auto()
    WARN = auto()
    CREATE_WORKLOAD = auto()
    MOVE_WORKLOAD = auto()
    FINISH_WORKLOAD = auto()
    DELETE_WORKLOAD = auto()
    START = auto()
    MARK_READY = auto()
    RECLAIM = auto()
    STOP = auto()
    FREE_QUOTA = auto()
    RELEASE = auto()


class Decision(NamedTuple):
    step: JobStep
    why: str = ""
    again_at: datetime | None = None
    # With STOP: whether its pods were not Ready in time, so that its Workload is evicted first.
    is_timeout: bool = False


@dataclass(frozen=True, kw_only=True)
class JobEdit:
    """The webhook's changes to a write. `grant` replaces the annotation, and None removes it."""

    grant: str | None = None
    patch: Json = field(default_factory=dict)
    warning: str | None = None
    edits: tuple[Edit, ...] = ()


_WAIT = Decision(JobStep.WAIT)


def decide(
    job: GenericJob,
    workload: Workload | None,
    now: datetime,
    *,
    name_taken: bool = False,
    has_pods: bool = False,
) -> Decision:
    """Return the next step for a queued job and its own Workload.

    `name_taken` says that a Workload which Moorage did not create has the name that it needs.
    `has_pods` says that pods of its own are left, which its status may not show.
    """
    if job.resource.terminating:
        return Decision(JobStep.DELETE_WORKLOAD) if workload else _WAIT
    if job.outcome:
        return Decision(JobStep.FINISH_WORKLOAD) if workload and not workload.finished else _WAIT
    if job.started_outside_queue:
        # Its Workload would hold quota that no eviction could free.
        why = "it started before Moorage saw it and runs outside its queue; recreate it suspended"
        return Decision(JobStep.DELETE_WORKLOAD) if workload else Decision(JobStep.WARN, why)
    if not job.suspended:
        return _while_running(job, workload, now)
    if job.has_pods or has_pods:
        return _WAIT
    if workload and workload.evicted and not workload.finished:
        # The Grant goes last, so that the Workload is back in its place when the quota is free.
        return Decision(JobStep.FREE_QUOTA) if workload.spec.admission else _WAIT
    if GRANT in job.resource.annotations:
        # A Workload that is still admitted would restart the job at once. A new one queues last.
        admitted = workload and not workload.terminating and covers_grant(workload, job)
        return Decision(JobStep.DELETE_WORKLOAD if admitted else JobStep.RELEASE)
    if name_taken:
        why = f"another Workload is already named {job.workload_key.name}; delete that Workload"
        return Decision(JobStep.WARN, why)
    return _while_waiting(job, workload)


def held_grant(job: GenericJob) -> Grant | None:
    """Return the job's Grant if it counts against the quota."""
    ended = job.outcome or job.resource.terminating
    return None if ended or job.started_outside_queue else job.grant


def covers_grant(workload: Workload, job: GenericJob) -> bool:
    """Return whether the job's Workload still has the admission that the job was started with."""
    grant, admission = job.grant, workload.spec.admission
    if grant is None or admission is None or workload.finished:
        return False
    return admission.continues(grant.admission) and _counts(workload.spec.pod_sets) == grant.counts


def grant_for(job: GenericJob, workload: Workload | None) -> Grant | None:
    """Return the Grant to start with, if the Workload is admitted and matches the job as it is."""
    if workload is None or workload.spec.admission is None or workload.terminating:
        return None
    if (
        workload.evicted
        or _is_outdated(workload, job)
        or workload.spec.queue_name != job.queue_name
    ):
        return None
    return Grant.of(workload.spec.admission, _counts(job.pod_sets()), job.succeeded)


def workload_for(job: GenericJob, raw: Json) -> Json:
    """Return the Workload to create for a job. `raw` is the job as the API server stores it."""
    body, pod_sets, uid = WORKLOAD.stub(job.workload_key), job.pod_sets(), job.resource.uid
    owner = {"apiVersion": job.kind.api_version, "kind": job.kind.name, "name": job.resource.name}
    body["metadata"]["labels"] = {JOB_UID: uid} | ({FLAVOR: job.flavor} if job.flavor else {})
    if job.subject.uid == uid:
        body["metadata"]["ownerReferences"] = [owner | {"uid": uid, "controller": True}]
    body["spec"] = {
        "queueName": job.queue_name,
        "podSets": [
            {"name": each.name, "count": each.count, "spec": spec}
            for each, spec in zip(pod_sets, job.pod_specs(raw), strict=True)
        ],
    }
    if priority_class := priority_class_of(job):
        body["spec"]["priorityClassName"] = priority_class
    if job.resource.labels.get(PRIORITY_CLASS_LABEL):
        body["spec"]["priorityClassSource"] = WORKLOAD_PRIORITY_SOURCE
    return body


def priority_class_of(job: GenericJob) -> str | None:
    """Return the job's WorkloadPriorityClass, or else the first PriorityClass of a pod set."""
    of_pods = (each.spec.priority_class_name for each in job.pod_sets())
    return job.resource.labels.get(PRIORITY_CLASS_LABEL) or next(filter(None, of_pods), None)


def workload_name(kind: str, name: str) -> str:
    """Return a name that no Job's Workload is likely to have, and that fits in a label."""
    whole = f"{kind}-{name}"
    if len(whole) <= _LONGEST_LABEL:
        return whole
    return f"{whole[: _LONGEST_LABEL - _DIGEST - 1].rstrip('.-')}-{digest(whole)[:_DIGEST]}"


def newly_reclaimable(job: GenericJob, workload: Workload) -> dict[str, int] | None:
    """Return the Workload's reclaimable pods by pod set, if the job has more than it records."""
    recorded = {p.name: p.count - workload.pods_needed(p) for p in workload.spec.pod_sets}
    freed = {name: max(job.reclaimable_pods().get(name, 0), n) for name, n in recorded.items()}
    # The job is about to finish, which frees everything.
    is_all = freed == _counts(workload.spec.pod_sets)
    return None if is_all or freed == recorded else {name: n for name, n in freed.items() if n}


def check_job(new: GenericJob, old: GenericJob | None) -> Errors:
    """Yield the errors in a job's queue name, or in a change to it."""
    annotated = new.resource.annotations.get(QUEUE_NAME)
    labelled = new.resource.labels.get(QUEUE_NAME)
    was_annotated = old is not None and QUEUE_NAME in old.resource.annotations
    where = "annotations" if annotated or (was_annotated and not labelled) else "labels"
    path, kind = f"metadata.{where}[{QUEUE_NAME}]", new.kind.name
    if annotated and labelled and annotated != labelled:
        yield FieldError(path, f"is {annotated!r}, but the label is {labelled!r}; remove one")
    asked, before = (e and e.resource.annotations.get(ON_INTERRUPTION) for e in (new, old))
    if asked and asked != before and asked.capitalize() not in _ON_INTERRUPTION_VALUES:
        message = f"is {asked!r}, and must be {' or '.join(_ON_INTERRUPTION_VALUES)}"
        yield FieldError(f"metadata.annotations[{ON_INTERRUPTION}]", message)
    if old is not None and new.queue_name == old.queue_name:
        return
    if old is not None and old.started:
        message = f"a {kind} that has started cannot join, leave or change a queue; recreate it"
        yield FieldError(path, message)
    if new.queue_name:
        yield from check_name(path, new.queue_name)
        if new.resource.name and not is_label_value(new.workload_key.name):
            yield FieldError("metadata.name", f"may have at most 63 characters in a queued {kind}")


def is_resumed(new: GenericJob, old: GenericJob | None) -> bool:
    return old is not None and old.suspended and not new.suspended


def reads_workload(new: GenericJob, old: GenericJob | None) -> bool:
    """Return whether `guard` needs the job's Workload for this write."""
    if old is None or old.grant is None or old.suspended or new.suspended:
        return is_resumed(new, old)
    return _needs_more(new, old) and not _why_outgrown(new, old.grant)


def guard(
    new: GenericJob,
    old: GenericJob | None,
    workload: Workload | None,
    *,
    raw: Json | None = None,
    has_pods: bool = False,
) -> JobEdit:
    """Return the edit that keeps a write from running more pods than the job has quota for.

    The write must have passed `check_job`. The Workload is read only if `reads_workload`. `raw` is
    the new job as it was sent, and `has_pods` is as for `decide`.
    """
    if old is None:
        edits, warning = tuple(new.creation_edits(raw or {})), new.creation_warning(raw or {})
        created = JobEdit(patch=new.stop_patch(), warning=warning, edits=edits)
        return created if new.queue_name else JobEdit()
    if not new.queue_name:
        return JobEdit(patch=new.leave_queue_patch() if old.queue_name else {})
    if old.started_outside_queue:
        return JobEdit()
    held = old.resource.annotations.get(GRANT) if old.grant else None
    if new.suspended:
        has_stopped = old.suspended and not (old.has_pods or has_pods)
        released = has_stopped and GRANT not in new.resource.annotations
        return JobEdit(grant=None if released else held)
    if is_resumed(new, old):
        if not (held or old.has_pods) and (grant := grant_for(new, workload)):
            edits = tuple(new.running_edits())
            return JobEdit(grant=grant.to_annotation(), patch=new.start_patch(grant), edits=edits)
        warning = f"the {new.kind.name} stays suspended until queue {new.queue_name} admits it"
        return JobEdit(grant=held, patch=new.stop_patch(), warning=warning)
    if old.grant and not old.outcome and (why := _why_past_quota(new, old, old.grant, workload)):
        warning = f"the {new.kind.name} is suspended and queued again, because {why}"
        return JobEdit(grant=held, patch=new.stop_patch(), warning=warning)
    return JobEdit(grant=held, edits=tuple(new.running_edits()))


def _counts(pod_sets: Sequence[PodSet]) -> dict[str, int]:
    return {each.name: each.count for each in pod_sets}


def _is_outdated(workload: Workload, job: GenericJob) -> bool:
    is_own = workload.labels.get(JOB_UID) == job.resource.uid
    asked = workload.spec.pod_sets, workload.labels.get(FLAVOR, "")
    is_classed = workload.spec.priority_class_source == WORKLOAD_PRIORITY_SOURCE
    own_class = workload.spec.priority_class_name if is_classed else ""
    if not workload.spec.admission and own_class != job.resource.labels.get(
        PRIORITY_CLASS_LABEL, ""
    ):
        return True
    has_changed = asked != (tuple(job.pod_sets()), job.flavor)
    return workload.finished or not is_own or has_changed or bool(_why_short(job, workload))


def _why_short(job: GenericJob, workload: Workload) -> str | None:
    """Return why the job needs pods again whose quota its Workload has given back."""
    held = {each.name: workload.pods_needed(each) for each in workload.spec.pod_sets}
    for name, count in _counts(job.pod_sets()).items() if workload.status.reclaimable_pods else ():
        if (needed := count - job.reclaimable_pods().get(name, 0)) > held.get(name, 0):
            return f"pod set {name} now needs {needed} pods and has quota for {held.get(name, 0)}"
    return None


def _why_outgrown(job: GenericJob, grant: Grant) -> str | None:
    for name, count in _counts(job.pod_sets()).items():
        if count > (granted := grant.counts.get(name, 0)):
            return f"pod set {name} now needs {count} pods and has quota for {granted}"
    return None


def _pods_needed(job: GenericJob) -> dict[str, int]:
    freed = job.reclaimable_pods()
    return {each.name: each.count - freed.get(each.name, 0) for each in job.pod_sets()}


def _needs_more(new: GenericJob, old: GenericJob) -> bool:
    before = _pods_needed(old)
    return any(count > before.get(name, 0) for name, count in _pods_needed(new).items())


def _why_past_quota(
    new: GenericJob, old: GenericJob, grant: Grant, workload: Workload | None
) -> str | None:
    """Return why a write to a running job would let it run more pods than it has quota for."""
    if (why := _why_outgrown(new, grant)) or not _needs_more(new, old):
        return why
    # The quota of these pods may be given back at any moment, if it has not been yet.
    freed = old.reclaimable_pods()
    for name, needed in _pods_needed(new).items():
        if needed > (held := grant.counts.get(name, 0) - freed.get(name, 0)):
            return f"pod set {name} now needs {needed} pods and has quota for {held}"
    return _why_short(new, workload) if workload else None


def _while_waiting(job: GenericJob, workload: Workload | None) -> Decision:
    if workload is None:
        why = job.why_incomplete()
        return Decision(JobStep.WARN, why) if why else Decision(JobStep.CREATE_WORKLOAD)
    if workload.terminating:
        return _WAIT
    if grant_for(job, workload):
        return Decision(JobStep.START)
    if workload.spec.admission or _is_outdated(workload, job):
        return Decision(JobStep.DELETE_WORKLOAD)
    if newly_reclaimable(job, workload):
        return Decision(JobStep.RECLAIM)
    return _WAIT if workload.spec.queue_name == job.queue_name else Decision(JobStep.MOVE_WORKLOAD)


def _while_running(job: GenericJob, workload: Workload | None, now: datetime) -> Decision:
    if workload is None or workload.terminating:
        return Decision(JobStep.STOP, "its Workload was deleted")
    if job.grant is None or not covers_grant(workload, job):
        return Decision(JobStep.STOP, "its Workload is no longer admitted")
    if workload.evicted and (cause := find_condition(workload.status.conditions, EVICTED)):
        return Decision(JobStep.STOP, cause.message or "its Workload is evicted")
    # One that cannot restart starts each pod only once there is quota for it, so is never short.
    short = _why_short(job, workload) if job.can_restart else None
    if why := _why_outgrown(job, job.grant) or short:
        return Decision(JobStep.STOP, why)
    if any(job.start_patches(job.grant, workload, {})):
        return Decision(JobStep.START)
    deadline, (ready, wanted) = _ready_by(job), job.pods_ready(job.grant)
    if deadline and ready >= wanted:
        return Decision(JobStep.MARK_READY)
    if newly_reclaimable(job, workload):
        return Decision(JobStep.RECLAIM)
    if deadline is None:
        return _WAIT
    if now >= deadline:
        why = f"only {ready} of its {wanted} pods were Ready in time"
        return Decision(JobStep.STOP, why, is_timeout=True)
    return Decision(JobStep.WAIT, again_at=deadline)


def _ready_by(job: GenericJob) -> datetime | None:
    try:
        deadline = datetime.fromisoformat(job.resource.annotations.get(READY_BY, ""))
    except ValueError:
        return None
    return deadline if deadline.tzinfo else None
