"""A component's node rules as a list of instance types, the form that an autoscaler can read."""

from dataclasses import replace
from functools import lru_cache, partial
from typing import NamedTuple

from moorage.apis import labels as label
from moorage.apis.base import ObjectMeta
from moorage.apis.catalog import InstanceCatalog
from moorage.apis.core import Node
from moorage.apis.karpenter import CAPACITY_TYPE, NodePool
from moorage.rules.policy.component import Policy
from moorage.rules.spot.autoscaling.autoscaler import allows, autoscaler_of
from moorage.rules.spot.facts import NodeFacts, node_facts
from moorage.rules.spot.node_rules import broken_rule
from moorage.rules.spot.signals import CAPACITY_LABEL, SPOT
from moorage.rules.state import ClusterState

_UNLISTED = ""
# Under these prefixes, Karpenter's providers label a node with its type's family and size.
_NAME_LABELS = ("karpenter.k8s.aws", "eks.amazonaws.com", "karpenter.kwok.sh")


class Types(NamedTuple):
    names: tuple[str, ...]
    # Whether any type will do, also one that is not named.
    unrestricted: bool

    @property
    def is_empty(self) -> bool:
        return not (self.names or self.unrestricted)

    def admit(self, node: NodeFacts) -> bool:
        return self.unrestricted or node.pool.instance_type in self.names


def allowed_types(policy: Policy, state: ClusterState, capacity_type: str) -> Types:
    """Return the types whose nodes of that capacity type suit the component and its dependents.

    A type that has or had nodes is judged by those, since their labels win over the catalog. One
    node that breaks a rule excludes its type, or the autoscaler would count on refused room.
    """
    policy = policy.shared
    key = (allowed_types, policy.ref, capacity_type)
    cached: tuple[Policy, Types] | None = state.derived.get(key)
    if cached is None or cached[0] is not policy:
        cached = state.derived[key] = (policy, _allowed(policy, state, capacity_type))
    return cached[1]


def can_make(pool: NodePool, capacity_type: str, instance_type: str) -> bool:
    """Return whether the NodePool allows such a node, as far as the type's name tells."""
    labels = {CAPACITY_TYPE: capacity_type, label.INSTANCE_TYPE: instance_type}
    family, dot, size = instance_type.partition(".")
    for prefix in _NAME_LABELS if dot else ():
        labels |= {f"{prefix}/instance-family": family, f"{prefix}/instance-size": size}
    return allows(pool, labels)


def _allowed(policy: Policy, state: ClusterState, capacity_type: str) -> Types:
    judged: list[NodeFacts] = []
    for source in (set(state.facts.values()), state.departed.values(), _new(state, capacity_type)):
        known = {each.pool.instance_type for each in judged} - {_UNLISTED}
        own = (each for each in source if each.capacity_type == capacity_type)
        judged += [each for each in own if each.pool.instance_type not in known]
    group = [
        replace(policy, name=name, spec=policy.components[name])
        for name in (policy.name, *policy.companions)
    ]
    refused = {n.pool.instance_type for n in judged if any(broken_rule(n, p) for p in group)}
    names = {each.pool.instance_type for each in judged} - refused - {_UNLISTED}
    return Types(tuple(sorted(names)), unrestricted=bool(judged) and not refused)


def _new(state: ClusterState, capacity_type: str) -> list[NodeFacts]:
    """Return the facts of each kind of node that the autoscaler might add."""
    key = (_new, capacity_type)
    if key not in state.derived:
        listed = partial(_listed, state.catalog, _regions(state), state.default_frequency)
        capacity = (CAPACITY_LABEL, capacity_type)
        found = [] if state.node_pools else listed((capacity,))
        for pool in state.node_pools.values():
            if allows(pool, {CAPACITY_TYPE: capacity_type}):
                fixed = pool.spec.template.metadata.labels.items()
                ours = (each for each in fixed if each[0].startswith(label.PREFIX))
                found += [
                    each
                    for each in listed((*ours, capacity))
                    if (name := each.pool.instance_type) == _UNLISTED
                    or can_make(pool, capacity_type, name)
                ]
        state.derived[key] = found
    new: list[NodeFacts] = state.derived[key]
    return new


def _regions(state: ClusterState) -> frozenset[str]:
    """Return the regions that a new node may be in. With no node to tell, the zones' names do."""
    if state.nodes:
        named = {node.labels.get(label.REGION, "") for node in state.nodes.values()}
        return frozenset(named - {""} or named)
    autoscaler, known = autoscaler_of(state), state.catalog.regions
    zones = autoscaler.zones if autoscaler else ()
    likely = frozenset(each for each in known if any(zone.startswith(each) for zone in zones))
    return likely or known or frozenset({""})


@lru_cache(maxsize=16)
def _listed(
    catalog: InstanceCatalog,
    regions: frozenset[str],
    default_frequency: int,
    labels: tuple[tuple[str, str], ...],
) -> list[NodeFacts]:
    """Return the facts of a node with these labels, for each listed type and an unlisted one."""
    names = {name for region in regions for name in catalog.in_region(region)}
    own = ({label.INSTANCE_TYPE: n, label.REGION: r} for n in (*names, _UNLISTED) for r in regions)
    nodes = (Node(metadata=ObjectMeta(labels=dict(labels) | each)) for each in own)
    return [node_facts(each, catalog, default_frequency=default_frequency) for each in nodes]


def has_spot_types(policy: Policy, state: ClusterState) -> bool:
    """Return whether an autoscaler can be asked for a spot node that the component may use."""
    return autoscaler_of(state) is not None and not allowed_types(policy, state, SPOT).is_empty
