"""Searches a small problem node by node, since rounding a few nodes wastes a large share."""

from collections.abc import Iterator
from heapq import heappop, heappush

from moorage.rules.packing.columns import Columns
from moorage.rules.packing.problem import Ints, PackedNode, Packing, SecondsLeft

_CHOICES = 3
_ROUNDS_OF_COLUMNS = 4


def branch(
    root: Columns, best: Packing, offerings: Ints, steps: int, seconds_left: SecondsLeft
) -> Iterator[Packing]:
    """Yield ever cheaper packings. The nodes that it meets are added to `root`.

    It buys one node of the fractional solution and solves again for the other pods. Packings
    that depart least from the first choice at each step are tried first.
    """
    prices, cost = best.problem.prices, best.cost
    waiting: list[tuple[int, int, Packing, list[PackedNode]]] = [(0, 0, Packing(best.problem), [])]
    for step in range(steps):
        if not waiting or seconds_left() <= 0:
            return
        departures, _, packing, known = heappop(waiting)
        columns = Columns(packing, seconds_left) if known else root
        if known:
            columns.add(known)
            columns.generate(offerings, _ROUNDS_OF_COLUMNS)
        # The dearest nodes decide most, and small ones can fill in around them.
        amounts = dict(columns.fractions())
        nodes = sorted(amounts, key=lambda node: -prices[node.offering] * min(amounts[node], 1))
        root.add(nodes)
        if packing.cost + columns.cost >= cost - 1e-9:
            continue
        for rank, node in enumerate(nodes[:_CHOICES]):
            child = packing.copy()
            child.add(node)
            if child.left.any():
                heappush(waiting, (departures + rank, -_CHOICES * step - rank, child, nodes))
            elif child.cost < cost:
                cost = child.cost
                yield child
