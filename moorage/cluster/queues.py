"""The informers that queueing reads. They stay empty if another Kueue owns the queue CRDs."""

from collections.abc import Callable, Iterable
from datetime import UTC, datetime
from functools import partial
from typing import Any

from moorage.apis import labels as label
from moorage.apis.base import Key
from moorage.apis.batch import JOB, Job
from moorage.apis.core import POD, Pod
from moorage.apis.flavor import RESOURCE_FLAVOR
from moorage.apis.jobset import JOB_SET, JobSet
from moorage.apis.kueue import (
    CLUSTER_QUEUE,
    JOB_UID,
    LOCAL_QUEUE,
    MANAGED,
    WORKLOAD,
    WORKLOAD_PRIORITY_CLASS,
    Workload,
)
from moorage.apis.pod_defaults import LIMIT_RANGE, PRIORITY_CLASS, RUNTIME_CLASS
from moorage.apis.spot import SPOT_WORKLOAD
from moorage.cluster.cache import Cache
from moorage.cluster.informer import Informer
from moorage.errors import MoorageError
from moorage.rules.jobs.batch import BatchJob
from moorage.rules.jobs.framework import GenericJob
from moorage.rules.jobs.job_set import JobSetJob
from moorage.rules.jobs.pods import PodGroup, job_uid_of, workload_key_of
from moorage.rules.pod_summary import PodSummary
from moorage.rules.pods.policies import Policies
from moorage.rules.queues.demand import PodDefaults
from moorage.rules.queues.view import QueueView


def follow_pod_defaults(cache: Cache) -> PodDefaults:
    limit_ranges = cache.informer(LIMIT_RANGE, only_with=WORKLOAD)
    return PodDefaults(
        limit_ranges_in=limit_ranges.index(lambda each: (each.namespace,)).__getitem__,
        runtime_classes=cache.informer(RUNTIME_CLASS, only_with=WORKLOAD),
        priority_classes=cache.informer(PRIORITY_CLASS, only_with=WORKLOAD),
        workload_priority_classes=cache.informer(WORKLOAD_PRIORITY_CLASS, only_with=WORKLOAD),
    )


class QueueCache:
    """`policies` has what the pod webhook reads, by which a job's pods are foreseen."""

    def __init__(self, cache: Cache, policies: Policies | None = None) -> None:
        policies = policies or Policies()
        self._cache = cache
        follow = partial(cache.informer, only_with=WORKLOAD)
        self.workloads = follow(WORKLOAD)
        self.jobs = follow(JOB)
        self.job_sets = follow(JOB_SET)
        self.plain_pods = cache.informer(POD, labels=f"{MANAGED}=true", only_with=WORKLOAD)
        self.workload_priority_classes = follow(WORKLOAD_PRIORITY_CLASS)
        self.job_sets.optional = self.workload_priority_classes.optional = True
        self.limit_ranges = follow(LIMIT_RANGE)
        self.runtime_classes = follow(RUNTIME_CLASS)
        self.priority_classes = follow(PRIORITY_CLASS)
        self.cluster_queues = cache.informer(CLUSTER_QUEUE, only_with=CLUSTER_QUEUE)
        self.local_queues = cache.informer(LOCAL_QUEUE, only_with=LOCAL_QUEUE)
        self.flavors = cache.informer(RESOURCE_FLAVOR)
        self.namespaces = cache.namespaces
        self.workloads_in = self.workloads.index(lambda each: (each.namespace,))
        self.workloads_asking_for = self.workloads.index(
            lambda each: filter(None, [each.labels.get(label.FLAVOR)])
        )
        self.defaults = follow_pod_defaults(cache)
        self._queued_jobs: dict[str, GenericJob] = {}
        self._by_workload: dict[Key, set[str]] = {}
        # Each is called with a queued job's old and new version, after the view has the new one.
        self.job_handlers: list[Callable[[GenericJob | None, GenericJob | None], None]] = []
        self._pods_of_job = self.plain_pods.index(lambda pod: [job_uid_of(pod)])
        self._queued_children = self.jobs.index(_owner_if_queued)
        pods_naming = cache.pods.index(_workload_named)
        by_job = self.workloads.index(lambda each: filter(None, [each.labels.get(JOB_UID)]))
        self.view = QueueView(
            cluster_queues=self.cluster_queues,
            local_queues=self.local_queues,
            flavors=self.flavors,
            namespaces=self.namespaces,
            workloads=self.workloads,
            jobs=self._queued_jobs,
            workloads_by_job=by_job.__getitem__,
            defaults=self.defaults,
            unreadable_queues=self.cluster_queues.invalid,
            unreadable_workloads=self.workloads.invalid,
            policies=policies,
            pods_naming=pods_naming.__getitem__,
            # Autoscalers are detected only where the spot feature is installed.
            may_add_nodes=lambda: policies.state.autoscaled or not cache.owns(SPOT_WORKLOAD),
            now=lambda: datetime.now(UTC),
        )
        self.jobs.subscribe(self._on_job)
        self.job_sets.subscribe(self._on_job_set)
        self.plain_pods.subscribe(self._on_plain_pod)
        self.workloads.subscribe(self._on_workload)

    def enabled(self) -> bool:
        """Return whether Moorage owns the queue CRDs. Raises until the cache has synced."""
        if not self._cache.synced.is_set():
            raise MoorageError("Moorage is still reading the cluster's state; try again shortly")
        return self._cache.owns(WORKLOAD)

    @property
    def informers(self) -> list[Informer[Any]]:
        return [each for each in vars(self).values() if isinstance(each, Informer)]

    def jobs_needing(self, workload: Key) -> Iterable[str]:
        """Return the UIDs of the queued jobs whose Workload has, or would have, this name."""
        return self._by_workload.get(workload, ())

    def informer_of(self, job: GenericJob) -> Informer[Any]:
        informers: dict[str, Informer[Any]] = {
            JOB_SET.name: self.job_sets,
            POD.name: self.plain_pods,
        }
        return informers.get(job.kind.name, self.jobs)

    def _on_job(self, old: Job | None, new: Job | None) -> None:
        if changed := new or old:
            is_queued = new and new.queue_name and not self.view.parent_of(new)
            self._put_job(changed.uid, BatchJob(changed) if is_queued else None)

    def _on_job_set(self, old: JobSet | None, new: JobSet | None) -> None:
        if changed := new or old:
            self._put_job(changed.uid, JobSetJob(new) if new and new.queue_name else None)
        if new and bool(new.queue_name) != bool(old and old.queue_name):
            for child in self._queued_children[new.uid]:
                self._on_job(child, child)

    def _on_plain_pod(self, old: Pod | None, new: Pod | None) -> None:
        for uid in {job_uid_of(pod) for pod in (old, new) if pod}:
            self._put_group(uid)

    def _on_workload(self, old: Workload | None, new: Workload | None) -> None:
        """Which of a group's pods count depends on its Workload."""
        changed = new or old
        for uid in list(self.jobs_needing(changed.key)) if changed else ():
            if self._queued_jobs[uid].kind is POD:
                self._put_group(uid)

    def _put_group(self, uid: str) -> None:
        pods = self._pods_of_job[uid]
        group = PodGroup(pods, self.workloads.get(workload_key_of(pods[0]))) if pods else None
        self._put_job(uid, group if group and group.queue_name else None)

    def _put_job(self, uid: str, job: GenericJob | None) -> None:
        old = self._queued_jobs.pop(uid, None)
        if old:
            self._by_workload[old.workload_key].discard(uid)
            if not self._by_workload[old.workload_key]:
                del self._by_workload[old.workload_key]
        if job:
            self._queued_jobs[uid] = job
            self._by_workload.setdefault(job.workload_key, set()).add(uid)
        for handler in self.job_handlers if old or job else ():
            handler(old, job)


def _owner_if_queued(job: Job) -> tuple[str, ...]:
    owner = job.metadata.controller
    return (owner.uid,) if owner and job.queue_name else ()


def _workload_named(pod: PodSummary) -> tuple[Key, ...]:
    name = pod.labels.get(label.WORKLOAD)
    return (Key(pod.namespace, name),) if name and not pod.finished else ()
