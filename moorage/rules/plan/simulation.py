"""Tries a fleet under the scheduler's filters and Moorage's extender, which know every rule."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from random import Random

import numpy as np

from moorage.apis.base import Key
from moorage.rules.packing.problem import SecondsLeft
from moorage.rules.plan.demands import Demand
from moorage.rules.plan.offerings import Offerings
from moorage.rules.plan.reasons import not_met
from moorage.rules.plan.translation import Capacity
from moorage.rules.pod_summary import PodSummary
from moorage.rules.scheduling.fit import SchedulerChecks
from moorage.rules.scheduling.simulate import extender_cycle, simulate
from moorage.rules.spot.placement import most_in_one_pool
from moorage.rules.state import ClusterState

# Small clusters are tried in more orders, up to this many pods in all.
_PODS_IN_ORDERS, _MOST_ORDERS = 400, 12
_PODS_AT_ONCE = 100
_ROUNDS = 8


class OutOfTime(Exception):
    pass


class Fleet:
    """Planned nodes with their DaemonSets' pods, on which other pods can be placed."""

    def __init__(
        self,
        empty: ClusterState,
        offerings: Offerings,
        daemons: Sequence[PodSummary],
        bought: Sequence[int] = (),
    ) -> None:
        self.state = empty.fork()
        # By node, its offering.
        self.nodes: dict[str, int] = {}
        self._offerings, self._daemons = offerings, daemons
        self._runs = [offerings.selected_by(each) for each in daemons]
        self._names = iter(range(2**31))
        for offering in bought:
            self.buy(offering)

    def buy(self, offering: int) -> str:
        name = f"planned-{next(self._names):05}"
        self.nodes[name] = offering
        self.state.put_node(self._offerings[offering].node(name))
        for daemon, runs in zip(self._daemons, self._runs, strict=True):
            if runs[offering]:
                key = Key(daemon.namespace, f"{daemon.name}#{name}")
                self.state.put_pod(replace(daemon, key=key, uid=str(key), node_name=name))
        return name

    def give_up(self, name: str) -> None:
        for pod in list(self.state.pods_on(name)):
            self.state.remove_pod(pod.key)
        self.state.remove_node(name)
        del self.nodes[name]

    def why_not(self, pod: PodSummary, node: str, now: datetime) -> str:
        """Return the rule that keeps the pod off the node, or an empty string."""
        if failure := SchedulerChecks(pod, self.state).failure(node):
            return failure.reason
        cycle = extender_cycle(pod, self.state, now)
        return "a rule of its policy refuses the node" * bool(
            cycle and not cycle.allowed([node]).nodes
        )

    def bind(self, pod: PodSummary, node: str) -> None:
        self.state.put_pod(replace(pod, node_name=node))


class Simulation:
    def __init__(
        self,
        empty: ClusterState,
        offerings: Offerings,
        daemons: Sequence[PodSummary],
        demands: Sequence[Demand],
        capacity: Capacity,
        now: datetime,
    ) -> None:
        self._empty, self._offerings, self._daemons = empty, offerings, daemons
        self._demands, self._capacity, self._now = demands, capacity, now
        self._demand_of = {pod.key: each for each in demands for pod in each.replicas.pods}
        self._by_price = np.argsort([float(each.price) for each in offerings], kind="stable")

    def verified(
        self, nodes: Sequence[tuple[int, list[PodSummary]]], seconds_left: SecondsLeft
    ) -> tuple[Fleet, dict[Key, str]]:
        """Bind each pod where the search put it. Return the fleet, and why pods have no node.

        A pod that is refused there, by a rule that the search does not know, goes elsewhere.
        """
        fleet = Fleet(self._empty, self._offerings, self._daemons, [each for each, _ in nodes])
        waiting = self._by_turns(fleet, nodes)
        while True:
            refused = []
            for pod, node in waiting:
                _check(seconds_left)
                if fleet.why_not(pod, node, self._now):
                    refused.append((pod, node))
                else:
                    fleet.bind(pod, node)
            if len(refused) == len(waiting):
                break
            waiting = refused
        reasons = {}
        for pod, node in waiting:
            _check(seconds_left)
            was_spot = fleet.state.facts[node].spot
            if not self._find_node(fleet, pod, list(fleet.nodes), on_demand=not was_spot):
                reasons[pod.key] = not_met(fleet.why_not(pod, node, self._now))
        for name in list(fleet.nodes):
            if not self._is_used(fleet, name):
                fleet.give_up(name)
        return fleet, reasons

    def spare_nodes(self, fleet: Fleet, seconds_left: SecondsLeft) -> list[int] | None:
        """Return offerings to add so that the scheduler by itself places every pod as it should.

        It takes one pod at a time and never moves one, so it cannot pack as tightly as the search.
        Return None if more nodes do not help.
        """
        placed = [
            [p for p in d.replicas.pods if fleet.state.pods.get(p.key)] for d in self._demands
        ]
        orders, spare = list(_orders(placed)), list[int]()
        # Since the last node was added: how many orders went well, and the nodes that they used.
        passed, used = 0, set[int]()
        for pods in orders * _ROUNDS:
            trial = Fleet(
                self._empty, self._offerings, self._daemons, [*fleet.nodes.values(), *spare]
            )
            old = len(trial.nodes)
            for pod, on_demand in self._misplaced(trial, pods, seconds_left):
                if not self._find_node(trial, pod, list(trial.nodes)[old:], on_demand=on_demand):
                    return None
            if added := list(trial.nodes.values())[old:]:
                spare, passed, used = [*spare, *added], 0, set()
                continue
            names = list(trial.nodes)[len(fleet.nodes) :]
            used.update(at for at, name in enumerate(names) if self._is_used(trial, name))
            if (passed := passed + 1) == len(orders):
                return [spare[at] for at in sorted(used)]
        return None

    def _is_used(self, fleet: Fleet, node: str) -> bool:
        return any(pod.key in self._demand_of for pod in fleet.state.pods_on(node))

    def _by_turns(
        self, fleet: Fleet, nodes: Sequence[tuple[int, list[PodSummary]]]
    ) -> list[tuple[PodSummary, str]]:
        """Order the bindings so that an owner's zones take turns, as a spread requires."""
        seen, turns = Counter[object](), []
        for name, (_, pods) in zip(fleet.nodes, nodes, strict=True):
            for pod in pods:
                seen[place := (self._demand_of[pod.key], fleet.state.facts[name].pool.zone)] += 1
                turns.append((seen[place], pod, name))
        return [(pod, name) for _, pod, name in sorted(turns, key=lambda each: each[0])]

    def _misplaced(
        self, fleet: Fleet, pods: Sequence[PodSummary], seconds_left: SecondsLeft
    ) -> list[tuple[PodSummary, bool]]:
        """Schedule the pods, and unbind those that break a floor or a spread over pools.

        Return the pods that have no node then, each with whether a floor needs it.
        """
        pending: list[PodSummary] = []
        for start in range(0, len(pods), _PODS_AT_ONCE):
            _check(seconds_left)
            batch = pods[start : start + _PODS_AT_ONCE]
            fleet.state, _, left = simulate(fleet.state, batch, self._now)
            pending += left
        fleet.state, _, pending = simulate(fleet.state, pending, self._now)
        misplaced: list[tuple[PodSummary, bool]] = []
        for demand in self._demands:
            own = [pod for each in demand.replicas.pods if (pod := fleet.state.pods.get(each.key))]
            misplaced += self._to_move(demand, own, fleet.state)
        for pod, _ in misplaced:
            fleet.state.remove_pod(pod.key)
        return misplaced

    def _to_move(
        self, demand: Demand, own: Sequence[PodSummary], state: ClusterState
    ) -> Iterator[tuple[PodSummary, bool]]:
        pending = [pod for pod in own if not pod.node_name]
        on_spot = [pod for pod in own if pod.node_name and state.facts[pod.node_name].spot]
        pools = Counter(state.facts[pod.node_name].pool for pod in on_spot)
        for _ in range(demand.floor - (len(own) - len(pending) - len(on_spot))):
            if pending or on_spot:
                yield replace((pending or on_spot).pop(), node_name=""), True
        yield from ((pod, False) for pod in pending)
        for pool, pods in pools.most_common(1) if demand.policy and not demand.joins else ():
            crowded = [pod for pod in on_spot if state.facts[pod.node_name].pool == pool]
            excess = min(pods, len(crowded)) - most_in_one_pool(len(on_spot) + len(pending))
            yield from ((replace(pod, node_name=""), False) for pod in crowded[: max(excess, 0)])

    def _find_node(
        self, fleet: Fleet, pod: PodSummary, nodes: Sequence[str], *, on_demand: bool
    ) -> bool:
        """Bind the pod to one of these nodes, or else to a new one. Return whether it has one."""
        demand, facts = self._demand_of[pod.key], fleet.state.facts
        usable = (demand.for_floor if on_demand else demand.allowed) & self._capacity.fits(demand)
        usable &= demand.reaching.get(pod.uid, True)
        own = (fleet.state.pods.get(each.key) for each in demand.replicas.pods)
        pools = Counter(
            facts[p.node_name].pool for p in own if p and p.node_name and facts[p.node_name].spot
        )
        full = {pool for pool in pools if pools[pool] >= most_in_one_pool(pools.total() + 1)}

        def suits(offering: int) -> bool:
            own = self._offerings[offering].facts
            return bool(usable[offering]) and not (own.spot and own.pool in full)

        for name in nodes:
            if suits(fleet.nodes[name]) and not fleet.why_not(pod, name, self._now):
                fleet.bind(pod, name)
                return True
        zones_tried = set[str]()
        for offering in filter(suits, self._by_price[usable[self._by_price]].tolist()):
            if (zone := self._offerings[offering].facts.pool.zone) not in zones_tried:
                zones_tried.add(zone)
                if not fleet.why_not(pod, name := fleet.buy(offering), self._now):
                    fleet.bind(pod, name)
                    return True
                fleet.give_up(name)
        return False


def _orders(owners: Sequence[Sequence[PodSummary]]) -> Iterator[list[PodSummary]]:
    """Yield the pods by owner, and then shuffled, as when all owners are created at once."""
    pods = [pod for own in owners for pod in own]
    yield pods
    for seed in range(min(_PODS_IN_ORDERS // max(len(pods), 1) + 1, _MOST_ORDERS)):
        dice = Random(seed)
        if seed % 2:
            yield [pod for own in dice.sample(owners, len(owners)) for pod in own]
        else:
            yield dice.sample(pods, len(pods))


def _check(seconds_left: SecondsLeft) -> None:
    if seconds_left() <= 0:
        raise OutOfTime
