"""Moves pods off interrupted nodes, and records each evacuation until its replicas are back."""

import asyncio
from collections.abc import Iterator
from datetime import datetime, timedelta

from moorage.apis.apps import REPLICA_SET, STATEFUL_SET
from moorage.apis.base import Key, Kind, Resource
from moorage.cluster.state_syncer import StateSyncer
from moorage.controllers.disruption import watches
from moorage.controllers.disruption.executor import Executor
from moorage.controllers.disruption.metrics import EVACUATION_SECONDS
from moorage.controllers.disruption.records import store_record
from moorage.controllers.loop import Controller, gather_all, seconds_until, soonest, watch_pause
from moorage.controllers.outage import reset_backoff
from moorage.rules.disruption import interruption as rules
from moorage.rules.disruption.command import Strategy
from moorage.rules.disruption.records import Evacuation, Evacuations, EvictionDeadline
from moorage.rules.disruption.replacement import creation_failure
from moorage.rules.pod_summary import PodSummary
from moorage.rules.policy.component import Policy
from moorage.rules.policy.resolution import enforced_policies

# A ResourceQuota is freed a moment after its pod is gone, and no watch of ours shows when. So the
# back-off of an owner that cannot create pods is reset at growing intervals, for ten minutes.
_FIRST_RESET_SECONDS, _RESETTING_SECONDS = 1.0, 600.0
# A whole pool's pods at once would take every connection, the Lease's too.
_WRITES_AT_ONCE = 16
_NO_RECORDS = Resource()
_CAME_BACK = (
    "it was put on an interrupted node, as its replacement would be: "
    "use Moorage's scheduler, or do not tolerate the node's taint"
)


class EvacuationController:
    """Reconciles the policies of one key that have pods on interrupted nodes, or recently had."""

    def __init__(self, executor: Executor, syncer: StateSyncer) -> None:
        self._executor = executor
        self._context = executor.context
        self._state = syncer.state
        self._syncer = syncer
        replica_sets = syncer.cache.informer(REPLICA_SET)
        self._replica_sets_of = replica_sets.index(lambda each: [watches.deployment_owning(each)])
        self._writes = asyncio.Semaphore(_WRITES_AT_ONCE)
        self._last_reset: dict[Key, datetime] = {}
        self.controller = controller = Controller[Key]("evacuation", self._reconcile, workers=8)
        watches.watch_pods_and_their_nodes(controller, syncer, self._keys_of_pod)
        controller.watch(
            syncer.workloads,
            lambda workload: (workload.key,),
            changed=lambda old, new: (old.spec, old.annotations) != (new.spec, new.annotations),
        )
        for informer in syncer.controllers.values():
            controller.watch(informer, lambda each: self._keys_over(each.key))
        controller.watch(replica_sets, lambda rs: self._keys_over(watches.deployment_owning(rs)))
        watch_pause(controller, syncer.cache, lambda: self._state.policies.workloads)

    def _keys_of_pod(self, pod: PodSummary) -> list[Key]:
        is_interrupted = rules.interruption_of(pod, self._state)
        is_involved = is_interrupted or EvictionDeadline.annotation in pod.annotations
        keys = watches.workloads_of([pod], self._state)
        return [key for key in keys if is_involved or self._is_evacuating(key)]

    def _keys_over(self, controller: Key) -> list[Key]:
        pods = self._executor.of_deployment(controller)
        keys = watches.workloads_over(controller, pods, self._state)
        return list(filter(self._is_evacuating, keys))

    def _is_evacuating(self, key: Key) -> bool:
        return Evacuations.annotation in self._state.workloads.get(key, _NO_RECORDS).annotations

    async def _reconcile(self, key: Key) -> float | None:
        if self._state.paused:
            return None
        policies = enforced_policies(key, self._state)
        pods = [pod.key for policy in policies.values() for pod in self._to_move(policy)]
        # The record is computed first, while the pods that are evicted at once are still there.
        return soonest(await gather_all([self._record(key, policies), *map(self._evacuate, pods)]))

    def _to_move(self, policy: Policy) -> Iterator[PodSummary]:
        workload = self._state.workloads.get(policy.key, _NO_RECORDS)
        evacuation = rules.recorded_evacuations(workload).get(policy.name)
        for pod in self._executor.staying(rules.interrupted_pods(policy, self._state)):
            if rules.came_back(pod, evacuation):
                self._executor.record_event(pod, "NotEvacuated", _CAME_BACK, warning=True)
            elif not pod.released:
                yield pod

    async def _evacuate(self, key: Key) -> float | None:
        async with self._writes:
            pod, now = self._context.cache.pods.get(key), self._context.now()
            command = rules.interruption_command(pod, self._state, now) if pod else None
            if command is None:
                return None
            if await self._executor.execute(command):
                return self._executor.retry_seconds(command.candidate.pod)
            waits = command.strategy == Strategy.AT_DEADLINE
            return seconds_until(command.deadline, self._context.now()) if waits else None

    async def _record(self, key: Key, policies: dict[str, Policy]) -> float | None:
        """Keep the record that says which components are being evacuated."""
        workload, now = self._state.workloads.get(key, _NO_RECORDS), self._context.now()
        for policy in policies.values():
            for pod in rules.pods_with_stale_deadline(policy, self._state):
                await self._executor.annotate(pod, {EvictionDeadline.annotation: None})
        current = {
            name: evacuation
            for name, policy in policies.items()
            if (evacuation := rules.evacuation_of(workload, policy, self._state, now))
        }
        recorded = rules.recorded_evacuations(workload)
        if current != recorded:
            await store_record(
                self._context.client, self._syncer, key, Evacuations(components=current)
            )
            for name in (recorded.keys() - current.keys()) & policies.keys():
                EVACUATION_SECONDS.observe((now - recorded[name].since).total_seconds())
        return soonest([await self._reset_backoffs(key, each, now) for each in current.values()])

    async def _reset_backoffs(self, workload: Key, of: Evacuation, now: datetime) -> float | None:
        """Make the owners that failed to create pods try again. Return when to do so next."""
        age = (now - of.since).total_seconds()
        owners = self._failing_owners(workload.namespace, of) if age < _RESETTING_SECONDS else []
        pause = max(_FIRST_RESET_SECONDS, age / 10)
        oldest = now - timedelta(seconds=_RESETTING_SECONDS)
        self._last_reset = {key: at for key, at in self._last_reset.items() if at > oldest}
        for kind, key in owners:
            if (now - self._last_reset.setdefault(key, now)).total_seconds() >= pause:
                self._last_reset[key] = now
                await reset_backoff(kind, key, self._context)
        return pause if owners else None

    def _failing_owners(self, namespace: str, of: Evacuation) -> list[tuple[Kind[Resource], Key]]:
        owners: list[tuple[Kind[Resource], Key]] = []
        for kind, name in of.controllers:
            key = Key(namespace, name)
            if kind != STATEFUL_SET.name:
                failing = filter(creation_failure, self._replica_sets_of[key])
                owners += [(REPLICA_SET, each.key) for each in failing]
            elif (own := self._state.controllers[kind].get(key)) and (
                own.status.replicas < own.spec.replicas
            ):
                owners.append((STATEFUL_SET, key))
        return owners
