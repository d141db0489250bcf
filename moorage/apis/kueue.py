"""kueue.x-k8s.io/v1alpha2: ClusterQueue, LocalQueue and Workload."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, ConfigDict, Field, WithJsonSchema

from moorage.apis.base import Column, Condition, CustomKind, Documented, Int32, Resource, is_true
from moorage.apis.core import PodSpec
from moorage.apis.flavor import KUEUE_GROUP
from moorage.apis.quantity import ZERO, Quantity, ResourceList
from moorage.apis.selectors import LabelSelector

API_VERSION = f"{KUEUE_GROUP}/v1alpha2"
QUEUE_NAME = f"{KUEUE_GROUP}/queue-name"
IN_USE_FINALIZER = "kueue.k8s.io/resource-in-use"
DEFAULT_POD_SET = "main"
# The RBAC verb, on a ClusterQueue, that setting a Workload's admission takes.
ADMIT = "admit"

# Condition types.
ACTIVE = "Active"
ADMITTED = "Admitted"
FINISHED = "Finished"

# On a Workload: the Job that it was made for, which an orphaning delete does not erase.
JOB_UID = "moorage.dev/job-uid"
# On a Workload: microseconds since 1970, as creationTimestamp has whole seconds only.
ARRIVAL = "moorage.dev/arrival"


def _without_nulls(value: object) -> object:
    if isinstance(value, dict):
        return {key: _without_nulls(each) for key, each in value.items() if each is not None}
    return list(map(_without_nulls, value)) if isinstance(value, list) else value


# Templates leave `resources:` empty, which a real pod drops and an unchecked field keeps.
UncheckedPodSpec = Annotated[
    PodSpec,
    BeforeValidator(_without_nulls),
    WithJsonSchema({"type": "object", "x-kubernetes-preserve-unknown-fields": True}),
]


class Quota(Documented):
    min: Quantity = ZERO
    """The queue's own share, which its cohort may borrow while it is unused."""
    max: Quantity | None = None
    """The most that the queue may use, borrowing included. By default all that the cohort has."""


class FlavorQuota(Documented):
    name: str = "default"
    """The name of a ResourceFlavor."""
    quota: Quota = Quota()


class QueueResource(Documented):
    name: str = ""
    """Such as cpu, memory or nvidia.com/gpu."""
    flavors: tuple[FlavorQuota, ...] = ()
    """Tried in order; 1 to 16. Resources with the same list are given the same flavor."""


class ClusterQueueSpec(Documented):
    resources: tuple[QueueResource, ...] = ()
    """The quota, for 1 to 16 resources. A Workload that asks for any other does not fit."""
    cohort: str = ""
    """ClusterQueues with the same cohort borrow each other's unused quota."""
    queueing_strategy: Literal["StrictFIFO", "BestEffortFIFO"] = "BestEffortFIFO"
    """Whether a first Workload that does not fit blocks the rest or is passed over. Immutable."""
    namespace_selector: LabelSelector | None = None
    """The namespaces that may use this queue. Left out: none. {}: all."""


class Usage(Documented):
    total: Quantity = ZERO
    """What admitted Workloads use, borrowing included."""
    borrowing: Quantity | None = None
    """The part of total that is past the queue's own min."""


class ClusterQueueStatus(Documented):
    used_resources: dict[str, dict[str, Usage]] = Field(default_factory=dict)
    """Usage by resource, then by flavor."""
    pending_workloads: Int32 | None = None
    """Workloads that wait for this queue."""
    admitted_workloads: Int32 | None = None
    """Workloads that hold quota of this queue."""
    conditions: tuple[Condition, ...] = ()
    """Active says whether the queue admits, and why not."""


class ClusterQueue(Resource):
    """Quota for each resource and flavor, and the order in which Workloads get it."""

    spec: ClusterQueueSpec = ClusterQueueSpec()
    status: ClusterQueueStatus = ClusterQueueStatus()

    @property
    def flavor_names(self) -> set[str]:
        return {flavor.name for resource in self.spec.resources for flavor in resource.flavors}


class LocalQueueSpec(Documented):
    cluster_queue: str = ""
    """The ClusterQueue whose quota is used. Required and immutable."""


class LocalQueueStatus(Documented):
    pending_workloads: Int32 | None = None
    """Workloads that wait in this queue."""


class LocalQueue(Resource):
    """A namespace's way into a ClusterQueue."""

    spec: LocalQueueSpec = LocalQueueSpec()
    status: LocalQueueStatus = LocalQueueStatus()


class PodSet(Documented):
    name: str = DEFAULT_POD_SET
    """What a pod's label moorage.dev/pod-set names."""
    spec: UncheckedPodSpec = PodSpec()
    """A pod spec, read for its requests, node selector, required affinity and tolerations."""
    count: Int32 = 0
    """How many such pods run at once. At least 1."""


class PodSetFlavors(Documented):
    name: str = DEFAULT_POD_SET
    """The name of a pod set."""
    flavors: dict[str, str] = Field(default_factory=dict)
    """The flavor given for each resource."""
    pod_requests: ResourceList | None = None
    """What one pod was counted as, where a LimitRange or a RuntimeClass added to its spec."""


class Admission(Documented):
    cluster_queue: str = ""
    """The ClusterQueue whose quota is held."""
    pod_set_flavors: tuple[PodSetFlavors, ...] = ()

    def of(self, pod_set: str) -> PodSetFlavors:
        given = (each for each in self.pod_set_flavors if each.name == pod_set)
        return next(given, None) or PodSetFlavors(name=pod_set)

    def continues(self, earlier: "Admission | None") -> bool:
        """Whether it is that admission still. Kueue's clients drop podRequests in an update."""
        if earlier is None or self == earlier:
            return earlier is not None
        bare = (each.model_copy(update={"pod_requests": None}) for each in earlier.pod_set_flavors)
        return self == earlier.model_copy(update={"pod_set_flavors": tuple(bare)})


class WorkloadSpec(Documented):
    pod_sets: tuple[PodSet, ...] = ()
    """1 to 8 sets of alike pods, admitted all together or not at all. Immutable."""
    queue_name: str = ""
    """A LocalQueue of this namespace. Fixed while the Workload is admitted."""
    admission: Admission | None = None
    """Can be set or cleared, not edited. Setting it takes the verb admit on the ClusterQueue."""
    priority_class_name: str = ""
    """The PriorityClass that fills in a missing priority."""
    priority: Int32 | None = None
    """Higher goes first within a ClusterQueue."""


class WorkloadStatus(Documented):
    # Keyed, so that a framework can apply Finished beside our Admitted with no conflict.
    conditions: tuple[Condition, ...] = Field(
        default=(),
        json_schema_extra={"x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["type"]},
    )
    """Admitted says what a waiting Workload lacks. Finished gives the quota back."""


def _has_finished(workload: str) -> str:
    return (
        f"(has({workload}.status) && has({workload}.status.conditions)"
        f" && {workload}.status.conditions.exists(c, c.type == '{FINISHED}' && c.status == 'True'))"
    )


class Workload(Resource):
    """Pods that wait for quota together."""

    # A finished Workload keeps its admission, and would hold it again with no check of the quota.
    model_config = ConfigDict(
        json_schema_extra={
            "x-kubernetes-validations": [
                {
                    "rule": f"!{_has_finished('oldSelf')} || {_has_finished('self')}",
                    "fieldPath": ".status.conditions",
                    "message": f"{FINISHED} must stay True; create a new Workload to run again",
                }
            ]
        }
    )

    spec: WorkloadSpec = WorkloadSpec()
    status: WorkloadStatus = WorkloadStatus()

    @property
    def finished(self) -> bool:
        return is_true(self.status.conditions, FINISHED)

    @property
    def job_uid(self) -> str | None:
        """The Job that this belongs to, if any."""
        owners = self.metadata.owner_references
        jobs = (o.uid for o in owners if (o.api_version, o.kind) == ("batch/v1", "Job"))
        return self.labels.get(JOB_UID) or next(jobs, None)


def _condition(type_: str, field: str) -> str:
    return f'.status.conditions[?(@.type=="{type_}")].{field}'


CLUSTER_QUEUE = CustomKind(
    API_VERSION,
    "ClusterQueue",
    "clusterqueues",
    ClusterQueue,
    namespaced=False,
    feature="queues",
    short_names=("cq",),
    columns=(
        Column("Cohort", "string", ".spec.cohort"),
        Column("Strategy", "string", ".spec.queueingStrategy"),
        Column("Active", "string", _condition(ACTIVE, "status")),
        Column("Pending", "integer", ".status.pendingWorkloads"),
        Column("Admitted", "integer", ".status.admittedWorkloads"),
    ),
)
LOCAL_QUEUE = CustomKind(
    API_VERSION,
    "LocalQueue",
    "localqueues",
    LocalQueue,
    feature="queues",
    short_names=("queue", "queues", "lq"),
    columns=(
        Column("ClusterQueue", "string", ".spec.clusterQueue"),
        Column("Pending", "integer", ".status.pendingWorkloads"),
    ),
)
WORKLOAD = CustomKind(
    API_VERSION,
    "Workload",
    "workloads",
    Workload,
    feature="queues",
    short_names=("wl",),
    columns=(
        Column("Queue", "string", ".spec.queueName"),
        Column("Priority", "integer", ".spec.priority"),
        Column("Status", "string", _condition(ADMITTED, "reason")),
        Column("Admitted By", "string", ".spec.admission.clusterQueue"),
        Column("Finished", "string", _condition(FINISHED, "reason")),
        Column("Message", "string", _condition(ADMITTED, "message"), wide=True),
    ),
)
