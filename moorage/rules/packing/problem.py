"""The packing problem as arrays, and a packing of it that never breaks a rule."""

import copy
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]
# Returns how many seconds the search may still take.
SecondsLeft = Callable[[], float]

UNLIMITED = 10**6
# The pool of every on-demand offering, which has no limit.
NO_POOL = 0


class PackedNode(NamedTuple):
    offering: int
    # Pairs of a group and a number of its pods, sorted by group.
    pods: tuple[tuple[int, int], ...]


@dataclass(frozen=True, eq=False, kw_only=True)
class Problem:
    """Offerings, of which any number can be bought, and groups of equal pods.

    Every rule is an upper limit, so a node stays valid when a pod is taken off it. Amounts are
    whole numbers, which floats hold exactly.
    """

    # By offering.
    prices: Floats
    pools: Ints
    zones: Ints
    # By offering and resource.
    rooms: Floats
    # By group.
    counts: Ints
    most_in_pool: Ints
    # The groups of one owner share its limits for a node and for a zone.
    owners: Ints
    # By group and resource.
    sizes: Floats
    # By offering and group, regardless of size.
    allowed: Bools
    # By owner, and by zone and owner.
    most_on_node: Ints
    most_in_zone: Ints
    # By owner and owner: whether the two may not share a node.
    apart: Bools

    @cached_property
    def usable(self) -> Bools:
        """By offering and group: whether a pod is allowed on an empty node, and fits."""
        usable = self.allowed.copy()
        for room, size in zip(self.rooms.T, self.sizes.T, strict=True):
            usable &= room[:, None] >= size
        return usable

    def used_by(self, node: PackedNode) -> Floats:
        groups, counts = np.array(node.pods).T
        return np.asarray(counts @ self.sizes[groups])


def fitting(rooms: Floats, sizes: Floats) -> Ints:
    """Return, by room and size, how many pods of that size fit."""
    most = np.full((len(rooms), len(sizes)), float(UNLIMITED))
    # A resource that a pod does not ask for gives infinity or NaN, and `fmin` ignores both.
    with np.errstate(divide="ignore", invalid="ignore"):
        for room, size in zip(rooms.T, sizes.T, strict=True):
            np.fmin(most, room[:, None] / size, out=most)
    return most.astype(np.int64)


class Packing:
    """Nodes with their pods, and what the rules still allow."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.nodes: list[PackedNode] = []
        self.left = problem.counts.copy()
        self.zone_left = problem.most_in_zone.copy()
        self._in_pool: dict[int, Ints] = {}

    @property
    def cost(self) -> float:
        return float(self.problem.prices[[node.offering for node in self.nodes]].sum())

    @property
    def rank(self) -> tuple[int, float, int]:
        """Lower is better: fewer pods left out, then a lower cost, then fewer nodes."""
        return int(self.left.sum()), round(self.cost, 9), len(self.nodes)

    def copy(self) -> "Packing":
        other = copy.copy(self)
        other.nodes, other._in_pool = self.nodes.copy(), self._in_pool.copy()
        other.left, other.zone_left = self.left.copy(), self.zone_left.copy()
        return other

    def pool_left(self, pool: int, group: int) -> int:
        taken = self._in_pool[pool][group] if pool in self._in_pool else 0
        return int(self.problem.most_in_pool[group] - taken)

    def allowance(self, offerings: Ints, groups: Ints) -> Ints:
        """Return, by offering and group, the most pods that a new node may take, size aside."""
        problem = self.problem
        owners, pools = problem.owners[groups], problem.pools[offerings]
        most = np.where(pools[:, None] == NO_POOL, UNLIMITED, problem.most_in_pool[groups])
        for pool in self._in_pool.keys() & pools.tolist():
            most[pools == pool] -= self._in_pool[pool][groups]
        np.minimum(most, np.minimum(self.left[groups], problem.most_on_node[owners]), out=most)
        np.minimum(most, self.zone_left[:, owners][problem.zones[offerings]], out=most)
        return np.asarray(most * problem.usable[np.ix_(offerings, groups)])

    def trimmed(self, node: PackedNode) -> PackedNode:
        """Return the node without those of its pods that are placed already or break a rule."""
        problem, offering = self.problem, node.offering
        room, zone = problem.rooms[offering].tolist(), problem.zones[offering]
        pool, kept, by_owner = int(problem.pools[offering]), [], dict[int, int]()
        for group, wanted in node.pods:
            owner, size = int(problem.owners[group]), problem.sizes[group].tolist()
            count = min(
                wanted * problem.allowed[offering, group],
                self.left[group],
                UNLIMITED if pool == NO_POOL else self.pool_left(pool, group),
                min(problem.most_on_node[owner], self.zone_left[zone, owner])
                - by_owner.get(owner, 0),
                *(have // need for have, need in zip(room, size, strict=True) if need),
            )
            if count > 0 and not any(problem.apart[owner, other] for other in by_owner):
                kept.append((group, int(count)))
                by_owner[owner] = by_owner.get(owner, 0) + int(count)
                room = [have - count * need for have, need in zip(room, size, strict=True)]
        return PackedNode(offering, tuple(kept))

    def add(self, node: PackedNode) -> bool:
        """Add the node with those of its pods that it may have. Return whether it has all."""
        kept = self.trimmed(node)
        if kept.pods:
            self.nodes.append(kept)
            self._count(kept, +1)
        return kept == node

    def remove(self, node: PackedNode) -> None:
        self.nodes.remove(node)
        self._count(node, -1)

    def _count(self, node: PackedNode, sign: int) -> None:
        problem = self.problem
        groups, counts = np.array(node.pods).T
        self.left[groups] -= sign * counts
        zone = self.zone_left[problem.zones[node.offering]]
        np.subtract.at(zone, problem.owners[groups], sign * counts)
        if (pool := int(problem.pools[node.offering])) != NO_POOL:
            # Copies of this packing share the arrays.
            taken = self._in_pool.get(pool, np.zeros_like(self.left)).copy()
            taken[groups] += sign * counts
            self._in_pool[pool] = taken
