"""The pod webhook, with flavors and topologies."""

from collections.abc import Callable, Iterable
from typing import TypeVar

from moorage.apis.base import Kind, Resource
from moorage.apis.flavor import RESOURCE_FLAVOR
from moorage.apis.topology import NODE_TOPOLOGY
from moorage.controllers.topology import topology_controller
from moorage.rules.pods.flavor import validate_flavor
from moorage.rules.topology import validate_topology
from moorage.rules.validation import FieldError
from moorage_app.wiring import Wiring
from webhooks.pods import add_pod_route
from webhooks.resources import Change

R = TypeVar("R", bound=Resource)


def wire(wiring: Wiring) -> None:
    add_pod_route(wiring.webhook_app, wiring.policies)
    validate_policy(wiring, RESOURCE_FLAVOR, lambda change: validate_flavor(change.new))
    validate_policy(wiring, NODE_TOPOLOGY, lambda change: validate_topology(change.new))
    controller, topologies = (
        topology_controller(wiring.context),
        wiring.cache.informer(NODE_TOPOLOGY),
    )
    wiring.on_leader(lambda: controller.run(topologies.invalid), only_with=NODE_TOPOLOGY)


def validate_policy(
    wiring: Wiring, kind: Kind[R], errors_of: Callable[[Change[R]], Iterable[FieldError]]
) -> None:
    """Validate a kind that pods depend on, and have the pod webhook expect what passes."""

    async def check(change: Change[R]) -> list[FieldError]:
        errors = list(errors_of(change))
        if not errors and not change.request.dry_run:
            wiring.policies.expect(kind, change.new)
        return errors

    wiring.validator.register(kind, check)
