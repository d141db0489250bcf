"""The GenericJob adapter for a batch/v1 Job."""

from collections.abc import Iterable

from moorage.apis import labels as label
from moorage.apis.base import Json, ObjectMeta, OwnerReference
from moorage.apis.batch import JOB, Grant, Job
from moorage.apis.kueue import DEFAULT_POD_SET, PodSet
from moorage.rules.jobs.failure_policy import ignoring_disruptions, why_no_policy
from moorage.rules.jobs.framework import GenericJob
from moorage.rules.pod_summary import PodSummary
from moorage.rules.pods.draft import Edit


class BatchJob(GenericJob):
    """A Job has one pod set, `main`, and its Workload takes the Job's name."""

    def __init__(self, job: Job) -> None:
        self._job = job
        self._labelled = job.spec.template.metadata.labels.get(label.WORKLOAD) == job.name
        self.kind, self.resource, self.workload_key = JOB, job, job.key
        self.queue_name, self.grant = job.queue_name, job.grant
        self.flavor = job.spec.template.metadata.labels.get(label.FLAVOR, "")
        self.suspended, self.has_pods = job.spec.suspend, job.has_pods
        self.succeeded, self.outcome = job.status.succeeded, job.outcome
        self.started = bool(not self.suspended or job.status.start_time or self.grant)
        # A started Job's template is immutable, so its pods could never be given a flavor.
        self.started_outside_queue = self.started and not self._labelled

    def pod_sets(self) -> list[PodSet]:
        return [PodSet(spec=self._job.spec.template.spec, count=self._job.pod_count)]

    def pod_specs(self, raw: Json) -> list[Json]:
        return [raw.get("spec", {}).get("template", {}).get("spec", {})]

    def pod_metadata(self, pod_set: str) -> ObjectMeta:
        job = self._job
        owner = OwnerReference(kind=JOB.name, name=job.name, uid=job.uid, controller=True)
        return job.spec.template.metadata.model_copy(update={"owner_references": (owner,)})

    def owns(self, pod: PodSummary) -> bool:
        return pod.owner is not None and pod.owner.uid == self._job.uid

    def reclaimable_pods(self) -> dict[str, int]:
        return {DEFAULT_POD_SET: self._job.reclaimable_pods}

    def creation_edits(self, raw: Json) -> Iterable[Edit]:
        """Suspending it costs no retry, but a drain or a node's sudden end can come first."""
        return ignoring_disruptions(self._job.spec, raw)

    def creation_warning(self, raw: Json) -> str | None:
        return why_no_policy(self._job.spec, raw)

    def pods_ready(self, grant: Grant) -> tuple[int, int]:
        job, completions = self._job, self._job.spec.completions
        left = job.pod_count if completions is None else completions - grant.succeeded
        return job.status.ready + self.succeeded - grant.succeeded, min(job.pod_count, left)

    def start_patch(self, grant: Grant) -> Json:
        labels = {label.WORKLOAD: self._job.name, label.POD_SET: None}
        return {"spec": {"suspend": False, "template": {"metadata": {"labels": labels}}}}

    def stop_patch(self) -> Json:
        return {"spec": {"suspend": True}}

    def leave_queue_patch(self) -> Json:
        template = {"metadata": {"labels": {label.WORKLOAD: None}}}
        return {"spec": {"template": template}} if self._labelled else {}
