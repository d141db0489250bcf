"""Reads one Workload or job: the quota that it uses, or whether it can compete for quota."""

from collections.abc import Iterable, Iterator
from decimal import Decimal
from functools import partial

from moorage.apis.base import Key, ObjectMeta, find_condition
from moorage.apis.core import Node
from moorage.apis.kueue import EVICTED, FINISHED, Admission, PodSet, Workload
from moorage.apis.labels import FLAVOR
from moorage.apis.quantity import ZERO
from moorage.rules.jobs.framework import covers_grant, held_grant
from moorage.rules.pods.draft import AdmissionDenied
from moorage.rules.queues.demand import priority_class_kind, times
from moorage.rules.queues.flavors import Assignment, PodSetRequest, assign, requests_of
from moorage.rules.queues.future_pods import final_shapes, likeness_of
from moorage.rules.queues.pending import Entry, PendingReason, PendingWorkload, rank_of
from moorage.rules.queues.quota import Flavor, FlavorResource, Queue, QuotaCache, WorkloadUsage
from moorage.rules.queues.validation import check_pod_sets
from moorage.rules.queues.view import QueueView
from moorage.rules.scheduling.matching import selects
from moorage.rules.spot.signals import is_spot
from moorage.rules.validation import describe
from moorage.rules.wording import count

# Reasons of the condition Admitted=False.
INADMISSIBLE = "Inadmissible"
PENDING = "Pending"


def workload_usage(key: Key, view: QueueView) -> WorkloadUsage | None:
    workload = view.workloads.get(key)
    if workload is None or workload.spec.admission is None or workload.finished:
        return None
    needed = ((each, workload.pods_needed(each)) for each in workload.spec.pod_sets)
    return _usage(needed, workload.spec.admission, key.namespace, view)


def job_usage(uid: str, view: QueueView) -> WorkloadUsage | None:
    """Return the usage of a job's Grant, unless its Workload already accounts for it."""
    job = view.jobs.get(uid)
    if job is None or not (grant := held_grant(job)):
        return None
    if (workload := view.workload_of(job)) and covers_grant(workload, job):
        return None
    freed = job.reclaimable_pods()
    granted = ((p, grant.counts.get(p.name, 0) - freed.get(p.name, 0)) for p in job.pod_sets())
    return _usage(granted, grant.admission, job.resource.namespace, view)


def invalid_queues(view: QueueView) -> dict[str, str]:
    """Return the cause for each ClusterQueue whose quota or usage cannot be parsed, by name."""
    causes = {}
    for key, unreadable in view.unreadable_workloads.items():
        admission = unreadable.raw.get("spec", {}).get("admission")
        conditions = unreadable.raw.get("status", {}).get("conditions", ())
        finished = any((c.get("type"), c.get("status")) == (FINISHED, "True") for c in conditions)
        # If an earlier, valid version was already admitted, its usage is known.
        counted = key in view.workloads and view.workloads[key].spec.admission
        if admission and not (finished or counted):
            cause = f"admitted Workload {key} is invalid and must be deleted: {unreadable.cause}"
            causes[admission.get("clusterQueue", "")] = cause
    for key, unreadable in view.unreadable_queues.items():
        causes[key.name] = f"it is invalid: {unreadable.cause}"
    return causes


def is_pending(workload: Workload) -> bool:
    return not (workload.spec.admission or workload.finished or workload.terminating)


def read_pending(
    workload: Workload, view: QueueView, quota: QuotaCache, sequence: int
) -> PendingWorkload:
    """Find a pending Workload's queues, and its entry there or the reason that it has none."""
    local_key = Key(workload.namespace, workload.spec.queue_name)
    local_queue = view.local_queues.get(local_key)
    name = local_queue.spec.cluster_queue if local_queue else ""
    if not workload.spec.queue_name:
        message = "spec.queueName is empty; set it to a LocalQueue of this namespace"
    elif local_queue is None:
        message = f"LocalQueue {local_key} does not exist; create it, or name another queue"
    elif local_queue.spec.stop_policy != "None":
        message = f"LocalQueue {local_key} has the stopPolicy {local_queue.spec.stop_policy}"
    elif name in quota.queues:
        state = _why_not_now(workload, view) or entry_of(workload, name, quota, view, sequence)
        return PendingWorkload(local_key, name, state)
    elif unreadable := view.unreadable_queues.get(Key("", name)):
        message = f"ClusterQueue {name} is invalid: {unreadable.cause}"
    else:
        message = f"ClusterQueue {name} does not exist; create it, or name another queue"
    return PendingWorkload(local_key, name, PendingReason(INADMISSIBLE, message))


def why_inactive(queue: Queue) -> PendingReason | None:
    """Return the reason and message of the condition Active=False, or None if it is active."""
    if queue.terminating:
        return PendingReason("Terminating", "it is being deleted")
    if names := ", ".join(queue.missing_flavors):
        return PendingReason("FlavorNotFound", f"no ResourceFlavor is named {names}; create it")
    if queue.stop_policy != "None":
        return PendingReason("Stopped", f"it has the stopPolicy {queue.stop_policy}")
    return PendingReason("Invalid", queue.invalid) if queue.invalid else None


def _why_not_now(workload: Workload, view: QueueView) -> PendingReason | None:
    requeue = workload.status.requeue_state
    if not workload.spec.active:
        cause = find_condition(workload.status.conditions, EVICTED)
        why = f"; last evicted as {cause.message}" if cause else ""
        return PendingReason(INADMISSIBLE, f"spec.active is false; set it to true to queue{why}")
    if workload.backs_off and requeue and requeue.requeue_at:
        until = f"{requeue.requeue_at:%Y-%m-%d %H:%M:%S %Z}"
        return PendingReason(PENDING, f"its pods were not Ready in time, so it waits until {until}")
    if (job := view.job_of(workload)) and held_grant(job):
        return PendingReason(PENDING, f"its {job.kind.name} must stop its old pods first")
    return PendingReason(PENDING, "it is being evicted") if workload.evicted else None


def entry_of(
    workload: Workload, cluster_queue: str, quota: QuotaCache, view: QueueView, sequence: int
) -> Entry | PendingReason:
    queue = quota.queues[cluster_queue]
    queue_name, selector = f"ClusterQueue {queue.name}", queue.namespace_selector
    if inactive := why_inactive(queue):
        return PendingReason(INADMISSIBLE, f"{queue_name} is inactive: {inactive.message}")
    if errors := describe(check_pod_sets(workload.spec.pod_sets)):
        return PendingReason(INADMISSIBLE, errors)
    priority = view.defaults.priority(workload.spec)
    if priority is None:
        missing = f"{priority_class_kind(workload.spec)} {workload.spec.priority_class_name}"
        return PendingReason(INADMISSIBLE, f"{missing} does not exist; create it")
    if selector is None:
        remedy = "set it to {} to allow every namespace"
        return PendingReason(PENDING, f"{queue_name} has no namespaceSelector; {remedy}")
    namespace = view.namespaces.get(Key("", workload.namespace))
    if namespace is None or not selects(selector, namespace.labels):
        cause = f"namespace {workload.namespace} does not match the namespaceSelector"
        return PendingReason(PENDING, f"{cause} of {queue_name}; label it, or name another queue")
    named = None
    if name := workload.labels.get(FLAVOR):
        if (stored := view.flavors.get(Key("", name))) is None:
            cause = f"the label {FLAVOR} names ResourceFlavor {name}, which does not exist"
            return PendingReason(INADMISSIBLE, f"{cause}; create it, or remove the label")
        named = Flavor(name, stored.node_labels, stored.taints)
    try:
        pods = final_shapes(workload, view)
    except AdmissionDenied as refusal:
        return PendingReason(INADMISSIBLE, f"its pods would be refused: {refusal}")
    requests = tuple(requests_of(workload, queue, view.defaults, named, pods))
    if workload.status.interruptions >= max(queue.max_interruptions, 1):
        requests = _off_spot(requests, workload, queue, quota, view)
    likeness = likeness_of(workload, view) if queue.checks_nodes else None
    return Entry(workload.key, rank_of(workload, priority, sequence), requests, pods, likeness)


def _off_spot(
    requests: tuple[PodSetRequest, ...],
    workload: Workload,
    queue: Queue,
    quota: QuotaCache,
    view: QueueView,
) -> tuple[PodSetRequest, ...]:
    """Rule out the spot flavors, unless the Workload would then never fit."""
    custom = view.policies.state.capacity_label
    why = f"it is spot, and the Workload had {count(workload.status.interruptions, 'interruption')}"

    def spot_flavors(request: PodSetRequest) -> Iterator[str]:
        for flavor in request.flavors:
            marks = {**{taint.key: taint.value for taint in flavor.taints}, **flavor.labels}
            if is_spot(Node(metadata=ObjectMeta(labels=marks)), custom[:2] if custom else None):
                yield flavor.name

    narrowed = tuple(
        each._replace(mismatches={**each.mismatches, **dict.fromkeys(spot_flavors(each), why)})
        for each in requests
    )
    outcome = assign(narrowed, queue, quota, partial(quota.ceiling, queue))
    return narrowed if isinstance(outcome, Assignment) else requests


def _usage(
    pod_sets: Iterable[tuple[PodSet, int]], admission: Admission, namespace: str, view: QueueView
) -> WorkloadUsage:
    amounts: dict[FlavorResource, Decimal] = {}
    for pod_set, pods in pod_sets:
        asked = times(view.defaults.granted(pod_set, namespace, admission), pods)
        for resource, flavor in admission.of(pod_set.name).flavors.items():
            if asked.get(resource):
                fr = FlavorResource(resource, flavor)
                amounts[fr] = amounts.get(fr, ZERO) + asked[resource]
    return WorkloadUsage(admission.cluster_queue, amounts)
