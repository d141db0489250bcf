"""The GenericJob adapter for a JobSet."""

from collections.abc import Iterator

from moorage.apis import labels as label
from moorage.apis.base import Json, Key, ObjectMeta, OwnerReference
from moorage.apis.batch import JOB, Grant
from moorage.apis.jobset import JOB_SET, JOB_SET_NAME, JobSet, ReplicatedJobStatus
from moorage.apis.kueue import PodSet
from moorage.rules.jobs.framework import GenericJob, workload_name
from moorage.rules.pod_summary import PodSummary
from moorage.rules.pods.draft import Edit

_ENDS = ("Completed", "Failed")


class JobSetJob(GenericJob):
    """Each of a JobSet's `replicatedJobs` is a pod set of the same name."""

    def __init__(self, job_set: JobSet) -> None:
        self._all = job_set.spec.replicated_jobs
        self._parts = {r.name: r for r in self._all if r.replicas * r.template.pod_count > 0}
        self._status = {each.name: each for each in job_set.status.replicated_jobs_status}
        self.kind, self.resource = JOB_SET, job_set
        self.workload_key = Key(job_set.namespace, workload_name("jobset", job_set.name))
        self.queue_name, self.grant = job_set.queue_name, job_set.grant
        self.suspended = job_set.spec.suspend
        self.has_pods = any(each.active for each in self._status.values())
        # A restart runs the succeeded Jobs again, so none counts as done before a start.
        self.succeeded = 0
        ends = (c for c in job_set.status.conditions if c.type in _ENDS and c.status == "True")
        self.outcome = next(ends, None)
        templates = [each.template.spec.template.metadata.labels for each in self._all]
        is_labelled = any(each.get(label.WORKLOAD) == self.workload_key.name for each in templates)
        self.started = bool(not self.suspended or self.grant or is_labelled)
        self.started_outside_queue = not (self.suspended or self.grant or is_labelled)
        flavors = {each.get(label.FLAVOR, "") for each in templates}
        self.flavor = flavors.pop() if len(flavors) == 1 else ""

    def pod_sets(self) -> list[PodSet]:
        return [
            PodSet(
                name=name,
                spec=r.template.spec.template.spec,
                count=r.replicas * r.template.pod_count,
            )
            for name, r in self._parts.items()
        ]

    def pod_specs(self, raw: Json) -> list[Json]:
        own = (each for each in raw["spec"]["replicatedJobs"] if each["name"] in self._parts)
        return [each["template"]["spec"]["template"].get("spec", {}) for each in own]

    def pod_metadata(self, pod_set: str) -> ObjectMeta:
        part = self._parts.get(pod_set)
        stated = part.template.spec.template.metadata if part else ObjectMeta()
        first = OwnerReference(
            kind=JOB.name, name=f"{self.resource.name}-{pod_set}-0", controller=True
        )
        return stated.model_copy(update={"owner_references": (first,)})

    def owns(self, pod: PodSummary) -> bool:
        return pod.labels.get(JOB_SET_NAME) == self.resource.name and pod.owner is not None

    def pods_ready(self, grant: Grant) -> tuple[int, int]:
        ready = sum(
            (self._status_of(name).ready + self._status_of(name).succeeded) * r.template.pod_count
            for name, r in self._parts.items()
        )
        return ready, sum(each.count for each in self.pod_sets())

    def reclaimable_pods(self) -> dict[str, int]:
        return {
            name: min(done, part.replicas) * part.template.pod_count
            for name, part in self._parts.items()
            if (done := self._status_of(name).succeeded)
        }

    def start_patch(self, grant: Grant) -> Json:
        return {"spec": {"suspend": False}}

    def stop_patch(self) -> Json:
        return {"spec": {"suspend": True}}

    def leave_queue_patch(self) -> Json:
        return {}

    def running_edits(self) -> Iterator[Edit]:
        """Label the pods. A merge patch could only replace the whole list of templates."""
        for index, each in enumerate(self._all):
            path = ("spec", "replicatedJobs", index, "template", "spec", "template", "metadata")
            yield Edit("set", (*path, "labels", label.WORKLOAD), self.workload_key.name)
            yield Edit("set", (*path, "labels", label.POD_SET), each.name)

    def _status_of(self, name: str) -> ReplicatedJobStatus:
        return self._status.get(name) or ReplicatedJobStatus()
