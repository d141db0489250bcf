"""One look at a cohort: which Workload is admitted next, or preempts."""

from collections.abc import Callable, Container, Hashable, Iterator, Sequence
from decimal import Decimal
from functools import cached_property, partial
from itertools import islice, takewhile

from moorage.apis.base import Key
from moorage.rules.queues.admitted import AdmittedIndex, Holder
from moorage.rules.queues.capacity import Capacity
from moorage.rules.queues.claims import Claim, borrowers, claimable, quota_of
from moorage.rules.queues.flavors import Assignment, Choice, Free, NodeCheck, NoFit, assign
from moorage.rules.queues.pending import Backlog, Entry, Head
from moorage.rules.queues.preemption import Preemption, Preemptor
from moorage.rules.queues.quota import Cohort, FlavorResource, Queue, QuotaCache, WorkloadUsage
from moorage.rules.queues.search import Search

# Choosing victims is slow, and a queue that checks no nodes does it afresh before each admission.
MOST_PREEMPTORS = 32


class AdmissionCycle:
    """Reads the cohort as it is now. Make a new one after any change.

    A queue *claims* the quota that its first pending Workload within `min` needs, and no other
    queue may borrow what is claimed. Workloads that are `held_back` are not admitted. With a
    `search`, any method may raise OutOfWork.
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
        search: Search | None = None,
    ) -> None:
        self._cohort = cohort
        self._quota = quota
        self._pending = backlog.queues
        self._admitted = admitted
        self._capacity = capacity
        self._held_back = held_back
        self._search = search
        self._why_no_room = (search or capacity).why_no_room
        self._waiting = [queue for queue in quota.members(cohort) if backlog.queues[queue.name]]
        self._preemptions = {
            each.entry.key: each
            for each in preemptions
            if quota.queues[each.usage.queue].cohort == cohort
        }
        # Quota is kept for a preemptor and room on nodes cannot be, so those that would take it
        # wait: borrowers, and its own victims.
        self._needing_room = [
            each
            for each in self._preemptions.values()
            if quota.queues[each.usage.queue].checks_nodes
        ]
        self._displaced = {v.key: each for each in self._needing_room for v in each.victims}
        self._borrowers: dict[Hashable, frozenset[Key]] = {}
        self._claims: dict[str, Claim | None] = {}
        self._heads: dict[str, Head | None] = {}

    def waiting_preemptor(self) -> Head | None:
        """Return a Workload that has preempted, and now fits."""
        for entry, usage, *_ in self._preemptions.values():
            queue = self._quota.queues[usage.queue]
            if entry.key not in self._held_back and self._is_in_turn(entry, queue):
                outcome = self._assign_now(entry, queue, partial(self._promised, queue, usage))
                if isinstance(outcome, Assignment):
                    return Head(entry, outcome)
        return None

    def failed_preemptor(self) -> Key | None:
        """Return a preemptor that waits in vain. Call this only if none fits."""
        for key, (entry, usage, *_) in self._preemptions.items():
            queue = self._quota.queues[usage.queue]
            leaving = (fr for each in self._leaving for fr in each.amounts)
            # Its plan counted on the nodes of all that leave the cohort, whatever quota they use.
            awaits_room = queue.checks_nodes and self._leaving_keys
            awaits_quota = not usage.amounts.keys().isdisjoint(leaving)
            if not (awaits_room or awaits_quota) or not self._is_in_turn(entry, queue):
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

    def confirms(self, choice: Head | Preemption) -> bool:
        """Return whether the choice of a stale search is right for the nodes as they are now."""
        entry = choice.entry
        usage = choice.assignment.usage if isinstance(choice, Head) else choice.usage
        queue = self._quota.queues[usage.queue]
        if not queue.checks_nodes:
            return True
        if isinstance(choice, Head):
            return not self._capacity.why_no_room(entry, choice.assignment.choice)
        outcome = self._assign_now(entry, queue, self._free(queue, self._claimed_from(queue)))
        gone = self._gone_with(choice.victims)
        has_room = not self._capacity.why_no_room(entry, choice.choice, gone)
        return has_room and isinstance(outcome, NoFit)

    def assign(self, entry: Entry, queue: Queue) -> Assignment | NoFit:
        """Assign flavors from the quota that no other Workload claims or has preempted for."""
        return self._assign(entry, queue, self._free(queue, self._claimed_from(queue)))

    def assign_alone(self, entry: Entry, queue: Queue) -> Assignment | NoFit:
        """Assign flavors as if no other Workload were waiting."""
        return self._assign(entry, queue, partial(self._quota.available, queue))

    def owed_to(self, entry: Entry, queue: Queue) -> str | None:
        """Return whose claim or preemption holds back an entry that would fit alone."""
        if displaced_by := self._displaced.get(entry.key):
            return f"Workload {displaced_by.entry.key}, which has preempted others"
        outcome = self.assign(entry, queue)
        if entry.key in self._preemptions or isinstance(outcome, Assignment):
            return None
        wanted = {(s.resource, r.flavor) for r in outcome.refusals for s in r.shortfalls}
        for key, preemption in self._preemptions.items():
            if not wanted.isdisjoint(preemption.usage.amounts):
                return f"Workload {key}, which has preempted others"
        for other in self._waiting:
            claim = None if other is queue else self._claim(other)
            if claim and not wanted.isdisjoint(claim.quota):
                return f"Workload {claim.workload}, which is within the min of {other.name}"
        return None

    def why_no_claim(self, entry: Entry, queue: Queue) -> NoFit | None:
        """Return why the nodes could not hold an entry within `min`, even with no borrower."""
        if not queue.checks_nodes:
            return None
        within_min = partial(assign, entry.requests, queue, self._future, self._spare(queue))
        if isinstance(within_min(), NoFit):
            return None
        outcome = within_min(partial(self._why_no_room_without_borrowers, entry, queue))
        return outcome if isinstance(outcome, NoFit) else None

    @cached_property
    def _leaving(self) -> list[WorkloadUsage]:
        names = {each.name for each in self._quota.members(self._cohort)}
        return [each for each in self._admitted.leaving.values() if each.queue in names]

    @cached_property
    def _leaving_keys(self) -> frozenset[Key]:
        names, leaving = {q.name for q in self._quota.members(self._cohort)}, self._admitted.leaving
        return frozenset(k for k in leaving if isinstance(k, Key) and leaving[k].queue in names)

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
            self._heads[queue.name] = self._first_fit(queue, self._free(queue), "head")
        return self._heads[queue.name]

    def _head(self, queue: Queue) -> Head | None:
        head = self._unclaimed_head(queue)
        if head is None or not head.assignment.borrows:
            return head
        claimed = self._claimed_from(queue)
        if claimed.isdisjoint(head.assignment.usage.amounts):
            return head
        return self._first_fit(queue, self._free(queue, claimed), "unclaimed quota")

    def _claimed_from(self, queue: Queue) -> set[FlavorResource]:
        claims = (self._claim(other) for other in self._waiting if other is not queue)
        claimed = {fr for claim in claims if claim for fr in claim.quota}
        for each in self._needing_room:
            if each.usage.queue != queue.name:
                claimed.update(each.usage.amounts)
        return claimed

    def _claim(self, queue: Queue) -> Claim | None:
        if queue.name not in self._claims:
            self._claims[queue.name] = next(self._within_min(queue), None)
        return self._claims[queue.name]

    def _spare(self, queue: Queue) -> Free:
        return partial(self._future.spare, queue)

    def _within_min(self, queue: Queue) -> Iterator[Claim]:
        spare = self._spare(queue)
        for entry in self._entries(queue, lambda _: spare, "claim"):
            # One that lacks nodes even with no borrower would stop the lending for ever.
            nodes: NodeCheck | None = None
            if queue.checks_nodes:
                nodes = partial(self._why_no_room_without_borrowers, entry, queue)
            within_min = partial(assign, queue=queue, quota=self._future, free=spare, nodes=nodes)
            if quota := claimable(entry.requests, within_min):
                yield Claim(entry.key, quota)

    def _first_fit(self, queue: Queue, free: Free, purpose: str) -> Head | None:
        bound = self._capacity.within_room(queue, free) if queue.checks_nodes else free
        for entry in self._entries(queue, lambda _: bound, purpose):
            if isinstance(outcome := self._assign(entry, queue, free), Assignment):
                return Head(entry, outcome)
        return None

    def _preemption(self, queue: Queue) -> Preemption | None:
        preemptor = Preemptor(queue, self._future, self._admitted, self._claimed_from(queue))
        head, entries = self._head(queue), self._entries(queue, preemptor.free_at, "preemption")
        entries = islice(entries, None if queue.checks_nodes else MOST_PREEMPTORS)
        for entry in takewhile(lambda e: head is None or e.rank < head.entry.rank, entries):
            nodes = partial(self._why_no_room_without, entry) if queue.checks_nodes else None
            ordered = entry._replace(requests=self._capacity.in_order(entry.requests))
            preemption = preemptor.plan(ordered, nodes)
            wanted = preemption.usage.amounts.keys() if preemption else set()
            is_freed = any(not wanted.isdisjoint(each.amounts) for each in self._leaving)
            if preemption and (preemption.victims or is_freed):
                return preemption._replace(entry=entry)
        return None

    def _gone_with(self, victims: Sequence[Holder]) -> frozenset[Key]:
        return self._leaving_keys.union(each.key for each in victims)

    def _why_no_room_without(
        self, entry: Entry, victims: Sequence[Holder], choice: Choice
    ) -> str | None:
        return self._why_no_room(entry, choice, self._gone_with(victims))

    def _why_no_room_without_borrowers(
        self, entry: Entry, queue: Queue, choice: Choice
    ) -> str | None:
        wanted = quota_of(entry.requests, choice)
        if (queue.name, wanted) not in self._borrowers:
            found = borrowers(wanted, queue, self._future, self._admitted)
            self._borrowers[queue.name, wanted] = self._leaving_keys.union(found)
        return self._why_no_room(entry, choice, self._borrowers[queue.name, wanted])

    def _entries(
        self, queue: Queue, free_at: Callable[[int | None], Free], purpose: str
    ) -> Iterator[Entry]:
        """Yield the entries that may fit, without those that equal one which was passed over."""
        search = self._search if queue.checks_nodes else None
        tried = search.passed_over((queue.name, purpose)) if search else set()
        for entry in self._pending[queue.name].candidates(free_at, strict=queue.strict):
            key = entry.key
            if key in self._preemptions or key in self._held_back or key in self._displaced:
                continue
            if not tried or _likeness(entry) not in tried:
                yield entry
                tried.add(_likeness(entry))
                if search:
                    search.spend(1)

    def _assign(self, entry: Entry, queue: Queue, free: Free) -> Assignment | NoFit:
        nodes = partial(self._why_no_room, entry) if queue.checks_nodes else None
        return assign(self._capacity.in_order(entry.requests), queue, self._quota, free, nodes)

    def _assign_now(self, entry: Entry, queue: Queue, free: Free) -> Assignment | NoFit:
        """Assign flavors without the search, whose answers may be out of date."""
        nodes = partial(self._capacity.why_no_room, entry) if queue.checks_nodes else None
        return assign(self._capacity.in_order(entry.requests), queue, self._quota, free, nodes)

    def _is_in_turn(self, entry: Entry, queue: Queue) -> bool:
        first = next(iter(self._pending[queue.name]), None) if queue.strict else entry
        return first is not None and first.key == entry.key


def _likeness(entry: Entry) -> Hashable:
    """A later entry with the same value cannot fit if this one does not."""
    return entry.shape, entry.amounts, entry.likeness
