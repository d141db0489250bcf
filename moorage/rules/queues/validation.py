"""Validates ClusterQueues, LocalQueues and Workloads. Each check yields every error it finds."""

from collections.abc import Mapping
from contextlib import suppress
from decimal import Decimal

from moorage.apis.base import Json
from moorage.apis.core import PodSpec, ResourceRequirements
from moorage.apis.duration import parse_duration
from moorage.apis.kueue import (
    Admission,
    ClusterQueue,
    ClusterQueueSpec,
    LocalQueue,
    PodSet,
    QueueResource,
    Quota,
    Workload,
)
from moorage.apis.quantity import format_quantity, parse_quantity
from moorage.apis.selectors import REQUIRED
from moorage.rules.queues.demand import PodDefaults, priority_class_kind
from moorage.rules.scheduling.matching import required_terms
from moorage.rules.validation import (
    NODE_OPERATORS,
    Errors,
    FieldError,
    check_at_most,
    check_label_key,
    check_labels,
    check_requirement,
    check_selector,
    check_unique,
    is_dns_label,
    is_dns_subdomain,
)

MOST_RESOURCES = 16
MOST_FLAVORS = 16
MOST_POD_SETS = 8
_A_YEAR = 365 * 24 * 3600


def check_cluster_queue(new: ClusterQueue, old: ClusterQueue | None) -> Errors:
    spec = new.spec
    if spec.cohort:
        yield from check_name("spec.cohort", spec.cohort)
    if spec.namespace_selector is not None:
        yield from check_selector("spec.namespaceSelector", spec.namespace_selector)
    if old is not None and old.spec.queueing_strategy != spec.queueing_strategy:
        yield _immutable("spec.queueingStrategy", old.spec.queueing_strategy)
    yield from _check_policies(spec)
    yield from _check_names("spec.resources", [r.name for r in spec.resources], MOST_RESOURCES)
    resources = spec.resources[:MOST_RESOURCES]
    for index, resource in enumerate(resources):
        yield from _check_queue_resource(f"spec.resources[{index}]", resource, resources[:index])


def check_local_queue(new: LocalQueue, old: LocalQueue | None) -> Errors:
    yield from check_name("spec.clusterQueue", new.spec.cluster_queue)
    if old is not None and old.spec.cluster_queue != new.spec.cluster_queue:
        yield _immutable("spec.clusterQueue", old.spec.cluster_queue)


def check_workload(new: Workload, old: Workload | None, defaults: PodDefaults) -> Errors:
    spec = new.spec
    yield from check_pod_sets(spec.pod_sets)
    if spec.queue_name:
        yield from check_name("spec.queueName", spec.queue_name)
    if defaults.priority(spec) is None:
        kind = priority_class_kind(spec)
        message = f"no {kind} is named {spec.priority_class_name!r}; create it first"
        yield FieldError("spec.priorityClassName", message)
    elif spec.priority_class_name:
        yield from check_name("spec.priorityClassName", spec.priority_class_name)
    if spec.admission is not None:
        yield from _check_admission(spec.admission, spec.pod_sets)
    if old is not None and old.spec.admission and spec.admission:
        if not spec.admission.continues(old.spec.admission):
            yield FieldError("spec.admission", "can be set or cleared, but not edited")
        if spec.queue_name != (was := old.spec.queue_name):
            yield FieldError("spec.queueName", f"must stay {was!r} while the Workload is admitted")


def check_pod_sets(pod_sets: tuple[PodSet, ...]) -> Errors:
    yield from _check_names("spec.podSets", [each.name for each in pod_sets], MOST_POD_SETS)
    for index, pod_set in enumerate(pod_sets[:MOST_POD_SETS]):
        path = f"spec.podSets[{index}]"
        if not is_dns_label(pod_set.name):
            syntax = "at most 63 lower-case letters, digits or '-'"
            yield FieldError(f"{path}.name", f"{pod_set.name!r} is not a DNS label ({syntax})")
        if pod_set.count < 1:
            yield FieldError(f"{path}.count", f"is {pod_set.count}, and must be at least 1")
        yield from _check_pod_spec(f"{path}.spec", pod_set.spec)


def stored_pod_sets(workload: Json) -> object:
    """Return the raw pod sets, normalized so that a Go client's reformatting compares equal."""
    return _normalized(workload.get("spec", {}).get("podSets"))


def check_name(path: str, name: str) -> Errors:
    if not name:
        yield FieldError(path, "is required")
    elif not is_dns_subdomain(name):
        syntax = "at most 253 lower-case letters, digits, '-' or '.'"
        yield FieldError(path, f"{name!r} is not a valid name ({syntax})")


def _normalized(value: object) -> object:
    if isinstance(value, dict):
        return {key: kept for key, each in value.items() if (kept := _normalized(each))}
    if isinstance(value, list):
        return list(map(_normalized, value))
    with suppress(ValueError):
        return parse_quantity(value)
    return value


def _immutable(path: str, was: str) -> FieldError:
    return FieldError(path, f"is immutable, and must stay {was!r}")


def _check_names(path: str, names: list[str], most: int) -> Errors:
    if not names:
        yield FieldError(path, "needs at least one item")
    yield from check_at_most(path, len(names), most)
    for error in check_unique(path, names[:most], "name"):
        yield error._replace(path=f"{error.path}.name")


def _check_policies(spec: ClusterQueueSpec) -> Errors:
    waiting = spec.wait_for_pods_ready
    amounts = {
        "fairSharing.weight": spec.fair_sharing and spec.fair_sharing.weight,
        "spot.maxInterruptions": spec.spot.max_interruptions,
        "waitForPodsReady.backoffBaseSeconds": waiting.backoff_base_seconds,
        "waitForPodsReady.backoffMaxSeconds": waiting.backoff_max_seconds,
        "waitForPodsReady.backoffLimitCount": waiting.backoff_limit_count,
    }
    for path, amount in amounts.items():
        yield from _check_amount(f"spec.{path}", Decimal(amount or 0))
    try:
        if parse_duration(waiting.timeout or "0") > _A_YEAR:
            yield FieldError("spec.waitForPodsReady.timeout", "may be at most a year")
    except ValueError as error:
        yield FieldError("spec.waitForPodsReady.timeout", str(error))


def _check_queue_resource(
    path: str, resource: QueueResource, earlier: tuple[QueueResource, ...]
) -> Errors:
    names = [flavor.name for flavor in resource.flavors]
    yield from check_label_key(f"{path}.name", resource.name)
    yield from _check_names(f"{path}.flavors", names, MOST_FLAVORS)
    for index, flavor in enumerate(resource.flavors[:MOST_FLAVORS]):
        yield from check_name(f"{path}.flavors[{index}].name", flavor.name)
        yield from _check_quota(f"{path}.flavors[{index}].quota", flavor.quota)
    for index, other in enumerate(earlier):
        theirs = [flavor.name for flavor in other.flavors]
        if theirs != names and (shared := set(theirs) & set(names)):
            yield FieldError(
                f"{path}.flavors",
                f"shares {', '.join(sorted(shared))} with spec.resources[{index}].flavors,"
                " so both must list the same flavors in the same order",
            )


def _check_quota(path: str, quota: Quota) -> Errors:
    yield from _check_amount(f"{path}.min", quota.min)
    if (limit := quota.lending_limit) is not None:
        yield from _check_amount(f"{path}.lendingLimit", limit)
        if limit > quota.min:
            most, least = format_quantity(limit), format_quantity(quota.min)
            yield FieldError(f"{path}.lendingLimit", f"is {most}, and may not exceed min, {least}")
    if quota.max is not None:
        yield from _check_amount(f"{path}.max", quota.max)
        if quota.min > quota.max:
            least, most = format_quantity(quota.min), format_quantity(quota.max)
            yield FieldError(f"{path}.min", f"is {least}, and may not exceed {path}.max, {most}")


def _check_amount(path: str, amount: Decimal) -> Errors:
    if amount < 0:
        yield FieldError(path, f"is {format_quantity(amount)}, and may not be negative")


def _check_amounts(path: str, amounts: Mapping[str, Decimal]) -> Errors:
    for name, amount in amounts.items():
        yield from check_label_key(path, name)
        yield from _check_amount(f"{path}.{name}", amount)


def _check_resources(path: str, resources: ResourceRequirements) -> Errors:
    yield from _check_amounts(f"{path}.resources.requests", resources.requests)
    yield from _check_amounts(f"{path}.resources.limits", resources.limits)


def _check_pod_spec(path: str, spec: PodSpec) -> Errors:
    """Check the fields that admission reads. The API server checks the rest in each pod."""
    lists = {"containers": spec.containers or (), "initContainers": spec.init_containers}
    for name, containers in lists.items():
        for index, container in enumerate(containers):
            yield from _check_resources(f"{path}.{name}[{index}]", container.resources)
    if spec.resources is not None:
        yield from _check_resources(path, spec.resources)
    yield from _check_amounts(f"{path}.overhead", spec.overhead)
    yield from check_labels(f"{path}.nodeSelector", spec.node_selector)
    for index, toleration in enumerate(spec.tolerations):
        if toleration.operator not in ("", "Equal", "Exists"):
            message = f"{toleration.operator!r} is not one of Equal, Exists"
            yield FieldError(f"{path}.tolerations[{index}].operator", message)
    for index, term in enumerate(required_terms(spec)):
        term_path = f"{path}.affinity.nodeAffinity.{REQUIRED}.nodeSelectorTerms[{index}]"
        for number, requirement in enumerate(term.match_expressions):
            where = f"{term_path}.matchExpressions[{number}]"
            yield from check_requirement(where, requirement, NODE_OPERATORS)


def _check_admission(admission: Admission, pod_sets: tuple[PodSet, ...]) -> Errors:
    known, entries = {each.name for each in pod_sets}, admission.pod_set_flavors[:MOST_POD_SETS]
    path = "spec.admission.podSetFlavors"
    yield from check_name("spec.admission.clusterQueue", admission.cluster_queue)
    yield from check_at_most(path, len(admission.pod_set_flavors), MOST_POD_SETS)
    yield from check_unique(path, [each.name for each in entries], "name")
    for index, entry in enumerate(entries):
        if entry.name not in known:
            yield FieldError(f"{path}[{index}].name", f"no pod set is named {entry.name!r}")
        for resource, flavor in entry.flavors.items():
            yield from check_name(f"{path}[{index}].flavors.{resource}", flavor)
        yield from _check_amounts(f"{path}[{index}].podRequests", entry.pod_requests or {})
