"""What becomes of a write to a queued Job, so that it never has more pods than quota."""

from dataclasses import dataclass

from moorage.apis.batch import GRANT, Job
from moorage.apis.kueue import QUEUE_NAME, Workload
from moorage.rules.queues.jobs import grant_for, has_started, started_elsewhere
from moorage.rules.queues.validation import check_name
from moorage.rules.validation import Errors, FieldError, is_label_value


@dataclass(frozen=True, kw_only=True)
class JobEdit:
    # The grant annotation as it must be stored, whatever the writer sent.
    grant: str | None = None
    suspend: bool = False
    # Whether the template is to name the Workload. None leaves it as it is.
    names_workload: bool | None = None
    warning: str = ""


def check_job(new: Job, old: Job | None) -> Errors:
    annotated, labelled = new.annotations.get(QUEUE_NAME), new.labels.get(QUEUE_NAME)
    was_annotated = old is not None and QUEUE_NAME in old.annotations
    field = "annotations" if annotated or (was_annotated and not labelled) else "labels"
    path = f"metadata.{field}[{QUEUE_NAME}]"
    if annotated and labelled and annotated != labelled:
        yield FieldError(path, f"is {annotated!r}, but the label of that name is {labelled!r}")
    if old is not None and new.queue_name == old.queue_name:
        return
    if old is not None and has_started(old):
        yield FieldError(path, "a Job that has started cannot join, leave or change a queue")
    if new.queue_name:
        yield from check_name(path, new.queue_name)
        if not is_label_value(new.name):
            yield FieldError("metadata.name", "may have at most 63 characters in a queued Job")


def is_resumed(new: Job, old: Job | None) -> bool:
    return old is not None and old.spec.suspend and not new.spec.suspend


def guard(new: Job, old: Job | None, workload: Workload | None) -> JobEdit:
    """For a write that `check_job` passes. The Workload matters only where it `is_resumed`."""
    if old is None:
        return JobEdit(suspend=bool(new.queue_name))
    if not new.queue_name:
        return JobEdit(names_workload=False if old.queue_name else None)
    if started_elsewhere(old):
        return JobEdit()
    held = old.annotations.get(GRANT) if old.grant else None
    if new.spec.suspend:
        released = old.spec.suspend and not old.has_pods and GRANT not in new.annotations
        return JobEdit(grant=None if released else held)
    if is_resumed(new, old):
        if not (held or old.has_pods) and (grant := grant_for(new, workload)):
            return JobEdit(grant=grant.to_annotation(), names_workload=True)
        warning = f"the Job stays suspended until queue {new.queue_name} admits it"
        return JobEdit(grant=held, suspend=True, warning=warning)
    if old.grant and new.pod_count > old.grant.count and not old.outcome:
        warning = (
            f"the Job has quota for {old.grant.count} pods,"
            f" so it stops and queues again for {new.pod_count}"
        )
        return JobEdit(grant=held, suspend=True, warning=warning)
    return JobEdit(grant=held)
