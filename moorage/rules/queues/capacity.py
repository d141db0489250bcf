"""What the nodes can hold, for queues: which flavors have none, and whether all pods find one."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from decimal import Decimal

from moorage.apis.base import Key
from moorage.apis.kueue import Admission, Workload
from moorage.apis.labels import POD_SET, WORKLOAD
from moorage.apis.quantity import ZERO
from moorage.rules.pod_summary import PodSummary
from moorage.rules.pods.draft import AdmissionDenied
from moorage.rules.queues.flavors import Choice, Free, PodSetRequest, last
from moorage.rules.queues.future_pods import future_pods
from moorage.rules.queues.pending import Entry
from moorage.rules.queues.quota import Flavor, FlavorResource, Queue
from moorage.rules.queues.verdicts import Question, Refusal, Verdicts
from moorage.rules.queues.view import QueueView
from moorage.rules.scheduling.fit import SchedulerChecks
from moorage.rules.scheduling.simulate import simulate
from moorage.rules.scheduling.spread import hard_spread
from moorage.rules.state import ClusterState
from moorage.rules.wording import count

# The simulation runs in the server's event loop, at up to a millisecond for each pod.
MOST_PODS = 2000
_BY_POLICY = "its spot policy allows none of those with room"


class Capacity:
    """Caches what it works out. A refusal lasts until the room may have grown.

    `admissions` gives the admitted Workloads, whose pods take room even before they are bound.
    `leaving` has the keys of the evicted ones, of which only the bound pods do.
    """

    def __init__(
        self,
        view: QueueView,
        admissions: Callable[[], Iterable[tuple[Workload, Admission]]],
        leaving: Iterable[Hashable],
    ) -> None:
        # Rises with every change that it is told of.
        self.version = 0
        self._view = view
        self._admissions = admissions
        self._leaving = leaving
        self._nodes_of: dict[str, list[str]] = {}
        self._expected: ClusterState | None = None
        self._unbound: dict[Key, list[Key]] = {}
        # The node that each of those pods was last expected on.
        self._expected_on: dict[Key, str] = {}
        self._room: dict[FlavorResource, Decimal] = {}
        self._verdicts = Verdicts()
        # The Workloads for whose pods it has guessed nodes since the room last grew.
        self._guessed: set[Key] = set()

    @property
    def is_paused(self) -> bool:
        return self._view.policies.state.paused

    def forget_nodes(self) -> None:
        self._nodes_of = {}
        self.forget_refusals()

    def forget_refusals(self) -> None:
        """Record a change that may let more pods fit."""
        self._verdicts.forget_refusals()
        self._guessed.clear()
        self.forget_pods()

    def forget_pods(self) -> None:
        """Record a change that frees no room."""
        self.version += 1
        if self._expected is not None:
            self._expected = None
            self._verdicts.fitting.clear()

    def forget_guess(self, key: Key) -> bool:
        """Free the room that was kept for a Workload's unbound pods. Return whether any was."""
        if key not in self._guessed:
            return False
        self.forget_refusals()
        return True

    def note_bound(self, pod: PodSummary) -> bool:
        """Record that a pod got a node. Return whether that may let a waiting Workload fit.

        It may if that one needs other pods near it, or if this was the last of a Workload's pods,
        which need not have gone where they were expected.
        """
        self.forget_pods()
        key = Key(pod.namespace, pod.labels.get(WORKLOAD, ""))
        if key in self._guessed and (workload := self._view.workloads.get(key)):
            bound = sum(bool(each.node_name) for each in self._view.pods_of(workload))
            if bound >= sum(map(workload.pods_needed, workload.spec.pod_sets)):
                return self.forget_guess(key)
        return self._verdicts.forget_those_needing_peers()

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
        self, entry: Entry, choice: Choice, without: frozenset[Key] = frozenset()
    ) -> str | None:
        """Return why those pod sets of a Workload cannot all run at once, or None if they can.

        The Workloads in `without` count as gone.
        """
        question = Question.of(entry, choice, without)
        if not self.knows(question):
            self._verdicts.record(question, self._simulate(entry.key, choice, without))
        refusal = None if question in self._verdicts.fitting else self._verdicts.refusal(question)
        return refusal.why if refusal else None

    def knows(self, question: Question) -> bool:
        """Return whether the answer takes no simulation."""
        return question in self._verdicts.fitting or self._verdicts.refusal(question) is not None

    def work_for(self, entry: Entry) -> int:
        """Return the number of pods and nodes in a simulation of the Workload."""
        workload = self._view.workloads[entry.key]
        pods = sum(map(workload.pods_needed, workload.spec.pod_sets))
        return pods + len(self._view.policies.state.nodes)

    def _simulate(self, key: Key, choice: Choice, without: frozenset[Key]) -> Refusal | None:
        workload, pods = self._view.workloads[key], []
        pod_sets = [each for each in workload.spec.pod_sets if each.name in choice]
        if any(not self._usable_nodes(flavor) for given in choice.values() for flavor in given):
            return Refusal("no node has its labels, but for any that are interrupted or leaving")
        if sum(map(workload.pods_needed, pod_sets)) > MOST_PODS:
            return Refusal(f"capacityCheck: Nodes takes at most {MOST_PODS:,} pods in a Workload")
        try:
            for each in pod_sets:
                names = [flavor.name for flavor in choice[each.name]]
                pods += future_pods(workload, each, names, workload.pods_needed(each), self._view)
        except AdmissionDenied as refusal:
            return Refusal(f"its pods would be refused: {refusal}")
        result = simulate(self._without(without), pods, self._view.now())
        if not result.unschedulable:
            return None
        obstacle = self._obstacle(result.unschedulable[0], result.state)
        placed = f"{len(result.bindings):,} of its {count(len(pods), 'pod')}"
        leaving = (each for each in self._leaving if isinstance(each, Key))
        return Refusal(
            f"the nodes have room for only {placed} ({obstacle})",
            counted=frozenset((*self._unbound, *leaving)) - without,
            needs_peers=obstacle == _BY_POLICY or any(map(_needs_peers, result.unschedulable)),
        )

    def _obstacle(self, pod: PodSummary, state: ClusterState) -> str:
        """Return why the pod fails on most of the nodes that it selects."""
        fitting, unfit = SchedulerChecks(pod, state).split(state.nodes)
        if fitting:
            return _BY_POLICY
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
            self._guessed.update(key for key, pods in unbound.items() if pods)
            pods = [pod for own in unbound.values() for pod in own]
            self._expected, self._room = self._placing(pods, state), {}
        return self._expected

    def _placing(self, pods: list[PodSummary], state: ClusterState) -> ClusterState:
        """Return the state with these pods. One stays where it was expected if it still fits there.

        Otherwise each change would try every unbound pod on every node again.
        """
        kept: dict[Key, str] = {}
        for pod in pods:
            node = self._expected_on.get(pod.key, "")
            if node in state.nodes and SchedulerChecks(pod, state).passes(node):
                state.put_pod(replace(pod, node_name=node))
                kept[pod.key] = node
        result = simulate(state, [pod for pod in pods if pod.key not in kept], self._view.now())
        self._expected_on = kept | result.bindings
        return result.state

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


def _needs_peers(pod: PodSummary) -> bool:
    return bool(pod.spec.affinity.pod_affinity.required or hard_spread(pod.spec))
