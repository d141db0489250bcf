"""Takes a pod out of its ReplicaSet and puts it back, each in one strategic merge patch."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from datetime import datetime
from functools import lru_cache

from moorage.apis import labels as label
from moorage.apis.apps import DEPLOYMENT, REPLICA_SET, ReplicaSet, Replicated
from moorage.apis.base import Json, Key
from moorage.apis.selectors import LabelSelector
from moorage.rules.disruption.records import (
    Backoff,
    DisruptionReason,
    Release,
    ReplacementRequest,
    ReplicaBaseline,
)
from moorage.rules.owners import maker_of
from moorage.rules.pod_summary import Owner, PodSummary
from moorage.rules.scheduling.matching import selects
from moorage.rules.state import ClusterState, group_of

# Of the pods that are alike in being bound and Ready, a ReplicaSet deletes this one first.
DOOMED_COST = str(-(2**31))
_ROLLOUT_REVISION = "deployment.kubernetes.io/revision"

# By namespace, and then by the kind and name of the object that has the selector.
Selectors = Mapping[str, Mapping[str, LabelSelector]]


def deployment_of(pod: PodSummary) -> Key | None:
    """Return the key of the pod's Deployment, also for a released pod."""
    # Deleting a Deployment with --cascade=orphan leaves its released pods with no owner.
    if release := release_of(pod):
        return Key(pod.namespace, release.deployment)
    kind, key = maker_of(pod)
    return key if kind == DEPLOYMENT.name else None


def release_of(pod: PodSummary) -> Release | None:
    """Return a released pod's record. If that is damaged, return one whose deadline has passed."""
    stored = _parsed(pod.annotations.get(Release.annotation, "")) if pod.released else None
    if stored or not (pod.released and pod.owner and pod.owner.kind == DEPLOYMENT.name):
        return stored
    unknown = dict.fromkeys(("replica_set", "replica_set_uid", "pod_template_hash"), "")
    lost = {"cause": DisruptionReason.DRAIN, "deadline": pod.created, "deployment": pod.owner.name}
    return Release.model_validate(unknown | lost | {"peers": {"newest": pod.created}})


@lru_cache(maxsize=2048)
def _parsed(text: str) -> Release | None:
    return Release.read({Release.annotation: text})


def is_current(replica_set: ReplicaSet | None, deployment: Replicated | None) -> bool:
    """Return whether this is the ReplicaSet of the Deployment's latest revision."""
    if replica_set is None or deployment is None:
        return False
    owner = replica_set.metadata.controller
    revisions = {each.annotations.get(_ROLLOUT_REVISION) for each in (replica_set, deployment)}
    going = replica_set.terminating or deployment.terminating
    return not going and owner is not None and owner.uid == deployment.uid and len(revisions) == 1


def baseline_of(pods: Iterable[PodSummary]) -> ReplicaBaseline:
    """Return the baseline for a new release among a Deployment's pods.

    Releases that overlap share one, so that none mistakes another's replacement for an old pod.
    """
    pods = [pod for pod in pods if not pod.terminating]
    if earlier := next(filter(None, map(release_of, pods)), None):
        return earlier.peers
    newest = max(pod.created for pod in pods)
    names = tuple(pod.name for pod in pods if pod.created == newest)
    return ReplicaBaseline(newest=newest, names=names, ready=sum(pod.ready for pod in pods))


def release_patch(
    pod: PodSummary,
    deployment: Replicated,
    peers: ReplicaBaseline,
    cause: DisruptionReason,
    deadline: datetime,
) -> Json:
    """Return the patch that takes a pod out of its ReplicaSet, which then creates a replacement.

    The Deployment becomes its owner, so that drains, budgets and garbage collection still work.
    """
    assert pod.owner is not None
    # Cluster Autoscaler keeps a node for any pod whose owner is not of a kind that it knows.
    evictable = {} if label.SAFE_TO_EVICT in pod.annotations else {label.SAFE_TO_EVICT: "true"}
    release = Release(
        cause=cause,
        deadline=deadline,
        deployment=deployment.name,
        replica_set=pod.owner.name,
        replica_set_uid=pod.owner.uid,
        pod_template_hash=pod.labels[label.POD_TEMPLATE_HASH],
        peers=peers,
        replicas=deployment.spec.replicas,
        marked_evictable=bool(evictable),
    )
    return {
        "labels": {label.POD_TEMPLATE_HASH: None, label.RELEASED: "true"},
        "annotations": release.written() | evictable,
        "ownerReferences": _new_controller(
            pod, Owner(DEPLOYMENT.name, deployment.name, deployment.uid)
        ),
    }


def as_released(pod: PodSummary) -> PodSummary:
    """Return the pod as the scheduler and the filter would see it after `release_patch`."""
    labels = {key: value for key, value in pod.labels.items() if key != label.POD_TEMPLATE_HASH}
    owner = Owner(DEPLOYMENT.name, maker_of(pod)[1].name, "")
    return replace(pod, labels=labels | {label.RELEASED: "true"}, owner=owner)


def why_release_is_lost(
    selectors: Selectors, namespace: str, labels: Mapping[str, str]
) -> str | None:
    """Name a Service or a budget that would lose a released pod, as that has no hash label."""
    for name, selector in selectors.get(namespace, {}).items():
        if loses_released_pod(selector, labels):
            return f"{name} selects on {label.POD_TEMPLATE_HASH}, which a released pod lacks"
    return None


def loses_released_pod(selector: LabelSelector, labels: Mapping[str, str]) -> bool:
    """Return whether the selector matches a pod with these labels only until it is released."""
    kept = {key: value for key, value in labels.items() if key != label.POD_TEMPLATE_HASH}
    return selects(selector, labels) and not selects(selector, kept)


def is_leaving(pod: PodSummary, now: datetime) -> bool:
    """Return whether a released pod still holds its room and quota, up to its deadline at most."""
    release = release_of(pod)
    return release is not None and (not pod.terminating or now < release.deadline)


def is_about_to_be_deleted(pod: PodSummary, state: ClusterState) -> bool:
    """Return whether the pod's ReplicaSet is about to delete it, which a release would prevent."""
    owner = state.controller_of(pod)
    is_surplus = owner is not None and state.counts(group_of(pod)).pods > owner.spec.replicas
    return is_surplus and pod.annotations.get(label.DELETION_COST) == DOOMED_COST


def adopt_patch(pod: PodSummary, release: Release, backoff: Backoff | None = None) -> Json:
    """Return the patch that returns a released pod to its ReplicaSet.

    The ReplicaSet counts a pod only if it has both the hash label and the owner reference.
    """
    replica_set = Owner(REPLICA_SET.name, release.replica_set, release.replica_set_uid)
    marks = [label.SAFE_TO_EVICT] * release.marked_evictable
    marks += [label.KARPENTER_DO_NOT_DISRUPT] * release.marked_for_karpenter
    forgotten = dict.fromkeys([Release.annotation, ReplacementRequest.annotation, *marks])
    return {
        "labels": {label.POD_TEMPLATE_HASH: release.pod_template_hash, label.RELEASED: None},
        "annotations": forgotten | (backoff.written() if backoff else {}),
        "ownerReferences": _new_controller(pod, replica_set),
    }


def _new_controller(pod: PodSummary, to: Owner) -> list[Json]:
    """Return the ownerReferences patch that changes the controller and keeps any other owners."""
    gained = {"apiVersion": DEPLOYMENT.api_version, **to._asdict(), "controller": True}
    if pod.owner is None or pod.owner.uid == to.uid:
        return [gained]
    return [{"$patch": "delete", "uid": pod.owner.uid}, gained]
