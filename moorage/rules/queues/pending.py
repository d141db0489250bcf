"""The pending Workloads, and the order in which each ClusterQueue tries them."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Hashable, Iterator, Mapping
from heapq import merge
from itertools import islice
from operator import le
from typing import NamedTuple

from moorage.apis.base import Key
from moorage.apis.kueue import ARRIVAL, Workload
from moorage.rules.queues.flavors import Assignment, Free, PodSetRequest, PodShape
from moorage.rules.queues.quota import FlavorResource
from moorage.rules.queues.rank_tree import Amounts, RankTree
from moorage.rules.scheduling.matching import is_integer

# For each request: the index of its pod set, its resources, and the flavors that match the pods.
Shape = tuple[tuple[int, tuple[str, ...], tuple[str, ...]], ...]


class QueuePosition(NamedTuple):
    """The sort key of a pending Workload. The lowest is tried first."""

    minus_priority: int
    created: float
    arrival: int
    # Makes the key unique, also for Workloads without the arrival annotation.
    sequence: int


def rank_of(workload: Workload, priority: int, sequence: int) -> QueuePosition:
    created, stamp = workload.metadata.creation_timestamp, workload.annotations.get(ARRIVAL, "")
    if workload.status.requeue_state:
        created = workload.status.requeue_state.requeue_at or created
    seconds = created.timestamp() if created else float("inf")
    return QueuePosition(-priority, seconds, int(stamp) if is_integer(stamp) else 0, sequence)


class Entry(NamedTuple):
    """A Workload that waits only for quota."""

    key: Key
    rank: QueuePosition
    requests: tuple[PodSetRequest, ...]
    # By pod set, for a job's Workload.
    pods: Mapping[str, PodShape] | None = None
    # Where nodes are checked: what else than the amounts decides whether they have room.
    likeness: Hashable = None

    @property
    def priority(self) -> int:
        return -self.rank.minus_priority

    @property
    def shape(self) -> Shape:
        pod_sets = [each.pod_set for each in self.requests]
        return tuple(
            (pod_sets.index(name), tuple(amounts), tuple(f for f in mismatch if not mismatch[f]))
            for name, amounts, _, mismatch in self.requests
        )

    @property
    def amounts(self) -> Amounts:
        return tuple(amount for each in self.requests for amount in each.amounts.values())


class PendingReason(NamedTuple):
    reason: str
    message: str


class PendingWorkload(NamedTuple):
    local_queue: Key
    cluster_queue: str
    # Its entry in the ClusterQueue, or why it cannot compete for quota.
    state: Entry | PendingReason


class Head(NamedTuple):
    entry: Entry
    assignment: Assignment


class PendingQueue:
    """One ClusterQueue's entries. Each Shape has a RankTree, so that a search skips most."""

    def __init__(self) -> None:
        self._trees: dict[Shape, RankTree[Entry]] = {}
        self._keys: set[Key] = set()

    def __len__(self) -> int:
        return len(self._keys)

    def __iter__(self) -> Iterator[Entry]:
        return merge(*(tree.items() for tree in self._trees.values()), key=lambda e: e.rank)

    def add(self, entry: Entry) -> None:
        self._keys.add(entry.key)
        self._trees.setdefault(entry.shape, RankTree()).add(entry.rank, entry, entry.amounts)

    def discard(self, entry: Entry) -> None:
        if entry.key in self._keys:
            self._keys.remove(entry.key)
            shape = entry.shape
            self._trees[shape].remove(entry.rank)
            if not self._trees[shape]:
                del self._trees[shape]

    def candidates(self, free_at: Callable[[int | None], Free], *, strict: bool) -> Iterator[Entry]:
        """Yield, in order, the entries of which each request alone would fit one of its flavors.

        `free_at` takes a priority, or None for the highest. It may only shrink with the priority.
        """
        if strict:
            return islice(self, 1)
        found = [_passing(shape, tree, free_at) for shape, tree in self._trees.items()]
        return found[0] if len(found) == 1 else merge(*found, key=lambda entry: entry.rank)


class _PendingQueues(dict[str, PendingQueue]):
    """A missing queue reads as empty. A defaultdict would keep the name of every deleted one."""

    def __missing__(self, _name: str) -> PendingQueue:
        return PendingQueue()


class Backlog:
    """Every pending Workload, by key and by queue."""

    def __init__(self) -> None:
        self.by_key: dict[Key, PendingWorkload] = {}
        self.local_queue_counts = Counter[Key]()
        self.queues = _PendingQueues()
        self._by_queue: defaultdict[str, dict[Key, None]] = defaultdict(dict)

    def waiting_for(self, cluster_queue: str) -> Collection[Key]:
        """Return all its pending Workloads, including those that cannot compete for quota."""
        return self._by_queue.get(cluster_queue, ())

    def add(self, key: Key, pending: PendingWorkload, *, passed_over: bool) -> None:
        self.by_key[key] = pending
        self.local_queue_counts[pending.local_queue] += 1
        self._by_queue[pending.cluster_queue][key] = None
        if isinstance(pending.state, Entry) and not passed_over:
            self.queues.setdefault(pending.cluster_queue, PendingQueue()).add(pending.state)

    def remove(self, key: Key) -> None:
        local_queue, cluster_queue, state = self.by_key.pop(key)
        self.local_queue_counts[local_queue] -= 1
        if not self.local_queue_counts[local_queue]:
            del self.local_queue_counts[local_queue]
        if isinstance(state, Entry):
            self.queues[cluster_queue].discard(state)
        del self._by_queue[cluster_queue][key]
        if not self._by_queue[cluster_queue]:
            del self._by_queue[cluster_queue]
            self.queues.pop(cluster_queue, None)


def _passing(
    shape: Shape, tree: RankTree[Entry], free_at: Callable[[int | None], Free]
) -> Iterator[Entry]:
    free = free_at(None)
    fits = _may_fit(shape, free)

    # The filter tightens during the search, so the tree cannot be given `fits` itself.
    def passes(amounts: Amounts) -> bool:
        return fits(amounts)

    for entry in tree.items(passes):
        if (less := free_at(entry.priority)) is not free:
            free, fits = less, _may_fit(shape, less)
            if not fits(entry.amounts):
                continue
        yield entry


def _may_fit(shape: Shape, available: Free) -> Callable[[Amounts], bool]:
    """Return a cheap filter that passes amounts if each request alone fits one of its flavors."""
    spans, start = [], 0
    for _, resources, flavors in shape:
        free = [[available(FlavorResource(r, f)) for r in resources] for f in flavors]
        spans.append((slice(start, start + len(resources)), free))
        start += len(resources)
    return lambda amounts: all(
        any(all(map(le, amounts[span], each)) for each in free) for span, free in spans
    )
