"""Why an admitted Workload must stop, and the status that takes it back into its queue.

It gets the condition Evicted, and keeps its quota until its pods have gone. Then it loses its
admission, and last the condition. Each step follows from the stored objects, so any leader can
take the next.
"""

from datetime import datetime, timedelta
from enum import StrEnum
from typing import NamedTuple

from moorage.apis.base import Json, Key, find_condition
from moorage.apis.kueue import (
    ADMITTED,
    EVICTED,
    PREEMPTED,
    REQUEUED,
    RequeueState,
    Workload,
    WorkloadStatus,
)
from moorage.apis.queue_policies import WaitForPodsReady
from moorage.rules.conditions import with_condition
from moorage.rules.pod_summary import PodSummary
from moorage.rules.queues.preemption import Preemption
from moorage.rules.queues.reasons import PENDING
from moorage.rules.queues.scheduler import QueueScheduler
from moorage.rules.queues.view import QueueView
from moorage.rules.wording import some_of

# Kueue's names, for a victim in another queue and for one in the preemptor's own.
PREEMPTION_REASONS = ("InCohortReclamation", "InClusterQueue")
_MOST_DOUBLINGS = 31


class EvictionReason(StrEnum):
    """All but the last two are Kueue's."""

    PREEMPTED = "Preempted"
    PODS_READY_TIMEOUT = "PodsReadyTimeout"
    DEACTIVATED = "Deactivated"
    CLUSTER_QUEUE_STOPPED = "ClusterQueueStopped"
    LOCAL_QUEUE_STOPPED = "LocalQueueStopped"
    INTERRUPTED = "Interrupted"
    NO_NODES = "FlavorHasNoNodes"


class Eviction(NamedTuple):
    reason: EvictionReason
    # It follows "because".
    message: str


def why_stopped(workload: Workload, view: QueueView) -> Eviction | None:
    """Return the eviction that someone has asked for, on the Workload or on one of its queues."""
    name = workload.spec.admission.cluster_queue if workload.spec.admission else ""
    cluster_queue = view.cluster_queues.get(Key("", name))
    local_queue = view.local_queues.get(Key(workload.namespace, workload.spec.queue_name))
    if not workload.spec.active:
        return Eviction(EvictionReason.DEACTIVATED, "its Workload's spec.active is false")
    if cluster_queue and cluster_queue.spec.stop_policy == "HoldAndDrain":
        why = f"ClusterQueue {name} has the stopPolicy HoldAndDrain"
        return Eviction(EvictionReason.CLUSTER_QUEUE_STOPPED, why)
    if local_queue and local_queue.spec.stop_policy == "HoldAndDrain":
        why = f"LocalQueue {local_queue.name} has the stopPolicy HoldAndDrain"
        return Eviction(EvictionReason.LOCAL_QUEUE_STOPPED, why)
    return None


def preempted_by(preemption: Preemption) -> Eviction:
    preemptor = f"Workload {preemption.entry.key} of ClusterQueue {preemption.usage.queue}"
    return Eviction(EvictionReason.PREEMPTED, f"it was preempted for {preemptor}")


def preemption_reason(workload: Workload, preemption: Preemption) -> str:
    admission = workload.spec.admission
    is_own = admission is not None and admission.cluster_queue == preemption.usage.queue
    return PREEMPTION_REASONS[is_own]


def interrupted_pods(workload: Workload, view: QueueView) -> list[PodSummary]:
    """Return a running job's pods on interrupted nodes, if the job can start them again."""
    job, state = view.job_of(workload), view.policies.state
    if job is None or job.suspended or not job.can_restart or state.paused:
        return []
    pods = view.pods_of(workload)
    return [p for p in pods if p.node_name in state.facts and state.facts[p.node_name].interrupted]


def with_interruptions(workload: Workload, view: QueueView) -> WorkloadStatus:
    """Return the status with any new interruption counted once, however many nodes it takes."""
    status, facts = workload.status, view.policies.state.facts
    known = [name for name in status.interrupted_nodes if name in facts and facts[name].interrupted]
    new = sorted({pod.node_name for pod in interrupted_pods(workload, view)}.difference(known))
    counted = status.interruptions + bool(new)
    return status.model_copy(update={"interruptions": counted, "interrupted_nodes": (*known, *new)})


def why_interrupted(workload: Workload, view: QueueView) -> Eviction | None:
    """Return the eviction of a job whose pods need each other, for an interruption that is new."""
    status, job = with_interruptions(workload, view), view.job_of(workload)
    if status.interruptions == workload.status.interruptions or job is None or job.continues:
        return None
    nodes = [n for n in status.interrupted_nodes if n not in workload.status.interrupted_nodes]
    return Eviction(EvictionReason.INTERRUPTED, f"its node {some_of(nodes)} is interrupted")


def is_unplaced(workload: Workload, view: QueueView) -> bool:
    """Return whether no pod of a job finds a node, and it could start again on another flavor."""
    job = view.job_of(workload)
    pods = view.pods_of(workload) if job and job.can_restart else []
    return bool(pods) and all(pod.unschedulable for pod in pods)


def empty_flavors(workload: Workload, scheduler: QueueScheduler) -> list[str]:
    """Return the flavors with no nodes that a job waits on, with none of its pods running."""
    admission = workload.spec.admission
    queue = admission and scheduler.quota.queues.get(admission.cluster_queue)
    if not (admission and queue and is_unplaced(workload, scheduler.view)):
        return []
    given = {name for each in admission.pod_set_flavors for name in each.flavors.values()}
    flavors = (flavor for group in queue.groups for flavor in group.flavors)
    return [f.name for f in flavors if f.name in given and scheduler.capacity.is_empty(f)]


def why_stranded(workload: Workload, scheduler: QueueScheduler) -> Eviction | None:
    """Return the eviction of a job on a flavor with no nodes, once others have quota and nodes."""
    admission, empty = workload.spec.admission, empty_flavors(workload, scheduler)
    may_move = empty and not scheduler.capacity.is_paused
    if admission and may_move and scheduler.would_get_nodes(workload, admission.cluster_queue):
        return Eviction(EvictionReason.NO_NODES, f"its flavor {empty[0]} has no node")
    return None


def evicted(
    workload: Workload,
    eviction: Eviction,
    view: QueueView,
    now: datetime,
    preemption: Preemption | None = None,
) -> WorkloadStatus:
    """Return the status that begins an eviction."""
    status, (reason, message) = with_interruptions(workload, view), eviction
    conditions = with_condition(
        status.conditions, EVICTED, holds=True, reason=reason, message=message, now=now
    )
    update: dict[str, object] = {}
    if preemption:
        kind = preemption_reason(workload, preemption)
        conditions = with_condition(
            conditions, PREEMPTED, holds=True, reason=kind, message=message, now=now
        )
    if reason == EvictionReason.PODS_READY_TIMEOUT:
        update["requeue_state"] = _after_timeout(workload, view, now)
        conditions = with_condition(
            conditions, REQUEUED, holds=False, reason=reason, message=message, now=now
        )
    return status.model_copy(update={"conditions": conditions, **update})


def release_patch(workload: Workload, view: QueueView) -> Json:
    """Return the patch that frees an evicted Workload's quota, and may deactivate it."""
    limit, requeue = (
        waiting_policy(workload, view).backoff_limit_count,
        workload.status.requeue_state,
    )
    is_over = workload.backs_off and requeue and limit is not None and requeue.count > limit
    return {"spec": {"admission": None, **({"active": False} if is_over else {})}}


def requeued(workload: Workload, now: datetime) -> tuple[WorkloadStatus, datetime | None]:
    """Return the status of a Workload with no admission, and when its back-off ends."""
    status, requeue = workload.status, workload.status.requeue_state
    conditions, cause = status.conditions, find_condition(status.conditions, EVICTED)
    if cause and workload.evicted:
        present = {each.type for each in conditions}
        for type_ in present.intersection((EVICTED, PREEMPTED, ADMITTED)):
            reason = PENDING if type_ == ADMITTED else REQUEUED
            conditions = with_condition(
                conditions, type_, holds=False, reason=reason, message=cause.message, now=now
            )
    # Whoever activates it again gives it a fresh start.
    requeue = requeue if workload.spec.active else None
    until = requeue.requeue_at if requeue and workload.backs_off else None
    if workload.backs_off and (until is None or now >= until):
        until = None
        conditions = with_condition(
            conditions, REQUEUED, holds=True, reason="BackoffFinished", now=now
        )
    return status.model_copy(update={"conditions": conditions, "requeue_state": requeue}), until


def waiting_policy(workload: Workload, view: QueueView) -> WaitForPodsReady:
    admission = workload.spec.admission
    queue = view.cluster_queues.get(Key("", admission.cluster_queue if admission else ""))
    return queue.spec.wait_for_pods_ready if queue else WaitForPodsReady()


def _after_timeout(workload: Workload, view: QueueView, now: datetime) -> RequeueState:
    before, policy = workload.status.requeue_state or RequeueState(), waiting_policy(workload, view)
    given = workload.spec.admission.pod_set_flavors if workload.spec.admission else ()
    failed = sorted({name for each in given for name in each.flavors.values()})
    doubled = policy.backoff_base_seconds * 2 ** min(max(before.count, 0), _MOST_DOUBLINGS)
    wait = timedelta(seconds=min(doubled, policy.backoff_max_seconds))
    return RequeueState(
        count=before.count + 1,
        requeue_at=now.replace(microsecond=0) + wait,
        flavors=(*(name for name in before.flavors if name not in failed), *failed),
    )
