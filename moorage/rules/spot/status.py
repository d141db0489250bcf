"""A SpotWorkload's status, from its pods and their nodes."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from difflib import get_close_matches
from textwrap import shorten
from typing import NamedTuple

from moorage.apis.base import Condition, Resource
from moorage.apis.spot import SpotWorkload
from moorage.apis.spot_policy import SpotPolicyStatus
from moorage.apis.spot_status import ComponentStatus, SpotWorkloadStatus, Stage
from moorage.rules.conditions import with_condition
from moorage.rules.disruption.drift import RepairState, repair_state
from moorage.rules.disruption.evict_first import attempt_of, did_not_help, is_complete
from moorage.rules.disruption.interruption import evacuation_of
from moorage.rules.disruption.prospects import with_obstacles
from moorage.rules.owners import top_controller
from moorage.rules.pod_summary import PodSummary
from moorage.rules.policy.component import REVISION, Policy
from moorage.rules.policy.resolution import NotEnforced, resolution_of
from moorage.rules.spot.autoscaling.instance_types import has_spot_types
from moorage.rules.spot.cost import Bill
from moorage.rules.spot.node_rules import untolerated_spot_taints, why_no_spot
from moorage.rules.spot.skew import broken_spread, describe_skew
from moorage.rules.state import ClusterState
from moorage.rules.wording import count, some_of

# The conditions that are True while something is wrong. Each message lists the causes.
FAULTS = (
    "Invalid",
    "NameConflict",
    "SpotUnavailable",
    "FloorUnmet",
    "SpreadUnmet",
    "RepairNeeded",
    "RepairBackoff",
    "Paused",
)
PAUSED = "Moorage is paused, so it places, evacuates and repairs no pod; run `moorage resume`"
# A workload is at the first of these that any of its components is at.
_STAGES: tuple[Stage, ...] = ("evacuated", "pending", "scheduled", "deployed")
_WHY_UNREADY: dict[Stage | None, str] = {
    "evacuated": "the replacements of interrupted pods are not all Ready",
    "pending": "it has no pods, or one has no node",
    "scheduled": "some pods are not Ready",
}
WITHDRAWN = "Withdrawn"
_Status = SpotWorkloadStatus | SpotPolicyStatus
COUNTS = ("spot", "on_demand", "pending", "ready")
_LONGEST_MESSAGE = 4096


@dataclass(frozen=True, kw_only=True)
class ComponentReport:
    """One component's status, and its cause for each of the FAULTS that it has."""

    status: ComponentStatus
    faults: Mapping[str, str]
    # Pods that were created after the SpotWorkload, and that the webhook did not see.
    unmutated: int
    # Why it has no pods, if no Deployment or StatefulSet has its name.
    unmatched: str | None = None
    # In mode Withdraw, how many pods are not on on-demand nodes yet.
    left_to_withdraw: int | None = None
    # How many of the pods that need repair Moorage cannot replace.
    immovable: int = 0


class ComponentSample(NamedTuple):
    report: ComponentReport
    bill: Bill


def component_report(
    workload: Resource,
    policy: Policy,
    state: ClusterState,
    now: datetime,
    since: datetime | None = None,
) -> ComponentReport:
    """Report on one policy's pods. `workload` has the records of its evacuations.

    `since` is when a SpotPolicy's present spec came into force, if that is known.
    """
    not_enforced = resolution_of(policy, state).not_enforced
    exempt = not_enforced == NotEnforced.EXEMPT_NAMESPACE
    untouched = exempt or not_enforced == NotEnforced.OBSERVE
    pods = [pod for pod in state.pods_of(policy) if pod.active]
    placed = [pod for pod in pods if pod.node_name]
    spot = sum(pod.node_name in state.facts and state.facts[pod.node_name].spot for pod in placed)
    # The webhook's labels can put the pods of several controllers in one component.
    one_of_each = {top_controller(pod.labels, pod.owner): pod for pod in pods}
    desired = [state.desired(pod) for pod in one_of_each.values()]
    repairs = repair_state(policy, state)
    failed_attempt = _failed_attempt(repairs, policy, state)
    repairs = replace(repairs, candidates=list(with_obstacles(repairs.candidates, policy, state)))
    oldest = min(placed, key=lambda pod: (pod.created, pod.name), default=None)
    evacuating = not untouched and evacuation_of(workload, policy, state, now) is not None
    status = ComponentStatus(
        stage="evacuated" if evacuating else _stage(pods),
        spot=spot,
        on_demand=len(placed) - spot,
        pending=len(pods) - len(placed),
        ready=sum(pod.ready for pod in pods),
        instance_name=oldest.node_name if oldest else "",
        floor=sum(map(policy.floor, desired)),
        need_repair=len(repairs.candidates),
    )
    faults = {
        "NameConflict": _name_conflict(policy, state),
        "SpotUnavailable": _spot_unavailable(status, policy, state) or _taints(pods, policy, state),
        "FloorUnmet": _floor_unmet(status, sum(desired)),
        "SpreadUnmet": ", ".join(map(describe_skew, broken_spread(policy, state))),
        "RepairNeeded": ", ".join(_repairs_needed(repairs, policy, exempt=exempt)),
        "RepairBackoff": _backoff(repairs) or failed_attempt,
    }
    if policy.withdraws:
        del faults["SpotUnavailable"], faults["FloorUnmet"]
    return ComponentReport(
        status=status,
        faults={name: cause for name, cause in faults.items() if cause},
        unmutated=0 if untouched else _missed(pods, policy, since),
        unmatched=None if pods else _unmatched(policy, state),
        left_to_withdraw=_left_to_withdraw(policy, state) if policy.withdraws else None,
        immovable=sum(bool(each.obstacle) for each in repairs.candidates),
    )


def workload_status(
    workload: SpotWorkload,
    reports: Mapping[str, ComponentReport],
    invalid: str,
    now: datetime,
    *,
    paused: bool = False,
) -> SpotWorkloadStatus:
    components = {name: report.status for name, report in reports.items()}
    stages = {each.stage for each in components.values()}
    stage = next((each for each in _STAGES if each in stages), "pending")
    unready = {
        name: each.unmatched or _WHY_UNREADY.get(each.status.stage)
        for name, each in reports.items()
    }
    conditions = with_condition(
        workload.status.conditions,
        "Ready",
        holds=stage == "deployed",
        reason=stage.capitalize(),
        message=_cut("; ".join(f"{name}: {why}" for name, why in unready.items() if why)),
        now=now,
    )
    messages = {
        fault: "; ".join(
            f"{name}: {r.faults[fault]}" for name, r in reports.items() if fault in r.faults
        )
        for fault in FAULTS
    }
    conditions = with_faults(
        conditions, messages | {"Invalid": invalid, "Paused": PAUSED * paused}, now
    )
    withdrawing = [each for each in reports.values() if each.left_to_withdraw is not None]
    conditions = with_withdrawn(conditions, withdrawing or None, now)
    return SpotWorkloadStatus(
        stage=stage,
        components=components,
        conditions=conditions,
        observed_generation=workload.metadata.generation,
        **{name: sum(getattr(each, name) for each in components.values()) for name in COUNTS},
    )


def with_faults(
    conditions: tuple[Condition, ...], messages: Mapping[str, str], now: datetime
) -> tuple[Condition, ...]:
    """Return the conditions with each of these faults True if it has a message, else False."""
    for fault, message in messages.items():
        reason = fault if message else "AsExpected"
        conditions = with_condition(
            conditions, fault, holds=bool(message), reason=reason, message=_cut(message), now=now
        )
    return conditions


def with_withdrawn(
    conditions: tuple[Condition, ...], reports: Collection[ComponentReport] | None, now: datetime
) -> tuple[Condition, ...]:
    """Set Withdrawn from the reports in mode Withdraw, or with None remove it."""
    if reports is None:
        return tuple(each for each in conditions if each.type != WITHDRAWN)
    left = sum(each.left_to_withdraw or 0 for each in reports)
    immovable = sum(each.immovable for each in reports)
    reason, message = WITHDRAWN, "no covered pod is on a spot node"
    if left:
        reason = "Blocked" if immovable >= left else "InProgress"
        message = f"{count(left, 'pod')} not on demand yet"
    if left and immovable:
        message += f", of which Moorage cannot move {immovable:,}; RepairNeeded says why"
    return with_condition(
        conditions, WITHDRAWN, holds=not left, reason=reason, message=message, now=now
    )


def new_faults(before: _Status, after: _Status) -> list[Condition]:
    """Return the conditions that have turned True and are worth an event."""
    new = {*FAULTS, WITHDRAWN} - {each.type for each in before.conditions if each.status == "True"}
    return [each for each in after.conditions if each.status == "True" and each.type in new]


def _left_to_withdraw(policy: Policy, state: ClusterState) -> int:
    """Count the pods on spot and those with no node. A released pod's replacement is not extra."""
    pods = list(state.pods_of(policy))
    on_spot = sum(p.node_name in state.facts and state.facts[p.node_name].spot for p in pods)
    unplaced = sum(pod.active and not pod.node_name for pod in pods)
    return on_spot + max(unplaced - sum(pod.released for pod in pods), 0)


def _cut(message: str) -> str:
    return shorten(message, _LONGEST_MESSAGE, placeholder=" ...")


def _unmatched(policy: Policy, state: ClusterState) -> str | None:
    if state.controller_named(policy):
        return None
    keys = (key for controllers in state.controllers.values() for key in controllers)
    names = [key.name for key in keys if key.namespace == policy.ref.namespace]
    hint = "a Job's or CronJob's pods join a component only by its labels"
    for nearest in get_close_matches(policy.name, names, 1):
        hint = f"did you mean {nearest}?"
    return f"no Deployment or StatefulSet has this name ({hint})"


def _taints(pods: Sequence[PodSummary], policy: Policy, state: ClusterState) -> str | None:
    """Return which taints keep the component off its spot nodes, going by its newest pod."""
    newest = max(pods, key=lambda pod: pod.created, default=None)
    if newest is None or has_spot_types(policy, state) or policy.floor(len(pods)) == len(pods):
        return None
    tolerations = newest.spec.tolerations + state.tolerations
    taints = untolerated_spot_taints(state.facts.values(), policy, tolerations)
    advice = "name it in the server's --spot-taint, or tolerate it in the pod template"
    return f"its spot nodes have the taint {some_of(taints)}: {advice}" if taints else None


def _stage(pods: Sequence[PodSummary]) -> Stage:
    if not pods or not all(pod.node_name for pod in pods):
        return "pending"
    return "deployed" if all(pod.ready for pod in pods) else "scheduled"


def _name_conflict(policy: Policy, state: ClusterState) -> str | None:
    holder = state.policies.name_holder(policy)
    if holder is policy:
        return None
    return f"the older SpotWorkload {holder.origin.name} has a component of this name"


def _spot_unavailable(status: ComponentStatus, policy: Policy, state: ClusterState) -> str | None:
    """Return why no spot node suits. Beside an autoscaler, only once a pod has had to fall back."""
    lacks_spot = status.on_demand > status.floor
    if has_spot_types(policy, state) and not lacks_spot:
        return None
    return why_no_spot(state.facts.values(), policy)


def _floor_unmet(status: ComponentStatus, desired: int) -> str | None:
    # Replicas that are still to be placed go to on-demand nodes first.
    to_come = max(desired - status.spot - status.on_demand, 0)
    if status.on_demand + to_come >= status.floor:
        return None
    return f"{status.on_demand} of {status.floor} replicas are on on-demand nodes"


def _repairs_needed(repairs: RepairState, policy: Policy, *, exempt: bool) -> Iterator[str]:
    counted = Counter((each.reason, each.obstacle or "") for each in repairs.candidates)
    for (reason, obstacle), pods in sorted(counted.items()):
        if exempt:
            fate = "cannot be replaced, as Moorage changes no pod in this namespace"
        elif obstacle:
            fate = f"cannot be replaced, as {obstacle}"
        else:
            fate = "await repair" if policy.moves_pods else "would be replaced in mode Enforce"
        yield f"{pods} pod(s) {fate} ({reason})"


def _backoff(repairs: RepairState) -> str | None:
    backoff = repairs.backoff
    if backoff is None or backoff.until is None:
        return backoff.cause if backoff else None
    until = backoff.until.isoformat(timespec="seconds")
    return f"{backoff.cause}; after {backoff.failures} failure(s), repair waits until {until}"


def _failed_attempt(repairs: RepairState, policy: Policy, state: ClusterState) -> str | None:
    attempt = attempt_of(policy, state)
    if not (attempt and did_not_help(attempt, repairs.candidates) and is_complete(policy, state)):
        return None
    until = attempt.until.isoformat(timespec="seconds")
    return f"a pod was evicted, and its replacement is no better; repair waits until {until}"


def _missed(pods: Sequence[PodSummary], policy: Policy, in_force: datetime | None) -> int:
    """Count the pods that the webhook should have seen, and did not."""
    since = policy.origin.metadata.creation_timestamp
    if policy.owner:
        # A SpotPolicy may have come to cover the owner long after its own creation.
        seen = (pod.created for pod in pods if REVISION in pod.annotations)
        since = min(filter(None, (*seen, in_force)), default=None)
    return sum(REVISION not in p.annotations and p.created > since for p in pods) if since else 0
