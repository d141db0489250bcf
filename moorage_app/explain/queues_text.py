"""Prints the answer of `moorage queues`."""

from collections.abc import Sequence

from moorage.rules.explain.queue_overview import QueueOverview, QueueRow, QuotaRow, WaitingRow
from moorage_app.explain.words import heading, money, print_gaps
from moorage_app.terminal import print_table, say

_QUOTA_HEADERS = ("Queue", "Resource", "Flavor", "Used", "Min", "Max", "Lent", "Borrowed")


def print_queues(answer: QueueOverview) -> None:
    if answer.queues:
        print_table(
            ("Queue", "Cohort", "Admitted", "Pending", "Cost/h"), map(_cells, answer.queues)
        )
        say()
        rows = ([queue.name, *_quota_cells(row)] for queue in answer.queues for row in queue.quota)
        print_table(_QUOTA_HEADERS, rows)
    else:
        say("There is no ClusterQueue.")
    for queue in answer.queues:
        if queue.inactive:
            heading(f"{queue.name} is inactive: {queue.inactive}")
        _print_waiting(f"Waiting in {queue.name}", queue.waiting)
        if queue.waiting and (more := queue.pending - len(queue.waiting)):
            say(f"and {more:,} more; --waiting lists more.")
    _print_waiting("Waiting for a queue that does not exist", answer.without_queue)
    print_gaps(answer.gaps)


def _cells(queue: QueueRow) -> Sequence[object]:
    cost = money(queue.hourly_cost, 4, estimated=queue.estimated, partial=queue.unpriced)
    return queue.name, queue.cohort or "-", queue.admitted, queue.pending, cost


def _quota_cells(row: QuotaRow) -> Sequence[object]:
    borrowed = ", ".join(f"{amount} from {lender}" for lender, amount in row.borrowed.items())
    return row.resource, row.flavor, row.used, row.min, row.max or "-", row.lent, borrowed or "-"


def _print_waiting(title: str, rows: Sequence[WaitingRow]) -> None:
    if rows:
        heading(title)
        print_table(
            ("Place", "Workload", "Priority", "Why"),
            (
                (
                    w.place or "-",
                    f"{w.namespace}/{w.name}",
                    "?" if w.priority is None else w.priority,
                    w.why,
                )
                for w in rows
            ),
        )
