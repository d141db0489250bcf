"""kube-scheduler's own filters, for decisions about pods that it has not seen yet."""

from collections.abc import Iterable

from moorage.apis.core import Node, PodSpec
from moorage.apis.quantity import ZERO, format_quantity
from moorage.rules.pod_summary import HostPort, PodSummary
from moorage.rules.requests import ONE_POD, Requests
from moorage.rules.scheduling.inter_pod import InterPodFilters
from moorage.rules.scheduling.matching import CORDON, required_terms, selects_node, untolerated
from moorage.rules.scheduling.volumes import bound_volumes, is_reachable
from moorage.rules.spot.node_rules import FilterFailure
from moorage.rules.state import ClusterState

NOT_MODELLED = "unbound volumes, limits on attached volumes, resource claims and preemption"

# A slot's affinity lists hundreds of instance types, so messages cut it off here.
_LONGEST_AFFINITY = 160


class SchedulerChecks:
    """Runs the scheduler's filters for one pod, in its order, except those in NOT_MODELLED.

    Make a new one after binding a pod that this pod's affinity or spread selects.
    """

    def __init__(self, pod: PodSummary, state: ClusterState) -> None:
        self._spec = pod.spec
        self._state = state
        self._requests = {**pod.requests, **ONE_POD}
        self._host_ports = pod.host_ports
        self._volumes = list(bound_volumes(pod, state))
        self._inter_pod = InterPodFilters(pod, state)
        self._outside_affinity = FilterFailure("nodeAffinity", _describe_affinity(pod.spec))

    def passes(self, name: str) -> bool:
        return self.failure(name) is None

    def split(self, names: Iterable[str]) -> tuple[list[str], dict[FilterFailure, list[str]]]:
        """Return the nodes that pass, and the others by the first filter that each fails."""
        fitting: list[str] = []
        unfit: dict[FilterFailure, list[str]] = {}
        for name in names:
            failure = self.failure(name)
            (unfit.setdefault(failure, []) if failure else fitting).append(name)
        return fitting, unfit

    def failure(self, name: str, used: Requests | None = None) -> FilterFailure | None:
        """Return the first filter that the node fails. `used` overrides the requests on it.

        An empty `used` stands for a new node like this one, on which no host port is taken.
        """
        spec, node = self._spec, self._state.nodes[name]
        if node.spec.unschedulable and untolerated([CORDON], spec.tolerations):
            return FilterFailure("cordon", "the node is cordoned")
        if taints := untolerated(node.spec.taints, spec.tolerations):
            return FilterFailure("taint", f"the pod does not tolerate {taints[0]}")
        for key, value in spec.node_selector.items():
            if node.labels.get(key) != value:
                return FilterFailure("nodeSelector", f"the node lacks the label {key}={value}")
        if not selects_node(spec, node):
            return self._outside_affinity
        if self._host_ports and used != {} and (taken := self._taken_port(name)):
            return FilterFailure("hostPort", f"the host port {taken.port} is in use")
        short = lacking(self._requests, node, self._state.used(name) if used is None else used)
        if short == ["pods"]:
            return FilterFailure("resources", "the node has reached its limit of pods")
        if short:
            amounts = " and ".join(f"{format_quantity(self._requests[n])} {n}" for n in short)
            return FilterFailure("resources", f"no room for {amounts}")
        for claim, volume in self._volumes:
            if not is_reachable(volume, node):
                return FilterFailure("volume", f"the node cannot reach the volume of claim {claim}")
        return self._inter_pod.failure(node)

    def _taken_port(self, node: str) -> HostPort | None:
        for taken in (port for pod in self._state.pods_on(node) for port in pod.host_ports):
            for wanted in self._host_ports:
                if wanted.clashes_with(taken):
                    return wanted
        return None


def lacking(requests: Requests, node: Node, used: Requests) -> list[str]:
    """Return the resources of which the node has too little left for these requests."""
    allocatable = node.status.allocatable
    return [
        name
        for name, amount in requests.items()
        if used.get(name, ZERO) + amount > allocatable.get(name, ZERO)
    ]


def _describe_affinity(spec: PodSpec) -> str:
    terms = " or ".join(
        " and ".join(map(str, (*term.match_expressions, *term.match_fields))) or "an empty term"
        for term in required_terms(spec)
    )
    cut = terms if len(terms) <= _LONGEST_AFFINITY else f"{terms[:_LONGEST_AFFINITY]}..."
    return f"the node does not meet {cut}"
