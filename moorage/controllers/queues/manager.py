"""Runs the queue controllers while this replica is the leader."""

import asyncio
import logging

from prometheus_client import REGISTRY

from moorage.cluster.queues import QueueCache
from moorage.cluster.state_syncer import StateSyncer
from moorage.controllers.context import Context
from moorage.controllers.queues.admitter import Admitter
from moorage.controllers.queues.event_handlers import until_synced
from moorage.controllers.queues.evictions import EvictionController
from moorage.controllers.queues.finalizers import QueueFinalizers
from moorage.controllers.queues.jobs import JobController
from moorage.controllers.queues.metrics import QueueGauges
from moorage.controllers.queues.status import QueueStatuses, WorkloadConditions
from moorage.rules.queues.scheduler import QueueScheduler

log = logging.getLogger(__name__)


async def run_queues(
    context: Context,
    queues: QueueCache,
    syncer: StateSyncer,
    *,
    pods_ready_seconds: float,
    lease_seconds: float,
) -> None:
    """Run until cancelled. After a crash, wait for writes in flight to time out, then restart."""
    while True:
        try:
            await _run(context, queues, syncer, pods_ready_seconds)
        except Exception:
            # Raising would stop the server, and with it the webhooks that every pod needs.
            log.exception("the queue controllers failed, and restart in %g s", lease_seconds)
            await asyncio.sleep(lease_seconds)


async def _run(
    context: Context, queues: QueueCache, syncer: StateSyncer, pods_ready_seconds: float
) -> None:
    # List again, as the watches may not have delivered the previous leader's last admissions.
    await asyncio.gather(*(informer.catch_up() for informer in queues.informers))
    scheduler = QueueScheduler(queues.view)
    finalizers = QueueFinalizers(context, queues, scheduler)
    conditions = WorkloadConditions(context, queues, scheduler)
    statuses = QueueStatuses(context, queues, scheduler)
    jobs = JobController(context, queues, pods_ready_seconds)
    evictions = EvictionController(context, queues, syncer, scheduler)
    admitter = Admitter(context, queues, scheduler, finalizers)
    async with asyncio.TaskGroup() as group:
        reporters = (finalizers.report, conditions.report, statuses.report, evictions.report)
        group.create_task(admitter.run(syncer, *reporters))
        # The other controllers would publish wrong counts before the first sync.
        await until_synced(scheduler)
        reporting = (finalizers.controller, *conditions.controllers, *statuses.controllers)
        for each in (jobs.controller, *reporting):
            group.create_task(each.run())
        # Victims that are chosen before it runs would be reported to nobody.
        group.create_task(evictions.controller.run(scheduler.victims))
        REGISTRY.register(gauges := QueueGauges(scheduler))
        try:
            await asyncio.Future()
        finally:
            REGISTRY.unregister(gauges)
