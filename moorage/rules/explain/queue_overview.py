"""Each ClusterQueue's quota and use, what waits for it, and what its running pods cost."""

from collections.abc import Iterator
from decimal import Decimal
from itertools import chain, islice

from moorage.apis.base import Key, Model
from moorage.apis.quantity import ZERO, format_quantity
from moorage.rules.queues.pending import Entry
from moorage.rules.queues.quota import FlavorResource, Queue, QuotaCache
from moorage.rules.queues.reasons import why_inactive
from moorage.rules.queues.reports import share_in_thousandths, why_waiting
from moorage.rules.queues.scheduler import QueueScheduler
from moorage.rules.spot.cost import Costing

_DIGITS = 6


class QuotaRow(Model):
    resource: str
    flavor: str
    min: str
    max: str | None
    used: str
    # What it uses beyond its min, by the queue that it comes from.
    borrowed: dict[str, str]
    # How much of its min others use.
    lent: str


class WaitingRow(Model):
    # None for a Workload that does not compete for quota.
    place: int | None
    namespace: str
    name: str
    priority: int | None
    why: str


class QueueRow(Model):
    name: str
    cohort: str | None
    # Why it admits nothing.
    inactive: str | None
    weighted_share: int | None
    admitted: int
    pending: int
    # None if pods run and none has a price. `estimated` and `unpriced` count pods.
    hourly_cost: float | None
    estimated: int
    unpriced: int
    quota: tuple[QuotaRow, ...]
    # The first of the pending Workloads, in the order in which they are tried.
    waiting: tuple[WaitingRow, ...]


class QueueOverview(Model):
    queues: tuple[QueueRow, ...]
    # Pending Workloads whose LocalQueue or ClusterQueue does not exist.
    without_queue: tuple[WaitingRow, ...] = ()
    gaps: tuple[str, ...] = ()


def overview(scheduler: QueueScheduler, most_waiting: int | None = None) -> QueueOverview:
    """List at most `most_waiting` pending Workloads for each queue."""
    costing, queues = Costing(scheduler.view.policies.state), scheduler.quota.queues
    ordered = sorted(queues.values(), key=lambda queue: (queue.cohort.name, queue.name))
    pending = scheduler.backlog.by_key.items()
    lost = (key for key, each in pending if each.cluster_queue not in queues)
    return QueueOverview(
        queues=tuple(_row(queue, scheduler, costing, most_waiting) for queue in ordered),
        without_queue=tuple(_waiting(key, None, scheduler) for key in islice(lost, most_waiting)),
    )


def _row(queue: Queue, scheduler: QueueScheduler, costing: Costing, most: int | None) -> QueueRow:
    quota, view, backlog = scheduler.quota, scheduler.view, scheduler.backlog
    running = (view.workloads[each.key] for each in scheduler.admitted.in_queue(queue.name))
    bill = costing.bill(pod for workload in running for pod in view.pods_of(workload))
    is_priced = not bill.unpriced or bill.unpriced < bill.spot + bill.on_demand
    in_line = ((entry.key, place) for place, entry in enumerate(backlog.queues[queue.name], 1))
    waiting = backlog.waiting_for(queue.name)
    aside = ((k, None) for k in waiting if not isinstance(backlog.by_key[k].state, Entry))
    inactive, is_fair = why_inactive(queue), quota.shares_fairly(queue.cohort)
    return QueueRow(
        name=queue.name,
        cohort=queue.cohort.name or None,
        inactive=inactive.message if inactive else None,
        weighted_share=share_in_thousandths(quota, queue) if is_fair else None,
        admitted=quota.admitted_count[queue.name],
        pending=len(waiting),
        hourly_cost=round(bill.hourly, _DIGITS) if is_priced else None,
        estimated=bill.estimated,
        unpriced=bill.unpriced,
        quota=tuple(_quota_rows(queue, quota)),
        waiting=tuple(_waiting(*each, scheduler) for each in islice(chain(in_line, aside), most)),
    )


def _quota_rows(queue: Queue, quota: QuotaCache) -> Iterator[QuotaRow]:
    for fr in {**queue.quotas, **quota.usage(queue.name)}:
        loans = list(_loans(quota.members(queue.cohort), fr, quota))
        most = queue.quotas[fr].max if fr in queue.quotas else None
        yield QuotaRow(
            **fr._asdict(),
            min=format_quantity(queue.min_of(fr)),
            max=None if most is None else format_quantity(most),
            used=format_quantity(quota.used(queue, fr)),
            borrowed={by: format_quantity(size) for by, to, size in loans if to == queue.name},
            lent=format_quantity(sum((size for by, _, size in loans if by == queue.name), ZERO)),
        )


def _loans(
    members: list[Queue], fr: FlavorResource, quota: QuotaCache
) -> Iterator[tuple[str, str, Decimal]]:
    """Yield lender, borrower and amount. The cohort is one pool: the largest lends first."""
    left = {queue.name: quota.lendable(queue, fr) for queue in members}
    for borrower in sorted(left):
        for lender in sorted(left, key=lambda name: (-left[name], name)):
            if (amount := min(-left[borrower], left[lender])) > 0:
                left[borrower], left[lender] = left[borrower] + amount, left[lender] - amount
                yield lender, borrower, amount


def _waiting(key: Key, place: int | None, scheduler: QueueScheduler) -> WaitingRow:
    why, spec = why_waiting(scheduler, key), scheduler.view.workloads[key].spec
    return WaitingRow(
        place=place,
        **key._asdict(),
        priority=scheduler.view.defaults.priority(spec),
        why=why.message if why else "it fits now",
    )
