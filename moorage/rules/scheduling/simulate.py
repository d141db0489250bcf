"""Predicts where pods would be scheduled: kube-scheduler's filters, then Moorage's extender."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from functools import partial
from itertools import groupby
from typing import NamedTuple

from moorage.apis.base import Key
from moorage.rules.pod_summary import PodSummary
from moorage.rules.policy.resolution import resolve_policy
from moorage.rules.requests import add_to
from moorage.rules.scheduling.fit import SchedulerChecks
from moorage.rules.scheduling.inter_pod import peer_selectors
from moorage.rules.spot.placement import SchedulingCycle
from moorage.rules.spot.ranking import share_of
from moorage.rules.state import ClusterState


class Simulation(NamedTuple):
    # A fork, in which the pods are bound or Pending.
    state: ClusterState
    bindings: dict[Key, str]
    unschedulable: list[PodSummary]


def simulate(state: ClusterState, pods: Sequence[PodSummary], now: datetime) -> Simulation:
    """Schedule the pods in order, on a fork. A pod that already names a node is put there.

    As the scheduler does, this retries the pods that found no node after others were bound,
    since one of those may be the pod that they have affinity to.
    """
    fork, waiting = state.fork(), [pod for pod in pods if not pod.node_name]
    bindings = {pod.key: pod.node_name for pod in pods if pod.node_name}
    for pod in pods:
        fork.put_pod(pod)
    while True:
        for _, replicas in groupby(waiting, key=_likeness):
            bindings |= _bind_replicas(list(replicas), fork, now)
        left = [pod for pod in waiting if pod.key not in bindings]
        if len(left) == len(waiting):
            return Simulation(fork, bindings, left)
        waiting = left


def extender_cycle(pod: PodSummary, state: ClusterState, now: datetime) -> SchedulingCycle | None:
    """Return the extender's part in scheduling the pod, or None if it has no say."""
    is_ours = pod.scheduler_name == state.scheduler_name
    policy = resolve_policy(pod, state).enforced if is_ours else None
    return SchedulingCycle(pod, policy, state, now) if policy else None


def emptiest_first(pod: PodSummary, state: ClusterState, names: Sequence[str]) -> list[str]:
    """Sort nodes roughly as the default scheduler's scores would, which spread pods out."""
    return sorted(names, key=partial(_utilization, pod, state))


def _utilization(pod: PodSummary, state: ClusterState, name: str) -> tuple[float, str]:
    used = dict(state.used(name))
    add_to(used, pod.requests)
    return share_of(state.facts[name], {key: float(each) for key, each in used.items()}), name


def _likeness(pod: PodSummary) -> object:
    return pod.spec, pod.labels, pod.owner, pod.namespace, pod.host_ports, pod.claims


def _bind_replicas(pods: list[PodSummary], state: ClusterState, now: datetime) -> dict[Key, str]:
    """Bind equal pods one after another, until one finds no node."""
    bindings: dict[Key, str] = {}
    scores: dict[str, tuple[float, str]] = {}
    for pod in pods:
        if not bindings or peer_selectors(pod.spec):
            checks = SchedulerChecks(pod, state)
            fitting, _ = checks.split(state.nodes)
        if cycle := extender_cycle(pod, state, now):
            offered = cycle.choose(fitting).nodes
            node = cycle.ranking.best(offered) if offered else None
        else:
            scores |= {n: _utilization(pod, state, n) for n in fitting if n not in scores}
            node = min(fitting, key=scores.__getitem__, default=None)
            scores.pop(node or "", None)
        if node is None:
            break
        bindings[pod.key] = node
        state.put_pod(replace(pod, node_name=node, unschedulable=False))
        # Without affinity or spread, a binding can only rule out its own node.
        if not checks.passes(node):
            fitting.remove(node)
    return bindings
