"""The phrases that a plan's table and its page share."""

from collections.abc import Iterator

from moorage.rules.catalog.cells import BUCKETS
from moorage.rules.plan.answer import FleetEntry, Plan, RuleCost
from moorage.rules.spot.signals import SPOT
from moorage.rules.topology import HOURS_A_MONTH
from moorage.rules.wording import count


def interruptions(entry: FleetEntry) -> str:
    if entry.capacity_type != SPOT:
        return ""
    return (
        "unknown" if entry.frequency is None else f"{entry.frequency} ({BUCKETS[entry.frequency]})"
    )


def rule_name(cost: RuleCost) -> str:
    if cost.rule == "frequency":
        return f"Frequency {cost.value} ({BUCKETS[cost.value]} a month)"
    return "No replicas kept on demand"


def bound(plan: Plan) -> str:
    if plan.gap is None:
        return "No lower bound was proven."
    if not plan.gap:
        return "No fleet under these rules costs less."
    return (
        f"No fleet under these rules costs less than {_both(plan.lower_bound)}, "
        f"and this one is {plan.gap:.1%} above that."
    )


def spare(plan: Plan) -> str:
    if plan.spare_hourly_cost is None:
        return "How much spare room the scheduler needs on this fleet was not found out."
    if not plan.spare_nodes:
        return "The scheduler placed every pod on this fleet, in each order that was simulated."
    nodes = count(sum(each.count for each in plan.spare_nodes), "more node")
    return (
        "The scheduler takes pods one at a time, and packs less tightly. In simulation it needed "
        f"{nodes} for {_both(plan.spare_hourly_cost)}. "
        "An autoscaler adds such nodes by itself."
    )


def _both(hourly: float) -> str:
    return f"{hourly:,.4f} an hour ({hourly * HOURS_A_MONTH:,.0f} a month)"


def caveats(plan: Plan) -> Iterator[str]:
    if plan.timed_out:
        yield "the time ran out, so a longer --time-limit may find more, and another run may differ"
    yield from plan.notes
