"""kueue.x-k8s.io/v1alpha2: ClusterQueue, LocalQueue, Workload and WorkloadPriorityClass."""

from typing import Annotated, Literal

from pydantic import (
    AwareDatetime,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    ValidatorFunctionWrapHandler,
    WithJsonSchema,
    WrapValidator,
)

from moorage.apis.base import Column, Condition, CustomKind, Documented, Int32, Resource, is_true
from moorage.apis.core import PodSpec
from moorage.apis.flavor import KUEUE_GROUP
from moorage.apis.quantity import ZERO, Quantity, ResourceList
from moorage.apis.queue_policies import (
    FairSharing,
    PreemptionPolicy,
    SpotQueuePolicy,
    StopPolicy,
    WaitForPodsReady,
)
from moorage.apis.selectors import LabelSelector

API_VERSION = f"{KUEUE_GROUP}/v1alpha2"
QUEUE_NAME = f"{KUEUE_GROUP}/queue-name"
# A job's label that names a WorkloadPriorityClass, and the priorityClassSource that this gives.
PRIORITY_CLASS_LABEL = f"{KUEUE_GROUP}/priority-class"
WORKLOAD_PRIORITY_SOURCE = f"{KUEUE_GROUP}/workloadpriorityclass"
# Plain pods: the label that names their group, and the annotation with its size. Moorage sets the
# gate and the last label.
POD_GROUP_NAME = f"{KUEUE_GROUP}/pod-group-name"
POD_GROUP_TOTAL = f"{KUEUE_GROUP}/pod-group-total-count"
ADMISSION_GATE = f"{KUEUE_GROUP}/admission"
MANAGED = f"{KUEUE_GROUP}/managed"
IN_USE_FINALIZER = "kueue.k8s.io/resource-in-use"
DEFAULT_POD_SET = "main"
# The RBAC verb on a ClusterQueue that allows setting a Workload's admission to that queue.
ADMIT = "admit"

# Condition types.
ACTIVE = "Active"
ADMITTED = "Admitted"
EVICTED = "Evicted"
FINISHED = "Finished"
PREEMPTED = "Preempted"
REQUEUED = "Requeued"

# Workload label: the UID of its job. Unlike an owner reference, it survives `--cascade=orphan`.
JOB_UID = "moorage.dev/job-uid"
# Workload annotation: its creation time in microseconds, as creationTimestamp has only seconds.
ARRIVAL = "moorage.dev/arrival"


def _without_nulls(value: object) -> object:
    if isinstance(value, dict):
        return {key: _without_nulls(each) for key, each in value.items() if each is not None}
    return list(map(_without_nulls, value)) if isinstance(value, list) else value


# The API server drops nulls such as `resources:` from a Pod, but not from a schemaless field.
UncheckedPodSpec = Annotated[
    PodSpec,
    BeforeValidator(_without_nulls),
    WithJsonSchema({"type": "object", "x-kubernetes-preserve-unknown-fields": True}),
]


class Quota(Documented):
    min: Quantity = ZERO
    """The queue's own quota. Other queues in its cohort may borrow the unused part."""
    max: Quantity | None = None
    """The most that the queue may use, including borrowed quota. Default: the cohort's total."""
    lending_limit: Quantity | None = None
    """The most of min that other queues may borrow. Default: all of it."""


class FlavorQuota(Documented):
    name: str = "default"
    """The name of a ResourceFlavor."""
    quota: Quota = Quota()


class QueueResource(Documented):
    name: str = ""
    """The name of a resource, such as cpu, memory or nvidia.com/gpu."""
    flavors: tuple[FlavorQuota, ...] = ()
    """1 to 16 flavors, tried in order. Resources with the same list get the same flavor."""


class ClusterQueueSpec(Documented):
    resources: tuple[QueueResource, ...] = ()
    """Quota for 1 to 16 resources. A Workload that requests any other is never admitted."""
    cohort: str = ""
    """ClusterQueues with the same cohort borrow each other's unused quota."""
    queueing_strategy: Literal["StrictFIFO", "BestEffortFIFO"] = "BestEffortFIFO"
    """A Workload that does not fit blocks later ones (StrictFIFO) or is skipped. Immutable."""
    namespace_selector: LabelSelector | None = None
    """The namespaces that may use this queue. If omitted, none may. {} selects all."""
    preemption: PreemptionPolicy = PreemptionPolicy()
    """Whether admitted Workloads are stopped to make room for a pending one. By default never."""
    fair_sharing: FairSharing | None = None
    """If any queue of a cohort has this, spare quota goes to the queue with the lowest share."""
    stop_policy: StopPolicy = "None"
    """Hold admits no Workload. HoldAndDrain also evicts the admitted ones."""
    capacity_check: Literal["None", "Nodes"] = "None"
    """With Nodes, a Workload is admitted only if today's nodes have room for all of its pods."""
    wait_for_pods_ready: WaitForPodsReady = WaitForPodsReady()
    """What becomes of a job whose pods do not all turn Ready."""
    spot: SpotQueuePolicy = SpotQueuePolicy()
    """What becomes of a job whose nodes are interrupted."""


class Usage(Documented):
    total: Quantity = ZERO
    """The amount that admitted Workloads use, including borrowed quota."""
    borrowing: Quantity | None = None
    """The part of total that exceeds the queue's min."""


class FairSharingStatus(Documented):
    weighted_share: int = 0
    """In thousandths: the largest share of a resource that it borrows, divided by its weight."""


class ClusterQueueStatus(Documented):
    used_resources: dict[str, dict[str, Usage]] = Field(default_factory=dict)
    """Usage by resource, then by flavor."""
    pending_workloads: Int32 | None = None
    """The number of Workloads that wait for this queue's quota."""
    admitted_workloads: Int32 | None = None
    """The number of Workloads that use this queue's quota."""
    fair_sharing: FairSharingStatus | None = None
    conditions: tuple[Condition, ...] = ()
    """The condition Active says whether the queue can admit Workloads, and if not, why."""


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
    stop_policy: StopPolicy = "None"
    """Hold admits no Workload. HoldAndDrain also evicts the admitted ones."""


class LocalQueueStatus(Documented):
    pending_workloads: Int32 | None = None
    """The number of Workloads that wait in this queue."""


class LocalQueue(Resource):
    """The queue that a namespace's Jobs are submitted to. It points to a ClusterQueue."""

    spec: LocalQueueSpec = LocalQueueSpec()
    status: LocalQueueStatus = LocalQueueStatus()


class PodSet(Documented):
    name: str = DEFAULT_POD_SET
    """The name by which pods join this set, in their label moorage.dev/pod-set."""
    spec: UncheckedPodSpec = PodSpec()
    """A pod spec, read for its requests, node selector, required affinity and tolerations."""
    count: Int32 = 0
    """The number of pods that run at once. At least 1."""


class PodSetFlavors(Documented):
    name: str = DEFAULT_POD_SET
    """The name of a pod set."""
    flavors: dict[str, str] = Field(default_factory=dict)
    """The flavor assigned to each resource."""
    pod_requests: ResourceList | None = None
    """One pod's requests at admission. Set only if a default or a policy raised them."""


class Admission(Documented):
    cluster_queue: str = ""
    """The ClusterQueue whose quota the Workload uses."""
    pod_set_flavors: tuple[PodSetFlavors, ...] = ()

    def of(self, pod_set: str) -> PodSetFlavors:
        given = (each for each in self.pod_set_flavors if each.name == pod_set)
        return next(given, None) or PodSetFlavors(name=pod_set)

    def continues(self, earlier: "Admission | None") -> bool:
        """Return whether this equals `earlier`, even if a Kueue client has dropped podRequests."""
        if earlier is None or self == earlier:
            return earlier is not None
        bare = (each.model_copy(update={"pod_requests": None}) for each in earlier.pod_set_flavors)
        return self == earlier.model_copy(update={"pod_set_flavors": tuple(bare)})


class WorkloadSpec(Documented):
    pod_sets: tuple[PodSet, ...] = ()
    """1 to 8 sets of identical pods, admitted all together or not at all. Immutable."""
    queue_name: str = ""
    """A LocalQueue in this namespace. Cannot change while the Workload is admitted."""
    admission: Admission | None = None
    """Can be set or cleared, not edited. Setting it needs the verb admit on the ClusterQueue."""
    priority_class_name: str = ""
    """The PriorityClass whose value is used if priority is omitted."""
    priority: Int32 | None = None
    """Within a ClusterQueue, Workloads with a higher priority are tried first."""
    priority_class_source: str = ""
    """kueue.x-k8s.io/workloadpriorityclass if priorityClassName names a WorkloadPriorityClass."""
    active: bool = True
    """While false, the Workload is not admitted. An admitted one is evicted."""


def _at_least_its_status(value: object, parse: ValidatorFunctionWrapHandler) -> object:
    """Read a condition, or else only its type and status.

    No webhook checks a status, and an admitted Workload that cannot be read stops its queue.
    """
    try:
        return parse(value)
    except ValidationError:
        given = value if isinstance(value, dict) else {}
        return Condition(type=str(given.get("type", "")), status=str(given.get("status", "")))


def _time_or_none(value: object, parse: ValidatorFunctionWrapHandler) -> object:
    try:
        return parse(value)
    except ValidationError:
        return None


class ReclaimablePods(Documented):
    name: str = DEFAULT_POD_SET
    """The name of a pod set."""
    count: Int32 = 0
    """How many of its pods are no longer needed."""


class RequeueState(Documented):
    count: Int32 = 0
    """How often its pods were not Ready in time."""
    requeue_at: Annotated[AwareDatetime | None, WrapValidator(_time_or_none)] = None
    """When it queues again. Its place in the queue dates from then."""
    flavors: tuple[str, ...] = ()
    """The flavors on which that happened, the latest last. It tries all others first."""


class WorkloadStatus(Documented):
    # A map-type list, so that a framework's server-side apply of Finished keeps our Admitted.
    conditions: tuple[Annotated[Condition, WrapValidator(_at_least_its_status)], ...] = Field(
        default=(),
        json_schema_extra={"x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["type"]},
    )
    """Admitted says why a pending Workload waits. Setting Finished to True frees its quota."""
    reclaimable_pods: tuple[ReclaimablePods, ...] = ()
    """The pods that have finished for good. They use no quota."""
    requeue_state: RequeueState | None = None
    interruptions: Int32 = 0
    """How often a node under its pods was interrupted."""
    interrupted_nodes: tuple[str, ...] = ()
    """The nodes of those interruptions, for as long as they last."""


def _has_finished(workload: str) -> str:
    return (
        f"(has({workload}.status) && has({workload}.status.conditions)"
        f" && {workload}.status.conditions.exists(c, c.type == '{FINISHED}' && c.status == 'True'))"
    )


class Workload(Resource):
    """A group of pods that is admitted to a queue's quota as a whole."""

    # A finished Workload keeps its admission, so undoing Finished would use quota unchecked.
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
    def evicted(self) -> bool:
        """Whether it must stop. It keeps its admission until its pods have gone."""
        return is_true(self.status.conditions, EVICTED)

    @property
    def backs_off(self) -> bool:
        return any(c.type == REQUEUED and c.status == "False" for c in self.status.conditions)

    def pods_needed(self, pod_set: PodSet) -> int:
        """Return the pod set's count, less the reclaimable pods."""
        freed = [each.count for each in self.status.reclaimable_pods if each.name == pod_set.name]
        return max(pod_set.count - max([0, *freed]), 0)

    @property
    def job_uid(self) -> str | None:
        """The UID of the job that owns this Workload, if any."""
        owners = self.metadata.owner_references
        jobs = (o.uid for o in owners if (o.api_version, o.kind) == ("batch/v1", "Job"))
        return self.labels.get(JOB_UID) or next(jobs, None)


class WorkloadPriorityClass(Resource):
    """A priority in the queue, which unlike a PriorityClass does not touch the pods' own."""

    model_config = ConfigDict(use_attribute_docstrings=True)

    value: Int32
    """The priority that a Workload gets when it is created."""
    description: str = ""
    """What the class is for."""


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
WORKLOAD_PRIORITY_CLASS = CustomKind(
    API_VERSION,
    "WorkloadPriorityClass",
    "workloadpriorityclasses",
    WorkloadPriorityClass,
    namespaced=False,
    feature="queues",
    columns=(Column("Value", "integer", ".value"),),
)
