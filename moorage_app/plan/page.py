"""Renders a plan as one HTML page that loads nothing and runs no script."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined

from moorage.rules.plan.answer import FleetEntry, Plan
from moorage.rules.topology import HOURS_A_MONTH
from moorage_app.explain.words import money
from moorage_app.plan import wording
from moorage_app.terminal import printable


class _Bar(NamedTuple):
    name: str
    # The hourly cost of each part, by the CSS class that colours it.
    parts: dict[str, float]
    estimated: bool = False

    @property
    def total(self) -> float:
        return sum(self.parts.values())


def render(plan: Plan) -> str:
    pages = Environment(
        loader=PackageLoader(__package__, "."),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=lambda value: printable(value) if type(value) is str else value,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    bills = []
    if plan.current_hourly_cost is not None:
        bills.append(_bar("Today", plan.current_fleet))
    if plan.on_demand_hourly_cost is not None:
        bills.append(_Bar("Packed, all on demand", {"on-demand": plan.on_demand_hourly_cost}))
    if plan.spare_nodes:
        bills.append(_bar("With spare nodes", (*plan.fleet, *plan.spare_nodes)))
    planned = _bar("This fleet", plan.fleet)
    rules = [
        _Bar(wording.rule_name(each), {"other": each.hourly_cost}, plan.estimated)
        for each in plan.rule_costs
        if each.hourly_cost is not None
    ]
    # Without a bill of today, the saving is against the same pods packed on demand.
    before = plan.current_hourly_cost if plan.current_fleet else plan.on_demand_hourly_cost
    page = pages.get_template("page.html").render(
        plan=plan,
        before=None if plan.unplaced else before,
        bills=[*bills, planned],
        rules=[planned, *rules] if rules else [],
        wording=wording,
        money=money,
        hours=HOURS_A_MONTH,
    )
    # The page then reads the same in whichever encoding the terminal writes it.
    return page.encode("ascii", "xmlcharrefreplace").decode()


def _bar(name: str, entries: Sequence[FleetEntry]) -> _Bar:
    parts: dict[str, float] = defaultdict(float)
    for each in sorted(entries, key=lambda each: each.capacity_type):
        parts[each.capacity_type] += (each.hourly_price or 0) * each.count
    return _Bar(name, parts, any(each.price_estimated for each in entries))
