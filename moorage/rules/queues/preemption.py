"""Chooses the admitted Workloads that make room for a pending one.

Quota is reclaimed only from queues that borrow, and only for a Workload that will not. So a victim
cannot preempt its preemptor in turn. Within one queue, the priorities rule that out.
"""

from bisect import bisect_left
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from decimal import Decimal
from functools import cache, partial
from itertools import islice
from math import inf
from typing import NamedTuple

from moorage.apis.quantity import ZERO
from moorage.rules.queues.admitted import AdmittedIndex, Holder
from moorage.rules.queues.flavors import Assignment, Choice, Free, assign, flavor_given, ruling_out
from moorage.rules.queues.pending import Entry
from moorage.rules.queues.quota import FlavorResource, Queue, QuotaCache, WorkloadUsage

# Returns why the nodes cannot hold a choice of flavors even once those Workloads have left.
NodeCheckWithout = Callable[[Sequence[Holder], Choice], str | None]

# Twice the flavors that a resource may have. All their combinations would be too many.
_MOST_ASSIGNMENTS = 32


class Preemption(NamedTuple):
    """A pending Workload for which quota is being freed. Nothing else may take `usage`."""

    entry: Entry
    usage: WorkloadUsage
    # Empty if Workloads that are leaving anyway free enough.
    victims: tuple[Holder, ...]
    choice: Choice


class Preemptor:
    """Finds victims for one queue's Workloads.

    `quota` is the cohort once the evictions under way have ended. The queue may not borrow what
    is `claimed`.
    """

    def __init__(
        self,
        queue: Queue,
        quota: QuotaCache,
        admitted: AdmittedIndex,
        claimed: Collection[FlavorResource],
    ) -> None:
        self._queue = queue
        self._quota = quota
        self._admitted = admitted
        self._claimed = claimed
        self._others = [each for each in quota.members(queue.cohort) if each is not queue]
        self._limits: dict[float, Free] = {}

    def free_at(self, priority: int | None) -> Free:
        """Return an upper bound on what a Workload of this priority can get by preempting."""
        own = inf if priority is None else priority
        if own not in self._limits:
            self._limits[own] = cache(lambda fr: max(self._most(own, r, fr) for r in (True, False)))
        return self._limits[own]

    def plan(self, entry: Entry, nodes: NodeCheckWithout | None) -> Preemption | None:
        """Return the entry's preemption, or None if even all allowed victims free too little."""
        return self._plan(entry, nodes, reclaims=True) or self._plan(entry, nodes, reclaims=False)

    def _plan(
        self, entry: Entry, nodes: NodeCheckWithout | None, *, reclaims: bool
    ) -> Preemption | None:
        """With `reclaims`, the Workload stays within `min`. Without, only its own queue pays."""
        candidates = cache(partial(self._candidates, entry.priority, reclaims=reclaims))
        free = partial(self._most, entry.priority, reclaims)
        check = (lambda choice: nodes(candidates(), choice)) if nodes else None
        # Each is a set of flavors that have failed, with the index of the request.
        untried: list[frozenset[tuple[int, str]]] = [frozenset()]
        for failed in islice(untried, _MOST_ASSIGNMENTS):
            requests = [
                ruling_out(request, (name for at, name in failed if at == index))
                for index, request in enumerate(entry.requests)
            ]
            outcome = assign(requests, self._queue, self._quota, free, check)
            if not isinstance(outcome, Assignment):
                continue
            victims, lacking = self._victims(outcome, candidates, nodes, reclaims=reclaims)
            if not lacking:
                return Preemption(entry, outcome.usage, tuple(victims), outcome.choice)
            for index, request in enumerate(requests):
                name = flavor_given(request, outcome)
                is_cause = any(FlavorResource(each, name) in lacking for each in request.amounts)
                if is_cause and (more := failed | {(index, name)}) not in untried:
                    untried.append(more)
        return None

    def _victims(
        self,
        given: Assignment,
        candidates: Callable[[], list[Holder]],
        nodes: NodeCheckWithout | None,
        *,
        reclaims: bool,
    ) -> tuple[list[Holder], Collection[FlavorResource]]:
        """Return the fewest victims for these flavors, or else what they cannot free."""
        wanted, quota = given.usage.amounts, self._quota.fork(self._queue.cohort)

        def short() -> list[FlavorResource]:
            left = partial(self._left, quota, within_min=reclaims)
            return [fr for fr, amount in wanted.items() if amount > left(fr)]

        def has_room(gone: Sequence[Holder]) -> bool:
            return not (nodes and nodes(gone, given.choice))

        victims: list[Holder] = []
        lacks_quota = bool(short())
        for each in self._take(candidates() if lacks_quota else (), short, quota):
            victims.append(each)
            if not short():
                break
        if short():
            return [], short()
        if not has_room(victims):
            # Room on nodes alone is a ground only against borrowers.
            taken, own = {each.key for each in victims}, self._queue.name
            rest = (h for h in candidates() if lacks_quota or h.usage.queue != own)
            victims += self._take((h for h in rest if h.key not in taken), wanted.keys, quota)
            sizes = range(len(victims) + 1)
            enough = bisect_left(sizes, True, len(taken) + 1, key=lambda n: has_room(victims[:n]))
            if enough > len(victims):
                return [], wanted
            while len(victims) > enough:
                quota.add(victims.pop().usage)
        # A later, larger victim may have made an earlier one needless.
        for each in reversed(victims[:-1]):
            quota.add(each.usage)
            victims.remove(each)
            if short() or not has_room(victims):
                quota.add(each.usage, -1)
                victims.append(each)
        return victims, ()

    def _left(self, quota: QuotaCache, fr: FlavorResource, *, within_min: bool) -> Decimal:
        available = quota.available(self._queue, fr)
        is_capped = within_min or fr in self._claimed
        return min(available, quota.spare(self._queue, fr)) if is_capped else available

    def _most(self, priority: float, reclaims: bool, fr: FlavorResource) -> Decimal:
        quota, queue, used_below = self._quota, self._queue, self._admitted.used_below
        own = used_below(queue.name, self._own_limit(priority), fr)
        if not reclaims:
            return own + self._left(quota, fr, within_min=False)
        limit, borrowers = self._reclaim_limit(priority), self._others
        lent = (used_below(q.name, limit, fr) for q in borrowers if quota.spare(q, fr) < 0)
        return own + min(quota.spare(queue, fr), quota.available(queue, fr) + sum(lent, ZERO))

    def _own_limit(self, priority: float) -> float:
        """Return the priority below which the queue's own Workloads may be preempted."""
        return -inf if self._queue.preemption.within_cluster_queue == "Never" else priority

    def _reclaim_limit(self, priority: float) -> float:
        limits = {"Never": -inf, "LowerPriority": priority, "Any": inf}
        return limits[self._queue.preemption.reclaim_within_cohort]

    def _candidates(self, priority: int, *, reclaims: bool) -> list[Holder]:
        """Return borrowers first, then by lowest priority, then the most recently admitted."""
        admitted, quota, own = self._admitted, self._quota, self._queue.name
        limits = {own: self._own_limit(priority)}
        for other in self._others if reclaims else ():
            if any(quota.spare(other, fr) < 0 for fr in quota.usage(other.name)):
                limits[other.name] = self._reclaim_limit(priority)
        found = [
            h for q, limit in limits.items() for h in admitted.in_queue(q) if h.priority < limit
        ]
        # The conditions' times have only seconds, so the order of admission breaks ties.
        found.reverse()
        return sorted(
            found,
            key=lambda h: (h.usage.queue == own, h.priority, -admitted.admitted_at(h)),
        )

    def _take(
        self,
        holders: Iterable[Holder],
        wanted: Callable[[], Iterable[FlavorResource]],
        quota: QuotaCache,
    ) -> Iterator[Holder]:
        """Free and yield each that uses something wanted, which another queue must be borrowing."""
        for holder in holders:
            queue = quota.queues[holder.usage.queue]
            shared = (fr for fr in wanted() if fr in holder.usage.amounts)
            if any(queue is self._queue or quota.spare(queue, fr) < 0 for fr in shared):
                quota.add(holder.usage, -1)
                yield holder
