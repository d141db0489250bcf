"""Builds the status of Workloads and ClusterQueues. `moorage explain` uses the same messages."""

from datetime import datetime

from moorage.apis.base import Condition, Key, find_condition
from moorage.apis.kueue import (
    ACTIVE,
    ADMITTED,
    Admission,
    ClusterQueueStatus,
    FairSharingStatus,
    Usage,
    Workload,
)
from moorage.apis.quantity import ZERO
from moorage.rules.conditions import with_condition
from moorage.rules.queues.flavors import NoFit
from moorage.rules.queues.pending import Entry, PendingReason
from moorage.rules.queues.quota import Queue, QuotaCache
from moorage.rules.queues.reasons import PENDING, why_inactive
from moorage.rules.queues.scheduler import QueueScheduler
from moorage.rules.queues.search import Search
from moorage.rules.wording import some_of

Conditions = tuple[Condition, ...]


def why_no_fit(scheduler: QueueScheduler, key: Key, search: Search | None = None) -> NoFit | None:
    """Return why each flavor is rejected, for a Workload that competes for quota and gets none."""
    pending, quota = scheduler.backlog.by_key.get(key), scheduler.quota
    if pending is None or not isinstance(pending.state, Entry):
        return None
    queue = quota.queues[pending.cluster_queue]
    outcome = scheduler.cycle(queue.cohort, search).assign_alone(pending.state, queue)
    return outcome if isinstance(outcome, NoFit) else None


def why_waiting(
    scheduler: QueueScheduler, key: Key, search: Search | None = None
) -> PendingReason | None:
    """Return why a Workload is not admitted, or None if it is not pending or could be admitted.

    With a `search`, this may raise OutOfWork.
    """
    if key not in scheduler.backlog.by_key:
        return None
    _, name, state = scheduler.backlog.by_key[key]
    if isinstance(state, PendingReason):
        return state
    if key in scheduler.backing_off:
        return PendingReason(PENDING, scheduler.backing_off[key])
    if (preemption := scheduler.preemptions.get(key)) and why_no_fit(scheduler, key, search):
        victims = some_of([str(each.key) for each in preemption.victims]) or "evicted Workloads"
        return PendingReason(PENDING, f"waits for the pods of {victims} to stop, and goes next")
    causes, queue = [], scheduler.quota.queues[name]
    if queue.strict and next(iter(scheduler.backlog.queues[name])) != state:
        causes.append(f"waits behind other Workloads in the StrictFIFO ClusterQueue {name}")
    if no_fit := why_no_fit(scheduler, key, search):
        place = "it" if causes else f"ClusterQueue {name}"
        # Otherwise it would seem to wait for quota, which it does not claim.
        lacks_quota = queue.checks_nodes and any(each.shortfalls for each in no_fit.refusals)
        no_room = lacks_quota and scheduler.cycle(queue.cohort, search).why_no_claim(state, queue)
        even = ", even with nothing borrowed" if no_room else ""
        causes.append(f"does not fit {place}{even}: {no_room or no_fit}")
    elif not causes and (owed := scheduler.cycle(queue.cohort, search).owed_to(state, queue)):
        causes.append(f"the quota that it needs is kept for {owed}")
    return PendingReason(PENDING, ", and ".join(causes)) if causes else None


def describe_admission(admission: Admission) -> str:
    parts = [f"admitted by ClusterQueue {admission.cluster_queue}"]
    for each in admission.pod_set_flavors:
        if given := ", ".join(f"{r} on {f}" for r, f in sorted(each.flavors.items())):
            parts.append(f"pod set {each.name}: {given}")
    return "; ".join(parts)


def admitted_conditions(workload: Workload, now: datetime) -> Conditions:
    """Return the Workload's conditions, with Admitted=True if it has an admission."""
    conditions, admission = workload.status.conditions, workload.spec.admission
    # Save the write for a finished Workload, unless it has an Admitted=False to correct.
    if admission is None or (workload.finished and not find_condition(conditions, ADMITTED)):
        return conditions
    text = describe_admission(admission)
    return with_condition(conditions, ADMITTED, holds=True, reason=ADMITTED, message=text, now=now)


def waiting_conditions(workload: Workload, why: PendingReason, now: datetime) -> Conditions:
    """Return the Workload's conditions with Admitted=False."""
    return with_condition(
        workload.status.conditions, ADMITTED, holds=False, **why._asdict(), now=now
    )


def share_in_thousandths(quota: QuotaCache, queue: Queue) -> int:
    """A queue that borrows with a weight of 0 gets the largest 32-bit number."""
    return round(min(quota.weighted_share(queue) * 1000, 2**31 - 1))


def queue_status(
    scheduler: QueueScheduler, queue: Queue, conditions: Conditions, now: datetime
) -> ClusterQueueStatus:
    usage = scheduler.quota.usage(queue.name)
    used: dict[str, dict[str, Usage]] = {}
    # Include flavors that were removed from the spec while admitted Workloads still use them.
    for fr in {**queue.quotas, **usage}:
        total = usage.get(fr, ZERO)
        borrowing = max(total - queue.min_of(fr), ZERO) or None
        used.setdefault(fr.resource, {})[fr.flavor] = Usage(total=total, borrowing=borrowing)
    inactive = why_inactive(queue)
    reason, message = inactive or ("Ready", "it can admit Workloads")
    return ClusterQueueStatus(
        used_resources=used,
        pending_workloads=len(scheduler.backlog.waiting_for(queue.name)),
        admitted_workloads=scheduler.quota.admitted_count[queue.name],
        fair_sharing=FairSharingStatus(weighted_share=share_in_thousandths(scheduler.quota, queue))
        if scheduler.quota.shares_fairly(queue.cohort)
        else None,
        conditions=with_condition(
            conditions, ACTIVE, holds=not inactive, reason=reason, message=message, now=now
        ),
    )
