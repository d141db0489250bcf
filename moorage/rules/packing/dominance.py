"""Drops the offerings that others beat in every respect."""

import numpy as np

from moorage.rules.packing.problem import NO_POOL, Bools, Floats, Ints, Problem


def worth_buying(problem: Problem) -> Ints:
    """Return the offerings that no cheaper one in their zone could replace.

    Where a pool's share is limited, it takes two of those to rule out a spot offering, as the
    first one's pool may be full.
    """
    has_limits = bool((problem.most_in_pool < problem.counts).any())
    kept: list[int] = []
    is_spot, has_use = problem.pools != NO_POOL, problem.usable.any(axis=1)
    for zone in np.unique(problem.zones):
        for spot in (False, True):
            own = np.flatnonzero((problem.zones == zone) & (is_spot == spot) & has_use)
            rivals = 2 if spot and has_limits else 1
            best = unbeaten(problem.prices[own], problem.rooms[own], problem.allowed[own], rivals)
            kept += own[best].tolist()
    return np.array(sorted(kept), dtype=np.int64)


def unbeaten(prices: Floats, rooms: Floats, allowed: Bools, rivals: int = 1) -> Ints:
    """Return the rows for which fewer than `rivals` others are as cheap, roomy and usable."""
    left = np.lexsort((-allowed.sum(axis=1), *-rooms.T, prices))
    bits, beaten, kept = np.packbits(allowed, axis=1), np.zeros(len(prices), dtype=np.int64), []
    while len(left):
        best, left = left[0], left[1:]
        kept.append(best)
        smaller = left[(rooms[left] <= rooms[best]).all(axis=1)]
        beaten[smaller] += ~(bits[smaller] & ~bits[best]).any(axis=1)
        left = left[beaten[left] < rivals]
    return np.array(kept, dtype=np.int64)
