"""The search for the cheapest packing.

Each step is limited by an amount of work, so the same problem gives the same answer unless the
time runs out first.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import product
from typing import NamedTuple

import numpy as np

from moorage.rules.packing.branching import branch
from moorage.rules.packing.columns import Columns
from moorage.rules.packing.dominance import worth_buying
from moorage.rules.packing.filling import as_node
from moorage.rules.packing.fractional import fractional_bound
from moorage.rules.packing.greedy import complete, improve, shrink
from moorage.rules.packing.problem import Ints, PackedNode, Packing, Problem, SecondsLeft

# Up to this many ways to fill a node, over all offerings, all of them are tried.
_MOST_FILLINGS = 6000
# With more groups, column generation does not converge in a minute.
_MOST_GROUPS = 160
# A proof holds several arrays with a cell for each offering and group.
_MOST_CELLS = 2_000_000
_ROUNDS_OF_COLUMNS = 60
_FEW_NODES = 20
# The search for a bound ends this close to the best that column generation could prove.
_CLOSE_ENOUGH = 0.99
# A search that is not thorough ends this close to the best mix of nodes, with fractions allowed.
_CLOSE_FOR_QUICK = 1.04


class Solution(NamedTuple):
    # It leaves out the pods that no node may take.
    packing: Packing
    bound: float


def solve(
    problem: Problem,
    seconds_left: SecondsLeft,
    *,
    thorough: bool = True,
    report: Callable[[float, float], None] = lambda _cost, _bound: None,
) -> Solution:
    """Return the cheapest packing found. `report` gets the cost and the bound as they improve."""
    offerings = worth_buying(problem)
    if not len(offerings):
        return Solution(Packing(problem), 0)
    placeable = replace(problem, counts=problem.counts * problem.usable.any(axis=0))
    search = _Search(placeable, offerings, seconds_left)
    for _ in search.steps(thorough):
        report(search.best.cost, min(search.bound, search.best.cost))
        if seconds_left() <= 0 or search.is_proven:
            break
    packing = Packing(problem)
    for node in search.best.nodes:
        packing.add(node)
    if search.best.left.any():
        # The bound is for all pods, and limits on zones or pools have kept some out.
        placed = replace(problem, counts=problem.counts - packing.left)
        return Solution(packing, fractional_bound(placed, offerings, seconds_left()).bound)
    return Solution(packing, min(search.bound, packing.cost))


class _Search:
    def __init__(self, problem: Problem, offerings: Ints, seconds_left: SecondsLeft) -> None:
        self._problem, self._offerings, self._seconds_left = problem, offerings, seconds_left
        self._groups = np.flatnonzero(problem.counts)
        self.bound, values = fractional_bound(problem, offerings, seconds_left() / 2)
        # A pod that is worth nothing would never be placed.
        self._values = np.maximum(values, max(values.max() * 1e-4, 1e-12))
        self.best = self._completed(Packing(problem))

    @property
    def is_proven(self) -> bool:
        return not self.best.left.any() and self.best.cost <= self.bound * (1 + 1e-9)

    def steps(self, thorough: bool) -> Iterator[None]:
        """Search, and yield after each step."""
        yield
        columns, likely = Columns(Packing(self._problem), self._seconds_left), self._offerings
        choices = math.prod(count + 1 for count in self._problem.counts.tolist())
        if choices * len(self._problem.prices) <= _MOST_FILLINGS:
            columns.add(self._every_filling())
            packing, bound = columns.whole_nodes(self.best, branches=10_000)
            self._offer(packing)
            self.bound = max(self.bound, bound)
            yield
            return
        has_columns = len(self._groups) <= _MOST_GROUPS
        if has_columns:
            columns.add(self.best.nodes)
            columns.generate(self._offerings, _ROUNDS_OF_COLUMNS)
            if thorough and self._problem.allowed.size <= _MOST_CELLS:
                yield from self._prove(columns)
            likely = columns.promising(self._offerings)
            self._offer(self._rounded(columns, likely))
            yield
        rounds = min(20 + 2 * len(self.best.nodes), 200) if thorough else 10
        likely = np.union1d(likely, [node.offering for node in self.best.nodes])
        improved, seen = improve(self.best, likely, self._values, rounds, self._seconds_left)
        self._offer(self._completed(improved))
        yield
        is_close = self.best.cost <= _CLOSE_FOR_QUICK * columns.cost
        if has_columns and len(self.best.nodes) <= _FEW_NODES and (thorough or not is_close):
            steps = 40 if thorough else 15
            for packing in branch(columns, self.best, likely, steps, self._seconds_left):
                self._offer(self._completed(packing))
            yield
            columns.add(seen)
            self._offer(self._completed(columns.whole_nodes(self.best, branches=steps // 2)[0]))
            yield

    def _prove(self, columns: Columns) -> Iterator[None]:
        """Raise the bound. A few nodes are far above it anyway, so they get less work."""
        budget = min(8 * len(self.best.nodes), 1200)
        while budget > 0 and self.bound < _CLOSE_ENOUGH * columns.cost:
            known = len(columns.nodes)
            bound, solved = columns.prove(min(budget, 200))
            self.bound, budget = max(self.bound, bound), budget - max(solved, 8)
            if len(columns.nodes) == known:
                return
            columns.generate(self._offerings, _ROUNDS_OF_COLUMNS)
            yield

    def _rounded(self, columns: Columns, offerings: Ints) -> Packing:
        """Buy the whole nodes of the fractional solution, and solve again for the other pods."""
        packing = Packing(self._problem)
        while (fractions := columns.fractions()) and self._seconds_left() > 0:
            whole = [node for node, amount in fractions for _ in range(int(amount + 1e-6))]
            for node in whole or [fractions[0][0]]:
                packing.add(node)
            is_nearly_done = not whole and sum(amount for _, amount in fractions) < 5
            if is_nearly_done or not packing.left.any():
                break
            columns = Columns(packing.copy(), self._seconds_left)
            columns.add(node for node, _ in fractions)
            columns.generate(offerings, _ROUNDS_OF_COLUMNS // 10)
        return self._completed(packing)

    def _completed(self, packing: Packing) -> Packing:
        complete(packing, self._offerings, self._values)
        shrink(packing, self._offerings, packing.nodes.copy())
        return packing

    def _offer(self, packing: Packing) -> None:
        self.best = min(self.best, packing, key=lambda each: each.rank)

    def _every_filling(self) -> Iterator[PackedNode]:
        problem, groups = self._problem, self._groups
        fillings = np.array(list(product(*(range(n + 1) for n in problem.counts[groups]))))
        for offering, room in enumerate(problem.rooms):
            for taken in fillings[(fillings @ problem.sizes[groups] <= room).all(axis=1)][1:]:
                yield as_node(offering, groups, taken)
