"""jobset.x-k8s.io/v1alpha2: JobSet, whose CRD and controller are another project's."""

from moorage.apis.base import Condition, CustomKind, Model
from moorage.apis.batch import Job, Queued

# Labels that JobSet's controller gives to each Job and pod.
JOB_SET_NAME = "jobset.sigs.k8s.io/jobset-name"


class ReplicatedJob(Model):
    name: str = ""
    replicas: int = 1
    template: Job = Job()


class JobSetSpec(Model):
    replicated_jobs: tuple[ReplicatedJob, ...] = ()
    suspend: bool = False


class ReplicatedJobStatus(Model):
    """Counts of Jobs, not of pods."""

    name: str = ""
    active: int = 0
    ready: int = 0
    succeeded: int = 0


class JobSetStatus(Model):
    conditions: tuple[Condition, ...] = ()
    replicated_jobs_status: tuple[ReplicatedJobStatus, ...] = ()


class JobSet(Queued):
    spec: JobSetSpec = JobSetSpec()
    status: JobSetStatus = JobSetStatus()


JOB_SET = CustomKind("jobset.x-k8s.io/v1alpha2", "JobSet", "jobsets", JobSet)
