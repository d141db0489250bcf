"""Connects the informers to the QueueScheduler, passing on only changes that affect admission."""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, NamedTuple

from moorage.apis.base import Key, Resource
from moorage.apis.kueue import JOB_UID, Workload
from moorage.apis.labels import FLAVOR
from moorage.cluster.cache import PAUSE_CONFIG_MAP
from moorage.cluster.informer import Informer
from moorage.cluster.queues import QueueCache
from moorage.cluster.state_syncer import StateSyncer
from moorage.controllers.queues.room import track_room
from moorage.rules.jobs.framework import GenericJob, held_grant
from moorage.rules.queues.scheduler import QueueScheduler

_SYNC_POLL_SECONDS = 0.005
# After a search has paused. A request takes several turns of the event loop, which fit in this.
REST_SECONDS = 0.01


async def until_synced(scheduler: QueueScheduler) -> None:
    while not scheduler.synced:
        await asyncio.sleep(_SYNC_POLL_SECONDS)


class _Marks(NamedTuple):
    """Each method marks the Workloads that depend on an object of that kind."""

    scheduler: QueueScheduler
    queues: QueueCache

    def namespace(self, name: str) -> None:
        self.scheduler.mark_dirty(*(each.key for each in self.queues.workloads_in[name]))

    def local_queue(self, key: Key) -> None:
        nearby = self.queues.workloads_in[key.namespace]
        self.scheduler.mark_dirty(*(w.key for w in nearby if w.spec.queue_name == key.name))

    def flavor(self, key: Key) -> None:
        self.scheduler.mark_queues_dirty()
        self.scheduler.mark_dirty(*(w.key for w in self.queues.workloads_asking_for[key.name]))

    def policy(self, key: Key) -> None:
        """A spot policy or a topology may change the pods of the jobs that wait."""
        waiting = (job.workload_key for job in self.queues.view.jobs.values() if job.suspended)
        self.scheduler.mark_dirty(*(w for w in waiting if key.namespace in ("", w.namespace)))

    def pause(self, key: Key) -> None:
        if key.name == PAUSE_CONFIG_MAP:
            self.everything(key)

    def everything(self, _key: Key) -> None:
        self.scheduler.mark_dirty(*self.queues.workloads)


@contextmanager
def track_changes(
    scheduler: QueueScheduler, queues: QueueCache, syncer: StateSyncer, wake: Callable[[], None]
) -> Iterator[None]:
    """Within the block, mark what each cache change affects as dirty, and call `wake`."""

    marks = _Marks(scheduler, queues)

    def workload_fields(workload: Workload) -> object:
        # Any new version ends an assumed admission. Otherwise our own status writes are ignored.
        version = workload.key in scheduler.assumed and workload.resource_version
        labels = workload.labels.get(JOB_UID), workload.labels.get(FLAVOR)
        status = workload.status
        progress = workload.finished, workload.evicted, workload.backs_off, status.reclaimable_pods
        return workload.metadata.generation, progress, labels, version

    def on_job(old: GenericJob | None, new: GenericJob | None) -> None:
        before, after = (job and _job_fields(job) for job in (old, new))
        if (job := old or new) and before != after:
            scheduler.mark_dirty(job.resource.uid)
            wake()

    with ExitStack() as stack:

        def watch(
            informer: Informer[Any], fields: Callable[[Any], object], mark: Callable[[Key], None]
        ) -> None:
            def on_change(old: Resource | None, new: Resource | None) -> None:
                changed = old or new
                if changed and (old and fields(old)) != (new and fields(new)):
                    on_key(changed.key)

            def on_key(key: Key) -> None:
                mark(key)
                # Any other kind may change how pods are mutated, and so where they fit.
                if informer is not queues.workloads:
                    scheduler.capacity.forget_refusals()
                    scheduler.mark_nodes_changed()
                wake()

            stack.callback(informer.subscribe(on_change))
            informer.invalid_handlers.append(on_key)
            stack.callback(informer.invalid_handlers.remove, on_key)

        watch(queues.workloads, workload_fields, scheduler.mark_dirty)
        queues.job_handlers.append(on_job)
        stack.callback(queues.job_handlers.remove, on_job)
        stack.enter_context(track_room(scheduler, syncer, wake))
        for policies in (syncer.workloads, syncer.spot_policies, syncer.topologies):
            watch(policies, _generation, marks.policy)
        watch(syncer.cache.config_maps, lambda each: each.name == PAUSE_CONFIG_MAP, marks.pause)
        watch(queues.cluster_queues, _generation, lambda _key: scheduler.mark_queues_dirty())
        watch(queues.flavors, _generation, marks.flavor)
        watch(queues.local_queues, _generation, marks.local_queue)
        watch(queues.namespaces, lambda each: each.labels, lambda key: marks.namespace(key.name))
        watch(queues.limit_ranges, lambda each: each.spec, lambda k: marks.namespace(k.namespace))
        watch(
            queues.runtime_classes, lambda each: (each.overhead, each.scheduling), marks.everything
        )
        watch(
            queues.priority_classes,
            lambda each: (each.value, each.global_default),
            marks.everything,
        )
        watch(queues.workload_priority_classes, lambda each: each.value, marks.everything)
        yield


def _job_fields(job: GenericJob) -> object:
    """A suspended job's template may change, and with it how its pods are mutated."""
    waits_as = job.suspended and (job.resource.metadata.generation, job.resource.labels)
    return held_grant(job), waits_as


def _generation(resource: Resource) -> object:
    return resource.metadata.generation, resource.terminating
