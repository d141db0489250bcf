"""Finds the next repair of one component, and starts it."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import Enum, auto
from typing import NamedTuple

from moorage.apis.apps import REPLICA_SET, STATEFUL_SET
from moorage.apis.base import Key
from moorage.cluster.state_syncer import StateSyncer
from moorage.controllers.disruption.dry_runs import DryRun, DryRuns
from moorage.controllers.disruption.evict_first import EvictFirst
from moorage.controllers.disruption.executor import Executor
from moorage.rules.disruption import repair as rules
from moorage.rules.disruption.command import Candidate, Command, Strategy
from moorage.rules.disruption.drift import RepairState, repair_state
from moorage.rules.disruption.evict_first import attempt_of, did_not_help
from moorage.rules.disruption.records import Backoff
from moorage.rules.disruption.release import release_of
from moorage.rules.disruption.repair_planner import RepairPlanner
from moorage.rules.owners import maker_of
from moorage.rules.pod_summary import PodSummary
from moorage.rules.policy.component import Policy
from moorage.rules.policy.resolution import resolution_of

_RETRY = timedelta(seconds=30)


@dataclass(frozen=True, kw_only=True)
class RepairSettings:
    max_repairs: int
    return_after: timedelta
    timeout: timedelta
    consolidates: bool = False


class RequeueReason(Enum):
    """What a component that cannot be repaired now is waiting for."""

    # A better node with room.
    ROOM = auto()
    # Fewer than `--max-repairs` repairs in the cluster.
    TURN = auto()


class ReconcileResult(NamedTuple):
    """A repair that can start now, or else what to wait for and when to look again."""

    command: Command | None = None
    waits_for: RequeueReason | None = None
    again_at: datetime | None = None


class RepairFinder:
    def __init__(self, executor: Executor, syncer: StateSyncer, settings: RepairSettings) -> None:
        self.executor = executor
        self.settings = settings
        self.replica_sets = syncer.cache.informer(REPLICA_SET)
        self.dry_runs = DryRuns(executor.context, syncer.state)
        self._evict_first = EvictFirst(executor, syncer, settings.timeout)
        self._catalog = syncer.catalog
        self._state = syncer.state
        self._now = executor.context.now

    @property
    def lacks_catalog(self) -> bool:
        """Whether the catalog is unreadable. Every spot node would then seem to break rules."""
        return bool(self._catalog.problem)

    def has_turn(self) -> bool:
        """Return whether fewer than `--max-repairs` repairs are under way in the cluster."""
        releases = map(release_of, self.executor.staying(self.executor.released()))
        released = sum(each.may_roll_back for each in releases if each)
        return released + self._evict_first.under_way() < self.settings.max_repairs

    async def find(self, policy: Policy) -> ReconcileResult:
        settings, state, now = self.settings, self._state, self._now()
        may_repair = settings.max_repairs and resolution_of(policy, state).may_repair
        if not may_repair or rules.is_starting(policy, state):
            return ReconcileResult()
        repairs = repair_state(policy, state)
        if not repairs.candidates:
            await self._evict_first.finish(policy)
            is_in_one_pool = rules.is_in_one_pool(policy, state)
            return ReconcileResult(waits_for=RequeueReason.ROOM if is_in_one_pool else None)
        if until := self._held_until(policy, repairs):
            return ReconcileResult(again_at=until)
        times = [(c, rules.due_at(c, policy, settings.return_after)) for c in repairs.candidates]
        later = [at for each, at in times if at > now and not each.obstacle]
        due = [each for each, at in times if at <= now]
        for key, candidates in rules.startable(due, policy, state, self.replica_sets).items():
            if not self.has_turn():
                return ReconcileResult(waits_for=RequeueReason.TURN)
            kind = (
                STATEFUL_SET if maker_of(candidates[0].pod)[0] == STATEFUL_SET.name else REPLICA_SET
            )
            dry_run = await self.dry_runs.of(key, policy, kind=kind)
            await self._record_failure(dry_run, candidates[0].pod, repairs.backoff)
            if self._plan(dry_run, candidates, policy):
                dry_run = await self.dry_runs.of(key, policy, kind=kind, fresh=True)
                if command := self._plan(dry_run, candidates, policy):
                    return ReconcileResult(command)
            later += [dry_run.retry_at] if dry_run.failure else rules.penalties_end(state, now)
        return ReconcileResult(waits_for=RequeueReason.ROOM, again_at=min(later, default=None))

    async def start(self, command: Command) -> datetime | None:
        """Release or evict the pod. Return when to try again if a budget refuses the eviction."""
        pod = command.candidate.pod
        controller, policy = self._state.controller_of(pod), self._state.policy_of(pod)
        assert controller is not None and policy is not None and pod.owner is not None
        self.dry_runs.forget(Key(pod.namespace, pod.owner.name))
        if command.strategy == Strategy.AT_ONCE:
            return self._now() + _RETRY if await self._evict_first.start(command, policy) else None
        wait = self.settings.timeout + timedelta(seconds=controller.spec.min_ready_seconds)
        await self.executor.execute(command._replace(deadline=self._now() + wait))
        return None

    def _held_until(self, policy: Policy, repairs: RepairState) -> datetime | None:
        """Return until when a back-off, an evicted pod or the catalog holds back the repair."""
        now, attempt = self._now(), attempt_of(policy, self._state)
        times = [repairs.backoff.until if repairs.backoff else None]
        if attempt and self._evict_first.is_away(policy):
            times.append(attempt.until)
        elif attempt:
            times.append(attempt.until if did_not_help(attempt, repairs.candidates) else None)
            # The replacement has to stay Ready for minReadySeconds before the next pod goes.
            times += (
                pod.ready_since + timedelta(seconds=owner.spec.min_ready_seconds)
                for pod in self._state.pods_of(policy)
                if pod.ready_since and (owner := self._state.controller_of(pod))
            )
        if self.lacks_catalog:
            times.append(now + _RETRY)
        return max((at for at in times if at and at > now), default=None)

    async def _record_failure(self, run: DryRun, pod: PodSummary, backoff: Backoff | None) -> None:
        """Annotate why the dry run fails, for the status to show, whenever that changes."""
        recorded = backoff.cause if backoff and backoff.until is None else ""
        # A first failure is often only a webhook that is starting.
        if run.failure == recorded or run.failures == 1:
            return
        new = Backoff(
            cause=run.failure,
            generation=run.policy.origin.metadata.generation,
            failures=backoff.failures if backoff else 0,
        )
        annotations = new.written() if run.failure else {Backoff.annotation: None}
        pods = self._state.pods_of(run.policy)
        for each in [p for p in pods if Backoff.annotation in p.annotations] or [pod]:
            await self.executor.annotate(each, annotations)
        if run.failure:
            self.executor.record_event(pod, "RepairBlocked", run.failure, warning=True)

    def _plan(self, run: DryRun, candidates: list[Candidate], policy: Policy) -> Command | None:
        """Plan on the state as it is now, since it may have changed during the dry run."""
        state = self._state
        if run.pod is None or state.policies.get(policy.ref) is not policy:
            return None
        if state.paused or rules.has_released_pods(policy, state, self._now()):
            return None
        wanted = {(each.pod.uid, each.cause) for each in candidates}
        current = repair_state(policy, state).candidates
        still = [each for each in current if (each.pod.uid, each.cause) in wanted]
        at_rest = rules.startable(still, policy, state, self.replica_sets).values()
        planner = RepairPlanner(run.pod, policy, state, self._now())
        return planner.plan(candidate for each in at_rest for candidate in each)
