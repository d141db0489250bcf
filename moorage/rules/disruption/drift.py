"""Which of a component's pods need repair and why, whether or not any node has room for that."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

from moorage.apis import labels as label
from moorage.apis.batch import JOB
from moorage.rules.disruption.command import Candidate
from moorage.rules.disruption.protection import PROTECTING, why_not_repaired
from moorage.rules.disruption.records import REQUIRES, Backoff, DisruptionReason
from moorage.rules.owners import belongs_to_node
from moorage.rules.pod_summary import PodSummary
from moorage.rules.policy.component import REVISION, Policy
from moorage.rules.scheduling.spread import hard_spread
from moorage.rules.spot.autoscaling.autoscaler import autoscaler_of
from moorage.rules.spot.autoscaling.instance_types import allowed_types
from moorage.rules.spot.autoscaling.paid_room import PaidRoom
from moorage.rules.spot.autoscaling.slot import slot_in
from moorage.rules.spot.facts import CapacityPool, NodeFacts
from moorage.rules.spot.node_rules import broken_rule, filter_failure
from moorage.rules.spot.placement import most_in_one_pool
from moorage.rules.spot.signals import SPOT
from moorage.rules.spot.skew import broken_spread, describe_skew
from moorage.rules.state import ClusterState, group_of

_CHANGED = "it predates a change to the SpotWorkload"
_WITHDRAWN = "it is on a spot node, and the mode is Withdraw"


@dataclass(frozen=True)
class RepairState:
    """A component's pods that need repair, those being replaced, and its back-off."""

    # At most one for a pod, the most pressing first.
    candidates: Sequence[Candidate]
    # The released pods, of a repair or an evacuation, that wait for their replacements.
    released: Sequence[PodSummary]
    backoff: Backoff | None


def repair_state(policy: Policy, state: ClusterState) -> RepairState:
    """Return which pods need repair. The answer depends on neither the mode nor the time."""
    pods = [pod for pod in state.pods_of(policy) if not pod.terminating]
    recorded = filter(None, (Backoff.read(pod.annotations) for pod in pods))
    backoffs = [each for each in recorded if each.generation == policy.origin.metadata.generation]
    candidates = [] if policy.invalid else DriftDetector(policy, state).candidates()
    latest = max(backoffs, key=lambda each: each.failures, default=None)
    return RepairState(candidates, [p for p in pods if p.released], latest if candidates else None)


def needs_new_spec(pod: PodSummary, policy: Policy) -> bool:
    """Return whether an outdated pod needs a new spec wherever it runs, and not just a new node."""
    too_small = any(pod.requests.get(name, 0) < size for name, size in policy.size.items())
    has_terms = bool(policy.affinity_term or policy.anti_affinity_terms)
    return too_small or has_terms or REVISION in pod.annotations


class DriftDetector:
    """Finds one component's pods that break its policy. Make a new one after the state changes."""

    def __init__(self, policy: Policy, state: ClusterState) -> None:
        self._policy = policy
        self._state = state
        self._protected: dict[Hashable, str | None] = {}
        self._autoscaler = autoscaler = autoscaler_of(state)
        own = None if policy.moves_pods else policy.origin.key
        self._paid_room = PaidRoom(state, autoscaler, own) if autoscaler else None

    def candidates(self) -> list[Candidate]:
        pods = [p for p in self._state.pods_of(self._policy) if p.active]
        pods = [pod for pod in pods if not belongs_to_node(pod)]
        # Where only some of several equal pods must move, take unprotected and new ones first.
        pods.sort(key=lambda pod: (pod.created, pod.name), reverse=True)
        pods.sort(key=lambda pod: bool(self._why_protected(pod)))
        groups: dict[Hashable, list[PodSummary]] = defaultdict(list)
        for pod in pods:
            if pod.node_name in self._state.facts:
                groups[group_of(pod)].append(pod)
        found = [candidate for pod in pods if (candidate := self.fault_of(pod))]
        found = [each for each in found if not self._may_stay(each)]
        for group in groups.values():
            found += self._imbalances(group)
        if len(groups) == 1:
            found += self._skewed(*groups.values())
        found = [each for each in found if _is_fault(each)]
        if self._policy.withdraws:
            found = [each for each in found if each.cause == DisruptionReason.FLOOR]
        found.sort(key=lambda candidate: list(DisruptionReason).index(candidate.cause))
        by_pod: dict[str, Candidate] = {}
        for candidate in found:
            facts = self._state.facts.get(candidate.pod.node_name)
            # A pod whose node is on its way out is about to be replaced anyway.
            if candidate.pod.uid not in by_pod and not (
                facts and (facts.interrupted or facts.leaving)
            ):
                by_pod[candidate.pod.uid] = candidate._replace(obstacle=self._obstacle(candidate))
        return list(by_pod.values())

    def fault_of(self, pod: PodSummary) -> Candidate | None:
        """Return what is wrong with this pod by itself, leaving aside the floor and the spread."""
        if facts := self._state.facts.get(pod.node_name):
            if why := self._why_node_is_wrong(pod, facts):
                return Candidate(pod, DisruptionReason.RULE, why)
            if missed := self.missed_on(pod.node_name):
                return Candidate(pod, DisruptionReason.SPLIT, f"its node has no pod of {missed}")
        why = self._why_outdated(pod)
        return Candidate(pod, DisruptionReason.OUTDATED, why) if why else None

    def stays_paid(self, node: str) -> bool:
        """Return whether there is an autoscaler, and it would keep this on-demand node anyway."""
        return self._paid_room is not None and self._paid_room.stays_paid(node)

    def missed_on(self, node: str) -> str | None:
        """Return a component that a pod has to run beside, and that is not on this node."""
        return next((name for name, on in self._required_hosts.items() if node not in on), None)

    @cached_property
    def _required_hosts(self) -> dict[str, set[str]]:
        """By component that a pod must run beside, the nodes that have one of its pods.

        Those are its affinity targets. The other targets of its own dependents count too, until
        some node has a pod of each, as a dependent needs such a node.
        """
        targets = {name: self._hosts(name) for name in self._policy.affinity_targets}
        partners = {name: nodes for name in self._policy.partners if (nodes := self._hosts(name))}
        met = self._hosts(self._policy.name).intersection(*partners.values())
        return targets if met else targets | partners

    @cached_property
    def _is_replacing(self) -> bool:
        return any(pod.released for pod in self._state.pods_of(self._policy))

    def _may_stay(self, candidate: Candidate) -> bool:
        """Return whether a pod that predates its policy only fills room that is paid for anyway."""
        pod, facts = candidate.pod, self._state.facts.get(candidate.pod.node_name)
        if candidate.cause != DisruptionReason.OUTDATED or facts is None or facts.spot:
            return False
        if self._autoscaler is None or self._policy.waits or needs_new_spec(pod, self._policy):
            return False
        floor = self._policy.floor(self._state.desired(pod))
        return self._state.counts(group_of(pod)).on_demand > floor and self.stays_paid(
            pod.node_name
        )

    def _why_node_is_wrong(self, pod: PodSummary, node: NodeFacts) -> str | None:
        if failure := broken_rule(node, self._policy):
            return failure.reason
        is_full = self._policy.network_gbps and self._bandwidth_on(pod) > (node.network_gbps or 0)
        return "its node's network bandwidth is oversubscribed" if is_full else None

    def _why_outdated(self, pod: PodSummary) -> str | None:
        if REVISION not in pod.annotations:
            return f"it was created without the {self._policy.origin_kind.name}'s rules"
        if pod.annotations[REVISION] != self._policy.revision:
            return "it predates the SpotPolicy" if self._policy.owner else _CHANGED
        if self._autoscaler and label.SLOT not in pod.annotations and not pod.gated:
            return "it has no slot, so the autoscaler cannot see its rules"
        is_stale = pod.unschedulable and REQUIRES in pod.annotations and not self._is_replacing
        return "it is Pending for a capacity type that it no longer needs" if is_stale else None

    def _why_protected(self, pod: PodSummary) -> str | None:
        """Return `why_not_repaired`, computed once for pods with the same owner and annotations."""
        revision = pod.labels.get(label.POD_TEMPLATE_HASH)
        key = pod.owner, revision, *map(pod.annotations.get, PROTECTING)
        if key not in self._protected:
            policy = self._state.policy_of(pod) or self._policy
            self._protected[key] = why_not_repaired(pod, policy, self._state)
        return self._protected[key]

    def _hosts(self, component: str) -> set[str]:
        pods = self._state.pods_of(self._state.policies.sibling(self._policy, component))
        return {pod.node_name for pod in pods if pod.node_name and pod.active}

    def _bandwidth_on(self, pod: PodSummary) -> int:
        """Return the Gbps that the pod and the older pods on its node have reserved."""
        earlier = (
            self._state.policy_of(other)
            for other in self._state.pods_on(pod.node_name)
            if other.active and (other.created, other.key) <= (pod.created, pod.key)
        )
        counted = (p for p in earlier if p and (p is self._policy or p.reserves_bandwidth))
        return sum(each.network_gbps for each in counted)

    def _imbalances(self, pods: list[PodSummary]) -> Iterator[Candidate]:
        """Yield the replicas that must move for the floor, to return to spot, or for the spread."""
        on_demand: list[PodSummary] = []
        pools: dict[CapacityPool, list[PodSummary]] = defaultdict(list)
        for pod in pods:
            facts = self._state.facts[pod.node_name]
            (pools[facts.pool] if facts.spot else on_demand).append(pod)
        fullest_first = sorted(pools.items(), key=lambda item: -len(item[1]))
        spot = [pod for _, members in fullest_first for pod in members]
        self._put_crowded_first(on_demand)
        for each, wants_spot in ((spot, False), (on_demand, True)):
            self._put_movable_first(each, wants_spot=wants_spot)
        floor = self._policy.floor(self._state.desired(pods[0]))
        # Replicas that are still to be placed will go to on-demand nodes first.
        unplaced = self._state.desired(pods[0]) - len(pods)
        for pod in spot[: max(floor - len(on_demand) - unplaced, 0)]:
            why = f"fewer than {floor} replicas are on on-demand nodes"
            yield Candidate(
                pod, DisruptionReason.FLOOR, _WITHDRAWN if self._policy.withdraws else why
            )
        for pod in self._surplus(on_demand, floor):
            why = "it is on an on-demand node, and may run on spot"
            yield Candidate(pod, DisruptionReason.FALLBACK, why)
        if len(pools) > 1 or (len(spot) > 1 and self._has_other_pool(*pools)):
            pool, members = fullest_first[0]
            # A pod whose slot names no zone goes first, or the autoscaler could bring it back.
            members.sort(key=lambda pod: (bool(self._why_protected(pod)), _has_zone(pod)))
            for pod in members[: max(len(members) - most_in_one_pool(len(spot)), 0)]:
                why = f"{pool} holds more than half of the spot replicas"
                yield Candidate(pod, DisruptionReason.SPREAD, why)

    def _put_crowded_first(self, pods: list[PodSummary]) -> None:
        """Sort on-demand pods so that those which stay are spread over nodes and zones."""
        zone_of = {pod.node_name: self._state.facts[pod.node_name].pool.zone for pod in pods}
        on_node = Counter(pod.node_name for pod in pods)
        in_zone = Counter(zone_of[pod.node_name] for pod in pods)
        pods.sort(key=lambda pod: (-on_node[pod.node_name], -in_zone[zone_of[pod.node_name]]))

    def _put_movable_first(self, pods: list[PodSummary], *, wants_spot: bool) -> None:
        """Sort pods for a move to the other capacity type. A spread or volume fixes their zone."""
        if pods and (hard_spread(pods[0].spec) or pods[0].claims):
            nodes = (each for each in set(self._state.facts.values()) if each.spot == wants_spot)
            zones = {each.pool.zone for each in nodes if not filter_failure(each, self._policy)}
            pods.sort(key=lambda pod: self._state.facts[pod.node_name].pool.zone not in zones)
        pods.sort(key=lambda pod: bool(self._why_protected(pod)))

    def _skewed(self, pods: list[PodSummary]) -> Iterator[Candidate]:
        """Yield the replicas that must move for their own hard topology spread to hold again."""
        # Pods on spot go first, as the others may be needed for the floor.
        left = sorted(pods, key=lambda pod: not self._state.facts[pod.node_name].spot)
        for domains in broken_spread(self._policy, self._state):
            for domain in domains.to_thin_out():
                there = (pod for pod in left if domains.domain_of.get(pod.node_name) == domain)
                if pod := next(there, None):
                    left.remove(pod)
                    yield Candidate(pod, DisruptionReason.SKEW, describe_skew(domains))

    def _surplus(self, on_demand: list[PodSummary], floor: int) -> list[PodSummary]:
        """Return the on-demand pods beyond the floor, except those on nodes that stay anyway."""
        beyond = len(on_demand) - floor
        if beyond <= 0 or self._autoscaler is None:
            return on_demand[: max(beyond, 0)]
        in_floor = [p for p in on_demand if (slot := slot_in(p.annotations)) and slot.is_floor]
        kept = {pod.uid for pod in in_floor[max(len(in_floor) - floor, 0) :]}
        leaving = (pod for pod in on_demand if pod.uid not in kept)
        due = (pod for pod in leaving if self._policy.waits or not self.stays_paid(pod.node_name))
        return list(islice(due, beyond))

    def _has_other_pool(self, pool: CapacityPool) -> bool:
        if self._autoscaler is not None:
            types = allowed_types(self._policy, self._state, SPOT)
            return len(self._autoscaler.zones) > 1 or len(types.names) > 1
        return any(
            facts.spot and facts.pool != pool and not broken_rule(facts, self._policy)
            for facts in set(self._state.facts.values())
        )

    def _obstacle(self, candidate: Candidate) -> str | None:
        if own := self._why_protected(candidate.pod):
            return own
        dependent = self._immovable_dependents.get(candidate.pod.node_name)
        if dependent and candidate.cause != DisruptionReason.RULE:
            return f"a pod of {dependent} has affinity to it and cannot be moved"
        return None

    @cached_property
    def _immovable_dependents(self) -> dict[str, str]:
        """By node, a dependent component whose pod there cannot be moved."""
        return {
            pod.node_name: name
            for name in self._policy.dependents
            for pod in self._state.pods_of(self._state.policies.sibling(self._policy, name))
            if pod.node_name and pod.active and self._why_protected(pod)
        }


def _is_fault(candidate: Candidate) -> bool:
    """Return False for a Job's pod that breaks no rule. It ends by itself, wherever it runs."""
    owner = candidate.pod.owner
    return candidate.cause == DisruptionReason.RULE or not (owner and owner.kind == JOB.name)


def _has_zone(pod: PodSummary) -> bool:
    slot = slot_in(pod.annotations)
    return bool(slot and slot.zone)
