"""A cost that no placement under the rules can go below.

It is the cutting-stock relaxation: each node holds a whole number of each service's pods, but a
part of a node may be bought. Ways to fill a node are added while one would lower the cost.
"""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache, partial

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import linprog

from benchmarks.quality.problem import Machine, Service
from benchmarks.results import require

Vector = NDArray[np.float64]

# The price of leaving a pod out, which lets the search start from no way to fill a node at all.
_LEFT_OUT = 1e4
_TOLERANCE = 1e-6


def least_cost(nodes: Iterable[Machine], services: Sequence[Service]) -> float:
    program = _Program(list(nodes), services)
    while True:
        solved = linprog(program.costs, np.array(program.columns).T, program.limits)
        require(solved.success, f"no bound on the cost: {solved.message}")
        if not program.add_better_fillings(solved.ineqlin.marginals):
            require(
                sum(solved.x[: 2 * len(services)]) < _TOLERANCE, "the pods do not fit the nodes"
            )
            return float(solved.fun)


class _Program:
    """Its rows: every replica runs; each floor is kept; then each kind's stock and pool limits."""

    def __init__(self, nodes: list[Machine], services: Sequence[Service]) -> None:
        self._services = services
        # Zones differ in nothing, so a type's pools share one limit, which is the sum of theirs.
        stock = Counter(replace(machine, zone="") for machine in nodes)
        pools = Counter(replace(machine, zone="") for machine in set(nodes))
        self._kinds = list(stock)
        self.limits = [-each.replicas for each in services] + [-each.floor for each in services]
        for kind in self._kinds:
            halves = (
                math.ceil((each.replicas - each.floor) / 2) * pools[kind] for each in services
            )
            self.limits += [stock[kind], *(halves if kind.spot else (s.replicas for s in services))]
        self.columns = list(-np.eye(2 * len(services), len(self.limits)))
        self.costs = [_LEFT_OUT] * len(self.columns)

    def add_better_fillings(self, prices: Vector) -> bool:
        before, count = len(self.columns), len(self._services)
        # Types of one size mostly pose the same question.
        best_filling = cache(partial(_best_filling, self._services))
        for number, kind in enumerate(self._kinds):
            stock_row = 2 * count + number * (count + 1)
            # What one pod of each service adds to each row, on this kind of node.
            pods = np.zeros((count, len(self.limits)))
            pods[:, :count] = -np.eye(count)
            pods[:, count : 2 * count] = 0 if kind.spot else -np.eye(count)
            pods[:, stock_row + 1 : stock_row + 1 + count] = np.eye(count)
            worth = pods @ prices * [each.may_use(kind) for each in self._services]
            column = best_filling((kind.millicores, kind.mebibytes), tuple(worth)) @ pods
            column[stock_row] = 1
            if column @ prices > kind.price + _TOLERANCE:
                self.columns.append(column)
                self.costs.append(kind.price)
        return len(self.columns) > before


def _best_filling(
    services: Sequence[Service], room: tuple[int, int], worth: tuple[float, ...]
) -> Vector:
    """How many pods of each service make the node worth most."""
    sizes = np.array([(each.millicores, each.mebibytes) for each in services])
    fillings = np.zeros((1, len(services)))
    for index, service in enumerate(services):
        if worth[index] > 0:
            most = min(service.replicas, *(room // sizes[index]))
            more = np.outer(np.arange(most + 1), np.eye(len(services))[index])
            fillings = (fillings[:, None] + more).reshape(-1, len(services))
            fillings = fillings[(fillings @ sizes <= room).all(axis=1)]
            fillings = fillings[_unbeaten(fillings @ sizes, fillings @ worth)]
    return np.asarray(fillings[np.argmax(fillings @ worth)])


def _unbeaten(taken: Vector, worth: Vector) -> NDArray[np.intp]:
    """Leaves out each that has the cpu of another, no less memory, and no more worth."""
    order = np.lexsort((-worth, taken[:, 1], taken[:, 0]))
    # Each amount of cpu is lifted above the one before, so that one running maximum serves all.
    steps = np.unique(taken[order, 0], return_inverse=True)[1]
    lifted = worth[order] + steps * (worth.max() + 1)
    return order[np.diff(np.maximum.accumulate(lifted), prepend=-1) > 0]
