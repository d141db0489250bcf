"""Wakes refused pods when their rules change. The scheduler would let them sleep for 5 minutes."""

from collections.abc import Iterable

from moorage.apis.base import Key
from moorage.apis.core import POD
from moorage.cluster.cache import PAUSE_CONFIG_MAP
from moorage.cluster.fleet import FleetFollower
from moorage.controllers.context import Context
from moorage.controllers.loop import Controller
from moorage.rules.digest import digest
from moorage.rules.pod_summary import PodSummary
from moorage.rules.spot.claims import claim_of_pod

# Any change to a pod wakes it. The value names the rules, so each change wakes it only once.
WOKEN_FOR = "moorage.dev/woken-for"


class Waker:
    def __init__(self, context: Context, follower: FleetFollower) -> None:
        self._context = context
        self._fleet = follower.fleet
        self._pods = context.cache.pods
        self._refused = self._pods.index(lambda pod: (True,) if _is_refused(pod) else ())
        self.controller = Controller[Key]("wake", self._reconcile)
        self.controller.watch(self._pods, lambda pod: (pod.key,) if _is_refused(pod) else ())
        self.controller.watch(
            follower.workloads,
            lambda _: self._keys(),
            changed=lambda old, new: old.metadata.generation != new.metadata.generation,
        )
        self.controller.watch(
            context.cache.config_maps,
            lambda each: self._keys() if each.name == PAUSE_CONFIG_MAP else (),
        )
        follower.catalog.subscribe(self._wake_all)

    def _keys(self) -> Iterable[Key]:
        return [pod.key for pod in self._refused[True]]

    def _wake_all(self) -> None:
        for key in self._keys():
            self.controller.enqueue(key)

    async def _reconcile(self, key: Key) -> None:
        pod = self._pods.get(key)
        if pod is None or not _is_refused(pod):
            return
        rules = self._rules_of(pod)
        if pod.annotations.get(WOKEN_FOR) != rules:
            patch = {"metadata": {"uid": pod.uid, "annotations": {WOKEN_FOR: rules}}}
            self._pods.observe(await self._context.client.merge_patch(POD, key, patch))

    def _rules_of(self, pod: PodSummary) -> str:
        fleet = self._fleet
        policy = fleet.policy_of(pod)
        if policy is None or policy.observes or fleet.paused:
            return "none"
        # Bandwidth is summed over every SpotWorkload's pods.
        others = fleet.policies.networked if policy.network_gbps else ()
        versions = {(p.workload.uid, p.workload.metadata.generation) for p in (policy, *others)}
        return digest(sorted(versions), fleet.catalog.digest)


def _is_refused(pod: PodSummary) -> bool:
    """Only a pod that the webhook has stamped: no other is ours to change."""
    if not pod.unschedulable or pod.node_name or pod.terminating:
        return False
    claim = claim_of_pod(pod)
    return claim is not None and bool(claim.workload)
