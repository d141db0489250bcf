"""Decides when to look for repairs and consolidations, and in which order."""

import asyncio
import time
from functools import partial

from moorage.apis.base import Key
from moorage.apis.core import Node
from moorage.apis.labels import SLOT
from moorage.cluster.state_syncer import StateSyncer
from moorage.controllers.disruption.consolidation import Consolidator
from moorage.controllers.disruption.executor import Executor
from moorage.controllers.disruption.repair_finder import RepairFinder, RepairSettings, RequeueReason
from moorage.controllers.disruption.watches import deployment_owning, workloads_of, workloads_over
from moorage.controllers.loop import Controller, seconds_until, soonest, spec_changed, watch_pause
from moorage.rules.disruption import repair as rules
from moorage.rules.disruption.release import release_of
from moorage.rules.pod_summary import PodSummary
from moorage.rules.policy.component import Policy
from moorage.rules.policy.resolution import enforced_policies
from moorage.rules.spot.notices import signals_differ

_BATCH_SECONDS = 0.25
# Repair shares its event loop with the webhook and the extender, and is never urgent. So after a
# look at one key, the next one waits this many times as long as that took.
_THROTTLE_FACTOR, _LONGEST_THROTTLE_SECONDS = 10, 5.0
# When room appears, the keys that wait for it are spaced out by the size of the cluster.
_SECONDS_PER_NODE, _LONGEST_WAIT_SECONDS = 0.0002, 300
# The key for a consolidation, which concerns no one policy.
_CLUSTER = Key("", "")
_CONSOLIDATION_SECONDS_PER_NODE = 0.002


class RepairController:
    """Reconciles the policies of one key, or requeues those that wait for one RequeueReason.

    It has one worker, so that the count of repairs under way is exact.
    """

    def __init__(self, executor: Executor, syncer: StateSyncer, settings: RepairSettings) -> None:
        self._executor = executor
        self._state = syncer.state
        self._now = executor.context.now
        self._finder = RepairFinder(executor, syncer, settings)
        self._consolidator = Consolidator(self._finder)
        self._waiting: dict[RequeueReason, dict[Key, None]] = {each: {} for each in RequeueReason}
        self.controller = Controller[Key | RequeueReason]("repair", self._reconcile, workers=1)
        cache, room = syncer.cache, RequeueReason.ROOM
        watch = partial(self.controller.watch, after=_BATCH_SECONDS)
        watch(cache.pods, self._keys_of_pod)
        watch(cache.nodes, self._keys_of_node, changed=_changed_beyond_heartbeat)
        watch(syncer.workloads, lambda each: (each.key, room), changed=spec_changed)
        watch(syncer.node_pools, lambda _: (room,), changed=spec_changed)
        for informer in syncer.controllers.values():
            watch(informer, lambda each: self._keys_over(each.key))
        watch(
            self._finder.replica_sets,
            lambda each: self._keys_over(deployment_owning(each)),
            changed=lambda old, new: old.annotations != new.annotations,
        )
        if settings.consolidates:
            watch(cache.pods, lambda pod: [_CLUSTER] * (SLOT in pod.annotations), after=1)
        watch_pause(self.controller, cache, lambda: self._state.policies.workloads)
        syncer.catalog.subscribe(self._enqueue_all)

    def _keys_of_pod(self, pod: PodSummary) -> set[Key | RequeueReason]:
        keys: set[Key | RequeueReason] = {*workloads_of([pod], self._state)}
        policy = self._state.policy_of(pod)
        if pod.released or (policy and policy.spec.repair == "EvictFirst"):
            keys.add(RequeueReason.TURN)
        if not self._state.knows(pod):
            keys.add(RequeueReason.ROOM)
        return keys

    def _keys_of_node(self, node: Node) -> set[Key | RequeueReason]:
        return {RequeueReason.ROOM, *workloads_of(self._state.pods_on(node.name), self._state)}

    def _keys_over(self, deployment: Key) -> set[Key]:
        return workloads_over(deployment, self._executor.of_deployment(deployment), self._state)

    def _enqueue_all(self) -> None:
        for key in self._state.policies.workloads:
            self.controller.enqueue(key, after=_BATCH_SECONDS)

    async def _reconcile(self, key: Key | RequeueReason) -> float | None:
        if isinstance(key, RequeueReason):
            self._requeue(key)
            return None
        if key == _CLUSTER:
            return await self._consolidate()
        for waiting in self._waiting.values():
            waiting.pop(key, None)
        # The turn that this key was woken for goes to the next, unless it is taken here.
        self.controller.enqueue(RequeueReason.TURN)
        began = time.monotonic()
        again_in = await self._repair(key, enforced_policies(key, self._state))
        took = time.monotonic() - began
        self.controller.throttle(key, min(took * _THROTTLE_FACTOR, _LONGEST_THROTTLE_SECONDS))
        return again_in

    async def _consolidate(self) -> float | None:
        """Try a consolidation. It repeats on a timer, since nearly any change can make room."""
        await self._consolidator.step()
        pause = len(self._state.nodes) * _CONSOLIDATION_SECONDS_PER_NODE
        self.controller.throttle(_CLUSTER, pause)
        return max(pause, self._finder.settings.return_after.total_seconds() / 3, 1)

    async def _repair(self, key: Key, policies: dict[str, Policy]) -> float | None:
        """Start at most one repair in each group of components that affinity ties together."""
        state = self._state
        for policy in policies.values():
            for pod in rules.unlabelled(policy, state):
                await self._executor.patch(pod, {"labels": rules.labels_of(policy)})
        moving = [p for p in policies.values() if rules.has_released_pods(p, state, self._now())]
        held = {name for policy in moving for name in rules.group_with(policy)}
        times = []
        for policy in rules.targets_first(policies):
            if policy.name in held:
                continue
            # `find` seldom awaits anything, and twenty in a row would hold up requests.
            await asyncio.sleep(0)
            if state.policies.get(policy.ref) is not policy:
                return _BATCH_SECONDS
            command, waits_for, again_at = await self._finder.find(policy)
            if waits_for is not None:
                self._waiting[waits_for][key] = None
            if command is not None or waits_for == RequeueReason.TURN:
                held |= rules.group_with(policy)
            if command is not None:
                again_at = await self._finder.start(command)
            times.append(again_at)
        # A released pod that is slow to terminate stops holding back repairs at its deadline.
        now, pods = self._now(), (pod for each in policies.values() for pod in state.pods_of(each))
        times += [each.deadline for each in map(release_of, pods) if each and each.deadline > now]
        return soonest(seconds_until(at, now) for at in times)

    def _requeue(self, reason: RequeueReason) -> None:
        waiting = self._waiting[reason]
        if reason == RequeueReason.TURN:
            # One at a time, or each repair would cost a look at every owner that waits.
            if waiting and self._finder.has_turn():
                self.controller.enqueue(next(iter(waiting)))
            return
        gap = len(self._state.nodes) * _SECONDS_PER_NODE
        for position, key in enumerate(waiting, 1):
            self.controller.enqueue(key, after=min(position * gap, _LONGEST_WAIT_SECONDS))
        waiting.clear()


def _changed_beyond_heartbeat(old: Node, new: Node) -> bool:
    def substance(node: Node) -> object:
        return node.labels, node.annotations, node.status.allocatable

    return substance(old) != substance(new) or signals_differ(old, new)
