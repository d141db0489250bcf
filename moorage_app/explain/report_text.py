"""Prints the result of `moorage report` as text."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from moorage.rules.explain.report import Report, ReportRow, Uncovered
from moorage.rules.wording import count
from moorage_app.explain.words import heading, money, print_gaps
from moorage_app.terminal import print_table, say

_HEADERS = (
    *("Namespace", "Component", "Spot", "On-demand", "Pending"),
    *("Cost/h", "Cost a month", "Saved a month", "Interruptions a month", "Worst pool"),
)


_LOSS_HEADERS = ("Namespace", "Component", "Worst node", "Worst zone")


_FORECAST_HEADERS = (
    *("Namespace", "Component", "Moves", "Spot", "On-demand", "Saved a month"),
    *("Need a restart", "Saved with those"),
)
_MOST_UNCOVERED = 20


def print_report(report: Report, *, by_namespace: bool = False) -> None:
    lines = report.namespaces if by_namespace else report.components
    if report.components:
        print_table(_HEADERS, _rows(report, by_namespace=by_namespace))
        say()
        print_table(_LOSS_HEADERS, map(_losses, lines))
    else:
        say("No policy covers a pod here. To see what one would save: moorage report -f FILE")
    if moving := list(filter(_would_change, lines)):
        heading("Forecast: once every policy is enforced, and repair has finished")
        print_table(_FORECAST_HEADERS, map(_forecast_cells, [*moving, report.total]))
    _print_uncovered(report.uncovered)
    say()
    if (today := report.today) and today.spot + today.on_demand:
        say(
            f"Where they run today, {today.spot} on spot and {today.on_demand} on demand, "
            f"the same components cost {_cost(today.monthly_cost, 2, today)} a month."
        )
    nodes = report.nodes
    price = money(nodes.hourly_cost, 4, estimated=nodes.estimated, partial=nodes.unpriced)
    say(f"The cluster has {count(nodes.count, 'node')}, at {price} an hour, used or not.")
    if report.paused:
        say("Moorage is paused, so new pods are not placed on spot; run `moorage resume`.")
    for line in _legend(report):
        say(line)
    print_gaps(report.gaps)


def _rows(report: Report, *, by_namespace: bool) -> Iterator[list[object]]:
    groups = groupby(report.components, key=lambda each: each.namespace)
    for namespace, (_, group) in zip(report.namespaces, groups, strict=True):
        own = [] if by_namespace else list(group)
        if by_namespace or (len(own) > 1 and len(report.namespaces) > 1):
            own.append(namespace)
        yield from ([*_names(line), *_cells(line)] for line in own)
    yield [*_names(report.total), *_cells(report.total)]


def _names(line: ReportRow) -> tuple[str, str]:
    if line.namespace is None:
        return "Total", ""
    if line.spot_policy:
        return line.namespace, f"{line.kind} {line.component} ({line.spot_policy})"
    return line.namespace, f"{line.spot_workload}/{line.component}" if line.component else "(all)"


def _would_change(line: ReportRow) -> bool:
    return line.forecast is not None and line.forecast.moves + line.forecast.needs_restart > 0


def _forecast_cells(line: ReportRow) -> list[object]:
    after = line.forecast
    assert after is not None
    return [
        *_names(line),
        after.moves,
        after.spot,
        after.on_demand,
        money(after.monthly_savings, 2, estimated=after.estimated)
        + _percent(after.savings_percent),
        after.needs_restart,
        money(after.monthly_savings_after_restart, 2, estimated=after.estimated),
    ]


def _print_uncovered(owners: Sequence[Uncovered]) -> None:
    if owners:
        heading(f"On spot nodes with no policy: {count(sum(each.pods for each in owners), 'pod')}")
        rows = ((e.namespace, f"{e.kind} {e.name}", e.pods) for e in owners[:_MOST_UNCOVERED])
        print_table(("Namespace", "Owner", "Pods"), rows)
        if len(owners) > _MOST_UNCOVERED:
            say(f"and {len(owners) - _MOST_UNCOVERED:,} more; -o json lists all.")
        say("Nothing protects them. Cover them, or taint the spot nodes and restart them.")


def _percent(percent: float | None) -> str:
    return "" if percent is None else f" ({percent:.0f}%)"


def _cells(line: ReportRow) -> list[object]:
    partial = line.unpriced + line.uncompared
    saved = money(line.monthly_savings, 2, estimated=line.estimated, partial=partial)
    return [
        line.spot,
        line.on_demand,
        line.pending,
        _cost(line.hourly_cost, 4, line),
        _cost(line.monthly_cost, 2, line),
        saved + _percent(line.savings_percent),
        f"{'~' * bool(line.unrated)}{line.monthly_interruptions:.2f}",
        _loss(line.worst_pool, line.worst_pool_loss, line),
    ]


def _losses(line: ReportRow) -> list[object]:
    return [
        *_names(line),
        _loss(line.worst_node, line.worst_node_loss, line),
        _loss(line.worst_zone, line.worst_zone_loss, line),
    ]


def _loss(place: str | None, lost: int, line: ReportRow) -> str:
    return f"{lost} of {line.spot + line.on_demand}: {place}" if place else "-"


def _cost(amount: float | None, digits: int, line: ReportRow) -> str:
    return money(amount, digits, estimated=line.estimated, partial=line.unpriced)


def _legend(report: Report) -> Iterator[str]:
    total, nodes = report.total, report.nodes
    if (
        total.estimated
        or total.unrated
        or nodes.estimated
        or (total.forecast and total.forecast.estimated)
    ):
        yield (
            "~ rests on an estimated spot price, on the default interruption frequency, "
            "or on a nominal size for a pod that requests nothing."
        )
    if total.unpriced or total.uncompared or nodes.unpriced:
        yield (
            "? is an unknown price, and +? a sum that leaves one out. "
            "`moorage doctor` lists the types that the catalog lacks."
        )
