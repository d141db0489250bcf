"""Gives each gated pod its slot, and lifts the gate in the same write."""

import asyncio
import heapq
from collections import defaultdict
from collections.abc import Hashable, Iterator
from contextlib import suppress
from typing import Any

from moorage.apis.base import Json, Key
from moorage.apis.core import POD, Pod, PodSpec
from moorage.apis.kueue import ADMISSION_GATE
from moorage.cluster.client import Client
from moorage.cluster.errors import NotFound
from moorage.cluster.informer import Informer
from moorage.cluster.state_syncer import StateSyncer
from moorage.controllers.context import Context
from moorage.controllers.loop import Controller, gather_all
from moorage.rules.pod_summary import PodSummary, summarize
from moorage.rules.policy.resolution import resolve_policy
from moorage.rules.requests import ONE_POD, add_to
from moorage.rules.spot.autoscaling.assignment import SlotAssigner, SlotAssignment
from moorage.rules.spot.autoscaling.autoscaler import autoscaler_of
from moorage.rules.spot.autoscaling.shortages import Shortages
from moorage.rules.spot.autoscaling.terms import ungating_patch
from moorage.rules.spot.autoscaling.vacancies import Expected
from moorage.rules.state import group_of

NO_SLOT = (
    "the pod stays gated, as no known instance type meets both its own selectors and the rules of "
    "{source}: run `moorage catalog import`, or see `moorage doctor`"
)
# Each write takes a connection, and the Lease needs one too.
_WRITES_AT_ONCE = 16
# A batch takes one pass over the component's pods, so a burst is gathered for a moment.
_BATCH, _BATCH_SECONDS = 128, 0.02
_RECHECK_SECONDS = 1.0
_ALL = "all"


class SlotController:
    """Reconciles the gated pods of one controller. One worker keeps the counts exact."""

    def __init__(self, context: Context, syncer: StateSyncer, shortages: Shortages) -> None:
        self._context = context
        self._syncer = syncer
        self._state = syncer.state
        self._pods = context.cache.pods
        self._shortages = shortages
        self._writes = asyncio.Semaphore(_WRITES_AT_ONCE)
        self._gated = self._pods.index(
            lambda pod: (_ALL, _batch_of(pod)) if _awaits_slot(pod) else ()
        )
        # The node on which each pod that has a slot and no binding yet is expected.
        self._bound_for: dict[Key, str] = {}
        self.controller = controller = Controller[Hashable]("slots", self._reconcile, workers=1)
        controller.watch(
            self._pods, lambda pod: [_batch_of(pod)] if pod.gated else (), after=_BATCH_SECONDS
        )
        # Any of these may give a slot to pods that had none, or end the need for one.
        cache = context.cache
        inputs: list[Informer[Any]] = [cache.nodes, cache.config_maps]
        for informer in (*inputs, syncer.workloads, syncer.node_pools):
            controller.watch(
                informer, lambda _: [_ALL] if self._gated[_ALL] else (), after=_RECHECK_SECONDS
            )

    async def _reconcile(self, key: Hashable) -> float | None:
        if key == _ALL:
            for batch in set(map(_batch_of, self._gated[_ALL])):
                self.controller.enqueue(batch)
            return None
        if sample := next((pod.gated for pod in self._gated[key]), None):
            # The replica that gated it may have seen its SpotWorkload before this one has.
            await self._syncer.catch_up(sample)
        gated = (pod for pod in self._gated[key] if not pod.terminating)
        pods = heapq.nsmallest(_BATCH, gated, key=lambda pod: (pod.created, pod.name))
        if not pods:
            return None
        await gather_all([self._write(pod, patch) for pod, patch in self._patches(pods)])
        return None

    def _patches(self, pods: list[PodSummary]) -> Iterator[tuple[PodSummary, Json]]:
        state = self._state
        policy, autoscaler = resolve_policy(pods[0], state).enforced, autoscaler_of(state)
        if policy is None or autoscaler is None:
            yield from ((pod, {"spec": ungating_patch(PodSpec())}) for pod in pods)
            return
        assigner = SlotAssigner(
            pods,
            policy,
            state,
            autoscaler,
            shortages=self._shortages,
            expected=self._expected(),
            now=self._context.now(),
        )
        assignments = list(assigner.assign())
        for pod in () if assignments else pods:
            message = NO_SLOT.format(source=policy.source)
            self._context.events.emit(POD, pod.key, pod.uid, "NoSlot", message, warning=True)
        for each in assignments:
            if each.node:
                self._bound_for[each.pod.key] = each.node
            yield each.pod, _patch_for(each)

    def _expected(self) -> Expected:
        expected: Expected = defaultdict(dict)
        for key, node in list(self._bound_for.items()):
            pod = self._pods.get(key)
            if pod is None or pod.node_name or pod.unschedulable or pod.gated:
                del self._bound_for[key]
            else:
                add_to(expected[node], {**pod.requests, **ONE_POD})
        return expected

    async def _write(self, pod: PodSummary, patch: Json) -> None:
        metadata = patch.get("metadata", {}) | {"resourceVersion": pod.resource_version}
        async with self._writes:
            guarded = patch | {"metadata": metadata}
            self._pods.observe(await self._context.client.strategic_patch(POD, pod.key, guarded))


async def lift_gates(client: Client) -> list[Key]:
    """Lift Moorage's gate from every pod, with no server and no slot. Returns those pods."""
    lifted = []
    for raw in await client.list(POD, fields="spec.nodeName="):
        pod = summarize(Pod.model_validate(raw))
        if pod.gated:
            with suppress(NotFound):
                await client.strategic_patch(POD, pod.key, {"spec": ungating_patch(PodSpec())})
                lifted.append(pod.key)
    return lifted


def _awaits_slot(pod: PodSummary) -> bool:
    """A queued pod gets its slot after its flavors, which the slot must agree with."""
    return bool(pod.gated) and all(g.name != ADMISSION_GATE for g in pod.spec.scheduling_gates)


def _batch_of(pod: PodSummary) -> Hashable:
    """Return the key of the pod's batch, which has the equal pods of one ReplicaSet or Job."""
    is_replica = pod.owner is not None and pod.owner.kind in ("ReplicaSet", "Job")
    return (group_of(pod), id(pod.spec)) if is_replica else pod.uid


def _patch_for(assignment: SlotAssignment) -> Json:
    assert assignment.pod.gated is not None
    return {
        "metadata": {"annotations": assignment.annotations},
        "spec": ungating_patch(assignment.pod.gated.spec, assignment.terms),
    }
