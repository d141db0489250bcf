"""How each pod leaves an interrupted node, and how long its component counts as evacuated."""

from datetime import datetime, timedelta

from moorage.apis.base import Key, Resource
from moorage.rules.disruption.command import Candidate, Command, Strategy
from moorage.rules.disruption.records import (
    DisruptionReason,
    Evacuation,
    Evacuations,
    EvictionDeadline,
)
from moorage.rules.disruption.release import is_about_to_be_deleted
from moorage.rules.disruption.surge import why_no_surge
from moorage.rules.owners import belongs_to_node, has_replicator, top_controller
from moorage.rules.pod_summary import PodSummary
from moorage.rules.policy.component import Policy
from moorage.rules.policy.resolution import resolve_policy
from moorage.rules.spot.notices import NOTICES, SHORT_NOTICE
from moorage.rules.state import ClusterState, group_of


def deadline_for(signal: str, now: datetime) -> datetime:
    """Return when a pod has to be evicted from a node that got this notice now."""
    return now + timedelta(seconds=NOTICES.get(signal, SHORT_NOTICE).seconds)


def interruption_of(pod: PodSummary, state: ClusterState) -> str:
    """Return the notice that marks the pod's node as interrupted. Empty if none does."""
    facts = state.facts.get(pod.node_name)
    return facts.interrupted if facts else ""


def strategy_for(pod: PodSummary, state: ClusterState) -> Strategy:
    if not has_replicator(pod):
        # A Job's pod may yet finish, and a bare pod would not be replaced.
        return Strategy.AT_DEADLINE
    return Strategy.AT_ONCE if why_no_surge(pod, state) else Strategy.REPLACE_FIRST


def interruption_command(pod: PodSummary, state: ClusterState, now: datetime) -> Command | None:
    """Return how the pod leaves its interrupted node, or None if it need not or may not."""
    signal, policy = interruption_of(pod, state), resolve_policy(pod, state).enforced
    if not (signal and pod.active and policy) or is_about_to_be_deleted(pod, state):
        return None
    strategy, deadline = strategy_for(pod, state), deadline_for(signal, now)
    reason = f"node {pod.node_name} is interrupted ({signal})"
    if strategy != Strategy.REPLACE_FIRST and (stored := EvictionDeadline.read(pod.annotations)):
        deadline = stored.deadline
    if strategy == Strategy.AT_ONCE:
        reason += f" and {why_no_surge(pod, state)}"
        if now < deadline and not _is_next(pod, policy, state):
            strategy = Strategy.AT_DEADLINE
            reason += "; it goes once the other replicas are Ready, or at the deadline"
    elif strategy == Strategy.AT_DEADLINE and now >= deadline:
        strategy, reason = Strategy.AT_ONCE, f"{reason} and it did not finish by the deadline"
    elif strategy == Strategy.AT_DEADLINE:
        reason += "; it may finish until the deadline"
    candidate = Candidate(pod, DisruptionReason.INTERRUPTED, reason)
    return Command(candidate, strategy=strategy, deadline=deadline)


def _is_next(pod: PodSummary, policy: Policy, state: ClusterState) -> bool:
    """Return whether a pod that is evicted first may go now, so that one is away at a time."""
    if not pod.ready:
        return True
    replicas = [p for p in state.pods_of(policy) if group_of(p) == group_of(pod)]
    ready = [each for each in replicas if each.ready and each.active]
    if len(ready) < max(state.desired(pod), len(replicas)):
        return False
    return pod.name == min(each.name for each in ready if interruption_of(each, state))


def interrupted_pods(policy: Policy, state: ClusterState) -> list[PodSummary]:
    """Return the component's pods on interrupted nodes that are not yet terminating."""
    return [
        pod
        for pod in state.pods_of(policy)
        if interruption_of(pod, state) and not pod.terminating and not belongs_to_node(pod)
        # Its replacement would be put on the same node, and be evicted in turn, for ever.
        if not ((owner := state.controller_of(pod)) and owner.spec.template.spec.node_name)
    ]


def pods_with_stale_deadline(policy: Policy, state: ClusterState) -> list[PodSummary]:
    """Return the pods that have an eviction deadline from an interruption that was called off."""
    marked = (p for p in state.pods_of(policy) if EvictionDeadline.annotation in p.annotations)
    return [pod for pod in marked if pod.active and not interruption_of(pod, state)]


def recorded_evacuations(workload: Resource) -> dict[str, Evacuation]:
    return (Evacuations.read(workload.annotations) or Evacuations()).components


def evacuation_of(
    workload: Resource, policy: Policy, state: ClusterState, now: datetime
) -> Evacuation | None:
    """Return the component's evacuation, which lasts until its replacements are Ready.

    `workload` has the records as they are now, since the policy has older annotations.
    """
    recorded = recorded_evacuations(workload).get(policy.name)
    nodes = {
        name: since
        for name, since in (recorded.nodes if recorded else {}).items()
        if name in state.facts and state.facts[name].interrupted
    }
    if pods := interrupted_pods(policy, state):
        begun = recorded or Evacuation(since=now)
        owners = {top for pod in pods if (top := top_controller(pod.labels, pod.owner))}
        controllers = tuple(sorted(owners.union(begun.controllers)))
        nodes = {pod.node_name: now for pod in pods} | nodes
        return Evacuation(since=begun.since, controllers=controllers, nodes=nodes)
    if recorded is None or _has_recovered(recorded, policy, state):
        return None
    return recorded.model_copy(update={"nodes": nodes})


def came_back(pod: PodSummary, evacuation: Evacuation | None) -> bool:
    """Return whether the pod was put on a node that its component was already leaving.

    Evicting such a pod would loop, as its replacement would be put there too.
    """
    since = evacuation.nodes.get(pod.node_name) if evacuation else None
    return since is not None and pod.created > since


def _has_recovered(evacuation: Evacuation, policy: Policy, state: ClusterState) -> bool:
    pods = [pod for pod in state.pods_of(policy) if pod.active]
    for kind, name in evacuation.controllers:
        controller = state.controllers.get(kind, {}).get(Key(policy.ref.namespace, name))
        present = sum(top_controller(pod.labels, pod.owner) == (kind, name) for pod in pods)
        if controller is not None and present < controller.spec.replicas:
            return False
    # A replica that was broken beforehand is no part of the evacuation.
    since = evacuation.since.replace(microsecond=0)
    return all(pod.ready for pod in pods if pod.created >= since)
