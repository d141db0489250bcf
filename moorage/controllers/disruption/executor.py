"""Starts disruption commands, and makes every write to a pod that a disruption needs."""

from collections.abc import Iterable, Mapping
from datetime import datetime
from functools import partial

from moorage.apis.apps import DEPLOYMENT, REPLICA_SET
from moorage.apis.base import Json, Key
from moorage.apis.core import POD
from moorage.cluster.client import Client
from moorage.cluster.errors import ApiError, Conflict
from moorage.controllers.context import Context
from moorage.controllers.disruption.eviction import evict
from moorage.controllers.disruption.metrics import ABANDONED, EVACUATIONS
from moorage.rules.disruption.command import Command, Strategy
from moorage.rules.disruption.karpenter import marks_for_karpenter
from moorage.rules.disruption.records import (
    DisruptionReason,
    EvictionDeadline,
    Release,
    ReplacementRequest,
)
from moorage.rules.disruption.release import (
    adopt_patch,
    baseline_of,
    deployment_of,
    release_of,
    release_patch,
)
from moorage.rules.disruption.replacement import can_return
from moorage.rules.pod_summary import PodSummary
from moorage.rules.policy.resolution import event_subject
from moorage.rules.state import ClusterState

# A budget's status follows its pods within milliseconds, so the first retries come quickly.
_FIRST_RETRY_SECONDS, _LONGEST_RETRY_SECONDS = 0.1, 5.0
# The reasons of the events at the start and at the end of a disruption.
_EVENTS = dict.fromkeys(DisruptionReason, ("Repairing", "Repaired")) | {
    DisruptionReason.INTERRUPTED: ("Evacuating", "Evacuated"),
    DisruptionReason.LOST: ("Evacuating", "Evacuated"),
    DisruptionReason.DRAIN: ("Draining", "Drained"),
    DisruptionReason.EVICTION: ("Draining", "Drained"),
}


class Executor:
    """Releases, annotates and evicts pods for all disruption controllers.

    It remembers its own writes, so that its callers do not act twice before the watch catches up.
    """

    def __init__(self, context: Context, state: ClusterState) -> None:
        self.context = context
        self.state = state
        self._pods = context.cache.pods
        self._by_deployment = self._pods.index(lambda pod: filter(None, [deployment_of(pod)]))
        self._released = self._pods.index(
            lambda pod: (None, deployment_of(pod)) if pod.released else ()
        )
        self._evicted: set[str] = set()
        self._refusals: dict[str, int] = {}
        self._pods.subscribe(self._forget)

    def released(self, deployment: Key | None = None) -> list[PodSummary]:
        """Return the released pods of one Deployment or of all, terminating ones included."""
        return self._released[deployment]

    def staying(self, pods: Iterable[PodSummary]) -> list[PodSummary]:
        """Return those of the pods that have not been deleted or evicted."""
        return [pod for pod in pods if not pod.terminating and pod.uid not in self._evicted]

    def of_deployment(self, key: Key) -> list[PodSummary]:
        return self.staying(self._by_deployment[key])

    async def execute(self, command: Command) -> str | None:
        """Start a command. Return the API server's refusal if its pod may not be evicted yet.

        The ReplacementController takes over a pod that this releases.
        """
        pod, cause, reason, _ = command.candidate
        if command.strategy == Strategy.AT_ONCE:
            if refusal := await self.evict(pod):
                self.record_event(pod, "EvictionRefused", refusal, warning=True)
            else:
                self.record_eviction(pod, cause, reason)
            return refusal
        assert command.deadline is not None
        if command.strategy == Strategy.REPLACE_FIRST:
            await self.patch(pod, self._release_patch(command))
            message = f"being replaced, as {reason}; it serves until its replacement is Ready"
            self.record_event(pod, _EVENTS[cause][0], message)
        elif EvictionDeadline.read(pod.annotations) is None:
            await self.annotate(pod, EvictionDeadline(deadline=command.deadline).written())
            self.record_event(pod, _EVENTS[cause][0], reason)
        return None

    async def escalate(
        self, pod: PodSummary, release: Release, cause: DisruptionReason, deadline: datetime
    ) -> None:
        """Give a pod that is already released a more pressing cause, and that cause's deadline.

        An earlier deadline stands, unless it is only a repair's.
        """
        deadline = deadline if release.may_roll_back else min(deadline, release.deadline)
        changed = release.model_copy(update={"cause": cause, "deadline": deadline})
        await self.annotate(pod, {**changed.written(), ReplacementRequest.annotation: None})
        ABANDONED.inc(release.may_roll_back)

    async def patch(self, pod: PodSummary, metadata: Json) -> None:
        """Patch the pod's metadata. Raises Conflict if the pod has changed since it was read."""
        patch = {"metadata": metadata | {"resourceVersion": pod.resource_version}}
        self._pods.observe(await self.context.client.strategic_patch(POD, pod.key, patch))

    async def annotate(self, pod: PodSummary, annotations: Mapping[str, str | None]) -> None:
        await self.patch(pod, {"annotations": annotations})

    async def evict(self, pod: PodSummary, *, if_unchanged: bool = False) -> str | None:
        """Evict the pod. Return why it may not be evicted yet, or None once it is going."""
        try:
            refusal = await evict(self.context.client, pod, if_unchanged=if_unchanged)
        except ApiError as error:
            # A pod under two budgets gets a 500, and another webhook may refuse with anything.
            if error.status == 0 or isinstance(error, Conflict):
                raise
            refusal = str(error)
        if pod.key in self._pods and refusal is None:
            self._evicted.add(pod.uid)
        elif pod.key in self._pods:
            self._refusals[pod.uid] = self._refusals.get(pod.uid, 0) + 1
        return refusal

    def retry_seconds(self, pod: PodSummary) -> float:
        """Return how long to wait before trying a refused eviction again."""
        refusals = min(self._refusals.get(pod.uid, 0), 20)
        return min(_FIRST_RETRY_SECONDS * 1.5**refusals, _LONGEST_RETRY_SECONDS)

    def record_eviction(
        self, pod: PodSummary, cause: DisruptionReason, why: str, *, warning: bool = False
    ) -> None:
        EVACUATIONS.inc(cause == DisruptionReason.INTERRUPTED)
        self.record_event(pod, _EVENTS[cause][1], f"evicted, as {why}", warning=warning)

    def record_event(
        self, pod: PodSummary, reason: str, message: str, *, warning: bool = False
    ) -> None:
        """Record an event on the pod, and on its SpotWorkload or owner, which outlives it."""
        emit = partial(self.context.events.emit, warning=warning)
        emit(POD, pod.key, pod.uid, reason, message)
        if policy := self.state.policy_of(pod):
            emit(*event_subject(policy, self.state), reason, f"{pod.name}: {message}")

    def _release_patch(self, command: Command) -> Json:
        pod, cause = command.candidate[:2]
        deployment, now = self.state.controller_of(pod), self.context.now()
        assert deployment is not None and command.deadline is not None
        others = (each for each in self.of_deployment(deployment.key) if each.uid != pod.uid)
        patch = release_patch(pod, deployment, baseline_of([pod, *others]), cause, command.deadline)
        request = ReplacementRequest(capacity_type=command.requires, since=now, node=command.node)
        # With no request, one that is left on the pod must not narrow this replacement's slot.
        written = request.written()
        patch["annotations"] |= written if command.requires else dict.fromkeys(written)
        if release := Release.read(patch["annotations"]):
            patch["annotations"] |= marks_for_karpenter(pod, release, self.state, now)
        return patch

    def _forget(self, old: PodSummary | None, new: PodSummary | None) -> None:
        if old is not None and new is None:
            self._evicted.discard(old.uid)
            self._refusals.pop(old.uid, None)


async def end_release(client: Client, pod: PodSummary) -> str | None:
    """Give a released pod back to its ReplicaSet, or else evict it, without a running server.

    Return why it may not be evicted yet, or None once it is dealt with.
    """
    if release := release_of(pod):
        replica_set = await client.get(REPLICA_SET, Key(pod.namespace, release.replica_set))
        deployment = await client.get(DEPLOYMENT, Key(pod.namespace, release.deployment))
        if replica_set and deployment:
            owners = (
                REPLICA_SET.model.model_validate(replica_set),
                DEPLOYMENT.model.model_validate(deployment),
            )
            if can_return(*owners, release) and not pod.terminating:
                patch = {"metadata": adopt_patch(pod, release) | {"uid": pod.uid}}
                await client.strategic_patch(POD, pod.key, patch)
                return None
    return await evict(client, pod)
