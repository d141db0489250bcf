"""The rules that depend on what else runs on a node: bandwidth, leaders and followers."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from decimal import Decimal

from moorage.apis.core import PodSpec
from moorage.apis.quantity import ZERO
from moorage.rules.fit import lacking, welcomes
from moorage.rules.pod_summary import PodSummary
from moorage.rules.requests import Requests, add_to, pod_requests
from moorage.rules.spot.facts import NodeFacts
from moorage.rules.spot.fleet import ONE_POD, Fleet
from moorage.rules.spot.in_flight import Placement
from moorage.rules.spot.node_rules import WAITS, Objection, broken_rule
from moorage.rules.spot.policy import ComponentPolicy
from moorage.rules.spot.selection import Selection

_TO_MEET = Objection("affinity", "another node has the components that a follower also needs")
_FOR_ALL = Objection("affinity", "another node has room for all of the followers' replicas")


@dataclass(frozen=True)
class _Companion:
    """A component whose pods will have to join the pod that is being placed."""

    policy: ComponentPolicy
    template: PodSpec
    requests: Requests
    replicas: int
    placed: Counter[str]


class Neighbours:
    """For one pod. The pods with the UIDs in `without` count as gone, as preemption's victims."""

    def __init__(
        self, pod: PodSummary, policy: ComponentPolicy, fleet: Fleet, without: Collection[str] = ()
    ) -> None:
        self._pod = pod
        self._policy = policy
        self._fleet = fleet
        self._without = without

    def refuse(self, selection: Selection) -> None:
        for leader in self._policy.leaders:
            self._require_leader(selection, self._fleet.policies.sibling(self._policy, leader))
        if self._policy.network_gbps:
            self._require_bandwidth(selection)
        if self._policy.followers:
            self._require_room_for_companions(selection)

    def prefer(self, selection: Selection) -> None:
        if self._policy.partners:
            self._meet_partners(selection)
        if self._policy.followers:
            companions, leaders = self._companions(), self._fleet.desired(self._pod)
            roomy = {n for n in selection.names if not self._lacks(n, companions, share_of=leaders)}
            selection.prefer_each(roomy, _FOR_ALL)

    def hosts(self, policy: ComponentPolicy) -> Counter[str]:
        """How many of the component's other pods are staying on each node."""
        return Counter(
            pod.node_name
            for pod in self._fleet.pods_of(policy)
            if pod.node_name and pod.active and pod.uid != self._pod.uid
            if pod.uid not in self._without
        )

    def _arriving(self, policy: ComponentPolicy) -> list[Placement]:
        return self._fleet.in_flight.of_component(policy.claim)

    def _require_leader(self, selection: Selection, leader: ComponentPolicy) -> None:
        hosts = self.hosts(leader)
        objection = Objection("affinity", f"affinity needs a pod of {leader.name} on the node")
        selection.refuse_each(lambda name, _facts: None if name in hosts else objection)
        if not selection.nodes:
            selection.depends_on += self._arriving(leader)

    def _require_bandwidth(self, selection: Selection) -> None:
        taken, maybe_taken = Counter[str](), Counter[str]()
        undecided = []
        for other in self._fleet.policies.networked:
            for name, pods in self.hosts(other).items():
                taken[name] += pods * other.network_gbps
            for placement in self._arriving(other):
                undecided.append(placement)
                counter = taken if len(placement.nodes) == 1 else maybe_taken
                counter.update(dict.fromkeys(placement.nodes, other.network_gbps))
        wanted = self._policy.network_gbps
        objection = Objection("network", f"less than {wanted} Gbps of network bandwidth is left")

        def judge(name: str, facts: NodeFacts) -> Objection | None:
            left = (facts.network_gbps or ZERO) - taken[name] - wanted
            if 0 <= left < maybe_taken[name]:
                selection.depends_on += undecided
                undecided.clear()
            return objection if left < maybe_taken[name] else None

        selection.refuse_each(judge)

    def _require_room_for_companions(self, selection: Selection) -> None:
        companions = self._companions()

        def judge_alike(facts: NodeFacts) -> Objection | None:
            for each in companions:
                waits = each.policy.waits and not facts.spot and not each.policy.has_floor
                if objection := WAITS if waits else broken_rule(facts, each.policy):
                    reason = f"{each.policy.name} could not join it there: {objection.reason}"
                    return Objection("affinity", reason)
            return None

        def judge(name: str, _facts: NodeFacts) -> Objection | None:
            for each in companions:
                if not welcomes(self._fleet.nodes[name], each.template, self._fleet.tolerations):
                    reason = f"{each.policy.name} could not join it: its selectors or tolerations"
                    return Objection("affinity", f"{reason} rule the node out")
            if short := self._lacks(name, companions):
                names = " and ".join(each.policy.name for each in companions)
                return Objection("affinity", f"too little {short[0]} is left for {names} to join")
            return None

        selection.refuse_alike(judge_alike)
        selection.refuse_each(judge)

    def _meet_partners(self, selection: Selection) -> None:
        """A follower of two leaders needs a node with both, so the later leader joins the other."""
        partners = [self._fleet.policies.sibling(self._policy, n) for n in self._policy.partners]
        for partner in partners:
            selection.depends_on += self._arriving(partner)
        placed = [set(hosts) for hosts in map(self.hosts, partners) if hosts]
        if placed:
            meeting_places = set.intersection(*placed)
            selection.depends_on += self._arriving(self._policy)
            if meeting_places.isdisjoint(self.hosts(self._policy)):
                selection.prefer_each(meeting_places, _TO_MEET)

    def _companions(self) -> list[_Companion]:
        """The followers, and the partners that have no node yet."""
        companions = []
        for name in (*self._policy.followers, *self._policy.partners):
            policy = self._fleet.policies.sibling(self._policy, name)
            placed, controller = self.hosts(policy), self._fleet.controller_named(policy)
            replicas = controller.spec.replicas if controller else 1
            if replicas and not (placed and name in self._policy.partners):
                template = controller.spec.template.spec if controller else PodSpec()
                requests = self._requests_of(policy, template)
                companions.append(_Companion(policy, template, requests, replicas, placed))
        return companions

    def _requests_of(self, policy: ComponentPolicy, template: PodSpec) -> Requests:
        requests = pod_requests(template)
        # A pod that exists has what the template cannot show: defaults and injected sidecars.
        waiting = next((pod for pod in self._fleet.pods_of(policy) if not pod.node_name), None)
        if waiting is not None:
            return waiting.requests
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
