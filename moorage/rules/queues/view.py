"""The objects that queueing reads: informers in the server, and dictionaries elsewhere."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Protocol

from moorage.apis.base import Json, Key, Resource
from moorage.apis.flavor import ResourceFlavor
from moorage.apis.kueue import JOB_UID, ClusterQueue, LocalQueue, Workload
from moorage.rules.jobs.framework import GenericJob
from moorage.rules.pod_summary import PodSummary
from moorage.rules.pods.policies import Policies
from moorage.rules.queues.demand import PodDefaults


class Unreadable(Protocol):
    """A stored object that cannot be parsed, and the parser's error."""

    @property
    def raw(self) -> Json: ...
    @property
    def cause(self) -> str: ...


@dataclass(frozen=True, kw_only=True)
class QueueView:
    cluster_queues: Mapping[Key, ClusterQueue] = field(default_factory=dict)
    local_queues: Mapping[Key, LocalQueue] = field(default_factory=dict)
    flavors: Mapping[Key, ResourceFlavor] = field(default_factory=dict)
    namespaces: Mapping[Key, Resource] = field(default_factory=dict)
    workloads: Mapping[Key, Workload] = field(default_factory=dict)
    # Queued jobs and their Workloads go by the job's UID, as two kinds of job can share a name.
    jobs: Mapping[str, GenericJob] = field(default_factory=dict)
    workloads_by_job: Callable[[str], Iterable[Workload]] = lambda _uid: ()
    defaults: PodDefaults = field(default_factory=PodDefaults)
    unreadable_queues: Mapping[Key, Unreadable] = field(default_factory=dict)
    unreadable_workloads: Mapping[Key, Unreadable] = field(default_factory=dict)
    # What the pod webhook reads, which includes the nodes and pods.
    policies: Policies = field(default_factory=Policies)
    # The unfinished pods that name a Workload in their label.
    pods_naming: Callable[[Key], Iterable[PodSummary]] = lambda _key: ()
    # False only if it is known that no autoscaler runs.
    may_add_nodes: Callable[[], bool] = lambda: True
    now: Callable[[], datetime] = lambda: datetime.max.replace(tzinfo=UTC)

    def job_of(self, workload: Workload) -> GenericJob | None:
        job = self.jobs.get(workload.labels.get(JOB_UID, ""))
        return job if job and job.workload_key == workload.key else None

    def pods_of(self, workload: Workload) -> list[PodSummary]:
        """Return its unfinished pods, and none of an earlier job that had the same name."""
        job = self.job_of(workload)
        return [pod for pod in self.pods_naming(workload.key) if job is None or job.owns(pod)]

    def has_pods(self, job: GenericJob) -> bool:
        """Return whether any of its pods is unfinished, even if its Workload is gone."""
        return any(map(job.owns, self.pods_naming(job.workload_key)))

    def parent_of(self, child: Resource) -> GenericJob | None:
        """Return the queued job that made this one, and whose quota covers it."""
        owner = child.metadata.controller
        return self.jobs.get(owner.uid) if owner else None

    def workload_of(self, job: GenericJob) -> Workload | None:
        """Return the Workload that was created for the job, ignoring anyone's copy of it."""
        labelled = self.workloads_by_job(job.resource.uid)
        return next((each for each in labelled if each.key == job.workload_key), None)

    def is_name_taken(self, job: GenericJob) -> bool:
        """Return whether a Workload that Moorage did not create, or another job's, has its name."""
        other = self.workloads.get(job.workload_key)
        if other is None:
            return False
        holder = self.job_of(other)
        return not other.labels.get(JOB_UID) or (holder is not None and holder.kind is not job.kind)
