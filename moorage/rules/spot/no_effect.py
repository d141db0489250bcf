"""Warnings about those fields of a valid spot policy that do less than they seem to."""

from collections.abc import Iterator

from moorage.apis.core import Pod
from moorage.apis.spot import SpotWorkload
from moorage.apis.spot_policy import SpotPolicy
from moorage.rules.pods.draft import AdmissionDenied, Draft
from moorage.rules.pods.sizes import raise_requests
from moorage.rules.policy.component import Policy, stated_policies
from moorage.rules.spot.facts import BEHAVIOR_LABEL
from moorage.rules.state import ClusterState
from moorage.rules.wording import count


def no_effect_warnings(workload: SpotWorkload | SpotPolicy, state: ClusterState) -> Iterator[str]:
    unlabelled = sum(node.spot and not node.behavior for node in state.facts.values())
    for policy in stated_policies(workload):
        path, spec = f"spec.components.{policy.name}" if policy.name else "spec", policy.spec
        if spec.network and not policy.network_gbps:
            yield f"{path}.network: {spec.network} asks for nothing; the least that counts is 2"
        if spec.storage_type and not policy.local_storage:
            yield (
                f"{path}.storageType: {spec.storage_type} is a network volume, so every node"
                " passes; choose it with a StorageClass"
            )
        if policy.behavior == "stop" and unlabelled:
            yield (
                f"{path}.behavior: stop is not checked on {count(unlabelled, 'spot node')}"
                f" without the label {BEHAVIOR_LABEL}; label them"
            )
        if spec.container and not policy.size:
            yield f"{path}.container does nothing without vCPUs or memory"
        yield from _size_warnings(path, policy, state)


def _size_warnings(path: str, policy: Policy, state: ClusterState) -> list[str]:
    """Return what the pod webhook would say, which only the pods' controller would see."""
    controller = state.controller_named(policy)
    if controller is None:
        return []
    template = controller.spec.template
    draft = Draft(Pod(metadata=template.metadata, spec=template.spec), controller.namespace)
    try:
        raise_requests(draft, policy.size, policy.spec.container, path)
    except AdmissionDenied as denial:
        return [f"{denial}, so its pods will be refused"]
    return draft.warnings
