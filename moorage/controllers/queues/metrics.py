"""Queue metrics. Those that Kueue also has keep its names, so that its dashboards work."""

from collections.abc import Iterator

from prometheus_client import Counter, Histogram
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from moorage.apis.kueue import ClusterQueue
from moorage.apis.quantity import ZERO
from moorage.rules.queues.eviction import PREEMPTION_REASONS, EvictionReason
from moorage.rules.queues.quota import Queue
from moorage.rules.queues.reasons import why_inactive
from moorage.rules.queues.reports import share_in_thousandths
from moorage.rules.queues.scheduler import QueueScheduler

ATTEMPTS = Counter("kueue_admission_attempts", "Searches for a Workload to admit.", ["result"])
ATTEMPT_DURATION = Histogram(
    "kueue_admission_attempt_duration_seconds",
    "Time that one search took.",
    ["result"],
    buckets=(0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.05, 0.25, 1),
)
ADMITTED = Counter("kueue_admitted_workloads", "Workloads admitted.", ["cluster_queue"])
EVICTED = Counter("kueue_evicted_workloads", "Workloads evicted.", ["cluster_queue", "reason"])
PREEMPTED = Counter(
    "kueue_preempted_workloads", "Workloads preempted.", ["preempting_cluster_queue", "reason"]
)
WAIT_TIME = Histogram(
    "kueue_admission_wait_time_seconds",
    "Time from a Workload's creation to its admission.",
    ["cluster_queue"],
    buckets=(1, 2.5, 5, 15, 60, 300, 900, 3600, 4 * 3600, 24 * 3600),
)

_QUOTA_LABELS = ("cluster_queue", "cohort", "resource", "flavor")
_GAUGES = {
    "kueue_pending_workloads": (
        "Pending Workloads. Active: in a StrictFIFO queue, or about to be tried.",
        ("cluster_queue", "status"),
    ),
    "kueue_admitted_active_workloads": ("Workloads that hold quota.", ("cluster_queue",)),
    "kueue_cluster_queue_status": (
        "1 for the queue's status: active, pending (inactive) or terminating.",
        ("cluster_queue", "status"),
    ),
    "kueue_cluster_queue_weighted_share": (
        "In thousandths: the largest share of a resource that it borrows, over its weight.",
        ("cluster_queue",),
    ),
    "moorage_queue_usage": ("Quota in use, in cores, bytes or devices.", _QUOTA_LABELS),
    "moorage_queue_quota": ("A queue's min, and its max if it has one.", (*_QUOTA_LABELS, "bound")),
}


def drop_deleted_queue(old: ClusterQueue | None, new: ClusterQueue | None) -> None:
    """Remove a deleted queue's series. Every replica does, as a former leader has them too."""
    if old is not None and new is None:
        ADMITTED.remove(old.name)
        WAIT_TIME.remove(old.name)
        for reason in EvictionReason:
            EVICTED.remove(old.name, reason)
        for kind in PREEMPTION_REASONS:
            PREEMPTED.remove(old.name, kind)


class QueueGauges(Collector):
    """Reads the gauges from the QueueScheduler at each scrape. Only the leader registers it."""

    def __init__(self, scheduler: QueueScheduler) -> None:
        self._scheduler = scheduler

    def collect(self) -> Iterator[GaugeMetricFamily]:
        families = {
            name: GaugeMetricFamily(name, help_, labels=labels)
            for name, (help_, labels) in _GAUGES.items()
        }
        for queue in list(self._scheduler.quota.queues.values()):
            for name, labels, value in self._samples(queue):
                families[name].add_metric((queue.name, *labels), value)
        yield from families.values()

    def _samples(self, queue: Queue) -> Iterator[tuple[str, tuple[str, ...], float]]:
        backlog, quota = self._scheduler.backlog, self._scheduler.quota
        untried = queue.strict or queue.cohort in self._scheduler.cohorts_to_try
        active = len(backlog.queues[queue.name]) if untried else 0
        yield "kueue_pending_workloads", ("active",), active
        inadmissible = len(backlog.waiting_for(queue.name)) - active
        yield "kueue_pending_workloads", ("inadmissible",), inadmissible
        yield "kueue_admitted_active_workloads", (), quota.admitted_count[queue.name]
        current = "pending" if why_inactive(queue) else "active"
        current = "terminating" if queue.terminating else current
        for status in ("active", "pending", "terminating"):
            yield "kueue_cluster_queue_status", (status,), int(status == current)
        if quota.shares_fairly(queue.cohort):
            yield "kueue_cluster_queue_weighted_share", (), share_in_thousandths(quota, queue)
        usage = quota.usage(queue.name)
        for fr, limits in queue.quotas.items():
            labels = (queue.cohort.name, *fr)
            yield "moorage_queue_usage", labels, float(usage.get(fr, ZERO))
            yield "moorage_queue_quota", (*labels, "min"), float(limits.min)
            if limits.max is not None:
                yield "moorage_queue_quota", (*labels, "max"), float(limits.max)
