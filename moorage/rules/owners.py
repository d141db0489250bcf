"""What a pod's owner means for it: who makes its replacement, if anybody does."""

from collections.abc import Mapping

from moorage.apis import labels as label
from moorage.apis.apps import DEPLOYMENT, REPLICA_SET, ROLLOUT, STATEFUL_SET
from moorage.apis.base import Key, Kind, OwnerReference, Resource
from moorage.apis.batch import JOB
from moorage.apis.core import POD, Pod
from moorage.rules.pod_summary import Owner, PodSummary

AnyOwner = Owner | OwnerReference

_REPLICATORS = (REPLICA_SET.name, "ReplicationController", STATEFUL_SET.name)
# The kinds that a SpotPolicy can select.
OWNER_KINDS: dict[str, Kind[Resource]] = {
    kind.name: kind for kind in (DEPLOYMENT, STATEFUL_SET, ROLLOUT, JOB)
}
# By kind, the label whose value ends the names of its ReplicaSets.
HASH_LABELS = {DEPLOYMENT.name: label.POD_TEMPLATE_HASH, ROLLOUT.name: label.ROLLOUT_HASH}


def owner_of(pod: Pod | PodSummary) -> AnyOwner | None:
    return pod.owner if isinstance(pod, PodSummary) else pod.metadata.controller


def top_controller(labels: Mapping[str, str], owner: AnyOwner | None) -> tuple[str, str] | None:
    """Return the kind and name of the pod's Deployment, StatefulSet or Rollout, if any."""
    if owner is None:
        return None
    # A released pod is owned by its Deployment directly.
    if owner.kind in (DEPLOYMENT.name, STATEFUL_SET.name):
        return owner.kind, owner.name
    if owner.kind == REPLICA_SET.name:
        for kind, key in HASH_LABELS.items():
            if key in labels and owner.name.endswith(suffix := f"-{labels[key]}"):
                return kind, owner.name.removesuffix(suffix)
    return None


def selectable_owner(labels: Mapping[str, str], owner: AnyOwner | None) -> tuple[str, str] | None:
    """Return the kind and name of the pod's owner, if a SpotPolicy can select that kind."""
    if owner is not None and owner.kind == JOB.name:
        return owner.kind, owner.name
    return top_controller(labels, owner)


def maker_of(pod: PodSummary) -> tuple[str, Key]:
    """Return the kind and key of the object that a user applied to get this pod."""
    direct = pod.owner[:2] if pod.owner else (POD.name, pod.name)
    kind, name = top_controller(pod.labels, pod.owner) or direct
    return kind, Key(pod.namespace, name)


def belongs_to_node(pod: Pod | PodSummary) -> bool:
    """Return whether this is a DaemonSet's pod or a static pod, which no other node can take."""
    owner = owner_of(pod)
    return label.MIRROR_POD in pod.annotations or (owner is not None and owner.kind == "DaemonSet")


def has_replicator(pod: PodSummary) -> bool:
    """Return whether the owner replaces an evicted pod without counting a failure, unlike a Job."""
    return pod.owner is not None and pod.owner.kind in _REPLICATORS
