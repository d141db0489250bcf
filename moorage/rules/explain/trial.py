"""Tries proposed changes to a pod, its component and one node, by running the rules again."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from moorage.apis.core import Node, Pod
from moorage.apis.spot import Component, SpotWorkload
from moorage.apis.spot_policy import SpotPolicy
from moorage.rules.explain.answers import SchedulingResult
from moorage.rules.explain.verdict import explain_nodes
from moorage.rules.explain.world import World
from moorage.rules.pod_summary import summarize


class ProposedChange(NamedTuple):
    text: str
    # Changes of one kind differ only in a value.
    kind: str
    # Lower is a smaller concession.
    size: float


@dataclass(frozen=True, kw_only=True)
class Trial:
    """A pod, a node and a SpotWorkload or SpotPolicy as they are after `changes`."""

    # The pod before the webhook.
    pod: Pod
    node: Node
    # None if no valid one covers the pod.
    workload: SpotWorkload | SpotPolicy | None = None
    component_name: str = ""
    changes: tuple[ProposedChange, ...] = ()

    @property
    def component(self) -> Component | None:
        if isinstance(self.workload, SpotPolicy):
            return self.workload.spec.component
        return self.workload.spec.components[self.component_name] if self.workload else None

    def after(self, change: ProposedChange, **parts: Any) -> "Trial":
        return replace(self, changes=(*self.changes, change), **parts)

    def after_editing_component(self, edit: str, size: float, **fields: object) -> "Trial":
        assert self.workload is not None and self.component is not None
        source, name = self.workload, self.component_name
        if isinstance(source, SpotPolicy):
            update, text = fields, f"{edit} in SpotPolicy {source.name}"
        else:
            edited = {name: self.component.model_copy(update=fields)}
            update = {"components": source.spec.components | edited}
            text = f"{edit} in component {name} of SpotWorkload {source.name}"
        workload = source.model_copy(update={"spec": source.spec.model_copy(update=update)})
        return self.after(ProposedChange(text, ",".join(fields), size), workload=workload)

    def run(self, world: World, *, everywhere: bool = False) -> tuple[Pod, SchedulingResult] | None:
        """Return the admitted pod and its result on the node. None if the webhook denies it."""
        state = world.state.fork()
        state.put_node(self.node)
        if self.workload and self.changes:
            state.policies = state.policies.with_workload(self.workload)
        pod, mutation = world.with_state(state).admit(self.pod)
        if mutation.refusal:
            return None
        among = None if everywhere else [self.node.name]
        return pod, explain_nodes(summarize(pod), state, world.now, among)
