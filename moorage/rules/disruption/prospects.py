"""Finds what keeps a pod that needs repair from a better node, for the status to report."""

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice

from moorage.rules.disruption.command import Candidate
from moorage.rules.disruption.drift import needs_new_spec
from moorage.rules.disruption.evict_first import WAY_OUT, may_evict_first
from moorage.rules.disruption.improvement import cures, keeps_spread
from moorage.rules.disruption.records import DisruptionReason
from moorage.rules.disruption.release import as_released
from moorage.rules.pod_summary import PodSummary
from moorage.rules.policy.component import Policy
from moorage.rules.scheduling.fit import SchedulerChecks
from moorage.rules.scheduling.inter_pod import may_block_itself
from moorage.rules.scheduling.matching import selected_keys
from moorage.rules.scheduling.spread import with_released_skipped
from moorage.rules.spot.architecture import kept_architectures
from moorage.rules.spot.autoscaling.autoscaler import autoscaler_of, has_no_spare_zone
from moorage.rules.spot.autoscaling.capacity_label import KNOWN_KEYS
from moorage.rules.spot.autoscaling.pinning import is_pinned_off_spot
from moorage.rules.spot.node_rules import cached_filter
from moorage.rules.spot.skew import Skew
from moorage.rules.state import ClusterState, group_of

# A pod with only one of these causes breaks no rule, so it is no fault if it has nowhere better.
_OPTIONAL = (DisruptionReason.FALLBACK, DisruptionReason.SPREAD)
_NO_MATCH = "no better node matches its selectors and tolerations"
_NO_NODE = "the cluster has no better node"
_BY_RULE = {
    "resources": "no better node has room for it",
    "hostPort": "its host port is in use on every better node",
} | dict.fromkeys(
    ("podAffinity", "podAntiAffinity", "topologySpread"),
    "pod affinity or topology spread keeps it from every better node",
)
_IN_THE_WAY = f"while it runs, it keeps its replacement from every better node; {WAY_OUT}"
# Bounds the work for one status. With more nodes than this to check, no obstacle is named.
_MOST_NODES_CHECKED = 100


def with_obstacles(
    candidates: Sequence[Candidate], policy: Policy, state: ClusterState
) -> Iterator[Candidate]:
    """Yield the candidates with their obstacles. Drops those for which nothing better exists."""
    known: dict[Hashable, str | None] = {}
    for each in candidates:
        cause = DisruptionReason.FALLBACK if _only_for_spot(each, policy, state) else each.cause
        node = state.facts.get(each.pod.node_name)
        is_tied = bool(each.pod.claims) or may_block_itself(each.pod.spec)
        key = cause, group_of(each.pod), node.pool.zone if node and is_tied else ""
        if key not in known:
            known[key] = _obstacle(each.pod, cause, policy, state)
        if not (cause in _OPTIONAL and known[key] in (_NO_MATCH, _NO_NODE)):
            yield each._replace(obstacle=each.obstacle or known[key])


def _only_for_spot(candidate: Candidate, policy: Policy, state: ClusterState) -> bool:
    """Return whether the pod predates its policy, and repair replaces it only to reach spot."""
    pod, node = candidate.pod, state.facts.get(candidate.pod.node_name)
    if candidate.cause != DisruptionReason.OUTDATED or node is None or needs_new_spec(pod, policy):
        return False
    others_on_demand = state.counts(group_of(pod)).on_demand - (not node.spot)
    return others_on_demand >= policy.floor(state.desired(pod))


def _obstacle(
    pod: PodSummary, cause: DisruptionReason, policy: Policy, state: ClusterState
) -> str | None:
    if pod.node_name not in state.facts:
        return None
    # Its replacement would get today's tolerations, and a spread that skips released pods.
    spec = with_released_skipped(pod.spec)
    spec = spec.model_copy(update={"tolerations": spec.tolerations + state.tolerations})
    new = replace(pod, uid="", node_name="", spec=spec)
    evicts_first = may_evict_first(pod, policy, state)
    if autoscaler := autoscaler_of(state):
        if not evicts_first and has_no_spare_zone(new, state, autoscaler):
            return _IN_THE_WAY
        # It can add any node, unless the pod's template selects a capacity type by itself.
        controller = state.controller_of(pod)
        if (
            controller
            and cause in _OPTIONAL
            and is_pinned_off_spot(controller.spec.template.spec, state)
        ):
            return _NO_MATCH
        own = selected_keys(controller.spec.template.spec) if controller else set()
        is_free = own.isdisjoint({autoscaler.label.key, *KNOWN_KEYS})
        return None if is_free or cause not in (*_OPTIONAL, DisruptionReason.FLOOR) else _NO_MATCH
    names = _better_nodes(pod, cause, policy, state)
    if not names or len(names) > _MOST_NODES_CHECKED:
        return None if names else _NO_NODE
    if not (may_block_itself(spec) or pod.host_ports):
        return _why_none_fits(new, names, state)
    after = state.fork()
    after.remove_pod(pod.key)
    skew = Skew(new, after)
    names = [name for name in names if keeps_spread(cause, skew, pod.node_name, name)]
    once_gone = _why_none_fits(new, names, after) if names else _BY_RULE["topologySpread"]
    if once_gone or evicts_first:
        return once_gone
    after.put_pod(as_released(pod))
    why = _why_none_fits(new, names, after)
    return why if why in (None, _BY_RULE["resources"]) else _IN_THE_WAY


def _better_nodes(
    pod: PodSummary, cause: DisruptionReason, policy: Policy, state: ClusterState
) -> list[str]:
    """Return the nodes that would fix the cause, up to one more than are checked."""
    node, refuses = state.facts[pod.node_name], cached_filter(policy)
    others = state.counts(group_of(pod)).pools - Counter({node.pool: int(node.spot)})
    kept = kept_architectures(pod, policy, state)
    better = (
        names
        for facts, names in state.alike(state.nodes)[0].items()
        if not refuses(facts) and kept.include(facts) and cures(cause, facts, others)
    )
    return list(islice(chain.from_iterable(better), _MOST_NODES_CHECKED + 1))


def _why_none_fits(pod: PodSummary, names: list[str], state: ClusterState) -> str | None:
    fitting, unfit = SchedulerChecks(pod, state).split(names)
    reasons = (_BY_RULE[each.rule] for each in unfit if each.rule in _BY_RULE)
    return None if fitting else next(reasons, _NO_MATCH)
