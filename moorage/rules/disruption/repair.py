"""When a repair may start: only while its Deployment is complete, Ready and not rolling out."""

from collections.abc import Iterable, Mapping
from datetime import datetime, timedelta

from moorage.apis import labels as label
from moorage.apis.apps import DEPLOYMENT, STATEFUL_SET, ReplicaSet, Replicated
from moorage.apis.base import Key, find_condition
from moorage.rules.disruption.command import Candidate
from moorage.rules.disruption.records import DisruptionReason
from moorage.rules.disruption.release import deployment_of, is_current, is_leaving
from moorage.rules.owners import maker_of
from moorage.rules.pod_summary import PodSummary
from moorage.rules.policy.affinity import reachable, together_with
from moorage.rules.policy.component import Policy
from moorage.rules.state import POOL_PENALTY, ClusterState, group_of


def targets_first(policies: Mapping[str, Policy]) -> list[Policy]:
    """Sort the policies so that a component comes after those that it has affinity to."""
    targets = {name: policy.affinity_targets for name, policy in policies.items()}
    return sorted(policies.values(), key=lambda p: (len(reachable(targets, p.name)), p.name))


def group_with(policy: Policy) -> set[str]:
    """Return the components of which only one pod may move at a time, this one included.

    Otherwise a replacement could join a pod that it has affinity to just as that pod leaves.
    """
    return {policy.name, *together_with(policy.components, policy.name)}


def due_at(candidate: Candidate, policy: Policy, return_after: timedelta) -> datetime:
    """Return when the repair is due. A pod that fell back waits, as spot may still be scarce."""
    pod = candidate.pod
    if candidate.cause != DisruptionReason.FALLBACK or policy.waits:
        return pod.created
    return (pod.ready_since or pod.created) + return_after


def has_released_pods(policy: Policy, state: ClusterState, now: datetime) -> bool:
    return any(is_leaving(pod, now) for pod in state.pods_of(policy))


def is_starting(policy: Policy, state: ClusterState) -> bool:
    """Return whether each ReplicaSet has an unready pod and none has an unschedulable one."""
    pods = [pod for pod in state.pods_of(policy) if pod.active]
    unready = {group_of(pod) for pod in pods if not pod.ready}
    return all(group_of(pod) in unready and not pod.unschedulable for pod in pods)


def is_in_one_pool(policy: Policy, state: ClusterState) -> bool:
    """Return whether all spot replicas share one pool, so that a new pool would call for repair."""
    nodes = (state.facts.get(pod.node_name) for pod in state.pods_of(policy))
    pools = [node.pool for node in nodes if node and node.spot]
    return len(pools) > 1 and len(set(pools)) == 1


def penalties_end(state: ClusterState, now: datetime) -> list[datetime]:
    """Return when each recently interrupted pool becomes worth moving to again."""
    return [state.interrupted_pools[p] + POOL_PENALTY for p in state.recently_interrupted(now)]


def startable(
    candidates: Iterable[Candidate],
    policy: Policy,
    state: ClusterState,
    replica_sets: Mapping[Key, ReplicaSet],
) -> dict[Key, list[Candidate]]:
    """Return, by ReplicaSet or StatefulSet, the candidates whose controller has all replicas Ready.

    An unschedulable pod serves nobody, so it need not wait for the others to be Ready.
    """
    if _has_target_in_rollout(policy, state):
        return {}
    pods = [pod for pod in state.pods_of(policy) if pod.active]
    by_replica_set: dict[Key, list[Candidate]] = {}
    for candidate in candidates:
        if candidate.pod.owner and not candidate.obstacle:
            by_replica_set.setdefault(
                Key(candidate.pod.namespace, candidate.pod.owner.name), []
            ).append(candidate)
    found = {}
    for key, own in by_replica_set.items():
        sample = own[0].pod
        deployment = state.controller_of(sample)
        replicas = [pod for pod in pods if maker_of(pod) == maker_of(sample)]
        if (
            deployment is not None
            and deployment.status.observed_generation == deployment.metadata.generation
            and (
                deployment.status.updated_replicas >= deployment.spec.replicas
                if maker_of(sample)[0] == STATEFUL_SET.name
                else is_current(replica_sets.get(key), deployment)
            )
            and len(replicas) == deployment.spec.replicas == state.counts(group_of(sample)).pods
        ):
            all_ready = all(pod.ready for pod in replicas)
            found[key] = [each for each in own if all_ready or each.pod.unschedulable]
    return {key: own for key, own in found.items() if own}


def _has_target_in_rollout(policy: Policy, state: ClusterState) -> bool:
    """Return whether an affinity target is rolling out, so a new pod might join an old one."""
    components = state.policies.components(policy.key).values()
    targets = (each for each in components if policy.name in each.dependents)
    keys = {deployment_of(pod) for target in targets for pod in state.pods_of(target)}
    deployments = state.controllers.get(DEPLOYMENT.name, {})
    return any(_is_rolling_out(deployments[key]) for key in keys if key and key in deployments)


def _is_rolling_out(deployment: Replicated) -> bool:
    """Return whether a rollout is under way. A paused or failed one may never end, so it is not."""
    status = deployment.status
    if status.observed_generation != deployment.metadata.generation:
        return True
    progress = find_condition(status.conditions, "Progressing")
    stalled = deployment.spec.paused or (progress is not None and progress.status == "False")
    return status.updated_replicas < status.replicas and not stalled


def unlabelled(policy: Policy, state: ClusterState) -> list[PodSummary]:
    """Return the pods that lack the component's labels, which other pods' affinity selects on."""
    if not (policy.dependents or policy.apart_from):
        return []
    ours = labels_of(policy)
    return [
        pod
        for pod in state.pods_of(policy)
        if pod.active and not ours.items() <= pod.labels.items()
        # Changing a label that the template sets could take the pod out of its ReplicaSet.
        if (owner := state.controller_of(pod))
        and owner.spec.template.metadata.labels.keys().isdisjoint(ours)
    ]


def labels_of(policy: Policy) -> dict[str, str]:
    return {label.SPOT_WORKLOAD: policy.origin.name, label.COMPONENT: policy.name}
