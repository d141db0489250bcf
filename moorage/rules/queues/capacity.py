"""What the nodes can hold, for queues: which flavors have none, and whether all pods find one."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from decimal import Decimal

from moorage.apis.base import Key
from moorage.apis.kueue import Admission, Workload
from moorage.apis.labels import POD_SET
from moorage.apis.quantity import ZERO
from moorage.rules.pod_summary import PodSummary
from moorage.rules.pods.draft import AdmissionDenied
from moorage.rules.queues.flavors import Choice, Free, PodSetRequest, last
from moorage.rules.queues.future_pods import future_pods
from moorage.rules.queues.quota import Flavor, FlavorResource, Queue
from moorage.rules.queues.view import QueueView
from moorage.rules.scheduling.fit import SchedulerChecks
from moorage.rules.scheduling.simulate import simulate
from moorage.rules.state import ClusterState
from moorage.rules.wording import count

# The simulation runs in the server's event loop, at up to a millisecond for each pod.
MOST_PODS = 2000


class Capacity:
    """Caches what it works out, until `forget_nodes` or `forget_pods`.

    `admissions` gives the admitted Workloads, whose pods take room even before they are bound.
    """

    def __init__(
        self, view: QueueView, admissions: Callable[[], Iterable[tuple[Workload, Admission]]]
    ) -> None:
        self._view = view
        self._admissions = admissions
        self._nodes_of: dict[str, list[str]] = {}
        self._expected: ClusterState | None = None
        self._unbound: dict[Key, list[Key]] = {}
        self._room: dict[FlavorResource, Decimal] = {}

    @property
    def is_paused(self) -> bool:
        return self._view.policies.state.paused

    def forget_nodes(self) -> None:
        self._nodes_of = {}
        self.forget_pods()

    def forget_pods(self) -> None:
        self._expected = None

    def is_empty(self, flavor: Flavor) -> bool:
        """Return whether the flavor has no usable node, and nothing would add one."""
        return not (self._view.may_add_nodes() or self._usable_nodes(flavor))

    def in_order(self, requests: tuple[PodSetRequest, ...]) -> tuple[PodSetRequest, ...]:
        """Return the requests with the empty flavors last, as pods would wait there for ever."""
        if all(len(each.flavors) < 2 for each in requests):
            return requests
        return tuple(
            r._replace(flavors=last([f.name for f in r.flavors if self.is_empty(f)], r.flavors))
            for r in requests
        )

    def within_room(self, queue: Queue, free: Free) -> Free:
        """Return `free`, cut to the total room on each flavor's nodes. It rules out quickly."""
        flavors = {flavor.name: flavor for group in queue.groups for flavor in group.flavors}

        def bound(fr: FlavorResource) -> Decimal:
            quota = free(fr)
            return min(quota, self._room_on(flavors[fr.flavor], fr)) if quota > 0 else quota

        return bound

    def why_no_room(
        self, key: Key, choice: Choice, *, without: frozenset[Key] = frozenset()
    ) -> str | None:
        """Return why those pod sets of a Workload cannot all run at once, or None if they can.

        The Workloads in `without` count as gone.
        """
        workload, pods = self._view.workloads[key], []
        pod_sets = [each for each in workload.spec.pod_sets if each.name in choice]
        if any(not self._usable_nodes(flavor) for given in choice.values() for flavor in given):
            return "no node has its labels, but for any that are interrupted or leaving"
        if sum(map(workload.pods_needed, pod_sets)) > MOST_PODS:
            return f"capacityCheck: Nodes takes at most {MOST_PODS:,} pods in a Workload"
        try:
            for each in pod_sets:
                names = [flavor.name for flavor in choice[each.name]]
                pods += future_pods(workload, each, names, workload.pods_needed(each), self._view)
        except AdmissionDenied as refusal:
            return f"its pods would be refused: {refusal}"
        result = simulate(self._without(without), pods, self._view.now())
        if not result.unschedulable:
            return None
        obstacle = self._obstacle(result.unschedulable[0], result.state)
        placed = f"{len(result.bindings):,} of its {count(len(pods), 'pod')}"
        return f"the nodes have room for only {placed} ({obstacle})"

    def _obstacle(self, pod: PodSummary, state: ClusterState) -> str:
        """Return why the pod fails on most of the nodes that it selects."""
        fitting, unfit = SchedulerChecks(pod, state).split(state.nodes)
        if fitting:
            return "its spot policy allows none of those with room"
        ranked = ((why.rule != "nodeSelector", len(names), why[1]) for why, names in unfit.items())
        return max(ranked, default=(False, 0, "there is no node"))[2]

    def _usable_nodes(self, flavor: Flavor) -> list[str]:
        if flavor.name not in self._nodes_of:
            state, wanted = self._view.policies.state, flavor.labels.items()
            self._nodes_of[flavor.name] = [
                name
                for name, facts in state.facts.items()
                if not (facts.interrupted or facts.leaving)
                if wanted <= state.nodes[name].labels.items()
            ]
        return self._nodes_of[flavor.name]

    def _room_on(self, flavor: Flavor, fr: FlavorResource) -> Decimal:
        state, name = self._state(), fr.resource
        if fr not in self._room:
            left = (
                state.nodes[n].status.allocatable.get(name, ZERO) - state.used(n).get(name, ZERO)
                for n in self._usable_nodes(flavor)
                if n in state.nodes
            )
            self._room[fr] = sum((each for each in left if each > 0), ZERO)
        return self._room[fr]

    def _state(self) -> ClusterState:
        """Return the usable nodes, with the admitted pods that have no node yet placed on them."""
        if self._expected is None:
            state = self._view.policies.state.fork()
            # Only today's nodes count, so no pod needs a slot.
            state.autoscaled, state.derived = False, {}
            for name in [
                n for n, facts in state.facts.items() if facts.interrupted or facts.leaving
            ]:
                state.remove_node(name)
            unbound = {w.key: list(self._missing_pods(w, given)) for w, given in self._admissions()}
            self._unbound = {key: [pod.key for pod in pods] for key, pods in unbound.items()}
            pods = [pod for own in unbound.values() for pod in own]
            self._expected, self._room = simulate(state, pods, self._view.now()).state, {}
        return self._expected

    def _without(self, workloads: frozenset[Key]) -> ClusterState:
        state = self._state().fork() if workloads else self._state()
        for key in workloads:
            running = (pod.key for pod in self._view.pods_naming(key))
            for pod in (*running, *self._unbound.get(key, ())):
                state.remove_pod(pod)
        return state

    def _missing_pods(self, workload: Workload, admission: Admission) -> Iterator[PodSummary]:
        bound = [pod for pod in self._view.pods_of(workload) if pod.node_name]
        is_lone = len(workload.spec.pod_sets) == 1
        for each in workload.spec.pod_sets:
            present = sum(is_lone or pod.labels.get(POD_SET, "main") == each.name for pod in bound)
            if (missing := min(workload.pods_needed(each) - present, MOST_PODS)) > 0:
                flavors = sorted(set(admission.of(each.name).flavors.values()))
                with suppress(AdmissionDenied):
                    yield from future_pods(workload, each, flavors, missing, self._view)
