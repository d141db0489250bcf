"""Evicts admitted Workloads, and takes them back into their queues."""

from collections.abc import Iterable

from moorage.apis import labels as label
from moorage.apis.base import Key
from moorage.apis.core import Node
from moorage.apis.kueue import WORKLOAD, ClusterQueue, LocalQueue, Workload
from moorage.cluster.queues import QueueCache
from moorage.cluster.state_syncer import StateSyncer
from moorage.controllers.context import Context
from moorage.controllers.disruption.watches import watch_pods_and_their_nodes
from moorage.controllers.loop import Controller, seconds_until, spec_changed, watch_pause
from moorage.controllers.queues.event_handlers import until_synced
from moorage.controllers.queues.stopping import Stopper
from moorage.rules.pod_summary import PodSummary
from moorage.rules.queues import eviction as rules
from moorage.rules.queues.scheduler import Changes, QueueScheduler
from moorage.rules.spot.notices import signals_differ
from moorage.rules.wording import some_of

# A job on a flavor with no nodes looks this often for quota on another.
_STRANDED_SECONDS = 2.0
# One whose flavor has nodes looks this often, as no event here says that an autoscaler has gone.
_UNPLACED_SECONDS = 60.0
# The changes to nodes within this time share one look at those jobs.
_BATCH_SECONDS = 0.25


class EvictionController:
    """Reconciles a Workload. A job's own controller stops the job and frees its quota."""

    def __init__(
        self, context: Context, queues: QueueCache, syncer: StateSyncer, scheduler: QueueScheduler
    ) -> None:
        self._context = context
        self._queues = queues
        self._view = queues.view
        self._scheduler = scheduler
        self._stopper = Stopper(context, queues)
        # Jobs whose pods all wait for a node, so that no node's pods lead to them.
        self._unplaced: set[Key] = set()
        self.controller = controller = Controller[Key]("evictions", self._reconcile, workers=16)
        controller.watch(queues.workloads, self._if_due)
        controller.watch(queues.cluster_queues, self._admitted_by, changed=spec_changed)
        controller.watch(queues.local_queues, self._submitted_to, changed=spec_changed)
        watch_pods_and_their_nodes(controller, syncer, _workload_of)
        nodes = syncer.cache.nodes
        controller.watch(nodes, self._if_no_autoscaler, changed=_may_empty, after=_BATCH_SECONDS)
        controller.watch(syncer.notices, self._if_no_autoscaler, after=_BATCH_SECONDS)
        watch_pause(controller, context.cache, lambda: [each.key for each in scheduler.admitted])

    def report(self, changes: Changes) -> None:
        for entry, _, victims, _ in changes.preemptions:
            for victim in victims:
                self.controller.enqueue(victim.key)
            if victims and (preemptor := self._view.workloads.get(entry.key)):
                names = some_of([f"Workload {each.key}" for each in victims], 10)
                on = WORKLOAD, entry.key, preemptor.uid
                self._context.events.emit(*on, "Preempting", f"preempts {names}")

    def _if_due(self, workload: Workload) -> list[Key]:
        if workload.finished:
            return []
        is_stopped = workload.spec.admission and rules.why_stopped(workload, self._view)
        has_history = workload.status.requeue_state or workload.status.interrupted_nodes
        return [workload.key] if workload.evicted or is_stopped or has_history else []

    def _if_no_autoscaler(self, _changed: object) -> Iterable[Key]:
        return () if self._view.may_add_nodes() else self._unplaced

    def _admitted_by(self, queue: ClusterQueue) -> Iterable[Key]:
        drains = queue.spec.stop_policy == "HoldAndDrain"
        return [each.key for each in self._scheduler.admitted.in_queue(queue.name) if drains]

    def _submitted_to(self, queue: LocalQueue) -> Iterable[Key]:
        drains = queue.spec.stop_policy == "HoldAndDrain"
        nearby = self._queues.workloads_in[queue.namespace] if drains else ()
        return [each.key for each in nearby if each.spec.queue_name == queue.name]

    async def _reconcile(self, key: Key) -> float | None:
        await until_synced(self._scheduler)
        self._unplaced.discard(key)
        workload, now = self._view.workloads.get(key), self._context.now()
        if workload is None or workload.finished or key in self._queues.workloads.invalid:
            return None
        if workload.spec.admission is None:
            status, until = rules.requeued(workload, now)
            await self._stopper.write(workload, status)
            return seconds_until(until, now)
        if workload.evicted:
            return await self._stop_without_job(workload)
        return await self._check(workload)

    async def _check(self, workload: Workload) -> float | None:
        view, scheduler = self._view, self._scheduler
        if preemption := scheduler.victims.get(workload.key):
            await self._stopper.evict(workload, rules.preempted_by(preemption), preemption)
        elif eviction := (
            rules.why_stopped(workload, view)
            or rules.why_interrupted(workload, view)
            or rules.why_stranded(workload, scheduler)
        ):
            await self._stopper.evict(workload, eviction)
        else:
            status = rules.with_interruptions(workload, view)
            await self._stopper.write(workload, status)
            job = view.job_of(workload)
            lost = rules.interrupted_pods(workload, view) if job and job.continues else []
            if again_in := await self._stopper.evict_pods(lost, "its node is interrupted"):
                return again_in
            if rules.is_unplaced(workload, view):
                self._unplaced.add(workload.key)
                is_stranded = rules.empty_flavors(workload, scheduler)
                return _STRANDED_SECONDS if is_stranded else _UNPLACED_SECONDS
        return None

    async def _stop_without_job(self, workload: Workload) -> float | None:
        if self._view.job_of(workload):
            return None
        if pods := self._view.pods_of(workload):
            return await self._stopper.evict_pods(pods, f"Workload {workload.name} is evicted")
        await self._stopper.free_quota(workload)
        return None


def _may_empty(old: Node, new: Node) -> bool:
    """Return whether the change could take a flavor's last usable node."""
    return old.labels != new.labels or signals_differ(old, new)


def _workload_of(pod: PodSummary) -> list[Key]:
    return [Key(pod.namespace, pod.labels[label.WORKLOAD])] if label.WORKLOAD in pod.labels else []
