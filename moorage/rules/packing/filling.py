"""Chooses the pods for one node so that they are worth most: quickly, or with a proof."""

import numpy as np

from moorage.rules.packing.highs import Program
from moorage.rules.packing.problem import Floats, Ints, PackedNode, Problem, fitting

_BRANCHES = 200
# How the upper estimate weighs the first two resources, cpu and memory, against each other.
_WEIGHTS = np.linspace(0, 1, 9)


def fill(problem: Problem, groups: Ints, rooms: Floats, values: Floats, most: Ints) -> Ints:
    """Fill many nodes at once, each with the pods that are worth most for the room they take.

    `rooms` has a row for each node. `values`, `most` and the result are by node and group.
    """
    sizes, owners = problem.sizes[groups], problem.owners[groups]
    rooms, most, taken = rooms.copy(), np.where(values > 0, most, 0), np.zeros_like(most)
    on_node = np.tile(problem.most_on_node[owners], (len(rooms), 1))
    active = np.arange(len(rooms))
    while True:
        room = rooms[active]
        fits = np.minimum(np.minimum(most[active], on_node[active]), fitting(room, sizes))
        goes_on = fits.any(axis=1)
        active, fits, room = active[goes_on], fits[goes_on], room[goes_on]
        if not len(active):
            return taken
        # A resource weighs more as it runs out, which keeps what is left usable.
        shares = (1 / np.maximum(room, 1)) @ sizes.T
        worth = values[active] / shares * (1 + shares / 8)
        best = np.where(fits > 0, worth, -1).argmax(axis=1)
        count = np.maximum(fits[np.arange(len(active)), best] // 3, 1)
        taken[active, best] += count
        most[active, best] -= count
        rooms[active] -= count[:, None] * sizes[best]
        on_node[active] -= (owners[best, None] == owners) * count[:, None]
        on_node[active] *= ~problem.apart[np.ix_(owners[best], owners)]


def as_node(offering: int, groups: Ints, taken: Ints) -> PackedNode:
    some = np.flatnonzero(taken)
    pods = zip(groups[some].tolist(), taken[some].tolist(), strict=True)
    return PackedNode(int(offering), tuple(sorted(pods)))


def upper_estimates(sizes: Floats, rooms: Floats, values: Floats, most: Ints) -> Floats:
    """Return, for each node, an amount that no choice of pods is worth more than.

    A node's resources are merged into one in several ways, and each is filled with parts of pods.
    """
    most = np.where(values > 0, np.minimum(most, fitting(rooms, sizes)), 0)
    alone = np.eye(sizes.shape[1])
    mixes = [*(weight * alone[0] + (1 - weight) * alone[1] for weight in _WEIGHTS), *alone[2:]]
    estimates = np.full(len(rooms), np.inf)
    for mix in mixes:
        shares = np.maximum((mix / np.maximum(rooms, 1)) @ sizes.T, 1e-15)
        order = np.argsort(-values / shares, axis=1)
        needed = np.take_along_axis(shares * most, order, axis=1)
        taken = np.clip(1 - (needed.cumsum(axis=1) - needed), 0, needed)
        worth = (taken * np.take_along_axis(values / shares, order, axis=1)).sum(axis=1)
        np.minimum(estimates, worth, out=estimates)
    return estimates


def best_filling(
    sizes: Floats, room: Floats, values: Floats, most: Ints, seconds: float
) -> tuple[Ints, float]:
    """Return a count for each group, and an amount that no choice of pods is worth more than."""
    program, taken = Program(), np.zeros_like(most)
    rows = [program.add_row(most=1) for _ in room]
    useful, scale = np.flatnonzero((values > 0) & (most > 0)), values.max()
    for group in useful:
        shares = dict(zip(rows, sizes[group] / np.maximum(room, 1), strict=True))
        program.add_column(-values[group] / scale, shares, most[group])
    solved = program.solve(seconds, branches=_BRANCHES, gap=1e-4)
    if solved.amounts is not None:
        taken[useful] = solved.amounts
    return taken, -solved.bound * scale
