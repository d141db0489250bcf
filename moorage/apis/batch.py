"""batch/v1: Job, and what Moorage leaves on one that it has started."""

from pydantic import AwareDatetime, ValidationError

from moorage.apis.base import Condition, Kind, Model, Resource
from moorage.apis.core import PodTemplate
from moorage.apis.kueue import QUEUE_NAME, Admission

# A Grant, from the Job's start until its pods have stopped.
GRANT = "moorage.dev/grant"
# The time by which all pods must be Ready, until they have been.
READY_BY = "moorage.dev/ready-by"


class Grant(Model):
    """The quota that a Job was started on. It outlasts a Workload that is deleted or cleared."""

    admission: Admission
    count: int
    # Pods that had succeeded before this start.
    succeeded: int = 0

    def to_annotation(self) -> str:
        return self.model_dump_json(exclude_none=True)


class JobSpec(Model):
    parallelism: int = 1
    completions: int | None = None
    suspend: bool = False
    template: PodTemplate = PodTemplate()


class JobStatus(Model):
    start_time: AwareDatetime | None = None
    active: int = 0
    terminating: int = 0
    ready: int = 0
    succeeded: int = 0
    conditions: tuple[Condition, ...] = ()


class Job(Resource):
    spec: JobSpec = JobSpec()
    status: JobStatus = JobStatus()

    @property
    def queue_name(self) -> str:
        return self.annotations.get(QUEUE_NAME) or self.labels.get(QUEUE_NAME, "")

    @property
    def pod_count(self) -> int:
        """The most pods that it runs at once."""
        parallelism, completions = self.spec.parallelism, self.spec.completions
        return parallelism if completions is None else min(parallelism, completions)

    @property
    def has_pods(self) -> bool:
        return self.status.active + self.status.terminating > 0

    @property
    def outcome(self) -> Condition | None:
        """Complete or Failed, once it has ended."""
        ends = (each for each in self.status.conditions if each.type in ("Complete", "Failed"))
        return next((each for each in ends if each.status == "True"), None)

    @property
    def grant(self) -> Grant | None:
        if not self.queue_name or GRANT not in self.annotations:
            return None
        try:
            return Grant.model_validate_json(self.annotations[GRANT])
        except ValidationError:
            return None


JOB = Kind("batch/v1", "Job", "jobs", Job)
