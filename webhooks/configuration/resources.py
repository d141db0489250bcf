"""Which changes to our own kinds are sent to `/validate/resources`."""

from moorage.apis.base import CustomKind, Resource
from moorage.apis.kueue import WORKLOAD
from webhooks.configuration.hook import Hook, created_or_changed
from webhooks.configuration.queues import NOT_OUR_ADMISSION


def validation_hook(kind: CustomKind[Resource]) -> Hook:
    """Return the kind's validating webhook. It skips metadata and status updates."""
    # Skipping those lets a finalizer be removed while Moorage is down.
    # This checks more than `spec`, because a ResourceFlavor has its fields at the top level.
    fields = [
        field.alias or name
        for name, field in kind.model.model_fields.items()
        if name not in ("metadata", "status")
    ]
    conditions = {"spec-changed": created_or_changed(fields)}
    if kind is WORKLOAD:
        conditions["not-our-admission"] = NOT_OUR_ADMISSION
    return Hook(
        name=f"{kind.plural}.validate.moorage.dev",
        path="/validate/resources",
        kind=kind,
        operations=("CREATE", "UPDATE"),
        conditions=conditions,
    )


def deletion_hook(kind: CustomKind[Resource]) -> Hook:
    """Return a webhook that only warns, and so never holds up a deletion."""
    return Hook(
        name=f"{kind.plural}.delete.moorage.dev",
        path="/validate/resources",
        kind=kind,
        operations=("DELETE",),
        conditions={},
        fails_closed=False,
        timeout_seconds=2,
    )
