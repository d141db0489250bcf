"""Whether a pod's own selectors tie it to nodes that the autoscaler makes only on demand."""

from collections.abc import Sequence

from moorage.apis.core import PodSpec
from moorage.apis.karpenter import CAPACITY_TYPE, NODE_POOL_LABEL, NodePool
from moorage.apis.selectors import Requirement
from moorage.rules.scheduling.matching import (
    one_of,
    required_terms,
    requirement_holds,
    satisfiable,
    selected_keys,
    selects_node,
)
from moorage.rules.spot.autoscaling.autoscaler import allows, requirements_of
from moorage.rules.spot.signals import SPOT
from moorage.rules.state import ClusterState

# Each names a node group, all of whose nodes have one capacity type.
_GROUP_LABELS = (
    "eks.amazonaws.com/nodegroup",
    "alpha.eksctl.io/nodegroup-name",
    "cloud.google.com/gke-nodepool",
    "kubernetes.azure.com/agentpool",
    "agentpool",
)
# A node has labels of these domains whether or not its NodePool lists them.
_INHERENT = ("kubernetes.io", "k8s.aws", "azure.com", "amazonaws.com", "kwok.sh", "karpenter.sh")


def is_pinned_off_spot(spec: PodSpec, state: ClusterState) -> bool:
    """Return True only where that is certain. A node group with no nodes is unknown."""
    if not any(map(_is_custom, selected_keys(spec))):
        return False
    if any(facts.spot and selects_node(spec, state.nodes[n]) for n, facts in state.facts.items()):
        return False
    selector = [one_of(key, value) for key, value in spec.node_selector.items()]
    terms = [[*selector, *each.match_expressions] for each in required_terms(spec)] or [selector]
    if not state.node_pools:
        return all(any(_names_on_demand_groups(r, state) for r in term) for term in terms)
    pools = (pool for pool in state.node_pools.values() if allows(pool, {CAPACITY_TYPE: SPOT}))
    return not any(_can_meet(pool, term) for pool in pools for term in terms)


def _is_custom(key: str) -> bool:
    is_group = key in (*_GROUP_LABELS, NODE_POOL_LABEL)
    return is_group or not key.rpartition("/")[0].endswith(_INHERENT)


def _can_meet(pool: NodePool, term: Sequence[Requirement]) -> bool:
    defined = [*requirements_of(pool), one_of(NODE_POOL_LABEL, pool.name)]

    def holds(wanted: Requirement) -> bool:
        own = [each for each in defined if each.key == wanted.key]
        return satisfiable([wanted, *own]) if own else requirement_holds(wanted, {})

    return all(holds(each) for each in term if _is_custom(each.key))


def _names_on_demand_groups(wanted: Requirement, state: ClusterState) -> bool:
    if wanted.key not in _GROUP_LABELS or wanted.operator != "In":
        return False
    on_demand = (state.nodes[name] for name, facts in state.facts.items() if not facts.spot)
    return {node.labels.get(wanted.key) for node in on_demand}.issuperset(wanted.values or ())
