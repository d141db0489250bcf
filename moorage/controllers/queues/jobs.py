"""Creates a Workload for each queued job, and starts and stops the job as its admission changes."""

import asyncio
from datetime import timedelta
from typing import Any

from moorage.apis import labels as label
from moorage.apis.base import Json, Key, Resource
from moorage.apis.batch import GRANT, READY_BY
from moorage.apis.duration import parse_duration
from moorage.apis.jobset import JOB_SET
from moorage.apis.kueue import FINISHED, JOB_UID, WORKLOAD, PodSetFlavors, ReclaimablePods, Workload
from moorage.cluster.errors import ApiError, Conflict
from moorage.cluster.informer import Informer
from moorage.cluster.queues import QueueCache
from moorage.controllers.context import Context
from moorage.controllers.loop import Controller, seconds_until
from moorage.controllers.queues.status import write_conditions
from moorage.controllers.queues.stopping import Stopper
from moorage.rules.conditions import with_condition
from moorage.rules.jobs import framework
from moorage.rules.jobs.framework import Decision, GenericJob, JobStep
from moorage.rules.jobs.pods import job_uid_of
from moorage.rules.pod_summary import PodSummary
from moorage.rules.queues.eviction import Eviction, EvictionReason, waiting_policy
from moorage.rules.queues.reports import describe_admission


class JobController:
    """Reconciles by job UID, so a job is never confused with another of the same name."""

    def __init__(self, context: Context, queues: QueueCache, pods_ready_seconds: float) -> None:
        self._context = context
        self._view = queues.view
        self._queues = queues
        self._stopper = Stopper(context, queues)
        self._workloads = queues.workloads
        self._pods_ready_timeout = timedelta(seconds=pods_ready_seconds)
        # Workloads queue in creation order, so they are created one at a time, in the jobs' order.
        self._creating = asyncio.Lock()
        self.controller = Controller("jobs", self._reconcile, workers=4)
        queued: list[Informer[Any]] = [queues.jobs, queues.job_sets]
        for informer in queued:
            self.controller.watch(informer, lambda job: [job.uid] if job.queue_name else [])
        self.controller.watch(queues.plain_pods, lambda pod: [job_uid_of(pod)])
        self.controller.watch(
            context.cache.pods,
            self._job_for_pod,
            changed=lambda old, new: old.finished != new.finished,
        )
        self.controller.watch(queues.workload_priority_classes, self._jobs_for_priority_class)
        self.controller.watch(queues.workloads, self._jobs_for_workload)
        self.controller.watch(queues.priority_classes, self._jobs_for_priority_class)

    def _jobs_for_workload(self, workload: Workload) -> list[str]:
        """Return the UIDs of its own job, and of any job that may be waiting for its name."""
        namesakes = self._queues.jobs_needing(workload.key)
        return [*filter(None, [workload.labels.get(JOB_UID)]), *namesakes]

    def _job_for_pod(self, pod: PodSummary) -> list[str]:
        """Return the UID of the pod's job, if that is stopping and so waits for it to go."""
        uids = self._queues.jobs_needing(Key(pod.namespace, pod.labels.get(label.WORKLOAD, "")))
        return [uid for uid in uids if self._view.jobs[uid].suspended]

    def _jobs_for_priority_class(self, added: Resource) -> list[str]:
        """Return the UIDs of the jobs whose Workloads are refused while this class is missing."""
        jobs = self._view.jobs.items()
        return [uid for uid, job in jobs if framework.priority_class_of(job) == added.name]

    def _decide(self, job: GenericJob) -> Decision:
        workload, taken = self._view.workload_of(job), self._view.is_name_taken(job)
        has_pods, now = self._view.has_pods(job), self._context.now()
        return framework.decide(job, workload, now, name_taken=taken, has_pods=has_pods)

    async def _reconcile(self, uid: str) -> float | None:
        job = self._view.jobs.get(uid)
        decision = self._decide(job) if job else Decision(JobStep.DELETE_WORKLOAD)
        own = None
        if job and decision.step is not JobStep.DELETE_WORKLOAD:
            own = self._view.workload_of(job)
        # This also deletes copies, which carry the job's UID under another name.
        unwanted = [each for each in self._view.workloads_by_job(uid) if each is not own]
        again_in = await self._act(job, own, decision) if job else None
        for each in unwanted:
            owner = each.metadata.controller
            if not (owner and owner.kind == JOB_SET.name and self._queues.job_sets.list_failure):
                await self._context.client.delete(WORKLOAD, each.key, uid=each.uid)
        return again_in or seconds_until(decision.again_at, self._context.now())

    async def _act(
        self, job: GenericJob, workload: Workload | None, decision: Decision
    ) -> float | None:
        match decision.step:
            case JobStep.WARN:
                self._record_event(job, "NotQueued", decision.why)
            case JobStep.CREATE_WORKLOAD:
                async with self._creating:
                    await self._create_workload(job)
            case JobStep.MOVE_WORKLOAD if workload:
                patch, version = {"spec": {"queueName": job.queue_name}}, workload.resource_version
                client = self._context.client
                reply = await client.merge_patch(WORKLOAD, workload.key, patch, if_version=version)
                self._workloads.observe(reply)
            case JobStep.FINISH_WORKLOAD if workload and job.outcome:
                conditions = with_condition(
                    workload.status.conditions,
                    FINISHED,
                    holds=True,
                    reason="JobFailed" if job.outcome.type == "Failed" else "JobComplete",
                    message=job.outcome.message,
                    now=self._context.now(),
                )
                await write_conditions(self._context, self._workloads, workload, conditions)
            case JobStep.START if workload:
                await self._start(job, workload)
            case JobStep.MARK_READY:
                await self._remove_annotations(job, READY_BY)
            case JobStep.RECLAIM if workload:
                freed = (framework.newly_reclaimable(job, workload) or {}).items()
                pods = tuple(ReclaimablePods(name=name, count=count) for name, count in freed)
                status = workload.status.model_copy(update={"reclaimable_pods": pods})
                await self._stopper.write(workload, status)
            case JobStep.STOP:
                return await self._stop(job, workload, decision)
            case JobStep.FREE_QUOTA if workload:
                await self._stopper.free_quota(workload)
            case JobStep.RELEASE:
                await self._remove_annotations(job, GRANT, READY_BY)
        return None

    async def _stop(
        self, job: GenericJob, workload: Workload | None, decision: Decision
    ) -> float | None:
        if workload and decision.is_timeout:
            await self._stopper.evict(
                workload, Eviction(EvictionReason.PODS_READY_TIMEOUT, decision.why)
            )
        elif job.can_restart:
            await self._patch(job, job.resource, job.stop_patch(), {})
            self._record_event(job, "Stopped", f"queued again, because {decision.why}")
        else:
            running = filter(None, (self._context.cache.pods.get(each.key) for each in job.parts))
            return await self._stopper.evict_pods(running, decision.why)
        return None

    async def _create_workload(self, cached: GenericJob) -> None:
        # The cache keeps only part of a pod template, and the Workload needs all of it.
        raw = await self._context.client.get(cached.kind, cached.resource.key)
        if raw is None:
            return
        self._queues.informer_of(cached).observe(raw)
        job = self._view.jobs.get(cached.resource.uid)
        if job is None or self._decide(job).step is not JobStep.CREATE_WORKLOAD:
            return
        # A deleted job's Workload may still have the name. Its deletion reconciles this job again.
        if job.workload_key in self._workloads:
            return
        try:
            body = framework.workload_for(job, raw)
            self._workloads.observe(await self._context.client.create(WORKLOAD, body))
        except ApiError as error:
            if not isinstance(error, Conflict):
                self._record_event(job, "NotQueued", f"cannot create its Workload: {error}")
            raise
        hint = f"`kubectl describe workload {job.workload_key.name}` shows what it waits for"
        self._record_event(job, "Queued", f"added to LocalQueue {job.queue_name}; {hint}")

    async def _start(self, job: GenericJob, workload: Workload) -> None:
        """Start the job, or those pods of a running group that still wait."""
        grant = framework.grant_for(job, workload) if job.suspended else job.grant
        assert grant is not None
        stated = waiting_policy(workload, self._view).timeout
        timeout = timedelta(seconds=parse_duration(stated)) if stated else self._pods_ready_timeout
        deadline = (self._context.now() + timeout).isoformat() if timeout else None
        if not job.suspended:
            deadline = job.resource.annotations.get(READY_BY)
        annotations = {GRANT: grant.to_annotation(), READY_BY: deadline}
        node_labels = {
            each.name: self._node_labels(each) for each in grant.admission.pod_set_flavors
        }
        for part, patch in list(job.start_patches(grant, workload, node_labels)):
            reply = await self._patch(job, part, patch, annotations)
            # The webhook reads the Workload again, and drops the Grant if the admission is gone.
            if GRANT not in reply["metadata"].get("annotations", {}):
                raise Conflict(409, "the job stayed suspended, because its Workload has changed")
        self._record_event(job, "Started", describe_admission(grant.admission))

    def _node_labels(self, given: PodSetFlavors) -> dict[str, str]:
        flavors = (self._view.flavors.get(Key("", name)) for name in given.flavors.values())
        return {key: value for f in flavors if f for key, value in f.node_labels.items()}

    async def _remove_annotations(self, job: GenericJob, *keys: str) -> None:
        for part in job.parts:
            if not part.annotations.keys().isdisjoint(keys):
                reply = await self._patch(job, part, {}, dict.fromkeys(keys))
                if GRANT in keys and GRANT in reply.get("metadata", {}).get("annotations", {}):
                    raise Conflict(409, "the Grant stayed, because the webhook still sees pods")

    async def _patch(self, job: GenericJob, part: Resource, patch: Json, annotations: Json) -> Json:
        patch = patch | {"metadata": patch.get("metadata", {}) | {"annotations": annotations}}
        reply = await self._context.client.merge_patch(
            job.kind, part.key, patch, if_version=part.resource_version
        )
        self._queues.informer_of(job).observe(reply)
        return reply

    def _record_event(self, job: GenericJob, reason: str, message: str) -> None:
        key, uid, warning = job.subject.key, job.subject.uid, reason in ("NotQueued", "Stopped")
        self._context.events.emit(job.kind, key, uid, reason, message, warning=warning)
