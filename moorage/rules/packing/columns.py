"""Column generation: chooses how many of each filled node to buy, and finds better fillings.

With fractions of nodes allowed it is a linear program. Its duals say what each pod is worth, and
a node whose pods are worth more than its price is a new column. They also prove a lower bound.
"""

from collections import Counter
from collections.abc import Iterable

import numpy as np

from moorage.rules.packing.filling import as_node, best_filling, fill, upper_estimates
from moorage.rules.packing.highs import Program, Relaxed
from moorage.rules.packing.problem import NO_POOL, Floats, Ints, PackedNode, Packing, SecondsLeft

# A node has to be worth this many times its price to be added.
_WORTH_ADDING = 1.001
_ADDED_AT_ONCE = 60
_PROMISING = 120
_TRIES, _NOISE = 8, 0.3


class Columns:
    """The program for the pods that a packing has not placed yet."""

    def __init__(self, packing: Packing, seconds_left: SecondsLeft) -> None:
        self.nodes: dict[PackedNode, None] = {}
        self._packing, self._problem = packing, packing.problem
        self._seconds_left = seconds_left
        self._groups = np.flatnonzero(packing.left)
        self._position = {group: at for at, group in enumerate(self._groups.tolist())}
        self._owner_left = np.bincount(self._problem.owners, packing.left)
        self._program = Program()
        # By row: how many pods it needs, or how many it allows.
        self._totals = packing.left[self._groups].tolist()
        self._pool_rows: dict[tuple[int, int], int] = {}
        self._zone_rows: dict[tuple[int, int], int] = {}
        self._solved: Relaxed | None = None
        self._dice = np.random.default_rng(0)
        # Leaving a pod out costs more than any node, so that the program always has a solution.
        penalty = 10 * self._problem.prices.max()
        for count in self._totals:
            self._program.add_column(penalty, {self._program.add_row(least=count): 1})

    @property
    def cost(self) -> float:
        """What the best mix of the known columns costs, with fractions allowed."""
        return self._solved.cost if self._solved else np.inf

    def add(self, nodes: Iterable[PackedNode]) -> bool:
        """Add each node with those of its pods that still wait. Return whether any is new."""
        known = len(self.nodes)
        for node in (self._packing.trimmed(each) for each in nodes if each not in self.nodes):
            if node.pods and node not in self.nodes:
                self.nodes[node] = None
                self._program.add_column(self._problem.prices[node.offering], self._rows_of(node))
        return len(self.nodes) > known

    def generate(self, offerings: Ints, rounds: int) -> None:
        """Add quickly filled nodes while they lower the cost."""
        likely = offerings[:0]
        for _ in range(rounds):
            if not (solved := self._relax()):
                return
            # The offerings that were worth most get several more tries.
            tried = np.concatenate([offerings, np.tile(likely, _TRIES)])
            taken, worth = self._filled(solved, tried, plain=len(offerings))
            order = np.argsort(-worth, kind="stable")
            best = order[np.sort(np.unique(tried[order], return_index=True)[1])][:_ADDED_AT_ONCE]
            likely, better = tried[best], best[worth[best] > _WORTH_ADDING]
            if not self.add(as_node(tried[each], self._groups, taken[each]) for each in better):
                return
        self._relax()

    def promising(self, offerings: Ints) -> Ints:
        """Return those of the offerings that are worth most at the last solution's values."""
        if self._solved is None:
            return offerings
        worth = self._filled(self._solved, offerings, plain=len(offerings))[1]
        used = [node.offering for node, _ in self.fractions()]
        best = offerings[np.argsort(-worth, kind="stable")[:_PROMISING]]
        return np.union1d(best, np.array(used, dtype=np.int64))

    def prove(self, most_solved: int) -> tuple[float, int]:
        """Return a bound over all offerings, and how many were filled exactly for it.

        If no node is worth more than k times its price, the duals divided by k are feasible, and
        their total is a bound. Nodes that are worth more than their price are added.
        """
        problem, solved = self._problem, self._solved
        if solved is None:
            return 0, 0
        offerings, sizes = np.arange(len(problem.prices)), problem.sizes[self._groups]
        values = self._values(solved, offerings)
        most = self._packing.allowance(offerings, self._groups)
        worth = upper_estimates(sizes, problem.rooms, values, most) / problem.prices
        highest, found = _WORTH_ADDING, []
        answers: dict[bytes, tuple[Ints, float]] = {}
        for each in np.argsort(-worth, kind="stable"):
            # Zones, and types of one size, mostly pose the same question.
            question = problem.rooms[each], values[each], most[each]
            key = b"".join(part.tobytes() for part in question)
            is_spent = key not in answers and len(answers) >= most_solved
            if worth[each] <= _WORTH_ADDING or is_spent or self._seconds_left() <= 0:
                highest = max(highest, worth[each])
                break
            if key not in answers:
                answers[key] = best_filling(sizes, *question, self._seconds_left())
            taken, limit = answers[key]
            highest = max(highest, min(worth[each], limit / problem.prices[each]))
            if taken @ values[each] > _WORTH_ADDING * problem.prices[each]:
                found.append(as_node(each, self._groups, taken))
        bound = float(solved.duals @ self._totals[: len(solved.duals)] / highest)
        self.add(found)
        return bound, len(answers)

    def fractions(self) -> list[tuple[PackedNode, float]]:
        """Return the nodes that the last solution uses, the most used first."""
        amounts = self._solved.amounts[len(self._groups) :].tolist() if self._solved else []
        used = (each for each in zip(self.nodes, amounts, strict=False) if each[1] > 1e-6)
        return sorted(used, key=lambda each: -each[1])

    def whole_nodes(self, start: Packing, branches: int) -> tuple[Packing, float]:
        """Return the cheapest packing from the known columns, and a bound on all such."""
        self.add(start.nodes)
        counts, packing = Counter(start.nodes), self._packing.copy()
        known = [*start.left[self._groups], *(counts[node] for node in self.nodes)]
        solved = self._program.solve(self._seconds_left(), branches=branches, start=known)
        amounts = known if solved.amounts is None else solved.amounts.tolist()
        for node, count in zip(self.nodes, amounts[len(self._groups) :], strict=True):
            for _ in range(count):
                packing.add(node)
        return packing, solved.bound

    def _filled(self, solved: Relaxed, offerings: Ints, plain: int) -> tuple[Ints, Floats]:
        """Return pods for each offering and their worth a dollar. After `plain`, noise is added."""
        problem, groups = self._problem, self._groups
        values, most = self._values(solved, offerings), self._packing.allowance(offerings, groups)
        noise = self._dice.normal(0, self._dice.uniform(0, _NOISE, (len(most), 1)), most.shape)
        noise[:plain] = 0
        taken = fill(problem, groups, problem.rooms[offerings], values * np.exp(noise), most)
        return taken, (taken * values).sum(axis=1) / problem.prices[offerings]

    def _relax(self) -> Relaxed | None:
        solved = self._program.relax(self._seconds_left())
        self._solved = solved or self._solved
        return solved

    def _rows_of(self, node: PackedNode) -> Counter[int]:
        problem, packing, rows = self._problem, self._packing, Counter[int]()
        pool, zone = int(problem.pools[node.offering]), int(problem.zones[node.offering])
        for group, count in node.pods:
            rows[self._position[group]] = count
            if pool != NO_POOL and (most := packing.pool_left(pool, group)) < packing.left[group]:
                rows[self._limit(self._pool_rows, (pool, group), most)] = count
            owner = int(problem.owners[group])
            if (most := packing.zone_left[zone, owner]) < self._owner_left[owner]:
                rows[self._limit(self._zone_rows, (zone, owner), most)] += count
        return rows

    def _limit(self, rows: dict[tuple[int, int], int], key: tuple[int, int], most: int) -> int:
        if key not in rows:
            rows[key] = self._program.add_row(most=most)
            self._totals.append(most)
        return rows[key]

    def _values(self, solved: Relaxed, offerings: Ints) -> Floats:
        """Return what a pod is worth on each offering, less what it uses up of the limits."""
        problem, duals = self._problem, solved.duals
        values = np.tile(duals[: len(self._groups)], (len(offerings), 1))
        pools, zones = problem.pools[offerings], problem.zones[offerings]
        for (pool, group), row in self._pool_rows.items():
            if row < len(duals) and duals[row]:
                values[pools == pool, self._position[group]] += duals[row]
        for (zone, owner), row in self._zone_rows.items():
            if row < len(duals) and duals[row]:
                values[np.ix_(zones == zone, problem.owners[self._groups] == owner)] += duals[row]
        return values
