"""The GenericJob adapter for a plain pod, or a group of pods that start together.

A pod cannot be suspended. It waits at a scheduling gate, and is stopped by its eviction.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence

from moorage.apis import labels as label
from moorage.apis.base import Condition, Json, Key, ObjectMeta, Resource, is_true
from moorage.apis.batch import GRANT, READY_BY, Grant, Queued
from moorage.apis.core import POD, Pod
from moorage.apis.kueue import (
    ADMISSION_GATE,
    DEFAULT_POD_SET,
    JOB_UID,
    MANAGED,
    POD_GROUP_NAME,
    POD_GROUP_TOTAL,
    QUEUE_NAME,
    PodSet,
    Workload,
)
from moorage.rules.digest import digest
from moorage.rules.jobs.framework import GenericJob, workload_name
from moorage.rules.owners import belongs_to_node, has_replicator
from moorage.rules.pod_summary import PodSummary, summarize
from moorage.rules.pods.draft import Draft
from moorage.rules.queues.validation import check_name
from moorage.rules.requests import pod_requests
from moorage.rules.validation import Errors, FieldError

# Each change to a pod has its whole group read again.
MOST_IN_A_GROUP = 500


def is_queued(pod: Pod) -> bool:
    """Return whether a new pod waits for quota by itself.

    A queued job's pod has its quota already. A service's replica is never queued, as its
    replacement could not start beside it.
    """
    is_service = belongs_to_node(pod) or has_replicator(summarize(pod))
    is_placed = pod.spec.node_name or label.WORKLOAD in pod.labels
    return bool(pod.labels.get(QUEUE_NAME)) and not (is_service or is_placed)


def check_pod(pod: Pod) -> Errors:
    yield from check_name(f"metadata.labels[{QUEUE_NAME}]", pod.labels[QUEUE_NAME])
    total = f"metadata.annotations[{POD_GROUP_TOTAL}]"
    if POD_GROUP_NAME in pod.labels:
        yield from check_name(f"metadata.labels[{POD_GROUP_NAME}]", pod.labels[POD_GROUP_NAME])
        if not _total_of(pod):
            yield FieldError(total, f"must be the group's size, from 1 to {MOST_IN_A_GROUP:,}")
    elif POD_GROUP_TOTAL in pod.annotations:
        yield FieldError(total, f"needs the label {POD_GROUP_NAME} beside it")


def gate(draft: Draft) -> None:
    """Hold a new pod, and put it in the pod set of the group's pods that ask for the same."""
    pod, spec = draft.pod, draft.pod.spec
    draft.gate(ADMISSION_GATE)
    draft.label(MANAGED, "true")
    asked = sorted(pod_requests(spec).items()), sorted(spec.node_selector.items())
    role = digest(asked, spec.affinity, spec.tolerations, spec.priority_class_name)
    draft.label(label.POD_SET, role if POD_GROUP_NAME in pod.labels else DEFAULT_POD_SET)


def job_uid_of(pod: Pod) -> str:
    """Return the pod's own UID, or a stand-in for its group, which is no object."""
    group = pod.labels.get(POD_GROUP_NAME)
    return f"group-{digest(pod.namespace, group)}" if group else pod.uid


def workload_key_of(pod: Pod) -> Key:
    return Key(pod.namespace, pod.labels.get(POD_GROUP_NAME) or workload_name("pod", pod.name))


class PodGroup(GenericJob):
    """The pods with one `job_uid_of`. Each that runs has a copy of the Grant.

    `workload` is the one at `workload_key_of`. A group can run again under the same name, so a pod
    that has ended counts only for the Workload that started it.
    """

    can_restart = False

    def __init__(self, pods: Sequence[Pod], workload: Workload | None = None) -> None:
        pods = sorted(pods, key=lambda p: (p.metadata.creation_timestamp, p.name))
        first, unfinished = pods[0], [pod for pod in pods if not _has_finished(pod)]
        self._gated = [pod for pod in unfinished if _is_gated(pod) and not pod.terminating]
        self._live = [pod for pod in unfinished if not _is_gated(pod)]
        self._running = [pod for pod in self._live if not pod.terminating]
        granted = [pod for pod in self._live if GRANT in pod.annotations]
        if workload and (workload.finished or workload.labels.get(JOB_UID) != job_uid_of(first)):
            workload = None
        # Pods that still run keep their quota after their Workload is deleted.
        run = granted[0].labels.get(label.WORKLOAD_UID) if granted else workload and workload.uid
        own_pods = [pod for pod in pods if run and pod.labels.get(label.WORKLOAD_UID) == run]
        self._done = [pod for pod in own_pods if pod.status.phase == "Succeeded"]
        # The Workload's record outlasts a succeeded pod that is deleted.
        self._recorded = _reclaimed(workload) if workload else Counter[str]()
        self._by_role: dict[str, list[Pod]] = defaultdict(list)
        for pod in (*self._gated, *self._live, *self._done):
            self._by_role[_role_of(pod)].append(pod)
        lead = (granted or self._gated or own_pods or pods)[0]
        marks = {
            k: p.annotations[k] for p in granted for k in (GRANT, READY_BY) if k in p.annotations
        }
        own = lead.metadata.model_copy(update={"uid": job_uid_of(first), "annotations": marks})
        self.resource = queued = Queued(
            metadata=own.model_copy(update={"deletion_timestamp": None})
        )
        self.kind, self._lead, self._is_group = POD, lead, bool(first.labels.get(POD_GROUP_NAME))
        self.workload_key = workload_key_of(first)
        self.queue_name, self.grant = queued.queue_name, queued.grant
        self.suspended, self.has_pods = not self._running, bool(self._live)
        self.started, self.succeeded = bool(self._live or self._done), 0
        self.started_outside_queue = bool(self._running) and not granted
        self.outcome = None
        if self._done and len(self._done) >= self._total and not granted:
            self.outcome = Condition(type="Complete", status="True")
        elif not unfinished:
            # The pods that are missing may be those that were recorded and then deleted.
            may_be_all = len(self._done) + self._recorded.total() >= self._total
            is_stopped = len(self._done) < len(own_pods) or (workload and workload.evicted)
            is_complete = may_be_all and not is_stopped
            self.outcome = Condition(type="Complete" if is_complete else "Failed", status="True")

    @property
    def subject(self) -> Resource:
        return self._lead

    @property
    def parts(self) -> Sequence[Resource]:
        return self._running

    @property
    def _total(self) -> int:
        return _total_of(self._lead) if self._is_group else 1

    def why_incomplete(self) -> str | None:
        present = sum(map(len, self._by_role.values()))
        if any(pod.labels.get(QUEUE_NAME) != self.queue_name for pod in self._gated):
            return "the pods of its group name different queues"
        if present < self._total or not self._gated:
            return f"its group has {present} of its {self._total} pods"
        return None

    def pod_sets(self) -> list[PodSet]:
        """Pods beyond the group's size wait, and take the place of one that fails."""
        counts = Counter(map(_role_of, [*self._done, *self._live, *self._gated][: self._total]))
        most = self.grant.counts if self.grant else counts
        return [
            PodSet(name=role, spec=self._by_role[role][0].spec, count=min(pods, most.get(role, 0)))
            for role, pods in sorted(counts.items())
        ]

    def pod_specs(self, raw: Json) -> list[Json]:
        """The cache's part of each spec, which is all that admission reads."""
        return [each.spec.model_dump(mode="json", exclude_unset=True) for each in self.pod_sets()]

    def pod_metadata(self, pod_set: str) -> ObjectMeta:
        return (self._by_role.get(pod_set) or [self._lead])[0].metadata

    def owns(self, pod: PodSummary) -> bool:
        return MANAGED in pod.labels

    def pods_ready(self, grant: Grant) -> tuple[int, int]:
        ready = sum(is_true(pod.status.conditions, "Ready") for pod in self._running)
        return ready + (self._recorded | Counter(self.reclaimable_pods())).total(), self._total

    def reclaimable_pods(self) -> dict[str, int]:
        return Counter(map(_role_of, self._done))

    def startable(self, workload: Workload) -> Iterator[Pod]:
        """Yield the gated pods for which the Workload has quota left."""
        room = Counter({each.name: each.count for each in workload.spec.pod_sets})
        room.subtract(_reclaimed(workload) | Counter(self.reclaimable_pods()))
        room.subtract(map(_role_of, self._live))
        for pod in self._gated:
            room[_role_of(pod)] -= 1
            if room[_role_of(pod)] >= 0:
                yield pod

    def start_patches(
        self, grant: Grant, workload: Workload, node_labels: Mapping[str, Mapping[str, str]]
    ) -> Iterator[tuple[Resource, Json]]:
        for pod in self.startable(workload):
            others = [g.to_json() for g in pod.spec.scheduling_gates if g.name != ADMISSION_GATE]
            spec = {"schedulingGates": others, "nodeSelector": node_labels.get(_role_of(pod), {})}
            labels = {label.WORKLOAD: workload.name, label.WORKLOAD_UID: workload.uid}
            yield pod, {"metadata": {"labels": labels}, "spec": spec}

    def start_patch(self, grant: Grant) -> Json:
        return {}

    def stop_patch(self) -> Json:
        return {}

    def leave_queue_patch(self) -> Json:
        return {}


def _reclaimed(workload: Workload) -> Counter[str]:
    return Counter({p.name: p.count - workload.pods_needed(p) for p in workload.spec.pod_sets})


def _total_of(pod: Pod) -> int:
    """Return 0 for a size that is missing or out of range."""
    text = pod.annotations.get(POD_GROUP_TOTAL, "")
    is_valid = text.isascii() and text.isdigit() and len(text) < 10 and int(text) <= MOST_IN_A_GROUP
    return int(text) if is_valid else 0


def _role_of(pod: Pod) -> str:
    return pod.labels.get(label.POD_SET, DEFAULT_POD_SET)


def _is_gated(pod: Pod) -> bool:
    return any(each.name == ADMISSION_GATE for each in pod.spec.scheduling_gates)


def _has_finished(pod: Pod) -> bool:
    return pod.status.phase in ("Succeeded", "Failed")
