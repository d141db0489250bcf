"""What becomes of a Deployment's released pods: each waits, is evicted, or is given back."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from decimal import Decimal
from enum import Enum, auto
from functools import cached_property
from typing import NamedTuple

from moorage.apis.apps import ReplicaSet, Replicated
from moorage.apis.base import Key, find_condition
from moorage.rules.disruption.evict_first import doubled
from moorage.rules.disruption.improvement import why_no_better, why_skewed
from moorage.rules.disruption.interruption import interruption_of
from moorage.rules.disruption.karpenter import RENEW_EVERY
from moorage.rules.disruption.records import (
    Backoff,
    ConsolidationBackoff,
    DisruptionReason,
    Release,
    ReplacementRequest,
)
from moorage.rules.disruption.release import is_current, release_of
from moorage.rules.disruption.surge import strategy_without_surge
from moorage.rules.pod_summary import PodSummary
from moorage.rules.scheduling.fit import SchedulerChecks
from moorage.rules.scheduling.inter_pod import may_block_itself
from moorage.rules.spot.autoscaling.slot import was_requested
from moorage.rules.state import ClusterState


class Action(Enum):
    WAIT = auto()
    # Evict the pod, as its replacement is Ready.
    FINISH = auto()
    # Evict it although no replacement is Ready.
    EVICT = auto()
    # Give it back to its ReplicaSet, as it need not move after all.
    HAND_BACK = auto()
    # Give it back for its ReplicaSet to delete, since no budget holds up a scale-down.
    SCALE_DOWN = auto()
    # Give it back because the repair failed, and back off.
    UNDO = auto()
    # Its node has been interrupted since, so give it an interruption's deadline.
    EVACUATE = auto()


class ReplacementStep(NamedTuple):
    pod: PodSummary
    release: Release
    action: Action
    why: str = ""


@dataclass(frozen=True, kw_only=True)
class ReplacementState:
    """Decides what happens next to each released pod of one Deployment.

    Nothing says which new pod stands in for which old one, so it counts Ready pods instead.
    """

    deployment: Replicated | None
    # Its pods from every ReplicaSet, with the released ones and without the terminating ones.
    pods: Sequence[PodSummary]
    replica_sets: Mapping[Key, ReplicaSet]
    state: ClusterState
    now: datetime
    # The result of `find_blocked`, which is too slow to compute for every step.
    blocked: frozenset[str] = field(default_factory=frozenset)

    @cached_property
    def released(self) -> list[tuple[PodSummary, Release]]:
        """The released pods with their records, the most urgent first."""
        found = [(pod, release) for pod in self.pods if (release := release_of(pod))]
        return sorted(found, key=lambda it: (it[1].may_roll_back, it[1].deadline, it[0].name))

    @cached_property
    def replacements(self) -> list[PodSummary]:
        """The pods that were created since the first release, oldest first."""
        peers = {release.peers for _, release in self.released}
        new = [p for p in self.pods if p.active and not all(each.include(p) for each in peers)]
        return sorted(new, key=lambda pod: (pod.created, pod.name))

    def steps(self) -> Iterator[ReplacementStep]:
        """Yield the next step for each released pod. Each Ready replacement lets one of them go."""
        spare = self._spare()
        # The replacements that exist and may still become Ready.
        starting = sum(not pod.ready and pod.uid not in self.blocked for pod in self.replacements)
        ready = sum(pod.ready for pod in self.replacements)
        for pod, release in self.released:
            replaced = spare >= pod.ready
            if pod.finished:
                action, why = Action.EVICT, "it has stopped"
            elif self.deployment and (strategy := strategy_without_surge(self.deployment)):
                action, why = Action.EVICT, f"its Deployment's strategy is now {strategy}"
            elif release.cause != DisruptionReason.INTERRUPTED and interruption_of(pod, self.state):
                action, why = Action.EVACUATE, ""
            elif release.may_roll_back:
                action, why = self._repair(pod, release, replaced=replaced)
            elif replaced:
                action, why = Action.FINISH, ""
            else:
                action, why = self._forced_move(pod, release, is_coming=starting > 0)
                starting -= 1
            if action == Action.FINISH:
                spare, ready = spare - pod.ready, ready - 1
                why = "its replacement is Ready" if ready >= 0 else self._why_not_needed(release)
            yield ReplacementStep(pod, release, action, why)

    def refused(self, step: ReplacementStep, refusal: str) -> ReplacementStep:
        """Return the step that follows when a step's eviction was refused."""
        pod, release = step.pod, step.release
        replica_set = self._replica_set(pod, release)
        has_owner = replica_set is not None and replica_set.uid == release.replica_set_uid
        if step.action == Action.FINISH and has_owner and self._is_scaled_down(release):
            return step._replace(action=Action.SCALE_DOWN, why=self._why_not_needed(release))
        if self._can_return(pod, release):
            if release.may_roll_back and self.now >= release.deadline:
                why = f"the pod could not be evicted: {refusal}"
                return step._replace(action=Action.UNDO, why=why)
            facts = self.state.facts.get(pod.node_name)
            is_optional = release.cause == DisruptionReason.EVICTION and facts and not facts.leaving
            if is_optional and self.now >= release.deadline:
                return step._replace(
                    action=Action.HAND_BACK, why=f"its eviction is refused: {refusal}"
                )
            if why_not := self._why_called_off(pod, release):
                return step._replace(action=Action.HAND_BACK, why=why_not)
        return step._replace(action=Action.WAIT, why=refusal)

    def find_blocked(self) -> frozenset[str]:
        """Return the UIDs of the replacements that would find a node if the released pods went."""
        going = [pod for pod, release in self.released if not release.may_roll_back]
        stuck = [pod for pod in self.replacements if pod.unschedulable]
        if not (going and stuck and may_block_itself(stuck[0].spec)):
            return frozenset()
        after = self.state.fork()
        for pod in going:
            after.remove_pod(pod.key)
        # Where a node can be added, the place that an old pod frees is not needed.
        left = {pod.node_name for pod in going} if self.state.autoscaled else set[str]()
        is_blocked = _has_node(stuck[0], after, left) and not _has_node(stuck[0], self.state, left)
        return frozenset(pod.uid for pod in stuck if is_blocked)

    def too_narrow(self) -> list[PodSummary]:
        """Return the replacements that wait for the capacity of a repair that has been overtaken.

        They are evicted, so that the next ones may take any node.
        """
        if any(ReplacementRequest.annotation in pod.annotations for pod, _ in self.released):
            return []
        is_urgent = any(not release.may_roll_back for _, release in self.released)
        return [p for p in self.pods if is_urgent and not p.node_name and was_requested(p)]

    def surplus_replacement(self, release: Release) -> PodSummary | None:
        """Return the replacement that the ReplicaSet should delete when it gets the pod back."""
        own = [p for p in self.replacements if p.owner and p.owner.uid == release.replica_set_uid]
        return min(own, key=lambda pod: pod.ready, default=None)

    def backoff(self, step: ReplacementStep, first: timedelta) -> Backoff | None:
        """Return the back-off after a failed repair. It doubles until the SpotWorkload changes."""
        policy = self.state.policy_of(step.pod)
        if policy is None:
            return None
        generation = policy.origin.metadata.generation
        consolidates = step.release.cause == DisruptionReason.CONSOLIDATION
        kind = ConsolidationBackoff if consolidates else Backoff
        earlier = (kind.read(pod.annotations) for pod in self.state.pods_of(policy))
        failures = max((b.failures for b in earlier if b and b.generation == generation), default=0)
        until = self.now + doubled(first, failures)
        return kind(cause=step.why, generation=generation, failures=failures + 1, until=until)

    @property
    def next_change(self) -> datetime | None:
        """The next time at which a step may change without any event."""
        deadlines = [release.deadline for _, release in self.released]
        if any(r.marked_for_karpenter and r.deadline > self.now for _, r in self.released):
            deadlines.append(self.now + RENEW_EVERY)
        proven = [pod.ready_since + self._min_ready for pod in self.replacements if pod.ready_since]
        return min((at for at in (*deadlines, *proven) if at > self.now), default=None)

    def _spare(self) -> int:
        """Return how many Ready pods could go. A replica that was unready before is not needed."""
        new = {pod.uid for pod in self.replacements}
        broken = sum(pod.active and not pod.ready and pod.uid not in new for pod in self.pods)
        active = sum(pod.active for pod in self.pods)
        desired = self.deployment.spec.replicas if self.deployment else active
        # In a rollout the unready pods may be surge, so never settle for fewer than were Ready.
        before = max((release.peers.ready for _, release in self.released), default=0)
        return sum(pod.ready for pod in self.pods) - min(desired, max(before, desired - broken))

    def _forced_move(
        self, pod: PodSummary, release: Release, *, is_coming: bool
    ) -> tuple[Action, str]:
        """Decide for a pod that has to leave its node, and whose replacement is not Ready."""
        called_off = self._why_called_off(pod, release) if self._can_return(pod, release) else None
        # A notice that is withdrawn may come again, so that replacement goes on.
        if called_off and release.cause != DisruptionReason.INTERRUPTED:
            return Action.HAND_BACK, called_off
        # Its node may come back. If not, the pod's own tolerations say when Kubernetes deletes it.
        if release.cause == DisruptionReason.LOST:
            return Action.WAIT, ""
        if self.now >= release.deadline:
            why = "its replacement was not Ready by the deadline"
        elif pod.ready and self._is_short(release):
            # Pods that have to go before their replacements go one at a time.
            return Action.WAIT, ""
        elif not is_coming and "exceeded quota" in (self._failure(pod, release) or ""):
            why = "it holds the ResourceQuota that its replacement needs"
        elif not is_coming and self.blocked:
            why = "anti-affinity or spread keeps its replacement from a node while it runs"
        else:
            return Action.WAIT, ""
        return (Action.HAND_BACK, called_off) if called_off else (Action.EVICT, why)

    def _is_short(self, release: Release) -> bool:
        """Return whether fewer pods are Ready than when the releases began."""
        desired = self.deployment.spec.replicas if self.deployment else 0
        return sum(pod.ready for pod in self.pods) < min(desired, release.peers.ready)

    def _is_scaled_down(self, release: Release) -> bool:
        # Where the record lacks the old size, only a scale to zero is certain.
        before = release.replicas or 1
        return self.deployment is not None and self.deployment.spec.replicas < before

    def _why_not_needed(self, release: Release) -> str:
        if self.deployment is None:
            return "its Deployment is gone"
        if self._is_scaled_down(release):
            return "its Deployment was scaled down"
        return "its Deployment has enough Ready pods without it"

    def _why_called_off(self, pod: PodSummary, release: Release) -> str | None:
        facts = self.state.facts.get(pod.node_name)
        if facts is None or facts.interrupted or release.may_roll_back:
            return None
        if release.cause == DisruptionReason.INTERRUPTED:
            return "its node is no longer interrupted"
        if release.cause == DisruptionReason.LOST:
            is_back = pod.ready and self.state.nodes[pod.node_name].ready and not facts.leaving
            return "it is Ready again, as is its node" if is_back else None
        is_over = release.cause == DisruptionReason.DRAIN and not facts.leaving
        return "its node is no longer being drained" if is_over else None

    def _repair(self, pod: PodSummary, release: Release, *, replaced: bool) -> tuple[Action, str]:
        """Decide for a repair, which is rolled back unless its replacement is Ready and better."""
        policy, can_return = self.state.policy_of(pod), self._can_return(pod, release)
        if can_return and (policy is None or not policy.moves_pods):
            return Action.HAND_BACK, "its policy no longer asks for repair"
        placed = [new for new in self.replacements if new.node_name] if can_return else []
        faults = [
            why_no_better(new, release.cause, policy, self.state)
            or why_skewed(pod, new, release.cause, self.state)
            for new in placed
            if policy
        ]
        if faults and all(faults) and len(placed) == len(self.replacements):
            return Action.UNDO, f"the replacement was no better: {faults[0]}"
        since = [new.ready_since + self._min_ready for new in self.replacements if new.ready_since]
        if replaced and all(at <= self.now for at in since):
            return Action.FINISH, ""
        if can_return and not self.replacements and (failure := self._failure(pod, release)):
            return Action.UNDO, f"the replacement could not be created: {failure}"
        if self.now < release.deadline:
            return Action.WAIT, ""
        if not can_return:
            if self._is_needed_by_rollout(pod, release):
                return Action.WAIT, ""
            return Action.EVICT, "its ReplicaSet has been superseded"
        missing = "was not Ready" if placed else "found no node"
        return Action.UNDO, f"the replacement {missing} in time"

    @property
    def _min_ready(self) -> timedelta:
        """The Deployment's minReadySeconds, which a repair waits for after the pod is Ready."""
        return timedelta(seconds=self.deployment.spec.min_ready_seconds if self.deployment else 0)

    def _can_return(self, pod: PodSummary, release: Release) -> bool:
        return can_return(self._replica_set(pod, release), self.deployment, release)

    def _is_needed_by_rollout(self, pod: PodSummary, release: Release) -> bool:
        """Return whether a rollout would keep the pod, as its ReplicaSet lacks Ready pods."""
        replica_set = self._replica_set(pod, release)
        if replica_set is None or not pod.ready:
            return False
        ready = sum(p.ready for p in self.pods if p.owner and p.owner.uid == replica_set.uid)
        return ready < replica_set.spec.replicas

    def _failure(self, pod: PodSummary, release: Release) -> str | None:
        replica_set = self._replica_set(pod, release)
        return creation_failure(replica_set) if replica_set else None

    def _replica_set(self, pod: PodSummary, release: Release) -> ReplicaSet | None:
        return self.replica_sets.get(Key(pod.namespace, release.replica_set))


def can_return(
    replica_set: ReplicaSet | None, deployment: Replicated | None, release: Release
) -> bool:
    """Return whether the ReplicaSet that a pod was released from would take it back."""
    is_the_same = replica_set is not None and replica_set.uid == release.replica_set_uid
    return is_the_same and is_current(replica_set, deployment)


def creation_failure(replica_set: ReplicaSet) -> str | None:
    """Return why the ReplicaSet cannot create pods, or None if it can."""
    failure = find_condition(replica_set.status.conditions, "ReplicaFailure")
    return failure.message if failure and failure.status == "True" else None


def _has_node(pod: PodSummary, state: ClusterState, left_out: set[str]) -> bool:
    """Return whether the pod fits some node, or an empty one that an autoscaler could add."""
    checks, used = SchedulerChecks(pod, state), dict[str, Decimal]() if state.autoscaled else None
    staying = (name for name, each in state.facts.items() if not (each.interrupted or each.leaving))
    return any(checks.failure(name, used) is None for name in staying if name not in left_out)
