"""Makes the scheduler retry a refused pod as soon as the filter might pass it.

The scheduler does not know Moorage's rules, and by itself retries such a pod after 5 minutes.
"""

from collections.abc import Hashable, Iterable
from contextlib import ExitStack

from moorage.apis.apps import Replicated
from moorage.apis.base import Key
from moorage.apis.core import POD, Event, Node
from moorage.apis.labels import COMPONENT
from moorage.cluster.state_syncer import StateSyncer
from moorage.controllers.context import Context
from moorage.controllers.loop import Controller, spec_changed, watch_pause
from moorage.errors import MoorageError
from moorage.rules.pod_summary import PodSummary
from moorage.rules.policy.component import Policy
from moorage.rules.policy.refs import component_refs
from moorage.rules.spot.activation import (
    WOKEN_FOR,
    floor_pod_is_done,
    held_for_floors,
    is_waiting,
    next_mark,
    node_opens,
    policies_unblocked_by,
)
from moorage.rules.spot.facts import NodeFacts

# The scheduler's own retry often suffices, unless it comes before the filter's cache has the news.
_OPENING_SECONDS = 1.0
_ALL = "all"
# One key for a burst of floor pods, so that each does not cost a pass over the waiting pods.
_AFTER_FLOORS = Key("", "")


class PodActivator:
    """Reconciles an unschedulable pod of a component."""

    def __init__(self, context: Context, syncer: StateSyncer) -> None:
        self._context = context
        self._syncer = syncer
        self._state = syncer.state
        self._pods = context.cache.pods
        self._waiting = self._pods.index(_terms_of)
        self._facts: dict[str, NodeFacts] = {}
        # The pods that some node may have become able to take.
        self._due: set[Key] = set()
        self._controller = controller = Controller[Key]("wake", self._reconcile)
        controller.watch(self._pods, lambda pod: (pod.key,) if is_waiting(pod) else ())
        controller.watch(syncer.workloads, lambda _: self._keys(), changed=spec_changed)
        for informer in syncer.controllers.values():
            controller.watch(informer, self._targets_beside, changed=spec_changed)
        watch_pause(controller, context.cache, self._keys)

    async def run(self) -> None:
        with ExitStack() as stack:
            stack.callback(self._due.clear)
            stack.callback(self._facts.clear)
            self._facts.update(self._state.facts)
            stack.callback(self._context.cache.nodes.on_change(self._on_node))
            stack.callback(self._syncer.notices.on_change(self._on_notice))
            stack.callback(self._syncer.catalog.subscribe(self._on_catalog))
            stack.callback(self._pods.on_change(self._on_pod))
            await self._controller.run()

    def _keys(self) -> Iterable[Key]:
        return [pod.key for pod in self._waiting[_ALL]]

    def _waiting_of(self, policy: Policy) -> list[PodSummary]:
        pods = self._waiting[policy.ref] + self._waiting[policy.owner_ref]
        return [pod for pod in pods if self._state.policy_of(pod) is policy]

    def _targets_beside(self, controller: Replicated) -> Iterable[Key]:
        policies = self._state.policies
        for workload in policies.in_namespace(controller.namespace):
            for policy in policies.components(workload).values():
                if policy.dependents:
                    yield from (pod.key for pod in self._waiting_of(policy))

    def _on_catalog(self) -> None:
        self._facts.update(self._state.facts)
        for key in self._keys():
            self._controller.enqueue(key)

    def _on_node(self, old: Node | None, new: Node | None) -> None:
        if node := new or old:
            self._review(node.name)

    def _on_notice(self, old: Event | None, new: Event | None) -> None:
        if event := new or old:
            self._review(event.involved_object.name)

    def _review(self, node: str) -> None:
        before, after = self._facts.pop(node, None), self._state.facts.get(node)
        if after is not None:
            self._facts[node] = after
        if before is None or after is None or before is after:
            return
        for pod in self._waiting[_ALL]:
            if (policy := self._state.policy_of(pod)) and node_opens(before, after, policy):
                self._activate_soon(pod)

    def _on_pod(self, old: PodSummary | None, new: PodSummary | None) -> None:
        for policy in policies_unblocked_by(old, new, self._state):
            for pod in self._waiting_of(policy):
                self._activate_soon(pod)
        if floor_pod_is_done(old, new):
            self._controller.enqueue(_AFTER_FLOORS, after=_OPENING_SECONDS)

    def _activate_soon(self, pod: PodSummary) -> None:
        self._due.add(pod.key)
        self._controller.enqueue(pod.key, after=_OPENING_SECONDS)

    async def _reconcile(self, key: Key) -> None:
        if key == _AFTER_FLOORS:
            for each in held_for_floors(self._waiting[_ALL], self._state):
                self._due.add(each.key)
                self._controller.enqueue(each.key)
            return
        pod, due = self._pods.get(key), key in self._due
        self._due.discard(key)
        if pod is None or not is_waiting(pod):
            return
        # Any other pod is on a scheduler that need not call the filter at all.
        if COMPONENT not in pod.labels and pod.scheduler_name != self._state.scheduler_name:
            return
        mark = next_mark(pod, self._state, opened=due)
        if mark is None:
            return
        patch = {"metadata": {"uid": pod.uid, "annotations": {WOKEN_FOR: mark}}}
        try:
            self._pods.observe(await self._context.client.merge_patch(POD, key, patch))
        except MoorageError:
            self._due.add(key)
            raise


def _terms_of(pod: PodSummary) -> list[Hashable]:
    return [_ALL, *component_refs(pod.namespace, pod.labels, pod.owner)] if is_waiting(pod) else []
