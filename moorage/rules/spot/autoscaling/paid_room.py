"""Whether an on-demand node stays paid for even if the pods that may run on spot leave it."""

import heapq
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator
from decimal import Decimal
from functools import cached_property
from typing import NamedTuple

from moorage.apis.base import Key
from moorage.apis.labels import SLOT
from moorage.apis.quantity import ZERO
from moorage.rules.disruption.protection import (
    PROTECTING,
    blocks_cluster_autoscaler,
    blocks_karpenter,
    why_not_repaired,
)
from moorage.rules.owners import belongs_to_node
from moorage.rules.pod_summary import PodSummary
from moorage.rules.requests import ONE_POD, Requests, add_to
from moorage.rules.scheduling.fit import lacking
from moorage.rules.spot.autoscaling.autoscaler import NodeAutoscaler, is_consolidated, is_removable
from moorage.rules.spot.autoscaling.slot import slot_in
from moorage.rules.state import ClusterState, group_of

# Cluster Autoscaler's default threshold for a scale-down. A type's next smaller size is half too.
_HALF = Decimal("0.5")
# Few instance families have a size below this.
_SMALLEST_CORES = 2
# Only the emptiest nodes are compared with, which bounds the work in a large cluster.
_NODES_COMPARED, _NODES_TRIED = 16, 3


class _Staying(NamedTuple):
    """The pods that a node would keep."""

    used: Requests
    # The requests of those that would have to move for the node to go, the largest first.
    to_move: list[Requests]
    # Whether one of them forbids the autoscaler to evict it.
    is_blocked: bool


class PaidRoom:
    """Estimates, from requests alone, which on-demand nodes the autoscaler could remove or shrink.

    It caches its answers, so make a new one after the state changes. The pods of the object with
    the key `as_enforced` count as movable while it only observes or places them.
    """

    def __init__(
        self, state: ClusterState, autoscaler: NodeAutoscaler, as_enforced: Key | None = None
    ) -> None:
        self._as_enforced = as_enforced
        self._state = state
        self._autoscaler = autoscaler
        self._stays_paid: dict[str, bool] = {}
        self._staying: dict[str, _Staying] = {}
        self._leaves: dict[Hashable, int] = {}

    def stays_paid(self, node: str) -> bool:
        """Return whether no node would go or shrink if this one's surplus pods moved to spot."""
        if node not in self._stays_paid:
            saves = self._could_shrink(node) or self._could_go(node, self._emptiest)
            rest = [each for each in self._emptiest if each != node]
            makes_room = (
                self._could_go(other, [node, *rest]) and not self._could_go(other, rest)
                for other in rest[:_NODES_TRIED]
            )
            self._stays_paid[node] = not (saves or any(makes_room))
        return self._stays_paid[node]

    @cached_property
    def _emptiest(self) -> list[str]:
        facts = self._state.facts.items()
        on_demand = (name for name, each in facts if not (each.spot or each.leaving))
        return heapq.nsmallest(_NODES_COMPARED, on_demand, key=self._state.fullness)

    def _could_shrink(self, node: str) -> bool:
        """Karpenter also replaces a node with a smaller one."""
        cores = self._state.nodes[node].status.allocatable.get("cpu", ZERO)
        is_large = self._autoscaler.is_karpenter and cores > _SMALLEST_CORES
        return is_large and self._may_be_drained(node) and self._is_half_empty(node)

    def _could_go(self, node: str, onto: Iterable[str]) -> bool:
        """Return whether the node's staying pods fit beside those of the other nodes."""
        nodes = self._state.nodes
        if node not in nodes:
            return False
        moving = self._staying_on(node).to_move
        if not moving:
            return is_removable(node, self._state, self._autoscaler)
        considered = self._autoscaler.is_karpenter or self._is_half_empty(node)
        if not (considered and self._may_be_drained(node)):
            return False
        used = {n: dict(self._staying_on(n).used) for n in onto if n != node and n in nodes}
        for requests in moving:
            host = next((n for n in used if not lacking(requests, nodes[n], used[n])), None)
            if host is None:
                return False
            add_to(used[host], requests)
        return True

    def _may_be_drained(self, node: str) -> bool:
        is_blocked = self._staying_on(node).is_blocked
        return not is_blocked and is_consolidated(node, self._state, self._autoscaler)

    def _is_half_empty(self, node: str) -> bool:
        used, size = self._staying_on(node).used, self._state.nodes[node].status.allocatable
        return all(used.get(n, ZERO) < size.get(n, ZERO) * _HALF for n in ("cpu", "memory"))

    def _staying_on(self, node: str) -> _Staying:
        if node not in self._staying:
            pods = list(self._not_leaving(node))
            used: dict[str, Decimal] = {"pods": Decimal(len(pods))}
            for pod in pods:
                add_to(used, pod.requests)
            to_move: list[Requests] = [
                {**pod.requests, **ONE_POD} for pod in pods if not belongs_to_node(pod)
            ]
            to_move.sort(key=lambda requests: requests.get("cpu", ZERO), reverse=True)
            is_karpenter = self._autoscaler.is_karpenter
            blocks = blocks_karpenter if is_karpenter else blocks_cluster_autoscaler
            self._staying[node] = _Staying(used, to_move, any(map(blocks, pods)))
        return self._staying[node]

    def _not_leaving(self, node: str) -> Iterator[PodSummary]:
        gone = Counter[Hashable]()
        for pod in sorted(self._state.pods_on(node), key=self._most_leaving):
            if pod.active and gone[group_of(pod)] < self._most_leaving(pod):
                gone[group_of(pod)] += 1
            elif pod.active:
                yield pod

    def _most_leaving(self, pod: PodSummary) -> int:
        """Return how many replicas like this one repair could move to spot without the floor."""
        key = (group_of(pod), *map(pod.annotations.get, (SLOT, *PROTECTING)))
        if key not in self._leaves:
            policy, state, self._leaves[key] = self._state.policy_of(pod), self._state, 0
            counts, slot = state.counts(group_of(pod)), slot_in(pod.annotations)
            # Floor slots are the last of a group's on-demand pods to go.
            peers = counts.floor_slots if slot and slot.is_floor else counts.on_demand
            if policy and (policy.mode == "Enforce" or policy.origin.key == self._as_enforced):
                beyond = peers - policy.floor(state.desired(pod))
                if beyond > 0 and not why_not_repaired(pod, policy, state):
                    self._leaves[key] = beyond
        return self._leaves[key]
