"""The parts of a ClusterQueue's spec that say when admitted Workloads stop."""

from typing import Literal

from moorage.apis.base import Documented, Int32
from moorage.apis.quantity import Quantity, parse_quantity

StopPolicy = Literal["None", "Hold", "HoldAndDrain"]


class PreemptionPolicy(Documented):
    reclaim_within_cohort: Literal["Never", "LowerPriority", "Any"] = "Never"
    """Which Workloads of borrowing queues are preempted for one that stays within quota.min."""
    within_cluster_queue: Literal["Never", "LowerPriority"] = "Never"
    """Which of this queue's own Workloads are preempted for one that does not fit."""


class FairSharing(Documented):
    weight: Quantity = parse_quantity(1)
    """The queue's part of the cohort's spare quota, against the others' weights. Default: 1."""


class WaitForPodsReady(Documented):
    timeout: str = ""
    """A duration such as 5m, in which a job's pods must turn Ready. Overrides the server's flag."""
    backoff_base_seconds: Int32 = 10
    """How long a Workload waits after its first timeout. Each further timeout doubles that."""
    backoff_max_seconds: Int32 = 3600
    """The longest such wait."""
    backoff_limit_count: Int32 | None = None
    """How often a Workload queues again after a timeout, before it is deactivated."""


class SpotQueuePolicy(Documented):
    max_interruptions: Int32 = 2
    """After this many interruptions, a Workload takes no spot flavor if another could hold it."""
