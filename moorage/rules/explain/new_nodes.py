"""Nodes that an autoscaler could add, for a forecast.

The catalog has no sizes, so each is modelled on a node of the same type that the cluster has.
"""

from collections.abc import Iterator

from moorage.apis import labels as label
from moorage.apis.base import ObjectMeta
from moorage.apis.core import Node, NodeSpec, NodeStatus, PodSpec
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
    facts, room = state.facts[model.name], dict(model.status.allocatable)
    for pod in state.pods_on(model.name):
        if pod.owner and pod.owner.kind == "DaemonSet":
            add_to(room, {**pod.requests, **ONE_POD}, -1)
    passing = (facts.interrupted, facts.leaving, facts.at_risk)
    lasting = (taint for taint in model.spec.taints if not taint.key.startswith(_CONDITION_TAINTS))
    return Node(
        metadata=ObjectMeta(name=name, labels=model.labels | {label.HOSTNAME: name}),
        spec=NodeSpec(taints=tuple(taint for taint in lasting if taint.key not in passing)),
        status=NodeStatus(allocatable=room),
    )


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
