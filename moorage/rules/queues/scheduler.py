"""Keeps quota usage and the pending queues up to date, and picks the Workloads to admit."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import count, islice
from typing import NamedTuple

from moorage.apis.base import Key
from moorage.apis.kueue import JOB_UID, Admission, Workload
from moorage.rules.queues import reasons
from moorage.rules.queues.admitted import AdmittedIndex, Holder
from moorage.rules.queues.capacity import Capacity
from moorage.rules.queues.cycle import AdmissionCycle
from moorage.rules.queues.flavors import Assignment, admission_of
from moorage.rules.queues.pending import Backlog, Entry, Head
from moorage.rules.queues.preemption import Preemption
from moorage.rules.queues.quota import Cohort, QuotaCache, WorkloadUsage, read_queue
from moorage.rules.queues.search import OutOfWork, Search
from moorage.rules.queues.view import QueueView


class AssumedWorkload(NamedTuple):
    """An admission whose quota is already counted, though the API server has not confirmed it."""

    workload: Workload
    admission: Admission
    usage: WorkloadUsage


@dataclass
class Changes:
    """The objects whose status may be out of date."""

    cluster_queues: set[str] = field(default_factory=set)
    local_queues: set[Key] = field(default_factory=set)
    waiting: list[Key] = field(default_factory=list)
    # Cohorts whose usage changed, which changes what their pending Workloads are short of.
    cohorts: set[Cohort] = field(default_factory=set)
    preemptions: list[Preemption] = field(default_factory=list)


class QueueScheduler:
    """Chooses the next Workload to admit in each cohort.

    Call `mark_dirty` for changed objects and `sync` before `reserve`.
    """

    def __init__(self, view: QueueView) -> None:
        self.view = view
        self.quota = QuotaCache()
        self.backlog = Backlog()
        self.admitted = AdmittedIndex(view.workloads)
        self.capacity = Capacity(view, self._admissions, self.admitted.leaving)
        # By preemptor, until it is admitted. A new leader finds them again from the evictions.
        self.preemptions: dict[Key, Preemption] = {}
        # The Workloads that were chosen to be preempted and are not marked as evicted yet.
        self.victims: dict[Key, Preemption] = {}
        self.assumed: dict[Key, AssumedWorkload] = {}
        # Workloads whose admission could not be written, with the error.
        self.backing_off: dict[Key, str] = {}
        # Cohorts that changed since `reserve` last found nothing in them, oldest change first.
        self.cohorts_to_try: dict[Cohort, None] = {}
        # The searches that `reserve` has yet to finish. Their cohorts are in `cohorts_to_try`.
        self.paused: dict[Cohort, Search] = {}
        self._changes = Changes()
        self._job_uids: dict[Key, str] = {}
        self._unreadable: set[Key] = set()
        self._sequences: dict[Key, tuple[str, int]] = {}
        self._counter = count()
        self._queues_dirty = True
        self._dirty: dict[Key | str, None] = dict.fromkeys([*view.jobs, *view.workloads])

    @classmethod
    def of(cls, view: QueueView) -> "QueueScheduler":
        """Return a scheduler that is already synced with the view."""
        scheduler = cls(view)
        scheduler.sync()
        return scheduler

    @property
    def synced(self) -> bool:
        return not (self._queues_dirty or self._dirty)

    def mark_queues_dirty(self) -> None:
        """Record that a ClusterQueue or a ResourceFlavor changed."""
        self._queues_dirty = True

    def mark_dirty(self, *keys: Key | str) -> None:
        """Record that these Workloads (by key) or jobs (by UID) must be read again."""
        self._dirty |= dict.fromkeys(keys)

    def mark_nodes_changed(self) -> bool:
        """Record that the nodes may have more room. Return whether a Workload waits for that."""
        queues = self.quota.queues.values()
        waiting = [each for each in queues if each.checks_nodes and self.backlog.queues[each.name]]
        for queue in waiting:
            self._cohort_changed(queue.cohort)
        return bool(waiting)

    def sync(self, most: int | None = None) -> None:
        """Read the dirty objects from the view: all of them, or at most `most`."""
        while not self.synced:
            if self._queues_dirty:
                self._sync_queues()
            for key in list(islice(self._dirty, most)):
                del self._dirty[key]
                if isinstance(key, str):
                    self._set_usage(key, reasons.job_usage(key, self.view))
                    self.mark_dirty(*(each.key for each in self.view.workloads_by_job(key)))
                else:
                    self._sync_workload(key)
            if most is not None:
                return

    def take_changes(self) -> Changes:
        changes, self._changes = self._changes, Changes()
        return changes

    def cycle(self, cohort: Cohort, search: Search | None = None) -> AdmissionCycle:
        return AdmissionCycle(
            cohort,
            quota=self.quota,
            backlog=self.backlog,
            admitted=self.admitted,
            capacity=self.capacity,
            preemptions=list(self.preemptions.values()),
            held_back=self.backing_off,
            search=search,
        )

    def reserve(self, cohort: Cohort) -> AssumedWorkload | None:
        """Pick the cohort's next Workload, and count its usage until it changes or is forgotten.

        If the next one must preempt, its victims are chosen instead, and the cohort is tried again.
        So it is if the search pauses.
        """
        assert self.synced, "call sync first: a decision on stale usage could exceed a quota"
        self.cohorts_to_try.pop(cohort, None)
        head = self._choose(cohort)
        if isinstance(head, Preemption):
            self._begin_preemption(head)
            return None
        if head is None or self._must_wait(head.assignment.usage.queue):
            return None
        workload = self.view.workloads[head.entry.key]
        admission = admission_of(workload, head.assignment, self.view.defaults, head.entry.pods)
        self.assumed[workload.key] = AssumedWorkload(workload, admission, head.assignment.usage)
        self._sync_workload(workload.key)
        return self.assumed[workload.key]

    def would_get_nodes(self, workload: Workload, name: str) -> bool:
        """Return whether an admitted Workload could now have flavors that all have nodes."""
        queue = self.quota.queues[name]
        entry = reasons.entry_of(workload, name, self.quota, self.view, 0)
        outcome = isinstance(entry, Entry) and self.cycle(queue.cohort).assign(entry, queue)
        if not isinstance(outcome, Assignment):
            return False
        return not any(
            self.capacity.is_empty(f) for given in outcome.choice.values() for f in given
        )

    def forget(self, assumed: AssumedWorkload) -> None:
        """Drop an assumed admission. Call this only once its write can no longer be stored."""
        key = assumed.workload.key
        if self.assumed.get(key) is assumed:
            self._queue_changed(self.assumed.pop(key).usage.queue)
        self.mark_dirty(key)

    def _choose(self, cohort: Cohort) -> Head | Preemption | None:
        """Begin or resume the cohort's search. A preemptor that waits in vain loses its claim."""
        if search := self.paused.pop(cohort, None):
            search.resume()
        search = search or Search(self.capacity)
        cycle = self.cycle(cohort, search)
        try:
            if head := cycle.waiting_preemptor():
                return head
            if failed := cycle.failed_preemptor():
                self._end_preemption(failed)
                return None
            choice = cycle.next_preemption() or cycle.next_head()
            if not search.is_stale or (choice and cycle.confirms(choice)):
                return choice
        except OutOfWork:
            self.paused[cohort] = search
        self.cohorts_to_try[cohort] = None
        return None

    def _admissions(self) -> Iterator[tuple[Workload, Admission]]:
        yield from ((each.workload, each.admission) for each in self.assumed.values())
        # A victim may yet be spared, so its pods keep their room until it is evicted.
        for key in (*(holder.key for holder in self.admitted), *self.victims):
            workload = self.view.workloads.get(key)
            if workload and workload.spec.admission:
                yield workload, workload.spec.admission

    def _begin_preemption(self, preemption: Preemption) -> None:
        self.preemptions[preemption.entry.key] = preemption
        for victim in preemption.victims:
            self.victims[victim.key] = preemption
            self._sync_workload(victim.key)
        self._changes.preemptions.append(preemption)
        self._changes.waiting.append(preemption.entry.key)
        self._queue_changed(preemption.usage.queue)

    def _end_preemption(self, key: Key) -> None:
        """Give up the preemptor's claim, and spare those of its victims that still run."""
        preemption = self.preemptions.pop(key)
        for victim in preemption.victims:
            if self.victims.get(victim.key) is preemption:
                del self.victims[victim.key]
                self.mark_dirty(victim.key)
        self._queue_changed(preemption.usage.queue)

    def _must_wait(self, queue: str) -> bool:
        # Concurrent writes are stored in any order, so a StrictFIFO queue sends one at a time. Its
        # cohort waits too, or another queue could borrow the quota that its next Workload needs.
        writing = (each.usage.queue for each in self.assumed.values())
        return self.quota.queues[queue].strict and queue in writing

    def _sync_queues(self) -> None:
        view, before, invalid = self.view, self.quota.queues, reasons.invalid_queues(self.view)
        self._queues_dirty, self._unreadable = False, set(view.unreadable_workloads)
        stored = view.cluster_queues.values()
        self.quota.set_queues(read_queue(q, view.flavors, invalid.get(q.name)) for q in stored)
        after = self.quota.queues
        self.capacity.forget_nodes()
        for key in list(self.preemptions) if before != after else ():
            self._end_preemption(key)
        # Workloads that read "does not exist" must learn that their queue exists but is invalid.
        for key in view.unreadable_queues:
            self.mark_dirty(*self.backlog.waiting_for(key.name))
        for name in before.keys() | after.keys():
            if before.get(name) != after.get(name):
                self.mark_dirty(*self.backlog.waiting_for(name))
                self._changes.cluster_queues.add(name)
                for queue in filter(None, (before.get(name), after.get(name))):
                    self._cohort_changed(queue.cohort)

    def _sync_workload(self, key: Key) -> None:
        unreadable = key in self.view.unreadable_workloads
        self._queues_dirty |= unreadable or key in self._unreadable
        workload = None if unreadable else self.view.workloads.get(key)
        assumed, version = self.assumed.get(key), workload and workload.resource_version
        # The write is conditional on a resourceVersion, so any other version proves that it ended.
        if assumed and version != assumed.workload.resource_version:
            self._queue_changed(self.assumed.pop(key).usage.queue)
            assumed = None
        usage = assumed.usage if assumed else reasons.workload_usage(key, self.view)
        self._set_usage(key, usage)
        self._index(key, workload, None if assumed else usage)
        self._sync_jobs_of(key)
        if key in self.backlog.by_key:
            self._backlog_changed(key)
            self.backlog.remove(key)
        if workload is None or not reasons.is_pending(workload):
            self._sequences.pop(key, None)
        elif assumed is None:
            self._enqueue(workload)
        if preemption := self.preemptions.get(key):
            pending = self.backlog.by_key.get(key)
            entry = pending.state if pending else None
            if not isinstance(entry, Entry) or entry != preemption.entry:
                self._end_preemption(key)

    def _index(self, key: Key, workload: Workload | None, usage: WorkloadUsage | None) -> None:
        """Record whether an admitted Workload may be preempted, or is on its way out already."""
        if preemption := self.victims.get(key):
            chosen = next(each for each in preemption.victims if each.key == key)
            if not (workload and usage) or workload.evicted or workload.uid != chosen.uid:
                del self.victims[key]
        is_leaving = workload is not None and (workload.evicted or key in self.victims)
        holder = None
        if workload and usage and not is_leaving:
            holder = Holder(
                key, workload.uid, self.view.defaults.priority(workload.spec) or 0, usage
            )
        has_changed = self.admitted.put(key, holder)
        if is_leaving:
            self._free_room_of(key)
        if (self.admitted.set_leaving(key, usage if is_leaving else None) or has_changed) and usage:
            self._queue_changed(usage.queue)

    def _sync_jobs_of(self, key: Key) -> None:
        """Recount the Workload's previous and current job, whose Grant it may or may not cover."""
        previous, workload = self._job_uids.pop(key, None), self.view.workloads.get(key)
        if workload and JOB_UID in workload.labels:
            self._job_uids[key] = workload.labels[JOB_UID]
        for uid in filter(None, {previous, self._job_uids.get(key)}):
            self._set_usage(uid, reasons.job_usage(uid, self.view))

    def _set_usage(self, holder: Key | str, usage: WorkloadUsage | None) -> None:
        # A job's Grant counts by itself only while the job is being stopped.
        if isinstance(holder, str):
            self.admitted.set_leaving(holder, usage)
        for queue in self.quota.set_usage(holder, usage):
            self._queue_changed(queue)
            if not isinstance(holder, str):
                self._free_room_of(holder)

    def _free_room_of(self, key: Key) -> None:
        """Unbound pods take room from every cohort, and no pod's event says when that ends."""
        if self.capacity.forget_guess(key):
            self.mark_nodes_changed()

    def _enqueue(self, workload: Workload) -> None:
        key = workload.key
        if key not in self._sequences or self._sequences[key][0] != workload.uid:
            self._sequences[key] = (workload.uid, next(self._counter))
        pending = reasons.read_pending(workload, self.view, self.quota, self._sequences[key][1])
        queue = self.quota.queues.get(pending.cluster_queue)
        # In a StrictFIFO queue, a Workload that is backing off keeps its place and blocks the rest.
        passed_over = key in self.backing_off and not (queue and queue.strict)
        self.backlog.add(key, pending, passed_over=passed_over)
        self._changes.waiting.append(key)
        self._backlog_changed(key)

    def _backlog_changed(self, key: Key) -> None:
        self._changes.local_queues.add(self.backlog.by_key[key].local_queue)
        self._queue_changed(self.backlog.by_key[key].cluster_queue)

    def _queue_changed(self, name: str) -> None:
        self.capacity.forget_pods()
        if queue := self.quota.queues.get(name):
            self._changes.cluster_queues.add(name)
            self._cohort_changed(queue.cohort)

    def _cohort_changed(self, cohort: Cohort) -> None:
        self.cohorts_to_try[cohort] = None
        self._changes.cohorts.add(cohort)
