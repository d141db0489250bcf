"""Keeps a leader's node open to its followers, which can go nowhere else."""

from collections import Counter
from dataclasses import dataclass
from decimal import Decimal

from moorage.apis import labels as label
from moorage.apis.apps import Replicated
from moorage.apis.core import Node, PodSpec
from moorage.apis.quantity import ZERO
from moorage.apis.selectors import Toleration
from moorage.rules.fit import lacking, welcomes
from moorage.rules.matching import untolerated
from moorage.rules.requests import Requests, add_to, pod_requests
from moorage.rules.spot.facts import NodeFacts
from moorage.rules.spot.fleet import ONE_POD
from moorage.rules.spot.neighbours import Neighbours
from moorage.rules.spot.node_rules import WAITS, Objection, broken_rule
from moorage.rules.spot.policy import ComponentPolicy
from moorage.rules.spot.selection import Selection

_TO_MEET = Objection("affinity", "another node has the components that a follower also needs")
_FOR_ALL = Objection("affinity", "another node has room for all of the followers' replicas")
_FOR_EACH = Objection("affinity", "a follower with one replica a node needs a leader elsewhere")
_FOR_RIVAL = Objection("affinity", "the pod would keep a follower from its leader on the node")
_BRING_TOLERATIONS = frozenset({label.FLAVOR, label.WORKLOAD, label.TOPOLOGY})


@dataclass(frozen=True)
class _Companion:
    """A component whose pods will have to join the pod that is being placed."""

    policy: ComponentPolicy
    template: PodSpec
    also_tolerating: tuple[Toleration, ...]
    requests: Requests
    replicas: int
    placed: Counter[str]


class Leading:
    def __init__(self, neighbours: Neighbours) -> None:
        self._pod = neighbours.pod
        self._policy = neighbours.policy
        self._fleet = neighbours.fleet
        self._without = neighbours.without
        self._hosts = neighbours.hosts
        self._arriving = neighbours.arriving

    def refuse(self, selection: Selection) -> None:
        if not self._policy.followers:
            return
        companions = self._companions()

        def judge_alike(facts: NodeFacts) -> Objection | None:
            for each in companions:
                waits = each.policy.waits and not facts.spot and not each.policy.has_floor
                if objection := WAITS if waits else broken_rule(facts, each.policy):
                    reason = f"{each.policy.name} could not join it there: {objection.reason}"
                    return Objection("affinity", reason)
            return None

        def judge(name: str, _facts: NodeFacts) -> Objection | None:
            node = self._fleet.nodes[name]
            injected = self._injected_for(node)
            for each in companions:
                if not welcomes(node, each.template, each.also_tolerating + injected):
                    reason = f"{each.policy.name} could not join it: its selectors or tolerations"
                    return Objection("affinity", f"{reason} rule the node out")
            if short := self._lacks(name, companions):
                names = " and ".join(each.policy.name for each in companions)
                return Objection("affinity", f"too little {short[0]} is left for {names} to join")
            return None

        selection.refuse_alike(judge_alike)
        for each in companions:
            self._refuse_rivals_of(each.policy, selection)
        selection.refuse_each(judge)

    def prefer(self, selection: Selection) -> None:
        if self._policy.partners:
            self._meet_partners(selection)
        if self._policy.followers:
            companions, leaders = self._companions(), self._fleet.desired(self._pod)
            self._make_hosts(companions, selection)
            roomy = {n for n in selection.names if not self._lacks(n, companions, share_of=leaders)}
            selection.prefer_each(roomy, _FOR_ALL)
        for rival in self._rivals_of(self._policy):
            self._leave_leaders_to(rival, selection)

    def _rivals_of(self, policy: ComponentPolicy) -> list[ComponentPolicy]:
        others = (name for name in policy.apart_from if name != policy.name)
        return [self._fleet.policies.sibling(policy, name) for name in others]

    def _refuse_rivals_of(self, companion: ComponentPolicy, selection: Selection) -> None:
        objections: dict[str, Objection] = {}
        for rival in self._rivals_of(companion):
            selection.depends_on += self._arriving(rival)
            reason = f"{companion.name} could not join it there: anti-affinity to {rival.name}"
            objections |= dict.fromkeys(self._hosts(rival), Objection("affinity", reason))
        if objections:
            selection.refuse_each(lambda name, _facts: objections.get(name))

    def _leave_leaders_to(self, rival: ComponentPolicy, selection: Selection) -> None:
        """Packing draws this pod to a leader's node, from which it would shut the rival out."""
        if not rival.leaders or self._hosts(rival).total() >= self._replicas_of(rival):
            return
        led: set[str] = set()
        for each in self._fleet.policies.components(rival.workload.key).values():
            if rival.name in each.followers:
                selection.depends_on += self._arriving(each)
                led.update(self._hosts(each))
        selection.prefer_each(set(selection.names) - led, _FOR_RIVAL)

    def _make_hosts(self, companions: list[_Companion], selection: Selection) -> None:
        """A follower with one replica a node needs its leaders on as many nodes."""
        alone = [each.replicas for each in companions if each.policy.name in each.policy.apart_from]
        if alone and len(hosts := self._hosts(self._policy)) < max(alone):
            selection.depends_on += self._arriving(self._policy)
            selection.prefer_each(set(selection.names) - hosts.keys(), _FOR_EACH)

    def _replicas_of(self, policy: ComponentPolicy) -> int:
        controller = self._fleet.controller_named(policy)
        return controller.spec.replicas if controller else 1

    def _meet_partners(self, selection: Selection) -> None:
        """A follower of two leaders needs a node with both, so the later leader joins the other."""
        partners = [self._fleet.policies.sibling(self._policy, n) for n in self._policy.partners]
        for partner in partners:
            selection.depends_on += self._arriving(partner)
        placed = [set(hosts) for hosts in map(self._hosts, partners) if hosts]
        if placed:
            meeting_places = set.intersection(*placed)
            selection.depends_on += self._arriving(self._policy)
            if meeting_places.isdisjoint(self._hosts(self._policy)):
                selection.prefer_each(meeting_places, _TO_MEET)

    def _companions(self) -> list[_Companion]:
        """The followers, and the partners that have no node yet."""
        companions = []
        for name in self._policy.companions:
            policy = self._fleet.policies.sibling(self._policy, name)
            placed, controller = self._hosts(policy), self._fleet.controller_named(policy)
            replicas = self._replicas_of(policy)
            if replicas and not (placed and name in self._policy.partners):
                template = controller.spec.template.spec if controller else PodSpec()
                tolerations = self._tolerations_to_come(controller)
                requests = self._requests_of(policy, template)
                companions.append(
                    _Companion(policy, template, tolerations, requests, replicas, placed)
                )
        return companions

    def _tolerations_to_come(self, controller: Replicated | None) -> tuple[Toleration, ...]:
        """Where they cannot be known, a guess must not keep the leader off its own nodes."""
        if controller is None or not _BRING_TOLERATIONS.isdisjoint(
            controller.spec.template.metadata.labels
        ):
            return (Toleration(operator="Exists"),)
        return self._fleet.tolerations

    def _injected_for(self, node: Node) -> tuple[Toleration, ...]:
        """What admission gave this pod to let it onto the node, its followers will get too."""
        controller = self._fleet.controller_of(self._pod) if node.spec.taints else None
        if controller is None:
            return ()
        taints = untolerated(node.spec.taints, controller.spec.template.spec.tolerations)
        return tuple(Toleration(key=each.key, operator="Exists") for each in taints)

    def _requests_of(self, policy: ComponentPolicy, template: PodSpec) -> Requests:
        requests = pod_requests(template)
        # A pod that exists has what the template cannot show: defaults and injected sidecars.
        # The newest, as a rollout keeps the old template's pod Pending until the new one is Ready.
        if waiting := [pod for pod in self._fleet.pods_of(policy) if not pod.node_name]:
            return max(waiting, key=lambda pod: pod.created).requests
        sizes = {name: max(requests.get(name, ZERO), each) for name, each in policy.size.items()}
        return requests | sizes

    def _lacks(self, node: str, companions: list[_Companion], *, share_of: int = 0) -> list[str]:
        """What is short for the pod and one of each companion, or one leader's share of them."""
        needed: dict[str, Decimal] = {**self._pod.requests, **ONE_POD}
        gbps = self._policy.network_gbps
        for each in companions:
            wanted = -(-each.replicas // share_of) if share_of else 1
            coming = max(wanted - each.placed[node], 0)
            add_to(needed, {**each.requests, **ONE_POD}, coming)
            gbps += each.policy.network_gbps * coming
        used = self._fleet.used(node, without=(self._pod.uid, *self._without))
        short = lacking({n: a for n, a in needed.items() if a}, self._fleet.nodes[node], used)
        if gbps and gbps + self._bandwidth_taken(node) > (
            self._fleet.facts[node].network_gbps or 0
        ):
            short.append("network bandwidth")
        return short

    def _bandwidth_taken(self, node: str) -> int:
        usage = self._fleet.usage.get(node)
        staying = (
            self._fleet.policy_of(pod)
            for pod in (usage.pods.values() if usage else ())
            if pod.active and pod.uid != self._pod.uid and pod.uid not in self._without
        )
        return sum(each.network_gbps for each in staying if each in self._fleet.policies.networked)
