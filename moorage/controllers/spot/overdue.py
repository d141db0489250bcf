"""Handles a Pending pod for whose slot the autoscaler adds no node.

It evicts the pod if a new one could get a wider slot. Otherwise it marks the slot as overdue,
which makes the filter drop the rules that an autoscaler cannot see.
"""

from datetime import datetime, timedelta

from moorage.apis.base import Key
from moorage.apis.core import EVENT, POD, Event
from moorage.apis.labels import SLOT
from moorage.apis.spot import SPOT_WORKLOAD
from moorage.cluster.state_syncer import StateSyncer
from moorage.controllers.context import Context
from moorage.controllers.disruption.eviction import evict
from moorage.controllers.loop import Controller, spec_changed, watch_pause
from moorage.rules.disruption.surge import why_no_surge
from moorage.rules.owners import has_replicator
from moorage.rules.pod_summary import PodSummary
from moorage.rules.policy.resolution import event_subject, resolve_policy
from moorage.rules.spot.autoscaling.autoscaler import autoscaler_of
from moorage.rules.spot.autoscaling.shortages import Shortages, why_replace
from moorage.rules.spot.autoscaling.slot import slot_in
from moorage.rules.spot.autoscaling.terms import types_digest

# The events by which Cluster Autoscaler and Karpenter say that they can add no node for a pod.
_REFUSALS = ("reason=NotTriggerScaleUp", "reason=FailedScheduling,source=karpenter")
_ALL = "all"


class OverdueController:
    """Reconciles a Pending pod that has a slot."""

    def __init__(
        self, context: Context, syncer: StateSyncer, shortages: Shortages, timeout: timedelta
    ) -> None:
        self._context = context
        self._state = syncer.state
        self._pods = context.cache.pods
        self._shortages = shortages
        self._timeout = timeout
        self._waiting = self._pods.index(lambda pod: (_ALL,) if _is_waiting(pod) else ())
        # When this leader first saw each pod wait. Its age would count the time spent gated too.
        self._since: dict[Key, tuple[str, datetime]] = {}
        self.controller = controller = Controller[Key]("overdue-slots", self._reconcile, workers=4)
        controller.watch(self._pods, lambda pod: (pod.key,) if _is_waiting(pod) else ())
        controller.watch(syncer.workloads, lambda _: self._all_keys(), changed=spec_changed)
        watch_pause(controller, context.cache, self._all_keys)
        self._pods.on_change(self._on_pod)
        self._refusals = []
        for fields in _REFUSALS:
            events = context.cache.informer(EVENT, fields=fields, only_with=SPOT_WORKLOAD)
            controller.watch(events, _pod_of)
            self._refusals.append(events.index(lambda event: (event.involved_object.uid,)))

    def _all_keys(self) -> list[Key]:
        return [pod.key for pod in self._waiting[_ALL]]

    def _on_pod(self, old: PodSummary | None, new: PodSummary | None) -> None:
        is_bound = old and new and new.node_name and not old.node_name
        if new and is_bound and (policy := self._state.policy_of(new)):
            self._shortages.end_if_served(new, policy.ref)

    async def _reconcile(self, key: Key) -> float | None:
        pod, state, now = self._pods.get(key), self._state, self._context.now()
        slot = slot_in(pod.annotations) if pod and _is_waiting(pod) else None
        policy = resolve_policy(pod, state).enforced if pod else None
        if pod is None or slot is None or policy is None:
            self._since.pop(key, None)
            # Its policy is gone or only observes, and its node affinity cannot be taken back.
            if pod and slot and slot.capacity_type and has_replicator(pod) and not state.paused:
                await evict(self._context.client, pod, if_unchanged=True)
            return None
        if self._since.get(key, ("",))[0] != pod.uid:
            self._since[key] = pod.uid, now
        # Those events also come while a volume is being bound. So a floor's pod that repair could
        # not move back from spot, such as a StatefulSet's, always waits for the timeout.
        is_immovable = slot.is_floor and why_no_surge(pod, state)
        refused = not is_immovable and any(index[pod.uid] for index in self._refusals)
        left = self._since[key][1] + self._timeout - now
        if not refused and left > timedelta(0):
            return left.total_seconds()
        # After a timeout the other zones are not tried, as each would take as long again.
        zone = slot.zone if refused else ""
        types = types_digest(policy, state) if autoscaler_of(state) else slot.types
        cause = f"no node {'can be added' if refused else 'came in time'} for {slot}"
        if why := why_replace(pod, slot, policy, types):
            self._shortages.add(policy.ref, slot.capacity_type, zone, now)
            if await evict(self._context.client, pod, if_unchanged=True) is None:
                on = event_subject(policy, state)
                message = f"{pod.name}: {cause}; its replacement {why}"
                self._context.events.emit(*on, "SlotUnavailable", message, warning=True)
        elif left > timedelta(0):
            return left.total_seconds()
        elif not slot.overdue:
            marked = slot.model_copy(update={"overdue": True}).written()
            patch, version = {"metadata": {"annotations": marked}}, pod.resource_version
            client = self._context.client
            self._pods.observe(await client.merge_patch(POD, key, patch, if_version=version))
        # The allowed types may change meanwhile.
        return self._timeout.total_seconds()


def _is_waiting(pod: PodSummary) -> bool:
    return pod.unschedulable and not pod.node_name and pod.active and SLOT in pod.annotations


def _pod_of(event: Event) -> list[Key]:
    involved = event.involved_object
    return [Key(involved.namespace, involved.name)] if involved.kind == POD.name else []
