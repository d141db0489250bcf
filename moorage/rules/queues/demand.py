"""A Workload's requests and priority, including the defaults that the API server would add."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from decimal import Decimal

from moorage.apis.base import Key
from moorage.apis.core import Container, PodSpec
from moorage.apis.kueue import (
    WORKLOAD_PRIORITY_SOURCE,
    Admission,
    PodSet,
    WorkloadPriorityClass,
    WorkloadSpec,
)
from moorage.apis.pod_defaults import LimitRange, PriorityClass, RuntimeClass
from moorage.rules.requests import (
    Requests,
    container_requests,
    own_requests,
    pod_requests,
    raise_to,
)

# Above any quota, and low enough that sums stay exact in a Decimal's 28 digits.
_MAX_AMOUNT = Decimal(10**21)


@dataclass(frozen=True, kw_only=True)
class PodDefaults:
    limit_ranges_in: Callable[[str], Iterable[LimitRange]] = lambda _namespace: ()
    runtime_classes: Mapping[Key, RuntimeClass] = field(default_factory=dict)
    priority_classes: Mapping[Key, PriorityClass] = field(default_factory=dict)
    workload_priority_classes: Mapping[Key, WorkloadPriorityClass] = field(default_factory=dict)

    def priority(self, spec: WorkloadSpec) -> int | None:
        """Return the Workload's priority, or None if it needs a PriorityClass that is missing."""
        if spec.priority is not None:
            return spec.priority
        if spec.priority_class_name:
            is_own = spec.priority_class_source == WORKLOAD_PRIORITY_SOURCE
            classes = self.workload_priority_classes if is_own else self.priority_classes
            named = classes.get(Key("", spec.priority_class_name))
            return named.value if named else None
        # If two classes are the global default, the API server takes the lower.
        return min((c.value for c in self.priority_classes.values() if c.global_default), default=0)

    def filled(self, spec: PodSpec, namespace: str) -> PodSpec:
        """Return the pod spec with its RuntimeClass and LimitRange defaults applied."""
        spec, defaults = self.with_runtime_class(spec), self._container_defaults(namespace)
        return _with_defaults(spec, defaults) if defaults else spec

    def with_runtime_class(self, spec: PodSpec) -> PodSpec:
        runtime_class = self.runtime_classes.get(Key("", spec.runtime_class_name or ""))
        if runtime_class is None:
            return spec
        scheduling = runtime_class.scheduling
        added = (each for each in scheduling.tolerations if each not in spec.tolerations)
        return spec.model_copy(
            update={
                "overhead": runtime_class.overhead.pod_fixed,
                "node_selector": scheduling.node_selector | spec.node_selector,
                "tolerations": (*spec.tolerations, *added),
            }
        )

    def requests(self, spec: PodSpec, namespace: str) -> dict[str, Decimal]:
        requests = pod_requests(self.filled(spec, namespace))
        return {name: amount for name, amount in requests.items() if amount > 0}

    def granted(self, pod_set: PodSet, namespace: str, admission: Admission) -> Requests:
        """Return one admitted pod's requests, which never fall below those at its admission."""
        requests = self.requests(pod_set.spec, namespace)
        raise_to(requests, admission.of(pod_set.name).pod_requests or {})
        return requests

    def _container_defaults(self, namespace: str) -> Requests:
        # Kubernetes does not define which of two LimitRanges wins, so count the larger.
        defaults: dict[str, Decimal] = {}
        for limit_range in self.limit_ranges_in(namespace):
            for limit in limit_range.spec.limits or ():
                if limit.type == "Container":
                    raise_to(defaults, limit.default_request)
        return defaults


def priority_class_kind(spec: WorkloadSpec) -> str:
    is_own = spec.priority_class_source == WORKLOAD_PRIORITY_SOURCE
    return "WorkloadPriorityClass" if is_own else "PriorityClass"


def times(requests: Requests, count: int) -> dict[str, Decimal]:
    return {name: min(amount * max(count, 0), _MAX_AMOUNT) for name, amount in requests.items()}


def _with_defaults(spec: PodSpec, defaults: Requests) -> PodSpec:
    def filled(container: Container) -> Container:
        requests = {**defaults, **own_requests(container.resources)}
        resources = container.resources.model_copy(update={"requests": requests})
        return container.model_copy(update={"resources": resources})

    update: dict[str, object] = {
        "containers": tuple(map(filled, spec.containers or ())),
        "init_containers": tuple(map(filled, spec.init_containers)),
    }
    if spec.resources is not None:
        # The API server turns pod-level limits into requests before it applies a LimitRange.
        asked = container_requests(spec)
        limits = {name: size for name, size in spec.resources.limits.items() if name not in asked}
        requests = limits | spec.resources.requests
        update["resources"] = spec.resources.model_copy(update={"requests": requests})
    return spec.model_copy(update=update)
