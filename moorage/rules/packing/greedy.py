"""Completes a packing node by node, and improves one by repacking a few nodes at a time."""

import numpy as np

from moorage.rules.packing.filling import as_node, fill
from moorage.rules.packing.problem import Floats, Ints, PackedNode, Packing, SecondsLeft

# How many offerings and groups one node is chosen from, unless there are only a few of either.
_CHOICES, _GROUPS = 4000, 96


def complete(packing: Packing, offerings: Ints, values: Floats) -> None:
    """Buy nodes until no more pods can be placed, each time the one that is worth most a dollar."""
    problem = packing.problem
    # An offering is worth less as pods run out, so only those that were best are tried again.
    worth, hopeless = np.full(len(offerings), np.inf), np.zeros(len(packing.left), dtype=bool)
    while len(waiting := np.flatnonzero((packing.left > 0) & ~hopeless)):
        groups = _sample(waiting, values)
        untried, best, best_worth = np.ones(len(offerings), dtype=bool), None, 0.0
        while untried.any() and (best is None or worth[untried].max() > best_worth):
            order = np.argsort(-worth, kind="stable")
            tried = order[untried[order]][: _CHOICES // len(groups)]
            own, untried[tried] = offerings[tried], False
            most = packing.allowance(own, groups)
            own_values = np.broadcast_to(values[groups], most.shape)
            taken = fill(problem, groups, problem.rooms[own], own_values, most)
            worth[tried] = taken @ values[groups] / problem.prices[own]
            if worth[tried].max() > best_worth:
                top = worth[tried].argmax()
                best, best_worth = as_node(own[top], groups, taken[top]), worth[tried][top]
        if best is None:
            hopeless[groups] = True
            continue
        packing.add(best)
        while packing.trimmed(best) == best:
            packing.add(best)


def shrink(packing: Packing, offerings: Ints, nodes: list[PackedNode]) -> None:
    """Move the pods of each of these nodes to the cheapest offering that takes them all."""
    problem = packing.problem
    for node in nodes:
        packing.remove(node)
        groups, counts = np.array(node.pods).T
        cheaper = offerings[problem.prices[offerings] < problem.prices[node.offering]]
        roomy = cheaper[(problem.rooms[cheaper] >= problem.used_by(node)).all(axis=1)]
        takers = roomy[(packing.allowance(roomy, groups) >= counts).all(axis=1)]
        by_price = takers[np.argsort(problem.prices[takers], kind="stable")].tolist()
        moved = (node._replace(offering=each) for each in by_price)
        packing.add(next((each for each in moved if packing.trimmed(each) == each), node))


def improve(
    packing: Packing, offerings: Ints, values: Floats, rounds: int, seconds_left: SecondsLeft
) -> tuple[Packing, list[PackedNode]]:
    """Return a packing that is no worse, and every node that was tried on the way."""
    dice, prices = np.random.default_rng(0), packing.problem.prices
    seen = dict.fromkeys(packing.nodes)
    for _ in range(rounds):
        if seconds_left() <= 0 or not packing.nodes:
            break
        trial = packing.copy()
        # A node is the likelier to be given up, the more of its price is wasted.
        own = np.array([prices[node.offering] for node in trial.nodes])
        used = [sum(values[group] * count for group, count in node.pods) for node in trial.nodes]
        waste = np.maximum(own - used, 0) + own / 100
        size = min(int(dice.integers(1, 5)), len(own))
        for index in dice.choice(len(own), size, replace=False, p=waste / waste.sum()):
            trial.remove(packing.nodes[index])
        _top_up(trial, values)
        kept = len(trial.nodes)
        complete(trial, offerings, values * dice.uniform(0.7, 1.3, len(values)))
        shrink(trial, offerings, trial.nodes[kept:])
        seen |= dict.fromkeys(trial.nodes)
        packing = trial if trial.rank[:2] <= packing.rank[:2] else packing
    return packing, list(seen)


def _top_up(packing: Packing, values: Floats) -> None:
    """Put waiting pods into the room that the nodes have left."""
    problem = packing.problem
    groups = _sample(np.flatnonzero(packing.left), values)
    smallest = problem.sizes[groups].min(axis=0)
    for node in packing.nodes.copy():
        room = problem.rooms[node.offering] - problem.used_by(node)
        if (room >= smallest).all():
            most = packing.allowance(np.array([node.offering]), groups)
            (taken,) = fill(problem, groups, room[None], values[None, groups], most)
            pods = dict(node.pods)
            for group, count in as_node(node.offering, groups, taken).pods:
                pods[group] = pods.get(group, 0) + count
            if taken.any():
                packing.remove(node)
                fuller = PackedNode(node.offering, tuple(sorted(pods.items())))
                packing.add(fuller if packing.trimmed(fuller) == fuller else node)


def _sample(groups: Ints, values: Floats) -> Ints:
    """Return all of a few groups, and of many an even sample from the dearest to the cheapest."""
    ordered = groups[np.argsort(-values[groups], kind="stable")]
    return ordered[:: -(-len(groups) // _GROUPS)]
