"""The writes of a Workload's eviction, which the controllers of Workloads and of jobs share."""

import asyncio
from collections.abc import Iterable

from moorage.apis.core import POD
from moorage.apis.kueue import EVICTED, PREEMPTED, WORKLOAD, Workload, WorkloadStatus
from moorage.cluster.queues import QueueCache
from moorage.controllers.context import Context
from moorage.controllers.disruption.eviction import evict
from moorage.controllers.loop import gather_all
from moorage.controllers.queues import metrics
from moorage.rules.pod_summary import PodSummary
from moorage.rules.queues import eviction as rules
from moorage.rules.queues.eviction import Eviction
from moorage.rules.queues.preemption import Preemption

_RETRY_SECONDS = 2.0
# A large job's pods at once would take every connection, the Lease's too.
_EVICTIONS_AT_ONCE = 8


class Stopper:
    """Each write to a Workload raises Conflict if it has changed since it was read."""

    def __init__(self, context: Context, queues: QueueCache) -> None:
        self._context = context
        self._queues = queues
        self._evictions = asyncio.Semaphore(_EVICTIONS_AT_ONCE)

    async def write(self, workload: Workload, status: WorkloadStatus) -> None:
        """Store the fields of the status that differ from the Workload's."""
        old, new = (each.model_dump(mode="json") for each in (workload.status, status))
        if changed := {name: value for name, value in new.items() if value != old[name]}:
            reply = await self._context.client.merge_patch(
                WORKLOAD,
                workload.key,
                {"status": {name: status.to_json().get(name) for name in changed}},
                if_version=workload.resource_version,
                subresource="status",
            )
            self._queues.workloads.observe(reply)

    async def evict(
        self, workload: Workload, eviction: Eviction, preemption: Preemption | None = None
    ) -> None:
        assert workload.spec.admission is not None
        view, now = self._queues.view, self._context.now()
        await self.write(workload, rules.evicted(workload, eviction, view, now, preemption))
        metrics.EVICTED.labels(workload.spec.admission.cluster_queue, eviction.reason).inc()
        if preemption:
            kind = rules.preemption_reason(workload, preemption)
            metrics.PREEMPTED.labels(preemption.usage.queue, kind).inc()
        reason, message = PREEMPTED if preemption else EVICTED, f"evicted, as {eviction.message}"
        self._context.events.emit(
            WORKLOAD, workload.key, workload.uid, reason, message, warning=True
        )

    async def free_quota(self, workload: Workload) -> None:
        """Clear an evicted Workload's admission. Call this only once its pods have gone."""
        patch, version = rules.release_patch(workload, self._queues.view), workload.resource_version
        reply = await self._context.client.merge_patch(
            WORKLOAD, workload.key, patch, if_version=version
        )
        self._queues.workloads.observe(reply)

    async def evict_pods(self, pods: Iterable[PodSummary], why: str) -> float | None:
        """Return when to try again, if a PodDisruptionBudget refuses one."""

        async def evict_one(pod: PodSummary) -> bool:
            async with self._evictions:
                refusal = await evict(self._context.client, pod)
            reason, message = EVICTED, f"evicted, as {why}"
            if refusal:
                reason, message = "EvictionBlocked", f"{why}, but: {refusal}"
            self._context.events.emit(POD, pod.key, pod.uid, reason, message, warning=True)
            return refusal is None

        evicted = await gather_all([evict_one(pod) for pod in pods if not pod.terminating])
        return None if all(evicted) else _RETRY_SECONDS
