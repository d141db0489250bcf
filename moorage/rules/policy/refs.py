"""Which component a pod refers to, read from the pod alone."""

from collections.abc import Mapping
from typing import NamedTuple

from moorage.apis import labels as label
from moorage.apis.batch import JOB
from moorage.rules.owners import AnyOwner, selectable_owner
from moorage.rules.pod_summary import PodSummary


class ComponentRef(NamedTuple):
    """Names a component. With an empty `workload`, the oldest SpotWorkload that has it is meant.

    For an owner under a SpotPolicy, `workload` is SpotPolicy/NAME and `component` is KIND/NAME.
    """

    namespace: str
    workload: str
    component: str


def component_refs(
    namespace: str, labels: Mapping[str, str], owner: AnyOwner | None
) -> list[ComponentRef]:
    """Return the reference in the pod's labels, then the one in its controller's name.

    The second is needed because a pod's labels can outlive the SpotWorkload that they name.
    """
    refs = []
    if label.SPOT_WORKLOAD in labels and label.COMPONENT in labels:
        refs.append(ComponentRef(namespace, labels[label.SPOT_WORKLOAD], labels[label.COMPONENT]))
    if top := selectable_owner(labels, owner):
        refs.append(owner_ref(namespace, *top))
    return refs


def owner_ref(namespace: str, kind: str, name: str) -> ComponentRef:
    """Return the reference that an owner's pods make. A Job's matches no component's name."""
    return ComponentRef(namespace, "", f"{kind}/{name}" if kind == JOB.name else name)


def component_ref(
    namespace: str, labels: Mapping[str, str], owner: AnyOwner | None
) -> ComponentRef | None:
    return next(iter(component_refs(namespace, labels, owner)), None)


def ref_of_pod(pod: PodSummary) -> ComponentRef | None:
    return component_ref(pod.namespace, pod.labels, pod.owner)
