"""What mode Enforce would move, found by running repair on a fork until nothing more improves."""

import copy
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import count

from moorage.apis import labels as label
from moorage.apis.base import Key, ObjectMeta, OwnerReference
from moorage.apis.core import Container, Pod, ResourceRequirements
from moorage.apis.spot import SpotWorkload
from moorage.apis.spot_policy import SpotPolicy
from moorage.rules.disruption.command import Candidate, Strategy
from moorage.rules.disruption.drift import repair_state
from moorage.rules.disruption.records import Backoff, DisruptionReason
from moorage.rules.disruption.release import Selectors, as_released, why_release_is_lost
from moorage.rules.disruption.repair import targets_first
from moorage.rules.disruption.repair_planner import RepairPlanner
from moorage.rules.explain.new_nodes import new_nodes
from moorage.rules.explain.world import World, with_spec
from moorage.rules.owners import maker_of
from moorage.rules.pod_summary import PodSummary, summarize
from moorage.rules.policy.component import APP_LABEL, REVISION, Policy
from moorage.rules.policy.resolution import resolution_of
from moorage.rules.requests import pod_requests
from moorage.rules.scheduling.simulate import simulate
from moorage.rules.spot.autoscaling.autoscaler import autoscaler_of
from moorage.rules.state import ClusterState, group_of
from moorage.rules.wording import some_of

# Each move forks the state, at a cost that grows with the nodes.
MOST_MOVES_TIMES_NODES = 3_000_000
# Real repair backs off from moves that do not help, and this does not.
_MOST_MOVES_A_POD = 3
_OUR_LABELS = (label.SPOT_WORKLOAD, label.COMPONENT, label.SPOT_POLICY, APP_LABEL)


@dataclass
class Moves:
    """How many pods Moorage would replace, and how many only a restart would move."""

    replaced: int = 0
    needs_restart: int = 0
    why_restart: str | None = None
    # Why repair cannot start now, though a pod needs it.
    why_held: str | None = None


class Forecast:
    """Repairs these policies' pods as if each that only observes or places were enforced.

    `repaired` is the cluster afterwards, and `restarted` that cluster once its users have also
    restarted the pods that Moorage may not replace. Beside an autoscaler, both have new nodes.
    `selectors` is None if those of the Services and budgets could not be read.
    """

    def __init__(
        self,
        world: World,
        policies: Iterable[Policy],
        selectors: Selectors | None = None,
        *,
        restarts: bool = True,
    ) -> None:
        self._selectors = selectors
        self.moves: dict[tuple[str, Key], Moves] = defaultdict(Moves)
        # Whether it was cut short, at MOST_MOVES_TIMES_NODES.
        self.is_partial = False
        self._today, self._numbers, self._moved = world.state, count(1), Counter[Policy]()
        policies, state = list(policies), world.state.fork()
        sources = {each.origin.key: state.policies.source_of(each) for each in policies}
        changing = {each.origin.key for each in policies if not each.moves_pods}
        state.policies = state.policies.with_workload(*(_enforced(sources[k]) for k in changing))
        # The nodes that an autoscaler would add are added here, so the pods need no slots.
        state.autoscaled, state.paused, state.derived = False, False, {}
        self._world = world.with_state(state)
        self._moves_left = MOST_MOVES_TIMES_NODES // max(len(state.nodes), 100)
        wanted = {each.ref for each in policies}
        ordered = [
            policy
            for key in sorted({each.key for each in policies})
            for policy in targets_first(state.policies.components(key))
            if policy.ref in wanted and resolution_of(policy, state).may_repair
        ]
        self._has_policies = bool(ordered)
        # A move can make room for, or call for, the move of another policy's pod.
        while sum(map(self._repair, ordered)):
            pass
        self.repaired = self._state.fork()
        for policy in ordered if restarts else ():
            self._restart(policy)
        self.restarted = self._state

    def moves_under(self, policy: Policy) -> Moves:
        """Return the sum over the owners of a policy's pods."""
        own = self.repaired.policies.get(policy.ref)
        owners = {maker_of(pod) for pod in self.repaired.pods_of(own)} if own else ()
        moves = [self.moves[owner] for owner in owners]
        return Moves(sum(m.replaced for m in moves), sum(m.needs_restart for m in moves))

    def applied_to(self, world: World) -> World:
        """Return the world once the repairs are made, with its own policies and settings."""
        state, own = self.repaired.fork(), world.state
        state.policies, state.autoscaled, state.paused = own.policies, own.autoscaled, own.paused
        state.derived = {}
        return world.with_state(state)

    def caveats(self) -> Iterator[str]:
        if self.is_partial:
            yield "the forecast was cut short in this large cluster; name one namespace with -n"
        held = [
            f"{kind} {key} ({m.why_held})" for (kind, key), m in self.moves.items() if m.why_held
        ]
        if held:
            yield f"the forecast leaves out what repair cannot start on: {some_of(sorted(held))}"
        if self._selectors is None and any(each.replaced for each in self.moves.values()):
            yield "may not list services or budgets, so the forecast takes no account of them"
        if (autoscaler := autoscaler_of(self._today)) and self._has_policies:
            yield (
                f"the forecast supposes that {autoscaler.name} adds nodes only of the types and in "
                "the zones that the cluster has now"
            )

    @property
    def _state(self) -> ClusterState:
        return self._world.state

    def _repair(self, policy: Policy) -> int:
        moved, most = 0, _MOST_MOVES_A_POD * len(list(self._state.pods_of(policy)))
        while self._moved[policy] < most and (pod := self._repair_one(policy)):
            self.moves[maker_of(pod)].replaced += 1
            self._moved[policy] += 1
            moved += 1
        return moved

    def _repair_one(self, policy: Policy) -> PodSummary | None:
        groups: dict[object, list[Candidate]] = defaultdict(list)
        for each in self._candidates(policy):
            if not (each.obstacle or self._is_held(each.pod, policy)):
                groups[group_of(each.pod)].append(each)
        for candidates in groups.values():
            if not self._has_moves_left() or not (new := self._replacement(candidates[0].pod)):
                continue
            for state in self._fleets(policy, new):
                command = RepairPlanner(new, policy, state, self._world.now).plan(candidates)
                if command and (
                    after := self._replaced(command.candidate.pod, new, state, command.strategy)
                ):
                    self._world = self._world.with_state(after)
                    return command.candidate.pod
        return None

    def _candidates(self, policy: Policy) -> Sequence[Candidate]:
        """Return the pods to repair, but for those that fill a node which an autoscaler keeps."""
        candidates = repair_state(policy, self._state).candidates
        if not (candidates and autoscaler_of(self._today)):
            return candidates
        autoscaled = copy.copy(self._state)
        autoscaled.autoscaled, autoscaled.derived = True, self._today.derived
        due = {each.pod.uid for each in repair_state(policy, autoscaled).candidates}
        return [each for each in candidates if each.pod.uid in due]

    def _is_held(self, pod: PodSummary, policy: Policy) -> bool:
        owner = maker_of(pod)
        if owner not in self.moves:
            self.moves[owner].why_held = self._why_held(pod, policy)
        return bool(self.moves[owner].why_held)

    def _why_held(self, pod: PodSummary, policy: Policy) -> str | None:
        """Return why repair would not start on the pod's owner as it is today."""
        own = [each for each in self._state.pods_of(policy) if maker_of(each) == maker_of(pod)]
        active, generation = [p for p in own if p.active], policy.origin.metadata.generation
        for backoff in (Backoff.read(each.annotations) for each in active):
            if backoff and backoff.generation == generation:
                return backoff.cause
        is_whole = len(active) == self._state.desired(pod) and len(set(map(group_of, active))) == 1
        is_at_rest = is_whole and all(each.ready for each in active)
        if not (is_at_rest or any(each.released for each in own)):
            return "it is rolling out, or not all of its replicas are Ready"
        return why_release_is_lost(self._selectors or {}, pod.namespace, pod.labels)

    def _restart(self, policy: Policy) -> None:
        """Replace each pod that repair leaves alone, where that would change its capacity type."""
        tried: set[str] = set()
        while self._has_moves_left():
            candidates = self._candidates(policy)
            old = (each for each in candidates if self._today.knows(each.pod))
            candidate = next((e for e in old if e.obstacle and e.pod.uid not in tried), None)
            if candidate is None:
                return
            tried.add(candidate.pod.uid)
            if after := self._restarted(candidate, policy):
                self._world, moves = (
                    self._world.with_state(after),
                    self.moves[maker_of(candidate.pod)],
                )
                moves.needs_restart += 1
                moves.why_restart = candidate.obstacle

    def _restarted(self, candidate: Candidate, policy: Policy) -> ClusterState | None:
        pod, was = candidate.pod, self._state.facts.get(candidate.pod.node_name)
        new = self._replacement(pod)
        if new is None or was is None:
            return None
        for state in self._fleets(policy, new):
            if after := self._replaced(pod, new, state, Strategy.AT_ONCE):
                made = after.pods.get(new.key)
                has_changed = made and after.facts[made.node_name].spot != was.spot
                if has_changed or candidate.cause == DisruptionReason.RULE:
                    return after
        return None

    def _has_moves_left(self) -> bool:
        self.is_partial |= self._moves_left <= 0
        return not self.is_partial

    def _fleets(self, policy: Policy, pod: Pod) -> Iterator[ClusterState]:
        """Yield the cluster as it is, and then with the nodes that an autoscaler could add."""
        yield self._state
        if nodes := list(new_nodes(f"new/{next(self._numbers)}", pod.spec, policy, self._today)):
            grown = self._state.fork()
            for node in nodes:
                grown.put_node(node)
            yield grown

    def _replaced(
        self, old: PodSummary, new: Pod, state: ClusterState, strategy: Strategy
    ) -> ClusterState | None:
        """Return the cluster once the new pod has taken over, or None if it finds no node."""
        state = state.fork()
        if strategy == Strategy.REPLACE_FIRST:
            state.put_pod(as_released(old))
        else:
            state.remove_pod(old.key)
        pod = replace(summarize(new), claims=old.claims, host_ports=old.host_ports)
        result = simulate(state, [pod], self._world.now)
        if result.unschedulable:
            return None
        self._moves_left -= 1
        result.state.remove_pod(old.key)
        for name in state.nodes.keys() - self._state.nodes.keys() - {*result.bindings.values()}:
            result.state.remove_node(name)
        return result.state

    def _replacement(self, pod: PodSummary) -> Pod | None:
        """Return the pod's successor as the webhook would leave it, or None if it would refuse."""
        controller, spec = self._state.controller_of(pod), pod.spec
        if controller and controller.spec.template.spec.containers:
            spec, stated = controller.spec.template.spec, controller.spec.template.metadata
        else:
            stated = ObjectMeta()
            own = Container(name="main", resources=spec.resources or ResourceRequirements())
            spec = spec.model_copy(update={"containers": (own,), "resources": None})
        # No real pod has such a name.
        name = f"{pod.uid}#{next(self._numbers)}"
        metadata = ObjectMeta(
            name=name,
            namespace=pod.namespace,
            uid=name,
            labels={k: v for k, v in pod.labels.items() if k not in _OUR_LABELS} | stated.labels,
            annotations=stated.annotations,
            owner_references=(OwnerReference(**pod.owner._asdict(), controller=True),)
            if pod.owner
            else (),
        )
        new, mutation = self._world.admit(self._world.defaulted(Pod(metadata=metadata, spec=spec)))
        if mutation.refusal:
            return None
        # The template lacks the sidecars that other webhooks inject.
        requests = pod_requests(new.spec)
        larger = {n: amount for n, amount in pod.requests.items() if amount > requests.get(n, 0)}
        if larger and REVISION not in pod.annotations:
            new = with_spec(new, resources=ResourceRequirements(requests=requests | larger))
        return new


def _enforced(source: SpotWorkload | SpotPolicy) -> SpotWorkload | SpotPolicy:
    """Return the object with every mode Enforce, except where it is Withdraw."""
    update: dict[str, object] = {} if source.spec.mode == "Withdraw" else {"mode": "Enforce"}
    if isinstance(source, SpotWorkload):
        update["components"] = {
            name: each.model_copy(update={"mode": "Enforce"})
            if each.mode in ("Observe", "NewPods")
            else each
            for name, each in source.spec.components.items()
        }
    return source.model_copy(update={"spec": source.spec.model_copy(update=update)})
