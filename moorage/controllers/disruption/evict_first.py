"""Carries out the repairs that evict first, and keeps their records."""

from datetime import timedelta

from moorage.cluster.state_syncer import StateSyncer
from moorage.controllers.disruption.executor import Executor
from moorage.controllers.disruption.metrics import REPAIRED
from moorage.controllers.disruption.records import store_record
from moorage.rules.disruption import evict_first as rules
from moorage.rules.disruption.command import Command
from moorage.rules.disruption.drift import repair_state
from moorage.rules.disruption.records import RepairAttempt, RepairAttempts
from moorage.rules.policy.component import Policy


class EvictFirst:
    def __init__(self, executor: Executor, syncer: StateSyncer, first_backoff: timedelta) -> None:
        self._executor = executor
        self._state = syncer.state
        self._syncer = syncer
        self._first_backoff = first_backoff

    async def start(self, command: Command, policy: Policy) -> str | None:
        """Record the attempt and then evict the pod. Return the refusal, if that is refused."""
        pod, now = command.candidate.pod, self._executor.context.now()
        candidates = repair_state(policy, self._state).candidates
        attempt = rules.next_attempt(pod, candidates, policy, self._state, now, self._first_backoff)
        await self._store(policy, attempt)
        refusal = await self._executor.execute(command)
        REPAIRED.inc(refusal is None)
        return refusal

    async def finish(self, policy: Policy) -> None:
        """Remove the record of a component that needs no repair, once all its pods are back."""
        recorded = rules.recorded_attempts(self._state.workloads.get(policy.key))
        if policy.name in recorded and rules.is_complete(policy, self._state):
            await self._store(policy, None)

    def is_away(self, policy: Policy) -> bool:
        """Return whether the component still lacks a pod that a repair has evicted."""
        if rules.attempt_of(policy, self._state) is None:
            return False
        pods = list(self._state.pods_of(policy))
        is_unseen = len(self._executor.staying(pods)) < len(pods)
        return is_unseen or not rules.is_complete(policy, self._state)

    def under_way(self) -> int:
        """Count the components that wait for a replacement, each until its back-off at most."""
        now, count = self._executor.context.now(), 0
        for workload in self._state.workloads.values():
            policies = self._state.policies.components(workload.key)
            for name, attempt in rules.recorded_attempts(workload).items():
                count += name in policies and now < attempt.until and self.is_away(policies[name])
        return count

    async def _store(self, policy: Policy, attempt: RepairAttempt | None) -> None:
        key = policy.key
        recorded = rules.recorded_attempts(self._state.workloads.get(key)) | {policy.name: attempt}
        kept = {name: each for name, each in recorded.items() if each and name in policy.components}
        client = self._executor.context.client
        await store_record(client, self._syncer, key, RepairAttempts(components=kept))
