"""A lower bound for any size of problem: its cost if pods and nodes could be cut into parts."""

from typing import NamedTuple

import numpy as np

from moorage.rules.packing.dominance import unbeaten
from moorage.rules.packing.highs import Program
from moorage.rules.packing.problem import Floats, Ints, Problem


class Estimate(NamedTuple):
    bound: float
    # What one pod of each group adds to the cost.
    values: Floats


def fractional_bound(problem: Problem, offerings: Ints, seconds: float) -> Estimate:
    """Return the bound over these offerings, or a weaker one if the time runs out."""
    per_dollar = problem.rooms[offerings] / problem.prices[offerings, None]
    best = unbeaten(np.ones(len(offerings)), per_dollar, problem.allowed[offerings])
    per_dollar, allowed = per_dollar[best], problem.allowed[offerings[best]]
    shapes, shape_of = np.unique(np.hstack([problem.sizes, allowed.T]), axis=0, return_inverse=True)
    resources = problem.sizes.shape[1]
    sizes, accepts = shapes[:, :resources], shapes[:, resources:].T > 0
    counts = np.bincount(shape_of, problem.counts)
    # By offering, shape and resource: the dollars' worth of the offering that one pod needs.
    with np.errstate(divide="ignore", invalid="ignore"):
        needs = np.where(sizes > 0, sizes / per_dollar[:, None], 0)
    needs[~accepts] = np.inf
    program = Program()
    for count in counts:
        program.add_row(least=count)
    for own in needs:
        rows = [program.add_row(most=0) for _ in range(resources)]
        program.add_column(1, dict.fromkeys(rows, -1))
        for shape in np.flatnonzero(np.isfinite(own).all(axis=1)).tolist():
            program.add_column(0, {shape: 1, **dict(zip(rows, own[shape], strict=True))})
    if solved := program.relax(seconds):
        return Estimate(solved.cost, solved.duals[shape_of])
    by_resource = np.nan_to_num(needs.min(axis=0), posinf=0)
    return Estimate(float((counts @ by_resource).max()), by_resource.max(axis=1)[shape_of])
