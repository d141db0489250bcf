"""Maps changes in the cluster to the keys that the disruption controllers reconcile."""

from collections.abc import Callable, Iterable

from moorage.apis.apps import ReplicaSet
from moorage.apis.base import Key
from moorage.cluster.state_syncer import StateSyncer
from moorage.controllers.loop import Controller, K
from moorage.rules.pod_summary import PodSummary, distinct
from moorage.rules.policy.refs import ComponentRef
from moorage.rules.spot.notices import nodes_noticed_by, signals_differ
from moorage.rules.state import ClusterState


def watch_pods_and_their_nodes(
    controller: Controller[K], syncer: StateSyncer, keys_of: Callable[[PodSummary], Iterable[K]]
) -> None:
    """Queue a pod's keys when it changes, and when its node is tainted, cordoned or interrupted."""

    def keys_on(node: str) -> set[K]:
        return {key for pod in syncer.state.pods_on(node) for key in keys_of(pod)}

    controller.watch(syncer.cache.pods, keys_of)
    nodes = syncer.cache.nodes
    controller.watch(nodes, lambda node: keys_on(node.name), changed=signals_differ)
    controller.watch(syncer.notices, lambda e: [k for n in nodes_noticed_by(e) for k in keys_on(n)])


def workloads_of(pods: Iterable[PodSummary], state: ClusterState) -> set[Key]:
    """Return the keys of the policies that cover these pods."""
    return {policy.key for pod in pods if (policy := state.policy_of(pod))}


def workloads_over(controller: Key, pods: list[PodSummary], state: ClusterState) -> set[Key]:
    """Return the keys of the policies that cover a controller, by its name or through its pods."""
    ref = ComponentRef(controller.namespace, "", controller.name)
    if named := state.policies.get(ref):
        return {named.key, *workloads_of(pods[:1], state)}
    return workloads_of(pods[:1] + _selected(ref, state), state)


def _selected(ref: ComponentRef, state: ClusterState) -> list[PodSummary]:
    is_any = state.policies.spot_policies.sources
    return list(distinct(state.pods.by_ref.get(ref, {}).values())) if is_any else []


def deployment_owning(replica_set: ReplicaSet) -> Key:
    owner = replica_set.metadata.controller
    return Key(replica_set.namespace, owner.name if owner else "")
