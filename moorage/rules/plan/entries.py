"""Describes a planned fleet, with the other instance types that could stand in for its nodes."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np

from moorage.apis.quantity import format_quantity
from moorage.rules.packing.problem import Bools
from moorage.rules.plan.answer import PlannedEntry
from moorage.rules.plan.demands import Demand
from moorage.rules.plan.offerings import Offerings
from moorage.rules.plan.today import entry_of
from moorage.rules.plan.translation import Capacity

# Karpenter replaces a spot node with a cheaper one only if it has 15 types to choose from.
_SPOT_ALTERNATIVES, _ON_DEMAND_ALTERNATIVES = 15, 3


def entries_of(
    nodes: Iterable[tuple[int, Sequence[Demand]]], offerings: Offerings, capacity: Capacity
) -> tuple[PlannedEntry, ...]:
    """`nodes` has each node's offering, and the owner of each of its pods."""
    by_offering: dict[int, list[Sequence[Demand]]] = defaultdict(list)
    for offering, pods in nodes:
        by_offering[offering].append(pods)
    entries = (_entry(each, own, offerings, capacity) for each, own in by_offering.items())
    return tuple(
        sorted(entries, key=lambda e: (e.capacity_type, e.instance_type, e.zone, str(e.labels)))
    )


def _entry(
    number: int, nodes: Sequence[Sequence[Demand]], offerings: Offerings, capacity: Capacity
) -> PlannedEntry:
    offering, facts = offerings[number], offerings[number].facts
    owners = {demand for pods in nodes for demand in pods}
    sizes = {each: capacity.size_of(each) for each in owners}
    used = [np.sum([sizes[each] for each in pods], axis=0) for pods in nodes if pods]
    needed = np.max(used, axis=0) if used else capacity.rooms[number]
    roomy = (capacity.rooms >= needed).all(axis=1)

    def cheapest(usable: Bools, most: int) -> tuple[str, ...]:
        found = (offerings[each] for each in np.flatnonzero(usable & roomy))
        own = (
            e for e in found if e.group == offering.group and e.facts.pool.zone == facts.pool.zone
        )
        others = (each for each in own if each is not offering)
        return tuple(
            e.facts.pool.instance_type for e in sorted(others, key=lambda e: e.price)[:most]
        )

    on_demand = cheapest(
        np.logical_and.reduce([~offerings.spot, *(each.for_floor for each in owners)]),
        _ON_DEMAND_ALTERNATIVES,
    )
    on_spot = np.logical_and.reduce([offerings.spot, *(each.allowed for each in owners)])
    room = offering.status.allocatable
    return PlannedEntry(
        **vars(entry_of(facts, len(nodes))),
        architecture=facts.architecture,
        allocatable={n: format_quantity(room[n]) for n in room if n != "ephemeral-storage"},
        labels=dict(offering.group.labels),
        taints=offering.taints,
        alternatives=cheapest(on_spot, _SPOT_ALTERNATIVES) if facts.spot else on_demand,
        fallbacks=on_demand if facts.spot else (),
    )
