"""The rules that a node meets or breaks by itself, whatever else runs on it."""

from collections import Counter
from collections.abc import Callable, Iterable
from functools import lru_cache, partial
from typing import NamedTuple

from moorage.apis.selectors import Toleration
from moorage.rules.catalog.cells import BUCKETS
from moorage.rules.policy.component import Policy
from moorage.rules.scheduling.matching import untolerated
from moorage.rules.spot.facts import NodeFacts

_IMPORT_HINT = "`moorage catalog import` supplies it"
_PASSING_TAINTS = ("node.kubernetes.io/", "node.cloudprovider.kubernetes.io/")
_NOT_READY_TAINTS = ("node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable")
_POLICIES_REMEMBERED, _FACTS_REMEMBERED = 64, 2048


class FilterFailure(NamedTuple):
    """Why a node is refused. `reason` omits its name, so the scheduler can count equal ones."""

    rule: str
    reason: str


WAITS = FilterFailure("fallback", "the node is on-demand, and the component's fallback is Wait")


def cached_filter(policy: Policy) -> Callable[[NodeFacts], FilterFailure | None]:
    """Return `filter_failure` for one policy, memoized. Policies and facts are immutable."""
    return _memoized(policy.shared)


@lru_cache(maxsize=_POLICIES_REMEMBERED)
def _memoized(policy: Policy) -> Callable[[NodeFacts], FilterFailure | None]:
    return lru_cache(maxsize=_FACTS_REMEMBERED)(partial(filter_failure, policy=policy))


def filter_failure(node: NodeFacts, policy: Policy) -> FilterFailure | None:
    """Return why a new pod may not go to the node. The caller checks `fallback: Wait`."""
    if node.interrupted:
        return FilterFailure("interrupted", f"the node is interrupted ({node.interrupted})")
    if node.leaving:
        return FilterFailure("leaving", f"the node is leaving ({node.leaving})")
    if any(taint.key in _NOT_READY_TAINTS for taint in node.taints):
        return FilterFailure("leaving", "the node is not Ready")
    return broken_rule(node, policy)


def broken_rule(node: NodeFacts, policy: Policy) -> FilterFailure | None:
    """Return the first of the policy's node rules that the node breaks, for a running pod too."""
    if node.spot:
        if policy.invalid:
            reason = f"no spot while {policy.origin_kind.name} {policy.origin.name} is invalid"
            return FilterFailure("invalid", f"{reason}: {policy.invalid}")
        if failure := _frequency(node, policy) or _behavior(node, policy):
            return failure
    return _network(node, policy) or _storage(node, policy)


def why_no_spot(nodes: Iterable[NodeFacts], policy: Policy) -> str | None:
    """Return why none of these nodes is a spot node that the policy allows, or None if one is."""
    reasons, check = Counter[str](), cached_filter(policy)
    for node in nodes:
        if node.spot:
            failure = check(node)
            if failure is None:
                return None
            reasons[failure.reason] += 1
    counted = (f"{count} spot node(s): {reason}" for reason, count in sorted(reasons.items()))
    return "; ".join(counted) or "the cluster has no spot nodes"


def untolerated_spot_taints(
    nodes: Iterable[NodeFacts], policy: Policy, tolerations: tuple[Toleration, ...]
) -> list[str]:
    """Return the taints that keep a pod off every spot node that its policy allows, if some do."""
    check, found = cached_filter(policy), set[str]()
    for node in nodes:
        if node.spot and not check(node):
            if not (taints := untolerated(node.taints, tolerations)):
                return []
            # Kubernetes' own taints pass with the node's condition, and are not to be tolerated.
            found |= {str(each) for each in taints if not each.key.startswith(_PASSING_TAINTS)}
    return sorted(found)


def _frequency(node: NodeFacts, policy: Policy) -> FilterFailure | None:
    allowed = policy.spec.frequency
    if node.frequency <= allowed:
        return None
    limit = f"above the allowed {allowed} ({BUCKETS[allowed]})"
    if node.frequency_known:
        reason = f"interruption frequency {node.frequency} ({BUCKETS[node.frequency]}) is {limit}"
    else:
        reason = (
            f"interruption frequency is unknown and counts as {node.frequency}, "
            f"{limit} - {_IMPORT_HINT}"
        )
    return FilterFailure("frequency", reason)


def _behavior(node: NodeFacts, policy: Policy) -> FilterFailure | None:
    wanted = policy.behavior
    if node.behavior and node.behavior != wanted:
        return FilterFailure("behavior", f"interruption behavior is {node.behavior}, not {wanted}")
    if not node.behavior and wanted == "hibernation" and not node.hibernation:
        if node.hibernation is None:
            return FilterFailure("behavior", f"support for hibernation is unknown - {_IMPORT_HINT}")
        return FilterFailure("behavior", "the instance type does not support hibernation")
    return None


def _network(node: NodeFacts, policy: Policy) -> FilterFailure | None:
    wanted = policy.network_gbps
    if not wanted or (node.network_gbps is not None and node.network_gbps >= wanted):
        return None
    if node.network_gbps is None:
        reason = f"network bandwidth is unknown, and {wanted} Gbps is needed - {_IMPORT_HINT}"
    else:
        baseline = f"{node.network_gbps.normalize():f}"
        reason = f"network baseline of {baseline} Gbps is below the needed {wanted} Gbps"
    return FilterFailure("network", reason)


def _storage(node: NodeFacts, policy: Policy) -> FilterFailure | None:
    wanted = policy.local_storage
    if not wanted or wanted in (node.storage or ()):
        return None
    if node.storage is None:
        reason = f"storage is unknown, and storageType {wanted} is needed - {_IMPORT_HINT}"
    else:
        offered = " and ".join(sorted(node.storage)) or "no local storage"
        reason = f"storageType {wanted} is needed, and the node has {offered}"
    return FilterFailure("storageType", reason)
