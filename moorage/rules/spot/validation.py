"""What makes a SpotWorkload or a SpotPolicy valid."""

import re
from collections.abc import Callable, Collection, Iterator, Mapping

from moorage.apis import labels as label
from moorage.apis.spot import Component, SpotWorkload
from moorage.apis.spot_policy import SpotPolicy
from moorage.rules.catalog.cells import BUCKETS
from moorage.rules.policy.affinity import together_with
from moorage.rules.policy.component import APP_LABEL, Policy, stated_policies
from moorage.rules.spot.facts import NodeFacts
from moorage.rules.spot.node_rules import why_no_spot
from moorage.rules.validation import (
    Errors,
    FieldError,
    check_at_most,
    check_label_value,
    check_selector,
    is_dns_label,
    is_dns_subdomain,
    unknown_fields,
)

MOST_COMPONENTS = 200
_LONGEST_LABEL = 63
# Every new pod in the cluster is matched against a SpotPolicy's selectors.
_MOST_TERMS = 64
_UNSTABLE_LABELS = (
    label.SPOT_POLICY,
    label.RELEASED,
    label.POD_TEMPLATE_HASH,
    label.USES_NETWORK,
    label.SPOT_WORKLOAD,
    label.COMPONENT,
    APP_LABEL,
)
# Far beyond any machine: a value past these is in the wrong unit, such as MiB or millicores.
_RANGES = {"vCPUs": 4096, "memory": 65536, "network": 100_000, "frequency": len(BUCKETS) - 1}
_FLOOR = re.compile(r"[0-9]{1,9}|(?:100|[0-9]{1,2})%")


def validate_spot_policy(policy: SpotPolicy) -> Errors:
    spec = policy.spec
    yield from _check_name(policy.name)
    for path in unknown_fields("spec", spec):
        hint = "; a selector has matchLabels and matchExpressions" * ("elector." in path)
        yield FieldError(path, f"unknown field{hint}")
    yield from _check_values("spec", spec.component)
    selectors = {"spec.namespaceSelector": spec.namespace_selector, "spec.selector": spec.selector}
    for path, selector in selectors.items():
        terms = len(selector.match_labels) + len(selector.match_expressions)
        yield from check_at_most(path, terms, _MOST_TERMS)
        yield from check_selector(path, selector) if terms <= _MOST_TERMS else ()
    named = {*spec.selector.match_labels, *(each.key for each in spec.selector.match_expressions)}
    for key in sorted(named.intersection(_UNSTABLE_LABELS)):
        message = f"cannot use {key}, as Moorage changes that label of a pod that it covers"
        yield FieldError("spec.selector", message)
    if not spec.kinds:
        yield FieldError(
            "spec.kinds", "is empty, so it covers nothing; leave it out for Deployment"
        )


def validate_spot_workload(workload: SpotWorkload) -> Errors:
    yield from _check_name(workload.name)
    components = workload.spec.components
    if len(components) > MOST_COMPONENTS:
        yield from check_at_most("spec.components", len(components), MOST_COMPONENTS)
        return
    for name, component in components.items():
        path = f"spec.components.{name}"
        if len(name) > _LONGEST_LABEL or not is_dns_subdomain(name):
            message = f"must be a Deployment's name, of at most {_LONGEST_LABEL} characters"
            yield FieldError(path, message)
        yield from _check_values(path, component)
        yield from _check_relations(path, name, components)


def _check_name(name: str) -> Errors:
    if len(name) > _LONGEST_LABEL:
        message = f"becomes a label of its pods, so it has at most {_LONGEST_LABEL} characters"
        yield FieldError("metadata.name", message)


def _check_values(path: str, component: Component) -> Errors:
    values = component.model_dump()
    for field, most in _RANGES.items():
        if not 0 <= values[field] <= most:
            yield FieldError(f"{path}.{field}", f"{values[field]} is not between 0 and {most}")
    if not _FLOOR.fullmatch(str(component.min_on_demand)):
        message = f"{component.min_on_demand!r} is not a count, or a percentage from 0% to 100%"
        yield FieldError(f"{path}.minOnDemand", message)
    yield from check_label_value(f"{path}.storageType", component.storage_type)
    if component.container and not is_dns_label(component.container):
        yield FieldError(f"{path}.container", f"{component.container!r} is not a container's name")


def _check_relations(path: str, name: str, components: Mapping[str, Component]) -> Errors:
    component = components[name]
    relations = {"affinity": component.affinity, "anti-affinity": component.anti_affinity}
    for field, others in relations.items():
        for index, other in enumerate(others):
            if other not in components:
                message = f"{other!r} is not a component of this SpotWorkload"
                yield FieldError(f"{path}.{field}[{index}]", message)
    together = together_with(components, name) if component.anti_affinity else set()
    for index, other in enumerate(component.anti_affinity):
        if other in together:
            message = f"{name} and {other} cannot be apart, as affinities keep them together"
            yield FieldError(f"{path}.anti-affinity[{index}]", message)


def spot_warnings(
    workload: SpotWorkload | SpotPolicy,
    nodes: Collection[NodeFacts],
    can_be_added: Callable[[Policy], bool] = lambda _policy: False,
) -> Iterator[str]:
    """Yield a warning for each component that no existing or addable spot node suits."""
    for policy in stated_policies(workload):
        if (
            not policy.withdraws
            and (cause := why_no_spot(nodes, policy))
            and not can_be_added(policy)
        ):
            subject = f"the component {policy.name}" if policy.name else "its rules"
            yield f"no spot node suits {subject}: {cause}"
