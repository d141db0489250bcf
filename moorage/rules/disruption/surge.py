"""Whether a pod and its replacement may run at the same time."""

from moorage.apis.apps import ROLLOUT, STATEFUL_SET, Replicated
from moorage.apis.base import Key
from moorage.apis.core import PodSpec, Volume
from moorage.rules.owners import maker_of
from moorage.rules.pod_summary import PodSummary
from moorage.rules.state import ClusterState

# On a pod or its Deployment: "true" or "false" overrides what is guessed from its volumes.
REPLACE_FIRST = "moorage.dev/replace-first"


def why_no_surge(pod: PodSummary, state: ClusterState) -> str | None:
    """Return why the pod's replacement cannot start while the pod runs, or None if it can."""
    if maker_of(pod)[0] == STATEFUL_SET.name:
        return "a StatefulSet's pod must not run twice"
    if maker_of(pod)[0] == ROLLOUT.name:
        # Releasing it would take away the hash label, by which its Services select it.
        return "a Rollout's pod would leave its Services"
    deployment = state.controller_of(pod)
    if deployment is None:
        return "it does not belong to a Deployment"
    if strategy := strategy_without_surge(deployment):
        return f"its Deployment's strategy is {strategy}"
    template = deployment.spec.template.spec
    if template.node_name:
        return "its template sets nodeName"
    stated = pod.annotations.get(REPLACE_FIRST) or deployment.annotations.get(REPLACE_FIRST)
    if stated:
        # Any other value is taken as a no, since running twice could damage data.
        return None if stated.lower() == "true" else f"it is annotated {REPLACE_FIRST}={stated}"
    if not all(_may_be_shared(volume, deployment, state) for volume in template.volumes):
        return "it mounts a volume claim"
    return None


def strategy_without_surge(deployment: Replicated) -> str | None:
    """Return the Deployment's strategy in words if that never runs more pods than replicas."""
    strategy = deployment.spec.strategy
    if strategy.type == "Recreate":
        return strategy.type
    surge = strategy.rolling_update.max_surge if strategy.rolling_update else None
    return "maxSurge: 0" if surge in (0, "0%") else None


def _may_be_shared(volume: Volume, deployment: Replicated, state: ClusterState) -> bool:
    """Return whether several nodes can mount the volume, and one more pod on it does no harm."""
    source = volume.persistent_volume_claim
    if not source:
        return True
    claim = state.claims.get(Key(deployment.namespace, source.get("claimName", "")))
    modes = set(claim.spec.access_modes if claim else ())
    if modes == {"ReadOnlyMany"}:
        return True
    if source.get("readOnly") or _is_only_read(volume.name, deployment.spec.template.spec):
        return not modes.isdisjoint({"ReadWriteMany", "ReadOnlyMany"})
    # Several replicas write to it already.
    return "ReadWriteMany" in modes and deployment.spec.replicas > 1


def _is_only_read(volume: str, spec: PodSpec) -> bool:
    containers = (*(spec.containers or ()), *spec.init_containers)
    mounts = [m for each in containers for m in each.volume_mounts or () if m.name == volume]
    return bool(mounts) and all(mount.read_only for mount in mounts)
