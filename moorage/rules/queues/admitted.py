"""The admitted Workloads that could be preempted, and the usage that is on its way out."""

from collections.abc import Hashable, Iterable, Iterator, Mapping
from decimal import Decimal
from math import inf
from typing import NamedTuple

from moorage.apis.base import Key, find_condition
from moorage.apis.kueue import ADMITTED, Workload
from moorage.apis.quantity import ZERO
from moorage.rules.queues.quota import FlavorResource, WorkloadUsage


class Holder(NamedTuple):
    key: Key
    uid: str
    priority: int
    usage: WorkloadUsage


class AdmittedIndex:
    """Sums usage by queue and priority, so that most preemptions are ruled out with no search."""

    def __init__(self, workloads: Mapping[Key, Workload]) -> None:
        self._workloads = workloads
        self._by_key: dict[Key, Holder] = {}
        # Each in the order in which they were seen admitted.
        self._by_queue: dict[str, dict[Key, Holder]] = {}
        self._sums: dict[str, dict[tuple[int, FlavorResource], Decimal]] = {}
        # By Workload key or job UID: what evicted Workloads and stopping jobs still use.
        self.leaving: dict[Hashable, WorkloadUsage] = {}

    def __iter__(self) -> Iterator[Holder]:
        return iter(self._by_key.values())

    def in_queue(self, queue: str) -> Iterable[Holder]:
        return self._by_queue.get(queue, {}).values()

    def put(self, key: Key, holder: Holder | None) -> bool:
        """Add, replace or with None remove a Workload. Return whether that changed anything."""
        old = self._by_key.get(key)
        if old == holder:
            return False
        if old:
            self._count(old, -1)
            if not holder or holder.usage.queue != old.usage.queue:
                del self._by_key[key], self._by_queue[old.usage.queue][key]
                if not self._by_queue[old.usage.queue]:
                    del self._by_queue[old.usage.queue], self._sums[old.usage.queue]
        if holder:
            self._by_key[key] = self._by_queue.setdefault(holder.usage.queue, {})[key] = holder
            self._count(holder, 1)
        return True

    def set_leaving(self, holder: Hashable, usage: WorkloadUsage | None) -> bool:
        """Return whether that changed anything."""
        old = self.leaving.pop(holder, None)
        if usage:
            self.leaving[holder] = usage
        return old != usage

    def used_below(self, queue: str, priority: float, fr: FlavorResource) -> Decimal:
        """Return how much the queue's Workloads of a lower priority use."""
        sums = self._sums.get(queue, {}).items()
        return sum((size for (own, each), size in sums if own < priority and each == fr), ZERO)

    def admitted_at(self, holder: Holder) -> float:
        """Return the time of its condition Admitted. One that has none yet is the newest."""
        workload = self._workloads.get(holder.key)
        condition = workload and find_condition(workload.status.conditions, ADMITTED)
        if condition and condition.status == "True" and condition.last_transition_time:
            return condition.last_transition_time.timestamp()
        return inf

    def _count(self, holder: Holder, sign: int) -> None:
        sums = self._sums.setdefault(holder.usage.queue, {})
        for fr, amount in holder.usage.amounts.items():
            if total := sums.pop((holder.priority, fr), ZERO) + sign * amount:
                sums[holder.priority, fr] = total
