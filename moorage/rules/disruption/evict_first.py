"""`repair: EvictFirst`: which pods it applies to, and how long it waits after one that failed."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from moorage.apis.base import Resource
from moorage.rules.disruption.command import Candidate
from moorage.rules.disruption.records import RepairAttempt, RepairAttempts
from moorage.rules.pod_summary import PodSummary
from moorage.rules.policy.component import Policy
from moorage.rules.state import ClusterState

WAY_OUT = "with `repair: EvictFirst` it is evicted first"
_LONGEST_BACKOFF = timedelta(hours=24)


def could_be_evicted_first(pod: PodSummary, state: ClusterState) -> bool:
    """Return whether a controller would replace the pod, with one that goes through scheduling."""
    controller = state.controller_of(pod)
    return controller is not None and not controller.spec.template.spec.node_name


def may_evict_first(pod: PodSummary, policy: Policy, state: ClusterState) -> bool:
    return policy.spec.repair == "EvictFirst" and could_be_evicted_first(pod, state)


def recorded_attempts(workload: Resource | None) -> dict[str, RepairAttempt]:
    recorded = RepairAttempts.read(workload.annotations) if workload else None
    return recorded.components if recorded else {}


def attempt_of(policy: Policy, state: ClusterState) -> RepairAttempt | None:
    """Return the component's last attempt under its present rules, until it needs no repair."""
    attempt = recorded_attempts(state.workloads.get(policy.key)).get(policy.name)
    return attempt if attempt and attempt.generation == policy.origin.metadata.generation else None


def is_complete(policy: Policy, state: ClusterState) -> bool:
    """Return whether each of the component's controllers has all of its replicas, and all Ready."""
    pods = list(state.pods_of(policy))
    desired = {pod.owner: state.desired(pod) for pod in pods}
    is_ready = bool(pods) and all(pod.ready and pod.active for pod in pods)
    return is_ready and len(pods) >= sum(desired.values())


def did_not_help(attempt: RepairAttempt | None, candidates: Sequence[Candidate]) -> bool:
    """Return whether the attempt's pod is gone, and no fewer pods need repair than before."""
    if attempt is None or any(each.pod.uid == attempt.pod_uid for each in candidates):
        return False
    return len(candidates) >= attempt.needed


def next_attempt(
    pod: PodSummary,
    candidates: Sequence[Candidate],
    policy: Policy,
    state: ClusterState,
    now: datetime,
    first_backoff: timedelta,
) -> RepairAttempt:
    """Return the record to store before the pod is evicted. Its back-off doubles with failures."""
    last = attempt_of(policy, state)
    failures = last.failures + 1 if last and did_not_help(last, candidates) else 0
    # An eviction that a budget refused is tried again, and has neither failed nor helped.
    if last and any(each.pod.uid == last.pod_uid for each in candidates):
        failures = last.failures
    return RepairAttempt(
        pod_uid=pod.uid,
        needed=len(candidates),
        generation=policy.origin.metadata.generation,
        failures=failures,
        until=now + doubled(first_backoff, failures),
    )


def doubled(first: timedelta, failures: int) -> timedelta:
    """Return a repair's back-off after this many earlier failures."""
    return min(first * (1 << min(failures, 20)), max(first, _LONGEST_BACKOFF))
