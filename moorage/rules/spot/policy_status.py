"""A SpotPolicy's status, from those of its owners. Its size does not grow with the cluster."""

from collections import Counter
from collections.abc import Mapping
from datetime import datetime
from heapq import nsmallest
from textwrap import shorten

from moorage.apis.base import Key
from moorage.apis.spot_policy import LeftAlone, OwnerProblem, SpotPolicy, SpotPolicyStatus
from moorage.rules.conditions import with_condition
from moorage.rules.policy.component import Policy
from moorage.rules.policy.selection import Exclusion
from moorage.rules.spot.status import (
    COUNTS,
    PAUSED,
    ComponentSample,
    with_faults,
    with_withdrawn,
)
from moorage.rules.wording import count

# An owner's sample, or what keeps the policy from covering it: a cause, or the policy that wins.
OwnerOutcome = ComponentSample | Exclusion | Policy

MOST_PROBLEMS = 10
# The gravest first.
_FAULTS = ("FloorUnmet", "SpreadUnmet", "RepairBackoff", "SpotUnavailable", "RepairNeeded")
_LONGEST_PROBLEM, _LONGEST_CAUSE = 400, 1024
_DIGITS = 4
_COUNTED_AS = {
    Exclusion.OWN_CAPACITY_TYPE: "own_capacity_type",
    Exclusion.OTHER_SCHEDULER: "other_scheduler",
}


def policy_status(
    source: SpotPolicy,
    outcomes: Mapping[tuple[str, Key], OwnerOutcome],
    invalid: str,
    now: datetime,
    *,
    paused: bool = False,
) -> SpotPolicyStatus:
    """Return the status. `outcomes` has each owner that the policy selects, by kind and key."""
    samples = {owner: each for owner, each in outcomes.items() if isinstance(each, ComponentSample)}
    reports, bills = [s.report for s in samples.values()], [s.bill for s in samples.values()]
    unready = sum(each.status.stage != "deployed" for each in reports)
    conditions = with_condition(
        source.status.conditions,
        "Ready",
        holds=not unready,
        reason="NotReady" if unready else "Deployed",
        message=f"{count(unready, 'owner')} with pods that are not Ready" if unready else "",
        now=now,
    )
    messages = {"Invalid": _cut(invalid, _LONGEST_CAUSE), "Paused": PAUSED * paused}
    for fault in _FAULTS:
        owners = sum(fault in each.faults for each in reports)
        messages[fault] = f"{count(owners, 'owner')}; see status.problems" if owners else ""
    if immovable := sum(each.immovable for each in reports):
        messages["RepairNeeded"] += f". Moorage cannot replace {count(immovable, 'pod')}"
    conditions = with_faults(conditions, messages, now)
    withdrawing = reports if source.spec.mode == "Withdraw" else None
    left_alone = Counter(
        _COUNTED_AS.get(each, "opted_out") if isinstance(each, Exclusion) else "overruled"
        for each in outcomes.values()
        if not isinstance(each, ComponentSample)
    )
    return SpotPolicyStatus(
        owners=len(samples),
        **{
            name: sum(getattr(e.status, name) for e in reports) for name in (*COUNTS, "need_repair")
        },
        hourly_cost=round(sum(each.hourly for each in bills), _DIGITS),
        hourly_savings=round(sum(each.hourly_savings for each in bills), _DIGITS),
        unpriced=sum(each.unpriced for each in bills),
        left_alone=LeftAlone(**left_alone),
        problems=_problems(samples),
        conditions=with_withdrawn(conditions, withdrawing, now),
        observed_generation=source.metadata.generation,
        observed_at=in_force_since(source) or now.replace(microsecond=0),
    )


def in_force_since(source: SpotPolicy) -> datetime | None:
    is_current = source.status.observed_generation == source.metadata.generation
    return source.status.observed_at if is_current else None


def _problems(samples: Mapping[tuple[str, Key], ComponentSample]) -> tuple[OwnerProblem, ...]:
    # A repair that cannot start comes before those that only wait their turn.
    found = (
        (min(map(_FAULTS.index, report.faults)), not report.immovable, key, kind)
        for (kind, key), (report, _) in samples.items()
        if report.faults
    )
    return tuple(
        OwnerProblem(
            **key._asdict(),
            kind=kind,
            type=_FAULTS[rank],
            message=_cut(samples[kind, key].report.faults[_FAULTS[rank]], _LONGEST_PROBLEM),
        )
        for rank, _, key, kind in nsmallest(MOST_PROBLEMS, found)
    )


def _cut(message: str, longest: int) -> str:
    return shorten(message, longest, placeholder=" ...")
