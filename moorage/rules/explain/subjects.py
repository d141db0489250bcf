"""The objects that make pods, each with the pod that its controller would send."""

from collections.abc import Iterator
from dataclasses import dataclass

from moorage.apis import labels as label
from moorage.apis.apps import DEPLOYMENT, REPLICA_SET, ROLLOUT, STATEFUL_SET, Replicated
from moorage.apis.base import Key, Kind, Model, OwnerReference, Resource
from moorage.apis.batch import JOB, Job
from moorage.apis.core import POD, Pod, PodTemplate
from moorage.rules.owners import HASH_LABELS
from moorage.rules.policy.component import Policy
from moorage.rules.policy.selection import opts_out
from moorage.rules.state import ClusterState

_HASH = "planned"


class _CronJobSpec(Model):
    job_template: Job = Job()


class CronJob(Resource):
    spec: _CronJobSpec = _CronJobSpec()


CRON_JOB = Kind(JOB.api_version, "CronJob", "cronjobs", CronJob)
# The cache's ReplicaSets have no template.
FULL_REPLICA_SET = Kind(REPLICA_SET.api_version, REPLICA_SET.name, REPLICA_SET.plural, Replicated)
POD_MAKERS: tuple[Kind[Resource], ...] = (
    POD,
    DEPLOYMENT,
    STATEFUL_SET,
    ROLLOUT,
    FULL_REPLICA_SET,
    JOB,
    CRON_JOB,
)


@dataclass(frozen=True, eq=False)
class Subject:
    """An object that makes pods: how many, and the pod that it would send to the API server."""

    kind: str
    key: Key
    replicas: int
    pod: Pod
    # Set for a Job, and for the next run of a CronJob.
    job: Job | None = None
    # Set for a StatefulSet, whose replicas each have claims of their own.
    stateful_set: Replicated | None = None

    @property
    def identity(self) -> tuple[str, Key]:
        return self.kind, self.key


def subject_of(kind: str, maker: Resource) -> Subject:
    """Return the subject for an object of one of the kinds in POD_MAKERS."""
    key, uid = maker.key, f"planned/{kind}/{maker.key}"
    if isinstance(maker, Pod):
        metadata = maker.metadata.model_copy(update={"uid": uid})
        # A pod that was saved from a cluster names the node that it was given there.
        unbound = maker.spec.model_copy(update={"node_name": ""}) if maker.uid else maker.spec
        return Subject(kind, key, 1, Pod(metadata=metadata, spec=unbound))
    if isinstance(maker, Replicated):
        template, owner = maker.spec.template, (kind, key.name)
        if kind in HASH_LABELS:
            template = _with_labels(template, {HASH_LABELS[kind]: _HASH})
            owner = (REPLICA_SET.name, f"{key.name}-{_HASH}")
        pod, stateful_set = _pod_of(template, key, *owner, uid), kind == STATEFUL_SET.name
        return Subject(kind, key, maker.spec.replicas, pod, None, maker if stateful_set else None)
    job = maker.spec.job_template if isinstance(maker, CronJob) else maker
    assert isinstance(job, Job)
    own = {"name": key.name, "namespace": key.namespace, "uid": uid}
    job = Job(metadata=job.metadata.model_copy(update=own), spec=job.spec)
    template = job.spec.template
    # The Job that would carry this label does not exist yet.
    if opts_out(job) or opts_out(maker):
        template = _with_labels(template, {label.SPOT: "false"})
    if job.queue_name:
        template = _with_labels(template, {label.WORKLOAD: key.name})
    return Subject(kind, key, job.pod_count, _pod_of(template, key, JOB.name, key.name, uid), job)


def covered_controllers(state: ClusterState) -> Iterator[tuple[Policy, Subject]]:
    """Yield each stored controller whose next pod a policy would cover, with that policy."""
    for kind, controllers in state.controllers.items():
        for key in sorted(controllers):
            subject = subject_of(kind, controllers[key])
            if policy := state.policy_of(subject.pod):
                yield policy, subject


def _with_labels(template: PodTemplate, labels: dict[str, str]) -> PodTemplate:
    metadata = template.metadata.model_copy(update={"labels": template.metadata.labels | labels})
    return template.model_copy(update={"metadata": metadata})


def _pod_of(template: PodTemplate, key: Key, owner_kind: str, owner_name: str, uid: str) -> Pod:
    owner = OwnerReference(kind=owner_kind, name=owner_name, uid=uid, controller=True)
    own = {"name": key.name, "namespace": key.namespace, "uid": uid, "owner_references": (owner,)}
    return Pod(metadata=template.metadata.model_copy(update=own), spec=template.spec)
