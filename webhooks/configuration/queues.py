"""The webhooks for jobs of each kind, for Workloads and for resizes."""

from collections.abc import Collection, Mapping

from moorage.apis import labels as label
from moorage.apis.base import CustomKind, Kind, Resource
from moorage.apis.batch import CRON_JOB_METADATA, GRANT, JOB
from moorage.apis.core import POD
from moorage.apis.jobset import JOB_SET
from moorage.apis.kueue import ADMIT, CLUSTER_QUEUE, QUEUE_NAME, WORKLOAD
from moorage.apis.labels import MANAGER
from webhooks.configuration.hook import Hook, created_or_changed, has_any_key

# Skips validation of Moorage's own admissions: it would double their cost, and block them while the
# webhook is unreachable. Anyone can use our field manager's name, so the verb admit is checked too.
NOT_OUR_ADMISSION = (
    "!(oldObject != null && has(request.options.fieldManager)"
    f" && request.options.fieldManager == '{MANAGER}'"
    f" && authorizer.group('{CLUSTER_QUEUE.group}').resource('{CLUSTER_QUEUE.plural}')"
    f".check('{ADMIT}').allowed())"
)


def _names_a_queue(job: str) -> str:
    return " || ".join(
        has_any_key(f"{job}.metadata.{field}", [QUEUE_NAME]) for field in ("labels", "annotations")
    )


def _changed(field: str, key: str) -> str:
    maps = (f"{job}.metadata.{field}" for job in ("object", "oldObject"))
    return " != ".join(f"({has_any_key(each, [key])} ? {each}['{key}'] : '')" for each in maps)


_JOB_CHANGES = (
    created_or_changed(["spec"]),
    _changed("labels", QUEUE_NAME),
    _changed("annotations", QUEUE_NAME),
    _changed("annotations", GRANT),
)


def _job_hook(kind: Kind[Resource]) -> Hook:
    return Hook(
        name=f"{kind.plural}.moorage.dev",
        path="/mutate/jobs",
        kind=kind,
        operations=("CREATE", "UPDATE"),
        conditions={
            "names-a-queue": f"{_names_a_queue('object')}"
            f" || (oldObject != null && ({_names_a_queue('oldObject')}))",
            "spec-queue-or-grant-changed": " || ".join(_JOB_CHANGES),
        },
        exempts_system=True,
    )


def warning_hook(name: str, kind: Kind[Resource], conditions: Mapping[str, str]) -> Hook:
    """Return a webhook that only warns, and so never holds up a Job for long."""
    return Hook(
        name=f"{name}.moorage.dev",
        path="/validate/jobs",
        kind=kind,
        operations=("CREATE",) if kind is JOB else ("CREATE", "UPDATE"),
        conditions=conditions,
        fails_closed=False,
        timeout_seconds=2,
        exempts_system=True,
    )


CRON_JOB_HOOK = warning_hook(
    "queued-cronjobs", CRON_JOB_METADATA, {"names-a-queue": _names_a_queue("object")}
)
SPOT_JOB_HOOKS = (
    # Nobody reads the warnings that a controller gets.
    warning_hook("covered-jobs", JOB, {"has-no-owner": "!has(object.metadata.ownerReferences)"}),
    warning_hook("covered-cronjobs", CRON_JOB_METADATA, {"changed": created_or_changed(["spec"])}),
)
_QUEUE_HOOKS = (
    _job_hook(JOB),
    Hook(
        name="workloads.moorage.dev",
        path="/mutate/workloads",
        kind=WORKLOAD,
        operations=("CREATE",),
        conditions={},
    ),
    Hook(
        name="resizes.moorage.dev",
        path="/mutate/pods",
        kind=POD,
        subresource="resize",
        operations=("UPDATE",),
        # The API server discards the labels that a resize request carries.
        conditions={"has-a-workload": has_any_key("oldObject.metadata.labels", [label.WORKLOAD])},
        exempts_system=True,
    ),
    _job_hook(JOB_SET),
    Hook(
        name="queued-pods.moorage.dev",
        path="/mutate/jobs",
        kind=POD,
        operations=("CREATE",),
        conditions={
            "names-a-queue": has_any_key("object.metadata.labels", [QUEUE_NAME]),
            "has-no-workload": "!" + has_any_key("object.metadata.labels", [label.WORKLOAD]),
            "not-a-replica": "!has(object.metadata.ownerReferences)"
            " || !object.metadata.ownerReferences.exists(owner, owner.kind in"
            " ['ReplicaSet', 'ReplicationController', 'StatefulSet', 'DaemonSet'])",
        },
        exempts_system=True,
    ),
)


def queue_hooks(kinds: Collection[CustomKind[Resource]]) -> tuple[Hook, ...]:
    return _QUEUE_HOOKS if WORKLOAD in kinds else ()
