"""Which component a pod would belong to, read from the pod alone."""

from collections.abc import Mapping
from typing import NamedTuple

from moorage.apis import labels as label
from moorage.apis.base import OwnerReference
from moorage.rules.pod_summary import Owner, PodSummary

AnyOwner = Owner | OwnerReference


class Claim(NamedTuple):
    """Without a `workload`, it goes to the oldest SpotWorkload with a component of that name."""

    namespace: str
    workload: str
    component: str


def claims_of(namespace: str, labels: Mapping[str, str], owner: AnyOwner | None) -> list[Claim]:
    """By the pod's labels, then by its controller's name: labels may outlive their SpotWorkload."""
    claims = []
    if label.SPOT_WORKLOAD in labels and label.COMPONENT in labels:
        claims.append(Claim(namespace, labels[label.SPOT_WORKLOAD], labels[label.COMPONENT]))
    if controller := top_controller(labels, owner):
        claims.append(Claim(namespace, "", controller[1]))
    return claims


def claim_of(namespace: str, labels: Mapping[str, str], owner: AnyOwner | None) -> Claim | None:
    return next(iter(claims_of(namespace, labels, owner)), None)


def claim_of_pod(pod: PodSummary) -> Claim | None:
    return claim_of(pod.namespace, pod.labels, pod.owner)


def top_controller(labels: Mapping[str, str], owner: AnyOwner | None) -> tuple[str, str] | None:
    """The kind and name of the pod's Deployment or StatefulSet."""
    if owner is None:
        return None
    # A released pod belongs to its Deployment directly.
    if owner.kind in ("Deployment", "StatefulSet"):
        return owner.kind, owner.name
    suffix = f"-{labels.get(label.POD_TEMPLATE_HASH, '')}"
    if owner.kind == "ReplicaSet" and owner.name.endswith(suffix):
        return "Deployment", owner.name.removesuffix(suffix)
    return None
