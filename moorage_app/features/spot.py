"""Spot placement: the extender, and the validation and status of its policies."""

from datetime import timedelta
from functools import partial
from typing import Any

from prometheus_client import REGISTRY

from extender.routes import add_extender_routes
from moorage.apis import labels as label
from moorage.apis.base import Key
from moorage.apis.spot import SPOT_WORKLOAD, SpotWorkload
from moorage.apis.spot_policy import SPOT_POLICY, SpotPolicy
from moorage.cluster.templates import list_subjects
from moorage.controllers.spot.activator import PodActivator
from moorage.controllers.spot.coverage import coverage_controller
from moorage.controllers.spot.deletion_cost import deletion_cost_controller
from moorage.controllers.spot.interruptions import interruption_recorder
from moorage.controllers.spot.overdue import OverdueController
from moorage.controllers.spot.policy_status import PolicyStatusController
from moorage.controllers.spot.slots import SlotController
from moorage.controllers.spot.status import StatusController
from moorage.rules.policy.exposure import exposure_warnings
from moorage.rules.spot.autoscaling.instance_types import has_spot_types
from moorage.rules.spot.autoscaling.shortages import Shortages
from moorage.rules.spot.no_effect import no_effect_warnings
from moorage.rules.spot.validation import (
    spot_warnings,
    validate_spot_policy,
    validate_spot_workload,
)
from moorage.rules.validation import FieldError
from moorage_app.features.pods import validate_policy
from moorage_app.wiring import Wiring
from webhooks.resources import Change


def wire(wiring: Wiring) -> None:
    syncer, context = wiring.syncer, wiring.context

    def errors_of(change: Change[Any]) -> list[FieldError]:
        new: SpotWorkload | SpotPolicy = change.new
        is_policy = isinstance(new, SpotPolicy)
        errors = list((validate_spot_policy if is_policy else validate_spot_workload)(change.new))
        if not errors and wiring.cache.synced.is_set():
            state = syncer.state
            can_be_added = partial(has_spot_types, state=state)
            change.warnings.extend(spot_warnings(new, state.facts.values(), can_be_added))
            change.warnings.extend(no_effect_warnings(new, state))
            after = state.policies.with_workload(new)
            change.warnings.extend(exposure_warnings(state.policies, after, state))
        return errors

    async def policy_deletion_warnings(key: Key) -> list[str]:
        policies = syncer.state.policies
        return list(exposure_warnings(policies, policies.without(key), syncer.state))

    async def deletion_warnings(key: Key) -> list[str]:
        subjects = await list_subjects(wiring.client, syncer.state, key.namespace)
        return await policy_deletion_warnings(key) + [
            f"new pods of {each.kind} {each.key.name} will be refused, as its template has the "
            f"label {label.SPOT_WORKLOAD}={key.name}; remove that and {label.COMPONENT}"
            for each in subjects
            if each.pod.labels.get(label.SPOT_WORKLOAD) == key.name
        ]

    wiring.validator.warn_on_delete(SPOT_WORKLOAD, deletion_warnings)
    wiring.validator.warn_on_delete(SPOT_POLICY, policy_deletion_warnings)
    add_extender_routes(wiring.extender_app, syncer, context.now)
    validate_policy(wiring, SPOT_WORKLOAD, errors_of)
    validate_policy(wiring, SPOT_POLICY, errors_of)
    status = StatusController(context, syncer)
    REGISTRY.register(status.gauges)
    shortages, timeout = Shortages(), timedelta(seconds=wiring.settings.slot_timeout)
    # Also once the CRD is gone, so that no pod stays gated.
    wiring.on_leader(SlotController(context, syncer, shortages).controller.run)
    for task in (
        OverdueController(context, syncer, shortages, timeout).controller.run,
        status.run,
        PolicyStatusController(context, syncer, status.gauges).run,
        coverage_controller(syncer).run,
        PodActivator(context, syncer).run,
        deletion_cost_controller(context, syncer).run,
        interruption_recorder(context, syncer).run,
    ):
        wiring.on_leader(task, only_with=SPOT_WORKLOAD)
