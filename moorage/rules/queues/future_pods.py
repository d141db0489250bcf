"""A Workload's pods as the pod webhook will leave them, before they exist."""

from collections.abc import Iterable
from dataclasses import replace

from moorage.apis import labels as label
from moorage.apis.base import Key, ObjectMeta
from moorage.apis.core import Pod
from moorage.apis.kueue import PodSet, Workload
from moorage.rules.digest import digest
from moorage.rules.jobs.framework import GenericJob
from moorage.rules.pod_summary import PodSummary, summarize
from moorage.rules.pods.draft import AdmissionDenied, Draft
from moorage.rules.pods.mutation import mutate_once_admitted
from moorage.rules.pods.patch import patch_for
from moorage.rules.queues.flavors import PodShape
from moorage.rules.queues.view import QueueView
from moorage.rules.requests import raise_to


def final_shapes(workload: Workload, view: QueueView) -> dict[str, PodShape] | None:
    """Return the sizes and tolerations that a job's pods will have. Raises AdmissionDenied.

    A Workload with no job has None, as the labels of its pods are unknown.
    """
    job = view.job_of(workload)
    if job is None:
        return None
    shapes = {}
    for pod_set in workload.spec.pod_sets:
        draft = future_draft(job, pod_set, view)
        requests = view.defaults.requests(pod_set.spec, workload.namespace)
        raise_to(requests, draft.requests)
        # Not the selectors: a topology chooses its group among the nodes of the flavors.
        spec = draft.pod.spec.model_copy(update={"tolerations": draft.tolerations})
        shapes[pod_set.name] = PodShape(requests, spec)
    return shapes


def future_draft(job: GenericJob, pod_set: PodSet, view: QueueView) -> Draft:
    """Return the webhook's edits to a pod of the job, before it has any flavor of the queue."""
    pod = _pod(job.workload_key, job, pod_set, view)
    try:
        return mutate_once_admitted(pod, view.policies)
    except AdmissionDenied as refusal:
        if refusal.rule != "flavor":
            raise
    # The queue itself says what is wrong with a flavor that the pods ask for.
    labels = {key: value for key, value in pod.labels.items() if key != label.FLAVOR}
    metadata = pod.metadata.model_copy(update={"labels": labels})
    return mutate_once_admitted(pod.model_copy(update={"metadata": metadata}), view.policies)


def future_pods(
    workload: Workload, pod_set: PodSet, flavors: Iterable[str], count: int, view: QueueView
) -> list[PodSummary]:
    """Return pods of the pod set as the scheduler will see them. Raises AdmissionDenied."""
    pod = _pod(workload.key, view.job_of(workload), pod_set, view)
    raw = pod.model_dump(mode="json", exclude_unset=True)
    patch_for(raw, mutate_once_admitted(pod, view.policies, list(flavors)).edits)
    replica = summarize(Pod.model_validate(raw))
    # No real pod has such a name.
    names = (f"{workload.name}/{pod_set.name}#{number}" for number in range(count))
    return [replace(replica, key=Key(pod.namespace, n), uid=n, gated=None) for n in names]


def likeness_of(workload: Workload, view: QueueView) -> str:
    """Return a value that Workloads share if the same nodes can hold their pods."""
    job, pod_sets = view.job_of(workload), workload.spec.pod_sets
    rules = [future_draft(job, each, view).notes for each in pod_sets] if job else []
    return digest(workload.namespace, pod_sets, rules)


def _pod(workload: Key, job: GenericJob | None, pod_set: PodSet, view: QueueView) -> Pod:
    stated = job.pod_metadata(pod_set.name) if job else ObjectMeta()
    metadata = ObjectMeta(
        name=workload.name,
        namespace=workload.namespace,
        labels=stated.labels | {label.WORKLOAD: workload.name},
        annotations=stated.annotations,
        owner_references=stated.owner_references,
    )
    return Pod(metadata=metadata, spec=view.defaults.filled(pod_set.spec, workload.namespace))
