"""Which Jobs and Workloads are sent to be mutated, while the queue CRDs are ours."""

from collections.abc import Collection

from moorage.apis.base import CustomKind, Kind, Resource
from webhooks.hooks.hook import Hook, created_or_changed, has_any_key

_JOB = Kind("batch/v1", "Job", "jobs", Resource)
_QUEUE_NAME = "kueue.x-k8s.io/queue-name"


def _queue_in(field: str) -> str:
    return f"({has_any_key(field, [_QUEUE_NAME])} ? {field}['{_QUEUE_NAME}'] : '')"


def _names_a_queue(job: str) -> str:
    return " || ".join(
        has_any_key(f"{job}.metadata.{field}", [_QUEUE_NAME]) for field in ("labels", "annotations")
    )


_QUEUE_CHANGED = " || ".join(
    f"{_queue_in(f'object.metadata.{field}')} != {_queue_in(f'oldObject.metadata.{field}')}"
    for field in ("labels", "annotations")
)


def queue_hooks(kinds: Collection[CustomKind[Resource]]) -> tuple[Hook, ...]:
    workload = next((kind for kind in kinds if kind.name == "Workload"), None)
    if workload is None:
        return ()
    return (
        Hook(
            name="jobs.moorage.dev",
            path="/mutate/jobs",
            kind=_JOB,
            operations=("CREATE", "UPDATE"),
            conditions={
                "names-a-queue": f"{_names_a_queue('object')}"
                f" || (oldObject != null && ({_names_a_queue('oldObject')}))",
                "spec-or-queue-changed": f"{created_or_changed(['spec'])} || {_QUEUE_CHANGED}",
            },
            exempts_system=True,
        ),
        Hook(
            name="workloads.moorage.dev",
            path="/mutate/workloads",
            kind=workload,
            operations=("CREATE",),
            conditions={},
        ),
    )
