"""One look at a cohort: which Workload is admitted next, or preempts."""

from collections.abc import Callable, Container, Hashable, Iterator, Sequence
from decimal import Decimal
from functools import cached_property, partial
from itertools import islice, takewhile

from moorage.apis.base import Key
from moorage.rules.queues.admitted import AdmittedIndex, Holder
from moorage.rules.queues.capacity import Capacity
from moorage.rules.queues.flavors import Assignment, Choice, Free, NoFit, assign
from moorage.rules.queues.pending import Backlog, Entry, Head
from moorage.rules.queues.preemption import NodeCheckWithout, Preemption, Preemptor
from moorage.rules.queues.quota import Cohort, FlavorResource, Queue, QuotaCache, WorkloadUsage

# Checking nodes or victims is slow, so a search gives up after this many different Workloads.
MOST_SLOW_TRIES = 32


class AdmissionCycle:
    """Reads the cohort as it is now. Make a new one after any change.

    A queue *claims* the quota that its first pending Workload within `min` needs, and no other
    queue may borrow what is claimed. Workloads that are `held_back` are not admitted.
    """

    def __init__(
        self,
        cohort: Cohort,
        *,
        quota: QuotaCache,
        backlog: Backlog,
        admitted: AdmittedIndex,
        capacity: Capacity,
        preemptions: Sequence[Preemption],
        held_back: Container[Key],
    ) -> None:
        self._cohort = cohort
        self._quota = quota
        self._pending = backlog.queues
        self._admitted = admitted
        self._capacity = capacity
        self._held_back = held_back
        self._waiting = [queue for queue in quota.members(cohort) if backlog.queues[queue.name]]
        self._preemptions = {
            each.entry.key: each
            for each in preemptions
            if quota.queues[each.usage.queue].cohort == cohort
        }
        self._claims: dict[str, Head | None] = {}
        self._heads: dict[str, Head | None] = {}

    def waiting_preemptor(self) -> Head | None:
        """Return a Workload that has preempted, and now fits."""
        for entry, usage, _ in self._preemptions.values():
            queue = self._quota.queues[usage.queue]
            if entry.key not in self._held_back and self._is_in_turn(entry, queue):
                outcome = self._assign(entry, queue, partial(self._promised, queue, usage))
                if isinstance(outcome, Assignment):
                    return Head(entry, outcome)
        return None

    def failed_preemptor(self) -> Key | None:
        """Return a preemptor that waits in vain. Call this only if none fits."""
        for key, (entry, usage, _) in self._preemptions.items():
            queue = self._quota.queues[usage.queue]
            leaving = (fr for each in self._leaving for fr in each.amounts)
            if usage.amounts.keys().isdisjoint(leaving) or not self._is_in_turn(entry, queue):
                return key
        return None

    def next_preemption(self) -> Preemption | None:
        """Return the preemption for the oldest Workload that is ahead of its queue's head."""
        if self._capacity.is_paused:
            return None
        found = filter(None, (self._preemption(q) for q in self._waiting if q.preempts))
        return min(found, key=lambda each: each.entry.rank[1:], default=None)

    def next_head(self) -> Head | None:
        """Return the Workload to admit: one that need not borrow, else by share, else by age."""
        heads = [(q, head) for q in self._waiting if (head := self._unclaimed_head(q))]
        if all(head.assignment.borrows for _, head in heads):
            heads = [(queue, head) for queue, _ in heads if (head := self._head(queue))]
        is_fair = len(heads) > 1 and self._quota.shares_fairly(self._cohort)

        def turn(pair: tuple[Queue, Head]) -> tuple[bool, float, tuple[float, ...]]:
            queue, (entry, given) = pair
            share = self._quota.weighted_share(queue, given.usage.amounts) if is_fair else 0
            # Priority orders only within a ClusterQueue, so it is cut from the rank.
            return given.borrows, share if given.borrows else 0, entry.rank[1:]

        return min(heads, key=turn)[1] if heads else None

    def assign(self, entry: Entry, queue: Queue) -> Assignment | NoFit:
        """Assign flavors from the quota that no other Workload claims or has preempted for."""
        return self._assign(entry, queue, self._free(queue, self._claimed_from(queue)))

    def assign_alone(self, entry: Entry, queue: Queue) -> Assignment | NoFit:
        """Assign flavors as if no other Workload were waiting."""
        return self._assign(entry, queue, partial(self._quota.available, queue))

    def owed_to(self, entry: Entry, queue: Queue) -> str | None:
        """Return whose claim or preemption holds back an entry that would fit alone."""
        outcome = self.assign(entry, queue)
        if entry.key in self._preemptions or isinstance(outcome, Assignment):
            return None
        wanted = {(s.resource, r.flavor) for r in outcome.refusals for s in r.shortfalls}
        for key, preemption in self._preemptions.items():
            if not wanted.isdisjoint(preemption.usage.amounts):
                return f"Workload {key}, which has preempted others"
        for other in self._waiting:
            claim = None if other is queue else self._claim(other)
            if claim and not wanted.isdisjoint(claim.assignment.usage.amounts):
                return f"Workload {claim.entry.key}, which is within the min of {other.name}"
        return None

    @cached_property
    def _leaving(self) -> list[WorkloadUsage]:
        names = {each.name for each in self._quota.members(self._cohort)}
        return [each for each in self._admitted.leaving.values() if each.queue in names]

    @cached_property
    def _future(self) -> QuotaCache:
        """The cohort once evicted Workloads have left, and the preemptors are admitted."""
        if not (self._leaving or self._preemptions):
            return self._quota
        future = self._quota.fork(self._cohort)
        for preemption in self._preemptions.values():
            future.add(preemption.usage)
        for usage in self._leaving:
            future.add(usage, -1)
        return future

    def _free(self, queue: Queue, claimed: Container[FlavorResource] = ()) -> Free:
        if not (claimed or self._preemptions):
            return partial(self._quota.available, queue)
        views = (self._quota, self._future) if self._preemptions else (self._quota,)

        def free(fr: FlavorResource) -> Decimal:
            left = min(each.available(queue, fr) for each in views)
            return min(left, *(each.spare(queue, fr) for each in views)) if fr in claimed else left

        return free

    def _promised(self, queue: Queue, usage: WorkloadUsage, fr: FlavorResource) -> Decimal:
        """Return what a preemptor may take: its own part once that is free, or what anyone may."""
        if fr in usage.amounts:
            return min(self._quota.available(queue, fr), usage.amounts[fr])
        return self._free(queue, self._claimed_from(queue))(fr)

    def _unclaimed_head(self, queue: Queue) -> Head | None:
        if queue.name not in self._heads:
            self._heads[queue.name] = self._first_fit(queue, self._free(queue))
        return self._heads[queue.name]

    def _head(self, queue: Queue) -> Head | None:
        head = self._unclaimed_head(queue)
        if head is None or not head.assignment.borrows:
            return head
        claimed = self._claimed_from(queue)
        if claimed.isdisjoint(head.assignment.usage.amounts):
            return head
        return self._first_fit(queue, self._free(queue, claimed))

    def _claimed_from(self, queue: Queue) -> set[FlavorResource]:
        claims = (self._claim(other) for other in self._waiting if other is not queue)
        return {fr for claim in claims if claim for fr in claim.assignment.usage.amounts}

    def _claim(self, queue: Queue) -> Head | None:
        if queue.name not in self._claims:
            self._claims[queue.name] = next(self._within_min(queue), None)
        return self._claims[queue.name]

    def _within_min(self, queue: Queue) -> Iterator[Head]:
        spare, available = partial(self._future.spare, queue), self._free(queue)
        for entry in self._entries(queue, lambda _: spare, is_slow=queue.checks_nodes):
            requests = self._capacity.in_order(entry.requests)
            outcome = assign(requests, queue, self._future, spare)
            if isinstance(outcome, NoFit):
                continue
            # One that has its quota and lacks only nodes would stop the lending for ever.
            is_short = any(size > available(fr) for fr, size in outcome.usage.amounts.items())
            if is_short or isinstance(self._assign(entry, queue, available), Assignment):
                yield Head(entry, outcome)

    def _first_fit(self, queue: Queue, free: Free) -> Head | None:
        bound = self._capacity.within_room(queue, free) if queue.checks_nodes else free
        for entry in self._entries(queue, lambda _: bound, is_slow=queue.checks_nodes):
            if isinstance(outcome := self._assign(entry, queue, free), Assignment):
                return Head(entry, outcome)
        return None

    def _preemption(self, queue: Queue) -> Preemption | None:
        preemptor = Preemptor(queue, self._future, self._admitted, self._claimed_from(queue))
        head, entries = self._head(queue), self._entries(queue, preemptor.free_at, is_slow=True)
        for entry in takewhile(lambda e: head is None or e.rank < head.entry.rank, entries):
            nodes = self._nodes_without(entry) if queue.checks_nodes else None
            ordered = entry._replace(requests=self._capacity.in_order(entry.requests))
            preemption = preemptor.plan(ordered, nodes)
            wanted = preemption.usage.amounts.keys() if preemption else set()
            is_freed = any(not wanted.isdisjoint(each.amounts) for each in self._leaving)
            if preemption and (preemption.victims or is_freed):
                return preemption._replace(entry=entry)
        return None

    def _nodes_without(self, entry: Entry) -> NodeCheckWithout:
        def check(victims: Sequence[Holder], choice: Choice) -> str | None:
            leaving = (each for each in self._admitted.leaving if isinstance(each, Key))
            gone = frozenset((*leaving, *(each.key for each in victims)))
            return self._capacity.why_no_room(entry.key, choice, without=gone)

        return check

    def _entries(
        self, queue: Queue, free_at: Callable[[int | None], Free], *, is_slow: bool
    ) -> Iterator[Entry]:
        """Yield the entries that may fit, without those that equal one which was passed over."""

        def distinct() -> Iterator[Entry]:
            tried: set[Hashable] = set()
            for entry in self._pending[queue.name].candidates(free_at, strict=queue.strict):
                if entry.key in self._preemptions or entry.key in self._held_back:
                    continue
                if not tried or _likeness(entry) not in tried:
                    yield entry
                    tried.add(_likeness(entry))

        return islice(distinct(), MOST_SLOW_TRIES) if is_slow else distinct()

    def _assign(self, entry: Entry, queue: Queue, free: Free) -> Assignment | NoFit:
        nodes = partial(self._capacity.why_no_room, entry.key) if queue.checks_nodes else None
        return assign(self._capacity.in_order(entry.requests), queue, self._quota, free, nodes)

    def _is_in_turn(self, entry: Entry, queue: Queue) -> bool:
        first = next(iter(self._pending[queue.name]), None) if queue.strict else entry
        return first is not None and first.key == entry.key


def _likeness(entry: Entry) -> Hashable:
    """A later entry with the same value cannot fit if this one does not."""
    return entry.shape, entry.amounts, entry.likeness
