"""Finds a node whose pods all fit into room that is already paid for, so that the node can go.

An autoscaler cannot find these moves: a slot keeps its pod to one zone and one capacity type.
"""

import heapq
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from decimal import Decimal
from functools import cached_property
from typing import NamedTuple

from moorage.apis.core import Pod
from moorage.apis.quantity import ZERO
from moorage.rules.disruption.protection import why_protected
from moorage.rules.disruption.records import ConsolidationBackoff
from moorage.rules.owners import belongs_to_node
from moorage.rules.pod_summary import PodSummary, summarize
from moorage.rules.policy.resolution import resolve_policy
from moorage.rules.scheduling.fit import SchedulerChecks
from moorage.rules.scheduling.inter_pod import peer_selectors
from moorage.rules.scheduling.matching import requirement_holds
from moorage.rules.spot.architecture import Architectures, architectures_of
from moorage.rules.spot.autoscaling.autoscaler import NodeAutoscaler, is_consolidated
from moorage.rules.spot.autoscaling.instance_types import allowed_types
from moorage.rules.spot.autoscaling.paid_room import PaidRoom
from moorage.rules.spot.autoscaling.slot import slot_in
from moorage.rules.spot.facts import CapacityPool, NodeFacts
from moorage.rules.spot.node_rules import filter_failure
from moorage.rules.spot.placement import most_in_one_pool
from moorage.rules.spot.ranking import share_of
from moorage.rules.state import ClusterState, group_of

# These two bound the work of one pass in a large cluster.
_MOST_CANDIDATES, _MOST_TARGETS = 16, 64


class Move(NamedTuple):
    pod: PodSummary
    to: str


class Consolidation:
    """Plans the moves that empty a node. It caches, so make a new one after the state changes.

    A pod is moved only once it has been Ready for `ready_for`.
    """

    def __init__(
        self,
        state: ClusterState,
        autoscaler: NodeAutoscaler,
        now: datetime,
        ready_for: timedelta,
    ) -> None:
        self._state = state
        self._label = autoscaler.label
        self._autoscaler = autoscaler
        self._paid_room = PaidRoom(state, autoscaler)
        self._now = now
        self._ready_before = now - ready_for

    def candidates(self) -> Iterator[str]:
        """Yield the nodes that have only movable pods, the emptiest first."""
        found = 0
        for name in sorted(
            self._state.node_infos.keys() & self._state.facts.keys(), key=self._utilization
        ):
            facts = self._state.facts[name]
            if facts.leaving or facts.interrupted or not any(self._residents(name)):
                continue
            is_movable = all(map(self._is_movable, self._residents(name)))
            if is_movable and is_consolidated(name, self._state, self._autoscaler):
                yield name
                if (found := found + 1) == _MOST_CANDIDATES:
                    return

    def pods_on(self, node: str) -> list[PodSummary]:
        """Return the pods that keep the node from being removed, the largest first."""
        pods = self._residents(node)
        return sorted(pods, key=lambda pod: (*_size(pod.requests), pod.name), reverse=True)

    def moves_off(self, node: str, replacements: Mapping[Hashable, Pod]) -> Sequence[Move]:
        """Return a move for each of the node's pods, in order, or none if one has nowhere to go.

        `replacements` has the next pod of each ReplicaSet, by `group_of`.
        """
        if node not in self._state.facts:
            return []
        state, moves = self._state.fork(), []
        targets = [name for name in self._targets if name != node and name in state.facts]
        for pod in self.pods_on(node):
            replacement = replacements.get(group_of(pod))
            # With affinity or spread, a replacement's fit depends on the old pod still being there.
            if replacement is None or peer_selectors(replacement.spec) or not self._is_movable(pod):
                return []
            new, policy = summarize(replacement), state.policy_of(pod)
            kept = architectures_of(new, policy, state) if policy else Architectures()
            state.remove_pod(pod.key)
            fits, counts = SchedulerChecks(new, state).passes, state.counts(group_of(pod))
            suitable = [
                name
                for name in targets
                if fits(name) and kept.include(state.facts[name])
                if self._suits(pod, name, counts.pools)
            ]
            if not suitable:
                return []
            # Spot room first, which floors cannot use anyway, then apart from siblings on demand,
            # and then the tightest fit.
            siblings = counts.on_demand_nodes
            to = min(
                suitable, key=lambda n: (not state.facts[n].spot, siblings[n], _free(n, state), n)
            )
            state.put_pod(replace(pod, node_name=to))
            slot = slot_in(pod.annotations)
            is_surplus = not (state.facts[to].spot or (slot and slot.is_floor))
            # Otherwise repair would send the pod back to spot, and this would move it again.
            if is_surplus and not PaidRoom(state, self._autoscaler).stays_paid(to):
                return []
            moves.append(Move(pod, to))
        return moves

    @cached_property
    def _targets(self) -> list[str]:
        """The nodes that pods may move to. None is empty, so each consolidation frees a node."""
        state, interrupted = self._state, self._state.recently_interrupted(self._now)

        def is_target(name: str, facts: NodeFacts) -> bool:
            is_safe = not (facts.at_risk or (facts.spot and facts.pool in interrupted))
            return is_safe and any(self._residents(name))

        names = (name for name, facts in state.facts.items() if is_target(name, facts))
        return heapq.nsmallest(_MOST_TARGETS, names, key=self._utilization)

    def _residents(self, node: str) -> Iterator[PodSummary]:
        pods = self._state.pods_on(node)
        return (pod for pod in pods if not (pod.terminating or belongs_to_node(pod)))

    def _suits(self, pod: PodSummary, node: str, others: Counter[CapacityPool]) -> bool:
        """Return whether the pod keeps every rule there. `others` counts its spot siblings."""
        facts, labels = self._state.facts[node], self._state.nodes[node].labels
        policy, slot = self._state.policy_of(pod), slot_in(pod.annotations)
        if policy is None or slot is None or filter_failure(facts, policy):
            return False
        wanted = self._label.spot_nodes if facts.spot else self._label.on_demand_nodes
        types = allowed_types(policy, self._state, facts.capacity_type)
        if not (requirement_holds(wanted, labels) and types.admit(facts)):
            return False
        # Until the floor has its slots, any pod on demand may be what keeps it.
        floor = policy.floor(self._state.desired(pod))
        is_on_demand = not self._state.facts[pod.node_name].spot
        if slot.is_floor or (
            is_on_demand and self._state.counts(group_of(pod)).floor_slots < floor
        ):
            return not facts.spot
        if not facts.spot and (policy.waits or not self._paid_room.stays_paid(node)):
            return False
        after = others + Counter({facts.pool: int(facts.spot)})
        # The autoscaler may merge a zone's pools, so pods that are kept to zones count by zone.
        by_domain: dict[Hashable, int] = defaultdict(int)
        for pool, replicas in after.items():
            by_domain[pool.zone if slot.zone else pool] += replicas
        return max(by_domain.values(), default=0) <= most_in_one_pool(after.total())

    def _is_movable(self, pod: PodSummary) -> bool:
        policy, _, may_repair = resolve_policy(pod, self._state)
        slot = slot_in(pod.annotations)
        if not (
            policy and may_repair and slot and slot.capacity_type and pod.active and pod.ready_since
        ):
            return False
        backoff = ConsolidationBackoff.read(pod.annotations)
        if backoff and backoff.until and self._now < backoff.until:
            return False
        is_alone = not (policy.affinity_targets or policy.companions or policy.network_gbps)
        is_due = pod.ready_since <= self._ready_before
        return is_alone and is_due and not why_protected(pod, self._state)

    def _utilization(self, node: str) -> tuple[float, str]:
        """Return the share in use of the node's scarcest resource, and its name to break ties."""
        used = {name: float(amount) for name, amount in self._state.used(node).items()}
        return share_of(self._state.facts[node], used), node


def _free(node: str, state: ClusterState) -> tuple[Decimal, Decimal]:
    size, taken = _size(state.nodes[node].status.allocatable), state.fullness(node)
    return size[0] - taken[0], size[1] - taken[1]


def _size(amounts: Mapping[str, Decimal]) -> tuple[Decimal, Decimal]:
    return amounts.get("cpu", ZERO), amounts.get("memory", ZERO)
