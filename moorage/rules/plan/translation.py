"""Translates demands and offerings into a packing problem, and a packing back into pods."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal

import numpy as np

from moorage.errors import MoorageError
from moorage.rules.packing.problem import NO_POOL, UNLIMITED, Bools, Floats, Packing, Problem
from moorage.rules.plan.demands import Demand
from moorage.rules.plan.offerings import Offerings
from moorage.rules.pod_summary import PodSummary
from moorage.rules.requests import ONE_POD, Requests
from moorage.rules.spot.placement import most_in_one_pool

_BASIC = ("cpu", "memory", "pods")
_NETWORK = "network"
# The search holds a cell for each offering and group, and one for each pair of groups.
_MOST_GROUPS, _MOST_CELLS = 10_000, 100_000_000
# The owner of the groups that have no limit of their own.
_UNRESTRICTED = 0

# Pods that go on a node together. Most are one pod.
Unit = tuple[PodSummary, ...]


class Capacity:
    """The room that DaemonSets leave on each offering, and the sizes of pods in the same units."""

    def __init__(
        self, offerings: Offerings, daemons: Sequence[PodSummary], demands: Sequence[Demand]
    ) -> None:
        asked = {name for each in demands for name in each.replicas.sample.requests}
        networked = any(each.policy and each.policy.network_gbps for each in demands)
        others = sorted(asked - {*_BASIC, "ephemeral-storage"})
        self.resources = (*_BASIC, *others, *[_NETWORK] * networked)
        by_facts = {
            facts: self._vector(
                {**dict(facts.allocatable), _NETWORK: facts.network_gbps or Decimal()}
            )
            for facts in {each.facts for each in offerings}
        }
        rooms = np.array([by_facts[each.facts] for each in offerings])
        for daemon in daemons:
            rooms -= np.outer(
                offerings.selected_by(daemon), self._vector({**daemon.requests, **ONE_POD})
            )
        # A DaemonSet that asks for a device does not run where there is none.
        self.has_room = (rooms[:, : len(_BASIC)] > 0).all(axis=1)
        self.rooms = np.maximum(rooms, 0)

    def size_of(self, demand: Demand) -> Floats:
        network = Decimal(demand.policy.network_gbps if demand.policy else 0)
        return self._vector({**demand.replicas.sample.requests, **ONE_POD, _NETWORK: network})

    def fits(self, demand: Demand) -> Bools:
        return np.asarray((self.rooms >= self.size_of(demand)).all(axis=1) & self.has_room)

    def _vector(self, amounts: Requests) -> Floats:
        scales = {"cpu": 1000, _NETWORK: 1000}
        whole = (math.ceil(amounts.get(name, 0) * scales.get(name, 1)) for name in self.resources)
        return np.array(list(whole), dtype=np.float64)


@dataclass
class _Group:
    units: list[Unit]
    size: Floats
    allowed: Bools
    owner: int
    most_in_pool: int


class Translation:
    def __init__(self, demands: Sequence[Demand], offerings: Offerings, capacity: Capacity) -> None:
        self._offerings, self._capacity = offerings, capacity
        pools = {each.facts.pool: None for each in offerings if each.facts.spot}
        numbers = {pool: number for number, pool in enumerate(pools, NO_POOL + 1)}
        self._pools = np.array(
            [numbers[e.facts.pool] if e.facts.spot else NO_POOL for e in offerings]
        )
        rivals = {rival for each in demands for rival in each.apart}
        self._owners: list[list[Demand]] = [[]]
        groups: dict[object, _Group] = {}
        for joined in _joined(demands):
            is_limited = any(
                e.apart or e in rivals or e.most_in_zone or e.most_on_node < len(e.replicas.pods)
                for e in joined
            )
            self._owners += [joined] * is_limited
            for group in self._groups_of(
                joined, len(self._owners) - 1 if is_limited else _UNRESTRICTED
            ):
                is_plain = not is_limited and group.most_in_pool == UNLIMITED
                key = (group.size.tobytes(), group.allowed.tobytes()) if is_plain else len(groups)
                if (equal := groups.setdefault(key, group)) is not group:
                    equal.units += group.units
            if len(groups) > _MOST_GROUPS or len(groups) * len(offerings) > _MOST_CELLS:
                raise MoorageError(
                    f"more than {len(groups):,} kinds of pod on {len(offerings):,} offerings are "
                    "too many; plan one namespace with -n, or fewer types with --instance-type"
                )
        self._groups = list(groups.values())
        self.problem = self._problem()

    def nodes_of(self, packing: Packing) -> Iterator[tuple[int, list[PodSummary]]]:
        """Yield each node's offering and pods."""
        waiting = [iter(group.units) for group in self._groups]
        for offering, pods in sorted(packing.nodes):
            units = (next(waiting[group]) for group, count in pods for _ in range(count))
            yield offering, [pod for unit in list(units) for pod in unit]

    def _groups_of(self, joined: Sequence[Demand], owner: int) -> Iterator[_Group]:
        """Yield the groups of owners that share nodes. The first units hold the floors."""
        targets = [len(t.replicas.pods) if t is not e else 1 for e in joined for t in e.joins]
        count = min(targets, default=len(joined[0].replicas.pods))
        floors = {each: each.floor for each in joined}
        sizes = {each: self._capacity.size_of(each) for each in joined}
        alike: dict[object, _Group] = {}
        for number in range(count):
            shares = {each: each.replicas.pods[number::count] for each in joined}
            shares = {each: pods for each, pods in shares.items() if pods}
            is_floor = any(floors[each] > 0 for each in shares)
            masks = [each.for_floor if is_floor else each.allowed for each in shares]
            for each, pods in shares.items():
                floors[each] -= len(pods)
                masks += [each.reaching[pod.uid] for pod in pods if pod.uid in each.reaching]
            key = (*map(len, shares.values()), *map(id, shares), *map(id, masks))
            if key not in alike:
                size = np.sum([sizes[each] * len(pods) for each, pods in shares.items()], axis=0)
                allowed = np.logical_and.reduce([*masks, self._capacity.has_room])
                alike[key] = _Group([], size, allowed, owner, UNLIMITED)
            alike[key].units.append(tuple(pod for pods in shares.values() for pod in pods))
        on_spot = [each for each in alike.values() if (each.allowed & self._offerings.spot).any()]
        most = most_in_one_pool(sum(len(each.units) for each in on_spot))
        for group in on_spot if any(each.policy for each in joined) else ():
            fits = (self._capacity.rooms >= group.size).all(axis=1)
            pools = self._pools[group.allowed & fits & self._offerings.spot]
            # With one pool to choose from, there is nothing to spread over.
            if most < len(group.units) and len(pools) and pools.min() < pools.max():
                group.most_in_pool = most
        yield from alike.values()

    def _problem(self) -> Problem:
        groups, owners, offerings = self._groups, self._owners, self._offerings
        number_of = {each: number for number, joined in enumerate(owners) for each in joined}
        apart = np.zeros((len(owners), len(owners)), dtype=bool)
        most_in_zone = np.full((len(offerings.zones), len(owners)), UNLIMITED)
        for demand, number in number_of.items():
            for other in {number_of[each] for each in demand.apart} - {number}:
                apart[number, other] = apart[other, number] = True
            if demand.most_in_zone:
                np.minimum(
                    most_in_zone[:, number], demand.most_in_zone, out=most_in_zone[:, number]
                )
        return Problem(
            prices=np.array([float(each.price) for each in offerings]),
            pools=self._pools,
            zones=offerings.zones.argmax(axis=0),
            rooms=self._capacity.rooms,
            counts=np.array([len(each.units) for each in groups]),
            most_in_pool=np.array([each.most_in_pool for each in groups]),
            owners=np.array([each.owner for each in groups]),
            sizes=np.array([each.size for each in groups]),
            allowed=np.array([each.allowed for each in groups]).T.copy(),
            most_on_node=np.array(
                [min((e.most_on_node for e in own), default=UNLIMITED) for own in owners]
            ),
            most_in_zone=most_in_zone,
            apart=apart,
        )


def _joined(demands: Sequence[Demand]) -> Iterable[list[Demand]]:
    """Return the sets of owners that affinity ties to the same nodes. Most are one owner."""
    root = {each: each for each in demands}

    def root_of(demand: Demand) -> Demand:
        return demand if root[demand] is demand else root_of(root[demand])

    for each in demands:
        for target in each.joins:
            root[root_of(each)] = root_of(target)
    sets: dict[Demand, list[Demand]] = defaultdict(list)
    for each in demands:
        sets[root_of(each)].append(each)
    return sets.values()
