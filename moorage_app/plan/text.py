"""Prints a plan as tables."""

from collections.abc import Iterator, Sequence

from moorage.rules.plan.answer import Plan, PlannedEntry
from moorage.rules.topology import HOURS_A_MONTH
from moorage.rules.wording import count
from moorage_app.explain.words import heading, money, print_gaps
from moorage_app.plan import wording
from moorage_app.terminal import print_table, say


def print_plan(plan: Plan) -> None:
    where = f" in {plan.region}" if plan.region else ""
    say(f"The cheapest fleet found for {count(plan.pods, 'pod')}{where}", style="bold")
    _print_fleet(plan.fleet)
    say()
    print_table(
        (f"Bill, {plan.currency}" if plan.currency else "Bill", "An hour", "A month"), _bills(plan)
    )
    say()
    say(wording.bound(plan))
    say(wording.spare(plan))
    if plan.spare_nodes:
        heading("Spare nodes")
        _print_fleet(plan.spare_nodes)
    if plan.rule_costs:
        heading("With one rule changed for every covered pod")
        rows = (
            (
                wording.rule_name(each),
                *_amounts(each.hourly_cost, plan),
                _change(each.hourly_cost, plan),
            )
            for each in plan.rule_costs
        )
        print_table(("Rule", "An hour", "A month", "Change"), rows)
    say()
    if plan.estimated:
        say("~ marks an estimate: the catalog has no spot price for that type in that zone.")
    print_gaps(wording.caveats(plan))
    say(f"Not modelled: {plan.not_modelled}.")


def _print_fleet(entries: Sequence[PlannedEntry]) -> None:
    has_groups = any(each.labels for each in entries)
    rows = (
        (
            each.instance_type,
            each.zone,
            each.capacity_type,
            each.count,
            money(each.hourly_price, 4, estimated=each.price_estimated),
            wording.interruptions(each),
            *[",".join(map("=".join, each.labels.items()))] * has_groups,
        )
        for each in entries
    )
    headers = ("Type", "Zone", "Capacity", "Nodes", "Each, an hour", "Interruptions")
    print_table((*headers, *["Labels"] * has_groups), rows)


def _bills(plan: Plan) -> Iterator[tuple[str, str, str]]:
    if plan.current_fleet:
        nodes = count(sum(each.count for each in plan.current_fleet), "node")
        estimated = any(each.price_estimated for each in plan.current_fleet)
        yield f"Today, {nodes}", *_both(plan.current_hourly_cost, estimated)
    if plan.on_demand_hourly_cost is not None:
        yield "Packed, all on demand", *_both(plan.on_demand_hourly_cost, False)
    name = f"This fleet, {count(sum(each.count for each in plan.fleet), 'node')}"
    if plan.unplaced:
        name += f", without {count(sum(each.pods for each in plan.unplaced), 'pod')}"
    yield name, *_both(plan.hourly_cost, any(each.price_estimated for each in plan.fleet))
    if plan.hourly_savings is not None and plan.current_hourly_cost:
        share = plan.hourly_savings / plan.current_hourly_cost
        yield f"Saving, {share:.0%}", *_amounts(plan.hourly_savings, plan)


def _amounts(hourly: float | None, plan: Plan) -> tuple[str, str]:
    return _both(hourly, plan.estimated)


def _both(hourly: float | None, estimated: bool) -> tuple[str, str]:
    monthly = None if hourly is None else hourly * HOURS_A_MONTH
    return money(hourly, 4, estimated=estimated), money(monthly, 2, estimated=estimated)


def _change(hourly: float | None, plan: Plan) -> str:
    return "some pod has no node" if hourly is None else f"{hourly / plan.hourly_cost - 1:+z.0%}"
