"""The admission loop: decides one Workload at a time, and writes many admissions at once."""

import asyncio
import logging
import time
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack, suppress
from itertools import count

from moorage.apis.base import Key
from moorage.apis.kueue import WORKLOAD, Workload
from moorage.apis.labels import MANAGER
from moorage.cluster.backoff import backoff_seconds
from moorage.cluster.errors import ApiError, Conflict, NotFound, NotLeader
from moorage.cluster.informer import loaded
from moorage.cluster.queues import QueueCache
from moorage.cluster.state_syncer import StateSyncer
from moorage.controllers.context import Context
from moorage.controllers.queues import metrics
from moorage.controllers.queues.event_handlers import REST_SECONDS, track_changes
from moorage.controllers.queues.finalizers import QueueFinalizers
from moorage.controllers.queues.status import write_conditions
from moorage.rules.queues.pending import PendingReason
from moorage.rules.queues.reasons import PENDING
from moorage.rules.queues.reports import waiting_conditions
from moorage.rules.queues.scheduler import AssumedWorkload, Changes, QueueScheduler

log = logging.getLogger(__name__)

# Enough to keep an API server busy, and few enough that no decision waits until it is stale.
_MOST_WRITES = 32
# About ten milliseconds of work, which is the longest that a webhook request waits for this loop.
_SYNC_BATCH = 50


class Admitter:
    def __init__(
        self,
        context: Context,
        queues: QueueCache,
        scheduler: QueueScheduler,
        finalizers: QueueFinalizers,
    ) -> None:
        self._context = context
        self._queues = queues
        self._scheduler = scheduler
        self._finalizers = finalizers
        self._wake = asyncio.Event()
        self._writing = 0
        self._failures = Counter[str]()

    async def run(self, syncer: StateSyncer, *reporters: Callable[[Changes], None]) -> None:
        """Admit Workloads until cancelled, and pass what changed to each reporter."""
        scheduler, informers = self._scheduler, self._queues.informers
        with track_changes(scheduler, self._queues, syncer, self._wake.set), ExitStack() as stack:
            stack.callback(self._queues.workloads.subscribe(self._drop_failures))
            async with asyncio.TaskGroup() as writes:
                while True:
                    await loaded(informers)
                    self._wake.clear()
                    scheduler.sync(_SYNC_BATCH)
                    if scheduler.synced:
                        self._schedule(writes)
                        changes = scheduler.take_changes()
                        for report in reporters:
                            report(changes)
                    more = scheduler.cohorts_to_try and self._writing < _MOST_WRITES
                    if more or not scheduler.synced:
                        is_resting = scheduler.synced and _all_paused(scheduler)
                        await asyncio.sleep(REST_SECONDS if is_resting else 0)
                    else:
                        await self._wake.wait()

    def _drop_failures(self, old: Workload | None, new: Workload | None) -> None:
        if old is not None and new is None:
            del self._failures[old.uid]

    def _schedule(self, writes: asyncio.TaskGroup) -> None:
        """Start at most one admission in each cohort that changed, so that cohorts take turns."""
        scheduler, pending = self._scheduler, self._scheduler.backlog.queues
        for cohort in list(scheduler.cohorts_to_try)[: _MOST_WRITES - self._writing]:
            started = time.perf_counter()
            if assumed := scheduler.reserve(cohort):
                self._writing += 1
                writes.create_task(self._admit(assumed))
            elif cohort in scheduler.paused or not any(
                pending[each.name] for each in scheduler.quota.members(cohort)
            ):
                continue
            result = "success" if assumed else "inadmissible"
            metrics.ATTEMPTS.labels(result).inc()
            metrics.ATTEMPT_DURATION.labels(result).observe(time.perf_counter() - started)

    async def _admit(self, assumed: AssumedWorkload) -> None:
        workload, failure = assumed.workload, None
        try:
            await self._finalizers.hold(assumed.usage.queue)
            reply = await self._context.client.call(
                "PATCH",
                f"{WORKLOAD.path(workload.namespace)}/{workload.name}",
                body={
                    "metadata": {"resourceVersion": workload.resource_version},
                    "spec": {"admission": assumed.admission.to_json()},
                },
                # The validating webhook is skipped for this field manager, which saves a call.
                query={"fieldManager": MANAGER},
                content_type="application/merge-patch+json",
            )
            self._queues.workloads.observe(reply)
            self._record_admission(assumed)
        except (ApiError, NotLeader) as error:
            failure = error
        # Recovery can take long, so it does not count towards _MOST_WRITES.
        self._writing -= 1
        self._wake.set()
        if failure is not None:
            await self._recover(assumed, failure)

    async def _recover(self, assumed: AssumedWorkload, failure: ApiError | NotLeader) -> None:
        """Free a failed write's quota once it is certainly not stored, then back off and retry."""
        workload, scheduler = assumed.workload, self._scheduler
        if isinstance(failure, Conflict | NotFound):
            with suppress(ApiError):
                await self._queues.workloads.refresh(workload.key)
            if not self._is_current(workload):
                return
        log.warning("cannot admit Workload %s: %s", workload.key, failure)
        # The version makes each message differ, so that `_fence` never sends a no-op write.
        cause = f"admitting version {workload.resource_version} failed, will retry: {failure}"
        scheduler.backing_off[workload.key] = cause
        if isinstance(failure, ApiError) and failure.outcome_unknown:
            await self._fence(workload, PendingReason(PENDING, cause))
        scheduler.forget(assumed)
        self._wake.set()
        current = self._queues.workloads.get(workload.key)
        if current and current.spec.admission == assumed.admission:
            self._record_admission(assumed)
        else:
            self._failures[workload.uid] += 1
            pause = backoff_seconds(self._failures[workload.uid], first=0.2, longest=15)
            await asyncio.sleep(pause)
        scheduler.backing_off.pop(workload.key, None)
        if workload.key not in scheduler.backlog.by_key:
            del self._failures[workload.uid]
        scheduler.mark_dirty(workload.key)
        self._wake.set()

    async def _fence(self, workload: Workload, why: PendingReason) -> None:
        """Write the status at the resourceVersion of an admission that got no answer.

        Only one of the two writes can be stored. After a mere read, the admission still could be.
        """
        workloads = self._queues.workloads
        conditions = waiting_conditions(workload, why, self._context.now())
        for attempt in count(1):
            if not self._is_current(workload):
                return
            with suppress(ApiError, NotLeader):
                try:
                    await write_conditions(self._context, workloads, workload, conditions)
                except (Conflict, NotFound):
                    await workloads.refresh(workload.key)
                return
            await asyncio.sleep(backoff_seconds(attempt, first=0.2, longest=2))

    def _is_current(self, workload: Workload) -> bool:
        cached = self._queues.workloads.get(workload.key)
        return cached is not None and cached.resource_version == workload.resource_version

    def _record_admission(self, assumed: AssumedWorkload) -> None:
        queue, workload, now = assumed.usage.queue, assumed.workload, self._context.now()
        del self._failures[workload.uid]
        if Key("", queue) not in self._queues.cluster_queues:
            return
        metrics.ADMITTED.labels(queue).inc()
        waited = now - (workload.metadata.creation_timestamp or now)
        metrics.WAIT_TIME.labels(queue).observe(max(waited.total_seconds(), 0))


def _all_paused(scheduler: QueueScheduler) -> bool:
    return len(scheduler.paused) == len(scheduler.cohorts_to_try)
