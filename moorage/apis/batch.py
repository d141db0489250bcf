"""batch/v1 Job, and the annotations that Moorage sets on a job when it starts it."""

from pydantic import AwareDatetime, ValidationError

from moorage.apis.base import Condition, Kind, Model, Resource
from moorage.apis.core import PodTemplate
from moorage.apis.kueue import DEFAULT_POD_SET, QUEUE_NAME, Admission

# Holds a Grant as JSON, from the job's start until its pods have stopped.
GRANT = "moorage.dev/grant"
# The time by which all pods must be Ready. Removed once they are.
READY_BY = "moorage.dev/ready-by"
# With the value Continue, an interruption takes only the pods on that node.
ON_INTERRUPTION = "moorage.dev/on-interruption"


class Grant(Model):
    """The quota that a job was started with. It counts even if the Workload is deleted."""

    admission: Admission
    count: int
    # `count` by pod set. Left out if the only pod set is `main`.
    pod_sets: dict[str, int] | None = None
    # Pods that had succeeded before this start.
    succeeded: int = 0

    @classmethod
    def of(cls, admission: Admission, counts: dict[str, int], succeeded: int) -> "Grant":
        total, pod_sets = sum(counts.values()), None if [*counts] == [DEFAULT_POD_SET] else counts
        return cls(admission=admission, count=total, pod_sets=pod_sets, succeeded=succeeded)

    @property
    def counts(self) -> dict[str, int]:
        return self.pod_sets or {DEFAULT_POD_SET: self.count}

    def to_annotation(self) -> str:
        return self.model_dump_json(exclude_none=True)


class Queued(Resource):
    """An object that can name a queue."""

    @property
    def queue_name(self) -> str:
        return self.annotations.get(QUEUE_NAME) or self.labels.get(QUEUE_NAME, "")

    @property
    def grant(self) -> Grant | None:
        if not self.queue_name or GRANT not in self.annotations:
            return None
        try:
            return Grant.model_validate_json(self.annotations[GRANT])
        except ValidationError:
            return None


class _PodConditionPattern(Model):
    type: str = ""


class PodFailureRule(Model):
    on_pod_conditions: tuple[_PodConditionPattern, ...] | None = None


class PodFailurePolicy(Model):
    rules: tuple[PodFailureRule, ...] | None = None


class JobSpec(Model):
    parallelism: int = 1
    completions: int | None = None
    suspend: bool = False
    pod_failure_policy: PodFailurePolicy | None = None
    template: PodTemplate = PodTemplate()


class JobStatus(Model):
    start_time: AwareDatetime | None = None
    active: int = 0
    terminating: int = 0
    ready: int = 0
    succeeded: int = 0
    conditions: tuple[Condition, ...] = ()


class Job(Queued):
    spec: JobSpec = JobSpec()
    status: JobStatus = JobStatus()

    @property
    def pod_count(self) -> int:
        """The most pods that the Job runs at once."""
        parallelism, completions = self.spec.parallelism, self.spec.completions
        return parallelism if completions is None else min(parallelism, completions)

    @property
    def reclaimable_pods(self) -> int:
        """How many fewer pods than `pod_count` it will ever run at once again."""
        completions = self.pod_count if self.spec.completions is None else self.spec.completions
        return self.pod_count - min(self.pod_count, max(completions - self.status.succeeded, 0))

    @property
    def has_pods(self) -> bool:
        return self.status.active + self.status.terminating > 0

    @property
    def outcome(self) -> Condition | None:
        """The condition Complete or Failed, once the Job has ended."""
        ends = (each for each in self.status.conditions if each.type in ("Complete", "Failed"))
        return next((each for each in ends if each.status == "True"), None)


JOB = Kind("batch/v1", "Job", "jobs", Job)
# These two keep only the metadata, which is enough to see an opt-out.
JOB_METADATA = Kind(JOB.api_version, JOB.name, JOB.plural, Resource)
CRON_JOB_METADATA = Kind(JOB.api_version, "CronJob", "cronjobs", Resource)
