"""Which repair to start: only one whose replacement would get a better node, or a new one."""

from collections.abc import Hashable, Iterable
from dataclasses import replace
from datetime import datetime
from itertools import islice

from moorage.apis.core import Pod
from moorage.apis.labels import HOSTNAME
from moorage.rules.disruption.command import Candidate, Command, Strategy
from moorage.rules.disruption.drift import DriftDetector, needs_new_spec
from moorage.rules.disruption.evict_first import may_evict_first
from moorage.rules.disruption.improvement import cures, keeps_spread
from moorage.rules.disruption.records import DisruptionReason
from moorage.rules.disruption.release import as_released
from moorage.rules.disruption.surge import why_no_surge
from moorage.rules.pod_summary import PodSummary, summarize
from moorage.rules.policy.component import Policy
from moorage.rules.scheduling.fit import SchedulerChecks
from moorage.rules.scheduling.inter_pod import may_block_itself, peer_selectors
from moorage.rules.scheduling.matching import selected_keys
from moorage.rules.scheduling.simulate import extender_cycle
from moorage.rules.scheduling.spread import hard_spread
from moorage.rules.spot import signals
from moorage.rules.spot.architecture import Architectures, architectures_of
from moorage.rules.spot.autoscaling.autoscaler import autoscaler_of, has_no_spare_zone
from moorage.rules.spot.autoscaling.capacity_label import KNOWN_KEYS
from moorage.rules.spot.autoscaling.instance_types import has_spot_types
from moorage.rules.spot.autoscaling.pinning import is_pinned_off_spot
from moorage.rules.spot.facts import NodeFacts
from moorage.rules.spot.placement import SchedulingCycle
from moorage.rules.spot.skew import Skew
from moorage.rules.state import ClusterState, group_of

_ANY_ALLOWED_NODE_HELPS = (DisruptionReason.RULE, DisruptionReason.SPLIT)
# Of on-demand nodes with equal facts, enough that one without a sibling is among them.
_MOST_ALIKE = 32


class RepairPlanner:
    """Plans for one controller's pods, by scheduling its next pod on a fork of the state.

    `replacement` is that pod as a server-side dry run returned it.
    """

    def __init__(
        self, replacement: Pod, policy: Policy, state: ClusterState, now: datetime
    ) -> None:
        # Another scheduler may call the extender too. If it does not, the repair is rolled back.
        self._replacement = replace(summarize(replacement), scheduler_name=state.scheduler_name)
        self._policy = policy
        self._state = state.fork()
        self._now = now
        self._fitting: dict[bool, list[str]] = {}
        self._autoscaler = autoscaler_of(state)

    def plan(self, candidates: Iterable[Candidate]) -> Command | None:
        """Return a command for the first candidate that a repair would help.

        A pod is evicted first only where the policy allows that and replacing first would not do.
        """
        # Pods with the same cause on nodes with the same facts get the same answer.
        facts = self._state.facts
        distinct: dict[Hashable, Candidate] = {}
        for each in candidates:
            distinct.setdefault((each.cause, facts.get(each.pod.node_name), each.pod.claims), each)
        for strategy in (Strategy.REPLACE_FIRST, Strategy.AT_ONCE):
            for candidate in distinct.values():
                if self._is_allowed(candidate.pod, strategy) and (
                    command := self._try(candidate, strategy)
                ):
                    return command
        return None

    def _is_allowed(self, pod: PodSummary, strategy: Strategy) -> bool:
        may_surge = not why_no_surge(pod, self._state)
        if strategy == Strategy.REPLACE_FIRST:
            return may_surge
        # Room is never a reason: evicting a pod to reuse its own room would gain nothing.
        is_in_the_way = may_block_itself(self._replacement.spec) or bool(pod.host_ports)
        return may_evict_first(pod, self._policy, self._state) and (is_in_the_way or not may_surge)

    def _try(self, candidate: Candidate, strategy: Strategy) -> Command | None:
        pod, state = candidate.pod, self._state
        self._replacement = replace(self._replacement, claims=pod.claims)
        kept = architectures_of(self._replacement, self._policy, state)
        if strategy == Strategy.REPLACE_FIRST:
            state.put_pod(as_released(pod))
        else:
            state.remove_pod(pod.key)
        is_particular = strategy == Strategy.AT_ONCE or pod.claims
        if is_particular or peer_selectors(self._replacement.spec):
            self._fitting.clear()
        cycle = extender_cycle(self._replacement, state, self._now)
        command = None
        if cycle and self._would_help(candidate, cycle, kept):
            command = Command(candidate, self._required(candidate, cycle), strategy=strategy)
        state.put_pod(pod)
        return command

    def _would_help(
        self, candidate: Candidate, cycle: SchedulingCycle, kept: Architectures
    ) -> bool:
        facts = self._state.facts
        offered = cycle.choose([n for n in self._with_room(cycle) if kept.include(facts[n])])
        better = [self._is_better(candidate, each, cycle) for each in offered.nodes]
        if better and all(better) and not self._would_split(candidate, offered.names):
            return not self._would_concentrate(candidate, offered.names)
        # An autoscaler adds no node while a spot node has room, even one that is at risk.
        has_poor_room = any(map(self._is_last_resort, offered.nodes))
        may_get_node = not has_poor_room or candidate.cause == DisruptionReason.FLOOR
        return may_get_node and self._is_worth_a_node(candidate, cycle)

    def _with_room(self, cycle: SchedulingCycle) -> list[str]:
        """Return the allowed nodes that have room, which differ if the pod is needed for the floor.

        Of spot nodes with equal facts one is enough, unless other pods on them make a difference.
        """
        if (for_floor := cycle.short_of_floor) not in self._fitting:
            fits = SchedulerChecks(self._replacement, self._state).passes
            groups = cycle.allowed(self._state.nodes).nodes.items()
            most = None if self._policy.dependents or hard_spread(self._replacement.spec) else 1
            self._fitting[for_floor] = [
                name
                for facts, names in groups
                for name in islice(filter(fits, names), most if facts.spot else _MOST_ALIKE)
            ]
        return self._fitting[for_floor]

    def _would_concentrate(self, candidate: Candidate, nodes: list[str]) -> bool:
        """Return whether the pods would be spread worse, over a hard constraint or on demand."""
        old, state = candidate.pod.node_name, self._state
        if old not in state.facts:
            return False
        skew = Skew(self._replacement, state)
        if not all(keeps_spread(candidate.cause, skew, old, name) for name in nodes):
            return True
        # A pod that only predates its policy is better left alone than put beside a sibling.
        is_optional = candidate.cause == DisruptionReason.OUTDATED and not (
            state.facts[old].spot or needs_new_spec(candidate.pod, self._policy)
        )
        siblings = state.counts(group_of(candidate.pod)).on_demand_nodes
        return is_optional and any(siblings[name] > siblings[old] for name in nodes)

    def _would_split(self, candidate: Candidate, nodes: list[str]) -> bool:
        """Return whether the pod would leave a partner, which only a broken rule is worth."""
        drift = DriftDetector(self._policy, self._state)
        return candidate.cause != DisruptionReason.RULE and any(map(drift.missed_on, nodes))

    def _is_better(self, candidate: Candidate, node: NodeFacts, cycle: SchedulingCycle) -> bool:
        if candidate.cause in _ANY_ALLOWED_NODE_HELPS or not candidate.pod.node_name:
            return True
        if self._is_last_resort(node):
            return False
        if candidate.cause not in (DisruptionReason.OUTDATED, DisruptionReason.SKEW):
            return cures(candidate.cause, node, self._state.counts(group_of(candidate.pod)).pools)
        if not cycle.short_of_floor:
            must_move = candidate.cause == DisruptionReason.SKEW
            return node.spot or must_move or needs_new_spec(candidate.pod, self._policy)
        # Never at the cost of the floor.
        current = self._state.facts.get(candidate.pod.node_name)
        return not node.spot or current is None or current.spot

    def _is_last_resort(self, node: NodeFacts) -> bool:
        interrupted = self._state.recently_interrupted(self._now)
        return bool(node.at_risk) or (node.spot and node.pool in interrupted)

    def _is_worth_a_node(self, candidate: Candidate, cycle: SchedulingCycle) -> bool:
        """Return whether a new node would help. It is empty, so it cannot fix affinity."""
        if self._autoscaler is None or self._policy.affinity_targets or self._policy.partners:
            return False
        if candidate.pod.node_name and has_no_spare_zone(
            self._replacement, self._state, self._autoscaler
        ):
            return False
        if candidate.cause == DisruptionReason.RULE or not candidate.pod.node_name:
            return True
        if candidate.cause == DisruptionReason.SKEW:
            # One more node is one more domain of a spread over nodes.
            keys = {each.topology_key for each in hard_spread(self._replacement.spec)}
            return HOSTNAME not in keys
        if candidate.cause == DisruptionReason.OUTDATED and needs_new_spec(
            candidate.pod, self._policy
        ):
            return True
        is_for_floor = self._required(candidate, cycle) == signals.ON_DEMAND
        has_types = is_for_floor or (
            has_spot_types(self._policy, self._state)
            and not is_pinned_off_spot(self._replacement.spec, self._state)
        )
        return has_types and self._can_steer(candidate)

    def _required(self, candidate: Candidate, cycle: SchedulingCycle) -> str:
        """Return the capacity type that the repair is for, or nothing if any will do."""
        any_will_do = candidate.cause in (*_ANY_ALLOWED_NODE_HELPS, DisruptionReason.SKEW)
        if any_will_do or not self._can_steer(candidate):
            return ""
        if candidate.cause == DisruptionReason.FLOOR or (
            candidate.cause == DisruptionReason.OUTDATED and cycle.short_of_floor
        ):
            return signals.ON_DEMAND
        if candidate.cause != DisruptionReason.OUTDATED:
            return signals.SPOT
        current = self._state.facts.get(candidate.pod.node_name)
        # A pod that has to change anyway may fall back, unless that would take it off spot.
        may_fall_back = needs_new_spec(candidate.pod, self._policy) and not (
            current and current.spot
        )
        return "" if may_fall_back else signals.SPOT

    def _can_steer(self, candidate: Candidate) -> bool:
        """Return whether a slot decides the replacement's capacity type, not its own selectors."""
        if self._autoscaler is None or not candidate.pod.node_name:
            return False
        own = selected_keys(self._replacement.spec)
        return own.isdisjoint({self._autoscaler.label.key, *KNOWN_KEYS})
