"""Linear and integer programs, solved by HiGHS."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import highspy
import numpy as np

from moorage.rules.packing.problem import Floats, Ints

INFINITY = highspy.kHighsInf


class Relaxed(NamedTuple):
    cost: float
    amounts: Floats
    duals: Floats


class Integral(NamedTuple):
    # None if no solution was found in time.
    amounts: Ints | None
    # No solution costs less.
    bound: float


class Program:
    """Minimizes a cost over columns that are not negative. It solves again from where it was."""

    def __init__(self) -> None:
        self._highs = highspy.Highs()  # type: ignore[no-untyped-call]
        self._set(output_flag=False, threads=1)

    def add_row(self, *, least: float = -INFINITY, most: float = INFINITY) -> int:
        self._highs.addRow(least, most, 0, np.zeros(0, np.int32), np.zeros(0))
        return self._highs.getNumRow() - 1

    def add_column(self, cost: float, rows: Mapping[int, float], most: float = INFINITY) -> None:
        indexes, values = np.array(list(rows), np.int32), np.array(list(rows.values()), float)
        self._highs.addCol(cost, 0, most, len(rows), indexes, values)

    def relax(self, seconds: float) -> Relaxed | None:
        """Solve with fractions allowed. Return None if that takes too long."""
        self._run(seconds)
        if self._highs.getModelStatus() != highspy.HighsModelStatus.kOptimal:
            return None
        solution, cost = self._highs.getSolution(), self._highs.getObjectiveValue()
        return Relaxed(cost, np.array(solution.col_value), np.array(solution.row_dual))

    def solve(
        self, seconds: float, *, branches: int, gap: float = 0, start: Iterable[float] = ()
    ) -> Integral:
        """Solve in whole numbers. Unlike the time, a limit on branches gives the same each run."""
        columns = np.arange(self._highs.getNumCol(), dtype=np.int32)
        self._highs.changeColsIntegrality(len(columns), columns, np.ones(len(columns), np.uint8))
        self._set(mip_max_nodes=branches, mip_rel_gap=gap, mip_abs_gap=0.0)
        # These take longer than the whole search of a small program.
        self._set(mip_heuristic_run_feasibility_jump=False, mip_allow_restart=False)
        if len(known := np.array(list(start), float)):
            self._highs.setSolution(len(columns), columns, known)
        self._run(seconds)
        solution = self._highs.getSolution()
        amounts = np.rint(solution.col_value).astype(np.int64) if solution.value_valid else None
        return Integral(amounts, self._highs.getInfo().mip_dual_bound)

    def _run(self, seconds: float) -> None:
        # Its limit counts the time of all earlier runs too.
        self._set(time_limit=self._highs.getRunTime() + max(seconds, 0.0))
        self._highs.run()

    def _set(self, **options: float) -> None:
        for name, value in options.items():
            self._highs.setOptionValue(name, value)
