"""Which changes could let the filter pass a pod that it refused, so that it is worth a retry."""

from collections.abc import Collection, Iterable, Iterator

from moorage.rules.digest import digest
from moorage.rules.pod_summary import PodSummary
from moorage.rules.policy.component import Policy
from moorage.rules.policy.refs import ref_of_pod
from moorage.rules.policy.resolution import resolve_policy
from moorage.rules.scheduling.fit import lacking
from moorage.rules.spot.autoscaling.slot import awaits_floor_node, slot_in
from moorage.rules.spot.facts import NodeFacts
from moorage.rules.spot.node_rules import filter_failure
from moorage.rules.state import ClusterState

# The scheduler retries a pod whenever it changes, so writing this annotation activates it. The
# value is a digest of the pod's rules, so that each change to them activates it only once.
WOKEN_FOR = "moorage.dev/woken-for"
_NO_RULES = "none"


def is_waiting(pod: PodSummary) -> bool:
    """Return whether the pod is unschedulable, and a policy could cover it."""
    refused = pod.unschedulable and not pod.node_name and not pod.terminating
    return refused and ref_of_pod(pod) is not None


def next_mark(pod: PodSummary, state: ClusterState, *, opened: bool) -> str | None:
    """Return the new value of WOKEN_FOR, or None to leave the pod alone.

    `opened` says that some node may have become able to take the pod.
    """
    rules, last = rules_version(pod, state), pod.annotations.get(WOKEN_FOR)
    if rules == _NO_RULES:
        # A pod with no mark was never held by a rule, and Observe must leave it as it is.
        return None if last in (None, rules) else rules
    if last is None or not last.startswith(rules):
        return rules
    if opened:
        return f"{rules}-again" if last == rules else rules
    return None


def rules_version(pod: PodSummary, state: ClusterState) -> str:
    """Return a digest of the policies, catalog and templates that the filter reads for the pod."""
    policy = resolve_policy(pod, state).enforced
    if policy is None:
        return _NO_RULES
    # Bandwidth is summed over every policy's pods.
    others = state.networked() if policy.network_gbps else ()
    companions = (state.policies.sibling(policy, name) for name in policy.companions)
    sources = [
        *(each.origin for each in (policy, *others)),
        *filter(None, map(state.controller_named, companions)),
    ]
    versions = {(each.uid, each.metadata.generation) for each in sources}
    return digest(sorted(versions), state.catalog.digest)


def node_opens(before: NodeFacts, after: NodeFacts, policy: Policy) -> bool:
    """Return whether a change to a node makes it usable for the policy where it was not before."""
    if filter_failure(after, policy):
        return False
    return (
        filter_failure(before, policy) is not None
        or (policy.waits and after.spot and not before.spot)
        or (policy.network_gbps > 0 and after.network_gbps != before.network_gbps)
    )


def floor_pod_is_done(old: PodSummary | None, new: PodSummary | None) -> bool:
    """Return whether a floor's pod has stopped waiting, which frees the room kept for it."""
    return awaits_floor_node(old) and not awaits_floor_node(new)


def held_for_floors(waiting: Iterable[PodSummary], state: ClusterState) -> Iterator[PodSummary]:
    """Yield the pods with spot slots that may fall back, and that fit on some on-demand node."""
    on_demand = [state.nodes[name] for name, facts in state.facts.items() if not facts.spot]
    # Replicas share one mapping of requests.
    fits: dict[int, bool] = {}
    for pod in waiting:
        slot, size = slot_in(pod.annotations), pod.requests
        if slot and slot.fallback and not slot.is_floor:
            if id(size) not in fits:
                fits[id(size)] = any(not lacking(size, n, state.used(n.name)) for n in on_demand)
            if fits[id(size)]:
                yield pod


def policies_unblocked_by(
    old: PodSummary | None, new: PodSummary | None, state: ClusterState
) -> Collection[Policy]:
    """Return the policies whose Pending pods could be scheduled after this change to a pod."""
    was, is_now = (bool(each and each.node_name and each.active) for each in (old, new))
    pod, policies = new or old, state.policies
    policy = state.policy_of(pod) if pod and (was != is_now or old is None) else None
    if policy is None:
        return ()
    if is_now:
        return [policies.sibling(policy, name) for name in policy.dependents]
    if was:
        return state.networked() if policy.reserves_bandwidth else ()
    # A new pod's requests decide how much room its affinity targets must leave for it.
    siblings = policies.components(policy.key).values() if policy.affinity_targets else ()
    return [each for each in siblings if policy.name in each.dependents]
