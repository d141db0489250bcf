"""The search against an exhaustive one, and the rules that every packing keeps."""

import math
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

from moorage.rules.packing import search
from moorage.rules.packing.dominance import worth_buying
from moorage.rules.packing.problem import NO_POOL, UNLIMITED, Problem
from moorage.rules.packing.search import solve


def plenty():
    return 600


def drawn(seed, *, offerings=5, groups=3, most=3):
    dice = np.random.default_rng(seed)
    cores = dice.choice([2, 4, 8], offerings)
    rooms = np.column_stack(
        [cores, cores * dice.choice([2, 4], offerings), dice.choice([3, 20], offerings)]
    )
    spot = dice.random(offerings) < 0.6
    counts = dice.integers(1, most + 1, groups)
    owners = np.minimum(np.arange(groups), dice.integers(1, groups + 1, groups))
    apart = np.triu(dice.random((groups, groups)) < 0.15, 1)
    return Problem(
        prices=(cores * dice.uniform(0.8, 1.2, offerings) * np.where(spot, 0.3, 1)).round(3),
        pools=np.where(spot, np.arange(offerings) + 1, NO_POOL),
        zones=dice.integers(0, 2, offerings),
        rooms=rooms.astype(float),
        counts=counts,
        most_in_pool=np.where(dice.random(groups) < 0.6, (counts + 1) // 2, UNLIMITED),
        owners=owners,
        sizes=np.column_stack(
            [dice.integers(0, 4, groups), dice.integers(1, 7, groups), np.ones(groups)]
        ),
        allowed=dice.random((offerings, groups)) < 0.85,
        most_on_node=dice.choice([1, 2, UNLIMITED, UNLIMITED], groups),
        most_in_zone=dice.choice([2, UNLIMITED, UNLIMITED], (2, groups)),
        apart=apart | apart.T,
    )


def keeps_rules(problem, nodes):
    """`nodes` has each node's offering, and the group of each of its pods."""
    in_pool, in_zone = Counter(), Counter()
    for offering, pods in nodes:
        owners = Counter(problem.owners[pods].tolist())
        if (
            (problem.sizes[pods].sum(axis=0) > problem.rooms[offering]).any()
            or not problem.allowed[offering, pods].all()
            or any(count > problem.most_on_node[owner] for owner, count in owners.items())
            or any(problem.apart[one, other] for one in owners for other in owners)
        ):
            return False
        in_zone.update((problem.zones[offering], owner) for owner in owners.elements())
        in_pool.update((problem.pools[offering], g) for g in pods if problem.pools[offering])
    return all(n <= problem.most_in_pool[g] for (_, g), n in in_pool.items()) and all(
        n <= problem.most_in_zone[place] for place, n in in_zone.items()
    )


def exhaustive(problem):
    """The least cost over every way to put each pod on a node so far, or on a new one."""
    pods, best = np.repeat(np.arange(len(problem.counts)), problem.counts).tolist(), math.inf

    def place(done, nodes):
        nonlocal best
        cost = sum(problem.prices[offering] for offering, _ in nodes)
        if cost >= best or not keeps_rules(problem, nodes):
            return
        if done == len(pods):
            best = cost
            return
        for at, (offering, own) in enumerate(nodes):
            place(done + 1, [*nodes[:at], (offering, [*own, pods[done]]), *nodes[at + 1 :]])
        for offering in range(len(problem.prices)):
            place(done + 1, [*nodes, (offering, [pods[done]])])

    place(0, [])
    return best


def assert_sound(problem, packing):
    nodes = [(n.offering, [g for g, count in n.pods for _ in range(count)]) for n in packing.nodes]
    assert keeps_rules(problem, nodes)
    placed = np.bincount([g for _, pods in nodes for g in pods], minlength=len(problem.counts))
    assert (placed + packing.left == problem.counts).all() and (packing.left >= 0).all()


@pytest.mark.parametrize("seed", range(60))
def test_a_small_case_is_solved_exactly(seed, monkeypatch):
    problem = drawn(seed, offerings=4, most=2 + (seed % 4 == 0))
    best, (packing, bound) = exhaustive(problem), solve(problem, plenty)
    assert_sound(problem, packing)
    if best == math.inf:
        assert packing.left.any()
        return
    assert (packing.cost, bound) == (pytest.approx(best), pytest.approx(best))
    # The steps that a large case takes prove no more than is true.
    monkeypatch.setattr(search, "_MOST_FILLINGS", 0)
    monkeypatch.setattr(search.Columns, "whole_nodes", lambda _, start, **__: (start, 0))
    bounds = []
    packing, _ = solve(problem, plenty, report=lambda _cost, bound: bounds.append(bound))
    assert_sound(problem, packing)
    assert packing.left.any() or max(bounds) <= best + 1e-6


@pytest.mark.parametrize("seed", range(2))
def test_a_larger_case_keeps_every_rule_and_gives_the_same_answer_twice(seed):
    problem = drawn(seed, offerings=20, groups=8, most=12)
    problem = replace(problem, most_in_zone=np.full((2, 8), UNLIMITED))
    (packing, bound), again = solve(problem, plenty), solve(problem, plenty)
    assert_sound(problem, packing)
    assert not packing.left.any()
    assert bound <= packing.cost <= 1.15 * bound
    assert (packing.nodes, bound) == (again.packing.nodes, again.bound)


def test_with_no_time_it_still_places_every_pod_and_bounds_the_cost():
    problem = replace(
        drawn(1, offerings=20, groups=8, most=12), most_in_zone=np.full((2, 8), UNLIMITED)
    )
    packing, bound = solve(problem, lambda: 0)
    assert_sound(problem, packing)
    assert not packing.left.any()
    assert 0 < bound <= solve(problem, plenty).packing.cost


def test_a_dearer_spot_offering_is_kept_only_as_a_second_pool():
    problem = replace(
        drawn(0, offerings=4, groups=1),
        prices=np.array([1.0, 2, 3, 4]),
        pools=np.arange(4) + 1,
        zones=np.zeros(4, dtype=int),
        rooms=np.array([[4.0, 8, 9], [4, 8, 9], [4, 8, 9], [8, 8, 9]]),
        allowed=np.ones((4, 1), dtype=bool),
        counts=np.array([4]),
    )
    assert worth_buying(replace(problem, most_in_pool=np.array([4]))).tolist() == [0, 3]
    assert worth_buying(replace(problem, most_in_pool=np.array([2]))).tolist() == [0, 1, 3]
