"""Keeps each SpotWorkload's status, events and gauges."""

import asyncio
import time
from collections.abc import Iterable
from textwrap import shorten

from moorage.apis.base import Condition, Key, Kind, Resource
from moorage.apis.core import Node
from moorage.apis.spot import SPOT_WORKLOAD, SpotWorkload
from moorage.cluster.state_syncer import StateSyncer
from moorage.controllers.context import Context
from moorage.controllers.disruption.watches import workloads_over
from moorage.controllers.loop import Controller, K, spec_changed, watch_pause
from moorage.controllers.spot.gauges import ComponentGauges
from moorage.rules.pod_summary import PodSummary
from moorage.rules.policy.refs import component_refs
from moorage.rules.spot.cost import Costing
from moorage.rules.spot.notices import nodes_noticed_by, signals_differ
from moorage.rules.spot.status import (
    WITHDRAWN,
    ComponentSample,
    component_report,
    new_faults,
    workload_status,
)

_POD_BATCH_SECONDS = 0.2
_NODE_BATCH_SECONDS = 1.0
# The next update of a status waits this many times as long as computing it took.
_THROTTLE_FACTOR = 50
_LONGEST_EVENT = 1024
_ALL = Key("", "")


class StatusController:
    """Reconciles a SpotWorkload."""

    def __init__(self, context: Context, syncer: StateSyncer) -> None:
        self._context = context
        self._state = syncer.state
        self._workloads = syncer.workloads
        self.gauges = ComponentGauges(syncer.state)
        self._controller = controller = Controller[Key]("spot-status", self._reconcile, workers=1)
        controller.watch(self._workloads, self._namespace_of, changed=_changed_by_others)
        controller.watch(context.cache.pods, self._of_pod, after=_POD_BATCH_SECONDS)
        for informer in syncer.controllers.values():
            controller.watch(informer, self._over, changed=spec_changed, after=_POD_BATCH_SECONDS)
        watch_node_facts(controller, syncer, _ALL)

    async def run(self) -> None:
        try:
            await self._controller.run()
        finally:
            self.gauges.samples.clear()

    def _over(self, controller: Resource) -> Iterable[Key]:
        return filter(self._workloads.__contains__, workloads_over(controller.key, [], self._state))

    def _of_pod(self, pod: PodSummary) -> Iterable[Key]:
        named = self._state.policies.first_of(component_refs(pod.namespace, pod.labels, pod.owner))
        return [named.key] if named else []

    def _namespace_of(self, workload: SpotWorkload) -> Iterable[Key]:
        """Return all SpotWorkloads of its namespace, as a name conflict may have begun or ended."""
        return [workload.key, *self._state.policies.in_namespace(workload.namespace)]

    async def _reconcile(self, key: Key) -> float | None:
        if key == _ALL:
            for each in self._workloads:
                self._controller.enqueue(each)
            return None
        samples = await self._read(key)
        if workload := self._workloads.get(key):
            self.gauges.samples[key] = samples
            await self._publish(workload, samples)
        else:
            self.gauges.samples.pop(key, None)
        return None

    async def _read(self, key: Key) -> dict[str, ComponentSample]:
        state, samples, busy = self._state, {}, 0.0
        costing = Costing(state)
        for name in list(state.policies.components(key)):
            await asyncio.sleep(0)
            started = time.thread_time()
            workload, policy = self._workloads.get(key), state.policies.components(key).get(name)
            if workload and policy:
                report = component_report(workload, policy, state, self._context.now())
                samples[name] = ComponentSample(report, costing.bill(state.pods_of(policy)))
            busy += time.thread_time() - started
        self._controller.throttle(key, busy * _THROTTLE_FACTOR)
        return samples

    async def _publish(self, workload: SpotWorkload, samples: dict[str, ComponentSample]) -> None:
        key, context = workload.key, self._context
        reports = {name: sample.report for name, sample in samples.items()}
        invalid = self._state.policies.invalid.get(key, "")
        status = workload_status(
            workload, reports, invalid, context.now(), paused=self._state.paused
        )
        # An object that fails its model is stale here, and the cache has reported it.
        if status == workload.status or key in self._workloads.invalid:
            return
        written = await context.client.set_status(
            SPOT_WORKLOAD, key, status.to_json(), if_version=workload.resource_version
        )
        self._workloads.observe(written)
        announce(context, SPOT_WORKLOAD, workload, new_faults(workload.status, status))


def watch_node_facts(controller: Controller[K], syncer: StateSyncer, everything: K) -> None:
    """Queue one key when any node's facts change, so that 5,000 changes are not 5,000 passes."""
    cache, keys = syncer.cache, [everything]
    controller.watch(cache.nodes, lambda _: keys, changed=_facts_changed, after=_NODE_BATCH_SECONDS)
    controller.watch(syncer.notices, lambda event: [everything for _ in nodes_noticed_by(event)])
    controller.watch(syncer.topologies, lambda _: keys, changed=spec_changed)
    watch_pause(controller, cache, lambda: keys)
    syncer.catalog.subscribe(lambda: controller.enqueue(everything))


def announce(
    context: Context, kind: Kind[Resource], source: Resource, conditions: Iterable[Condition]
) -> None:
    for each in conditions:
        message = shorten(each.message, _LONGEST_EVENT, placeholder=" ...")
        is_routine = each.type in ("RepairNeeded", WITHDRAWN)
        context.events.emit(
            kind, source.key, source.uid, each.type, message, warning=not is_routine
        )


def _changed_by_others(old: SpotWorkload, new: SpotWorkload) -> bool:
    return spec_changed(old, new) or old.annotations != new.annotations


def _facts_changed(old: Node, new: Node) -> bool:
    is_resized = old.status.allocatable != new.status.allocatable
    return is_resized or old.labels != new.labels or signals_differ(old, new)
