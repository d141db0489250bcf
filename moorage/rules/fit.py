"""kube-scheduler's own checks of a node, for decisions about pods that it has not seen yet."""

from moorage.apis.core import Node, PodSpec
from moorage.apis.quantity import ZERO
from moorage.apis.selectors import Toleration
from moorage.rules.matching import selects_node, untolerated
from moorage.rules.requests import Requests


def lacking(requests: Requests, node: Node, used: Requests) -> list[str]:
    """The resources of which the node has too little left. `pods` counts as one of them."""
    allocatable = node.status.allocatable
    return [
        name
        for name, amount in requests.items()
        if used.get(name, ZERO) + amount > allocatable.get(name, ZERO)
    ]


def welcomes(node: Node, spec: PodSpec, also_tolerating: tuple[Toleration, ...] = ()) -> bool:
    """Whether the pod's selectors and tolerations let it onto the node."""
    tolerations = spec.tolerations + also_tolerating
    return selects_node(spec, node) and not untolerated(node.spec.taints, tolerations)
