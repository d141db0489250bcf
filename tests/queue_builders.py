"""Builds queues, Workloads and Jobs as plain JSON, for unit tests and end-to-end tests."""

from itertools import count

from moorage.apis.base import Resource
from moorage.apis.batch import GRANT, READY_BY, Job
from moorage.apis.flavor import ResourceFlavor
from moorage.apis.kueue import API_VERSION, JOB_UID, QUEUE_NAME, ClusterQueue, LocalQueue, Workload
from moorage.apis.pod_defaults import LimitRange, PriorityClass, RuntimeClass
from moorage.rules.jobs.batch import BatchJob
from moorage.rules.pods.policies import Policies
from moorage.rules.queues import eviction
from moorage.rules.queues.demand import PodDefaults
from moorage.rules.queues.scheduler import QueueScheduler
from moorage.rules.queues.view import QueueView
from tests.builders import NOW, container

GPU = "example.com/gpu"


def _object(kind, name, namespace="", api_version=API_VERSION, **fields):
    metadata = {"name": name, "namespace": namespace} if namespace else {"name": name}
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **fields}


def flavor(name="default", *, taints=(), **labels):
    return _object("ResourceFlavor", name, labels=labels, taints=list(taints))


ALL = {}


def cluster_queue(
    name="team", *, cohort="", strict=False, selector=ALL, gpu=None, more=None, **resources
):
    """Each resource is {flavor: quota}, or the quota of `default`. `more` adds to the spec.

    A quota is a min, or (min, max), or (min, max, lendingLimit).
    """

    def flavors(quotas):
        for flavor_name, quota in (
            quotas if isinstance(quotas, dict) else {"default": quotas}
        ).items():
            bounds = quota if isinstance(quota, tuple) else (quota,)
            named = zip(("min", "max", "lendingLimit"), bounds, strict=False)
            yield {"name": flavor_name, "quota": {k: size for k, size in named if size is not None}}

    resources |= {} if gpu is None else {GPU: gpu}
    spec = {
        "resources": [{"name": r, "flavors": list(flavors(q))} for r, q in resources.items()],
        "queueingStrategy": "StrictFIFO" if strict else "BestEffortFIFO",
    }
    spec |= {"cohort": cohort} if cohort else {}
    spec |= {} if selector is None else {"namespaceSelector": selector}
    return _object("ClusterQueue", name, spec=spec | (more or {}))


def preempting(reclaim="Never", within="Never"):
    return {"preemption": {"reclaimWithinCohort": reclaim, "withinClusterQueue": within}}


def local_queue(name="team", namespace="lab", *, to=None):
    return _object("LocalQueue", name, namespace, spec={"clusterQueue": to or name})


def pod_set(name="main", *, count=1, cpu=None, memory=None, gpu=None, **spec):
    sizes = {"cpu": cpu, "memory": memory, GPU: gpu}
    requests = {resource: size for resource, size in sizes.items() if size is not None}
    return {"name": name, "count": count, "spec": {"containers": [container(**requests)], **spec}}


def workload(name, namespace="lab", *, queue="team", sets=None, spec=None, priority=None, **main):
    """Other keywords are passed to `pod_set`, to build the only pod set."""
    own = {"queueName": queue, "podSets": [pod_set(**main)] if sets is None else sets}
    own |= {} if priority is None else {"priority": priority}
    return _object("Workload", name, namespace, spec=own | (spec or {}))


def admission(queue="team", **flavors):
    given = {"name": "main", "flavors": flavors or {"cpu": "default"}}
    return {"clusterQueue": queue, "podSetFlavors": [given]}


# The annotation on a started `job`, byte for byte as release 0.1.0 stored it.
STORED_GRANT = (
    '{"admission":{"clusterQueue":"team","podSetFlavors":'
    '[{"name":"main","flavors":{"cpu":"default"}}]},"count":2,"succeeded":0}'
)


def job(name="j", *, queue="team", uid="j", grant=None, ready_by=None, labelled=False, **fields):
    """A suspended Job of two pods. Other keywords are `cpu`, `status` and fields of its spec."""
    annotations = {QUEUE_NAME: queue, GRANT: grant, READY_BY: ready_by}
    labels = {"moorage.dev/workload": name} if labelled else {}
    template = {"metadata": {"labels": labels}, "spec": pod_set(cpu=fields.pop("cpu", 1))["spec"]}
    raw = _object("Job", name, "lab", "batch/v1", status=fields.pop("status", {}))
    raw["metadata"] |= {"uid": uid, "annotations": {k: v for k, v in annotations.items() if v}}
    return raw | {"spec": {"suspend": True, "parallelism": 2, "template": template, **fields}}


def started_job(*, status=None, **arguments):
    started = {"suspend": False, "grant": STORED_GRANT, "labelled": True}
    return job(status={"startTime": NOW.isoformat(), **(status or {})}, **started | arguments)


def job_workload(given=None, *, name="j", job_uid="j", status=None):
    """The Workload of `job`, with `given` as its admission."""
    raw = workload(name, cpu=1, count=2, spec={"admission": given})
    raw["metadata"]["labels"] = {JOB_UID: job_uid} if job_uid else {}
    return raw | {"status": status or {}}


def job_set(name, namespace):
    """In the namespace's queue: a driver and two Jobs of two workers, each pod of 1 cpu."""

    def part(name, replicas, pods):
        template = {"spec": pod_set(cpu=1, restartPolicy="Never")["spec"]}
        spec = {"parallelism": pods, "completions": pods, "backoffLimit": 0, "template": template}
        return {"name": name, "replicas": replicas, "template": {"spec": spec}}

    spec = {"replicatedJobs": [part("driver", 1, 1), part("workers", 2, 2)]}
    raw = _object("JobSet", name, namespace, "jobset.x-k8s.io/v1alpha2", spec=spec)
    raw["metadata"]["labels"] = {QUEUE_NAME: namespace}
    return raw


def of_job_set(name, raw):
    """The Job, as a child of the JobSet with that name and UID."""
    owner = {"kind": "JobSet", "name": name, "uid": name, "controller": True}
    return raw | {"metadata": raw["metadata"] | {"ownerReferences": [owner]}}


def limit_range(namespace="lab", name="defaults", **requests):
    limits = [{"type": "Container", "defaultRequest": requests}]
    return _object("LimitRange", name, namespace, "v1", spec={"limits": limits})


def runtime_class(name, **overhead):
    fields = {"handler": "runc", "overhead": {"podFixed": overhead}}
    return _object("RuntimeClass", name, "", "node.k8s.io/v1", **fields)


def priority_class(name, value, *, default=False):
    fields = {"value": value, "globalDefault": default}
    return _object("PriorityClass", name, "", "scheduling.k8s.io/v1", **fields)


def namespace(name="lab", **labels):
    return {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "labels": labels}}


FINISHED = {"conditions": [{"type": "Finished", "status": "True", "reason": "Done"}]}
_MODELS = {"Namespace": Resource} | {
    model.__name__: model
    for model in (
        *(ResourceFlavor, ClusterQueue, LocalQueue, Workload),
        *(LimitRange, RuntimeClass, PriorityClass),
    )
}


class InMemoryQueues:
    """A QueueScheduler that reads dictionaries, and is marked dirty on each change to them.

    It starts with the namespace `lab` and the flavor `default`. Each ClusterQueue that is put gets
    a LocalQueue of the same name in `lab`.
    """

    def __init__(self, *objects, policies=None, autoscaled=True):
        self.stores = stores = {kind: {} for kind in _MODELS}
        self.jobs = {}
        self.view = QueueView(
            cluster_queues=stores["ClusterQueue"],
            local_queues=stores["LocalQueue"],
            flavors=stores["ResourceFlavor"],
            namespaces=stores["Namespace"],
            workloads=stores["Workload"],
            jobs=self.jobs,
            policies=(policies := policies or Policies()),
            may_add_nodes=lambda: autoscaled,
            pods_naming=lambda key: [
                pod
                for pod in policies.state.pods
                if pod.labels.get("moorage.dev/workload") == key.name
            ],
            workloads_by_job=lambda uid: [
                each for each in stores["Workload"].values() if each.labels.get(JOB_UID) == uid
            ],
            defaults=PodDefaults(
                limit_ranges_in=lambda name: [
                    each for each in stores["LimitRange"].values() if each.namespace == name
                ],
                runtime_classes=stores["RuntimeClass"],
                priority_classes=stores["PriorityClass"],
            ),
        )
        self.scheduler = QueueScheduler(self.view)
        self._versions = count(1)
        policies.flavors = stores["ResourceFlavor"]
        self.put(namespace(), flavor(), *objects)

    def put(self, *objects):
        for raw in objects:
            if raw["kind"] == "Job":
                self.put_job(BatchJob(Job.model_validate(raw)))
                continue
            stamps = {"uid": raw["metadata"]["name"], "resourceVersion": str(next(self._versions))}
            typed = _MODELS[raw["kind"]].model_validate(
                raw | {"metadata": stamps | raw["metadata"]}
            )
            self.stores[raw["kind"]][typed.key] = typed
            self._changed(raw["kind"], typed.key)
            if raw["kind"] == "ClusterQueue" and ("lab", typed.name) not in self.view.local_queues:
                self.put(local_queue(typed.name))

    def put_job(self, generic_job):
        self.jobs[generic_job.resource.uid] = generic_job
        self.scheduler.mark_dirty(generic_job.resource.uid)

    def delete(self, kind, name):
        key = self.key(name, kind)
        del self.stores[kind][key]
        self._changed(kind, key)

    def key(self, name, kind="Workload"):
        return next(key for key in self.stores[kind] if name in (key.name, str(key)))

    def edit(self, name, *, status=None, **spec):
        raw = self.view.workloads[self.key(name)].to_json() | {"kind": "Workload"}
        del raw["metadata"]["resourceVersion"]
        self.put(raw | {"spec": raw["spec"] | spec, "status": status or raw["status"]})

    def finish(self, name):
        self.edit(name, status=FINISHED)

    def reserve(self):
        while self.sync().cohorts_to_try:
            if assumed := self.scheduler.reserve(next(iter(self.scheduler.cohorts_to_try))):
                return assumed
        return None

    def get(self, name):
        return self.view.workloads[self.key(name)]

    def victims(self):
        return sorted(key.name for key in self.scheduler.victims)

    def evict(self, name, cause=None, now=NOW):
        """Write the condition Evicted, by default for the preemption that has chosen it."""
        preemption = self.scheduler.victims.get(self.key(name))
        cause = cause or eviction.preempted_by(preemption)
        status = eviction.evicted(self.get(name), cause, self.view, now, preemption)
        self.edit(name, status=status.to_json())

    def requeue(self, name, now=NOW):
        """Take the steps that follow once an evicted Workload's pods have gone."""
        self.edit(name, **eviction.release_patch(self.get(name), self.view)["spec"])
        self.edit(name, status=eviction.requeued(self.get(name), now)[0].to_json())

    def store(self, assumed):
        self.edit(str(assumed.workload.key), admission=assumed.admission.to_json())

    def admit(self):
        """Admit every Workload that fits, and return their names in order of admission."""
        names = []
        while assumed := self.reserve():
            self.store(assumed)
            names.append(assumed.workload.name)
        return names

    def sync(self):
        while not self.scheduler.synced:
            self.scheduler.sync(7)
        return self.scheduler

    def _changed(self, kind, key):
        if kind in ("ClusterQueue", "ResourceFlavor"):
            self.scheduler.mark_queues_dirty()
        else:
            self.scheduler.mark_dirty(*([key] if kind == "Workload" else self.view.workloads))


def flavors_given(raw):
    """Return a raw Workload's admission as its ClusterQueue and its flavors by pod set."""
    given = raw["spec"].get("admission")
    return given and {
        "clusterQueue": given["clusterQueue"],
        "flavors": {each["name"]: each.get("flavors", {}) for each in given["podSetFlavors"]},
    }
