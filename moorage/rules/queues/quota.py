"""The quota of each ClusterQueue, how much of it is used, and how much its cohort has left."""

import copy
import math
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, field
from decimal import Decimal
from typing import NamedTuple

from moorage.apis.base import Key
from moorage.apis.flavor import ResourceFlavor
from moorage.apis.kueue import ClusterQueue, Quota
from moorage.apis.quantity import ZERO
from moorage.apis.queue_policies import FairSharing, PreemptionPolicy, StopPolicy
from moorage.apis.selectors import LabelSelector, Taint


class FlavorResource(NamedTuple):
    resource: str
    flavor: str


class Flavor(NamedTuple):
    name: str
    labels: Mapping[str, str]
    taints: tuple[Taint, ...]


class ResourceGroup(NamedTuple):
    """Resources that list the same flavors. A pod set gets one flavor for all of them."""

    resources: tuple[str, ...]
    flavors: tuple[Flavor, ...]


class WorkloadUsage(NamedTuple):
    queue: str
    amounts: Mapping[FlavorResource, Decimal]


class Cohort(NamedTuple):
    """ClusterQueues that share quota. A queue without `spec.cohort` gets a cohort of its own."""

    name: str
    lone_queue: str = ""


@dataclass(frozen=True, kw_only=True)
class Queue:
    """The parts of a ClusterQueue and its ResourceFlavors that admission depends on."""

    name: str
    cohort: Cohort
    strict: bool
    namespace_selector: LabelSelector | None
    groups: tuple[ResourceGroup, ...]
    quotas: Mapping[FlavorResource, Quota]
    missing_flavors: tuple[str, ...]
    terminating: bool
    # Why its quota or usage cannot be parsed. It then lends nothing, but what it borrowed counts.
    invalid: str | None = None
    stop_policy: StopPolicy = "None"
    preemption: PreemptionPolicy = field(default_factory=PreemptionPolicy)
    fair_sharing: FairSharing | None = None
    checks_nodes: bool = False
    max_interruptions: int = 2

    @property
    def preempts(self) -> bool:
        policy = self.preemption
        return policy.reclaim_within_cohort != "Never" or policy.within_cluster_queue != "Never"

    def lending_limit(self, fr: FlavorResource) -> Decimal:
        """Return how much of its `min` the queue lends at most. An inactive one lends nothing."""
        quota = self.quotas.get(fr)
        if quota is None or self.invalid or self.stop_policy != "None":
            return ZERO
        return quota.min if quota.lending_limit is None else min(quota.lending_limit, quota.min)

    def min_of(self, fr: FlavorResource) -> Decimal:
        return self.quotas[fr].min if fr in self.quotas else ZERO


def read_queue(
    cluster_queue: ClusterQueue, flavors: Mapping[Key, ResourceFlavor], invalid: str | None = None
) -> Queue:
    spec = cluster_queue.spec
    named = filter(None, (flavors.get(Key("", name)) for name in cluster_queue.flavor_names))
    found = {each.name: Flavor(each.name, each.node_labels, each.taints) for each in named}
    by_flavors: dict[tuple[str, ...], dict[str, None]] = {}
    for resource in spec.resources:
        by_flavors.setdefault(tuple(f.name for f in resource.flavors), {})[resource.name] = None
    return Queue(
        name=cluster_queue.name,
        cohort=Cohort(spec.cohort, "" if spec.cohort else cluster_queue.name),
        strict=spec.queueing_strategy == "StrictFIFO",
        namespace_selector=spec.namespace_selector,
        groups=tuple(
            ResourceGroup(tuple(resources), tuple(found[name] for name in names if name in found))
            for names, resources in by_flavors.items()
        ),
        quotas={FlavorResource(r.name, f.name): f.quota for r in spec.resources for f in r.flavors},
        missing_flavors=tuple(sorted(cluster_queue.flavor_names - found.keys())),
        terminating=cluster_queue.terminating,
        invalid=invalid,
        stop_policy=spec.stop_policy,
        preemption=spec.preemption,
        fair_sharing=spec.fair_sharing,
        checks_nodes=spec.capacity_check == "Nodes",
        max_interruptions=spec.spot.max_interruptions,
    )


class QuotaCache:
    """Sums usage by ClusterQueue name, so that it survives the queue's edit or deletion."""

    def __init__(self, queues: Iterable[Queue] = ()) -> None:
        self.admitted_count = Counter[str]()
        self._by_holder: dict[Hashable, WorkloadUsage] = {}
        self._used: dict[str, dict[FlavorResource, Decimal]] = {}
        self.set_queues(queues)

    def set_queues(self, queues: Iterable[Queue]) -> None:
        self.queues = {queue.name: queue for queue in queues}
        self._members: dict[Cohort, list[Queue]] = {}
        self._unused: dict[Cohort, dict[FlavorResource, Decimal]] = {}
        for queue in self.queues.values():
            if not (queue.missing_flavors or queue.terminating):
                self._members.setdefault(queue.cohort, []).append(queue)

    def members(self, cohort: Cohort) -> list[Queue]:
        """Return the cohort's queues, except those that lack a flavor or are being deleted."""
        return self._members.get(cohort, [])

    def set_usage(self, holder: Hashable, usage: WorkloadUsage | None) -> list[str]:
        """Replace what one Workload or job uses, and return the names of the affected queues."""
        before = self._by_holder.pop(holder, None)
        if usage:
            self._by_holder[holder] = usage
        if usage == before:
            return []
        for each, sign in ((before, -1), (usage, 1)):
            if each:
                self.add(each, sign)
        return [each.queue for each in (before, usage) if each]

    def usage(self, queue: str) -> Mapping[FlavorResource, Decimal]:
        return self._used.get(queue, {})

    def used(self, queue: Queue, fr: FlavorResource) -> Decimal:
        return self.usage(queue.name).get(fr, ZERO)

    def spare(self, queue: Queue, fr: FlavorResource) -> Decimal:
        """Return the unused part of the queue's `min`, which is negative while it borrows."""
        return queue.min_of(fr) - self.used(queue, fr)

    def lendable(self, queue: Queue, fr: FlavorResource) -> Decimal:
        """Return what the queue adds to its cohort's pool, which is negative while it borrows."""
        return min(self.spare(queue, fr), queue.lending_limit(fr))

    def available(self, queue: Queue, fr: FlavorResource) -> Decimal:
        """Return how much more the queue may use, within its `max` and its cohort's quota."""
        unused, quota = self._unused.setdefault(queue.cohort, {}), queue.quotas[fr]
        if fr not in unused:
            unused[fr] = sum((self.lendable(q, fr) for q in self.members(queue.cohort)), ZERO)
        free = unused[fr]
        if quota.lending_limit is not None:
            free += self.spare(queue, fr) - self.lendable(queue, fr)
        return free if quota.max is None else min(free, quota.max - self.used(queue, fr))

    def ceiling(self, queue: Queue, fr: FlavorResource) -> Decimal:
        """Return what would be available to the queue if nothing were admitted."""
        others = (each for each in self.members(queue.cohort) if each is not queue)
        total = sum((each.lending_limit(fr) for each in others), queue.min_of(fr))
        most = queue.quotas[fr].max
        return total if most is None else min(total, most)

    def shares_fairly(self, cohort: Cohort) -> bool:
        return any(each.fair_sharing for each in self.members(cohort))

    def weighted_share(self, queue: Queue, more: Mapping[FlavorResource, Decimal] = {}) -> float:
        """Return the largest share that it borrows of any resource, over its weight.

        A share is of all that the cohort can lend of the resource. `more` counts as used.
        """
        borrowed: dict[str, Decimal] = {}
        for fr in queue.quotas:
            if (over := more.get(fr, ZERO) - self.spare(queue, fr)) > 0:
                borrowed[fr.resource] = borrowed.get(fr.resource, ZERO) + over
        members = self.members(queue.cohort)
        limits = [(fr.resource, q.lending_limit(fr)) for q in members for fr in q.quotas]
        weight = (queue.fair_sharing or FairSharing()).weight

        def share(resource: str) -> float:
            total = weight * sum(limit for each, limit in limits if each == resource)
            return float(borrowed[resource] / total) if total > 0 else math.inf

        return max(map(share, borrowed), default=0)

    def fork(self, cohort: Cohort) -> "QuotaCache":
        """Return a copy of one cohort's usage, to `add` to without changing this cache."""
        fork, names = copy.copy(self), [each.name for each in self.members(cohort)]
        fork._used = {name: dict(self._used[name]) for name in names if name in self._used}
        fork.admitted_count = Counter({name: self.admitted_count[name] for name in fork._used})
        fork._unused, fork._by_holder = {cohort: dict(self._unused.get(cohort, {}))}, {}
        return fork

    def add(self, usage: WorkloadUsage, sign: int = 1) -> None:
        used = self._used.setdefault(usage.queue, {})
        for fr, amount in usage.amounts.items():
            used[fr] = used.get(fr, ZERO) + sign * amount
            if not used[fr]:
                del used[fr]
        self.admitted_count[usage.queue] += sign
        if not self.admitted_count[usage.queue]:
            del self.admitted_count[usage.queue], self._used[usage.queue]
        if queue := self.queues.get(usage.queue):
            self._unused.pop(queue.cohort, None)
