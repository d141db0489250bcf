"""Nodes that an autoscaler could add, for a forecast.

Each is modelled on a node that the cluster has, which shows its real room, labels and taints.
"""

from collections.abc import Iterator

from moorage.apis import labels as label
from moorage.apis.base import ObjectMeta
from moorage.apis.core import Node, NodeSpec, NodeStatus, PodSpec
from moorage.apis.selectors import Taint
from moorage.rules.policy.component import Policy
from moorage.rules.requests import ONE_POD, add_to
from moorage.rules.spot.autoscaling.autoscaler import autoscaler_of
from moorage.rules.spot.autoscaling.instance_types import allowed_types
from moorage.rules.spot.autoscaling.pinning import is_pinned_off_spot
from moorage.rules.spot.facts import FREQUENCY_LABEL, PRICE_LABEL
from moorage.rules.spot.signals import CAPACITY_LABEL, ON_DEMAND, SPOT
from moorage.rules.state import ClusterState

_CONDITION_TAINTS = "node.kubernetes.io/"


def empty_node_like(model: Node, name: str, state: ClusterState) -> Node:
    """Return a healthy node like this one, with the room that its DaemonSets' pods leave."""
    room = dict(model.status.allocatable)
    for pod in state.pods_on(model.name):
        if pod.owner and pod.owner.kind == "DaemonSet":
            add_to(room, {**pod.requests, **ONE_POD}, -1)
    return Node(
        metadata=ObjectMeta(name=name, labels=model.labels | {label.HOSTNAME: name}),
        spec=NodeSpec(taints=lasting_taints(model, state)),
        status=NodeStatus(allocatable=room),
    )


def lasting_taints(node: Node, state: ClusterState) -> tuple[Taint, ...]:
    """Return the node's taints, without those that a condition or a notice has brought."""
    facts = state.facts[node.name]
    passing = (facts.interrupted, facts.leaving, facts.at_risk)
    lasting = (taint for taint in node.spec.taints if not taint.key.startswith(_CONDITION_TAINTS))
    return tuple(taint for taint in lasting if taint.key not in passing)


def new_nodes(prefix: str, spec: PodSpec, policy: Policy, state: ClusterState) -> Iterator[Node]:
    """Yield a spot and an on-demand node for each kind of node there is, if the policy allows."""
    if autoscaler_of(state) is None:
        return
    models = {facts: name for name, facts in state.facts.items()}
    capacity_types = (ON_DEMAND,) if is_pinned_off_spot(spec, state) else (SPOT, ON_DEMAND)
    for number, (facts, name) in enumerate(models.items()):
        for capacity_type in capacity_types:
            if allowed_types(policy, state, capacity_type).admit(facts):
                node = empty_node_like(
                    state.nodes[name], f"{prefix}/{number}/{capacity_type}", state
                )
                node.labels[CAPACITY_LABEL] = capacity_type
                for key in (PRICE_LABEL, FREQUENCY_LABEL) * (facts.capacity_type != capacity_type):
                    node.labels.pop(key, None)
                yield node
