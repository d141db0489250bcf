"""Checks that the autoscaler's NodePools or node groups can provide each component's nodes."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from moorage.apis.core import PodSpec
from moorage.apis.karpenter import CAPACITY_TYPE, NodePool
from moorage.rules.doctor.findings import Finding, Outcome
from moorage.rules.explain.subjects import covered_controllers, subject_of
from moorage.rules.explain.world import World
from moorage.rules.policy.component import Policy
from moorage.rules.scheduling.matching import requirement_holds, untolerated
from moorage.rules.spot.autoscaling.autoscaler import NodeAutoscaler, allows, autoscaler_of
from moorage.rules.spot.autoscaling.instance_types import allowed_types, can_make
from moorage.rules.spot.node_rules import broken_rule
from moorage.rules.spot.signals import ON_DEMAND, SPOT
from moorage.rules.state import ClusterState
from moorage.rules.wording import some_of

# The labels by which providers and installers name a node's group.
_GROUP_LABELS = (
    "eks.amazonaws.com/nodegroup",
    "alpha.eksctl.io/nodegroup-name",
    "cloud.google.com/gke-nodepool",
    "kubernetes.azure.com/agentpool",
    "kops.k8s.io/instancegroup",
    "node.deckhouse.io/group",
)
_MOST_NAMED = 8


class _Demand(NamedTuple):
    policy: Policy
    capacity_type: str
    # The component's pod spec after the webhook has mutated it.
    spec: PodSpec


def check_node_pools(world: World) -> Outcome:
    """Report components that no pool can serve, and mention pools that no component can use."""
    state = world.state
    if not state.autoscaled:
        return Outcome("none was found")
    autoscaler = autoscaler_of(state)
    if autoscaler is None:
        problem = "no node has a known label for spot or on-demand, so pods get no slots"
        fix = "give the server --capacity-label KEY=SPOT,ON_DEMAND"
        return Outcome("capacity label unknown", [Finding(problem=problem, fix=fix)])
    findings, serving, unused = [], set[str](), set[str]()
    for demand in _demands(world):
        obstacles = _obstacles(demand, state, autoscaler)
        serving |= {name for name, why in obstacles.items() if why is None}
        unused |= obstacles.keys()
        if obstacles and all(obstacles.values()):
            findings.append(_finding(demand, obstacles, autoscaler))
    zones = ", ".join(autoscaler.zones) or "unknown"
    seen = f"{autoscaler.name}, label {autoscaler.label}, zones {zones}"
    if idle := sorted(unused - serving):
        seen += f"; no component can use {some_of(idle, _MOST_NAMED)}"
    return Outcome(seen, findings)


def _demands(world: World) -> Iterator[_Demand]:
    state = world.state
    named = (
        p
        for key in sorted(state.policies.workloads)
        for p in state.policies.components(key).values()
    )
    # Of a SpotPolicy's owners, one stands for all that select and tolerate the same nodes.
    selected = {
        (policy.shared, *own.pod.spec.node_selector.items(), *own.pod.spec.tolerations): policy
        for policy, own in covered_controllers(state)
        if policy.owner
    }
    for policy in (*named, *selected.values()):
        spec = PodSpec(tolerations=state.tolerations)
        if not policy.observes and (controller := state.controller_named(policy)):
            kind = policy.owner[0] if policy.owner else "Deployment"
            spec = world.admit(subject_of(kind, controller).pod)[0].spec
        if not policy.withdraws:
            yield _Demand(policy, SPOT, spec)
        if policy.has_floor:
            yield _Demand(policy, ON_DEMAND, spec)


def _obstacles(
    demand: _Demand, state: ClusterState, autoscaler: NodeAutoscaler
) -> dict[str, str | None]:
    """Return, for each NodePool or node group, why it cannot serve the demand, or None."""
    if autoscaler.is_karpenter:
        pools = state.node_pools.values()
        return {f"NodePool {pool.name}": _of_node_pool(pool, demand, state) for pool in pools}
    # Cluster Autoscaler publishes no templates, so a group is known only by the nodes that it has.
    reasons: dict[str, set[str | None]] = defaultdict(set)
    for name, node in state.nodes.items():
        group = next((node.labels[key] for key in _GROUP_LABELS if key in node.labels), None)
        if group and state.facts[name].capacity_type == demand.capacity_type:
            reasons[f"node group {group}"].add(_of_node(name, demand, state, autoscaler))
    return {group: min(filter(None, found), default=None) for group, found in reasons.items()}


def _of_node_pool(pool: NodePool, demand: _Demand, state: ClusterState) -> str | None:
    wanted = demand.capacity_type
    types = allowed_types(demand.policy, state, wanted)
    if not allows(pool, {CAPACITY_TYPE: wanted}):
        return f"it does not allow {wanted} nodes"
    if not (types.unrestricted or any(can_make(pool, wanted, name) for name in types.names)):
        return "the catalog has no instance type of it that meets the component's rules"
    if taints := untolerated(pool.spec.template.spec.taints, demand.spec.tolerations):
        return f"the pods do not tolerate {taints[0]}"
    return None if allows(pool, demand.spec.node_selector) else "the pods' nodeSelector excludes it"


def _of_node(
    name: str, demand: _Demand, state: ClusterState, autoscaler: NodeAutoscaler
) -> str | None:
    node, facts = state.nodes[name], state.facts[name]
    if facts.spot and not requirement_holds(autoscaler.label.spot_nodes, node.labels):
        return f"its nodes lack the label {autoscaler.label.key}={autoscaler.label.spot}"
    if failure := broken_rule(facts, demand.policy):
        return failure.reason
    is_staying = not (facts.leaving or facts.interrupted) and node.ready
    taints = untolerated(facts.taints if is_staying else (), demand.spec.tolerations)
    return f"the pods do not tolerate {taints[0]}" if taints else None


def _finding(
    demand: _Demand, obstacles: dict[str, str | None], autoscaler: NodeAutoscaler
) -> Finding:
    kind = "NodePool" if autoscaler.is_karpenter else "node group with nodes"
    causes = [f"{name} ({why})" for name, why in sorted(obstacles.items())]
    policy = demand.policy
    return Finding(
        problem=f"no {kind} can give {demand.capacity_type} nodes to {policy.source} in "
        f"{policy.ref.namespace}: {some_of(causes, _MOST_NAMED)}",
        fix="add one that suits the component, or change the component's rules",
    )
