"""The rules that depend on what else runs on a node: bandwidth, and a follower's leaders."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass

from moorage.apis.quantity import ZERO
from moorage.rules.pod_summary import PodSummary
from moorage.rules.spot.facts import NodeFacts
from moorage.rules.spot.fleet import Fleet
from moorage.rules.spot.in_flight import Placement
from moorage.rules.spot.node_rules import Objection
from moorage.rules.spot.policy import ComponentPolicy
from moorage.rules.spot.selection import Selection


@dataclass(frozen=True)
class Neighbours:
    """For one pod. The pods with the UIDs in `without` count as gone, as preemption's victims."""

    pod: PodSummary
    policy: ComponentPolicy
    fleet: Fleet
    without: Collection[str] = ()

    def refuse(self, selection: Selection) -> None:
        for leader in self.policy.leaders:
            self._require_leader(selection, self.fleet.policies.sibling(self.policy, leader))
        if self.policy.network_gbps:
            self._require_bandwidth(selection)

    def hosts(self, policy: ComponentPolicy) -> Counter[str]:
        """How many of the component's other pods are staying on each node."""
        return Counter(
            pod.node_name
            for pod in self.fleet.pods_of(policy)
            if pod.node_name and pod.active and pod.uid != self.pod.uid
            if pod.uid not in self.without
        )

    def arriving(self, policy: ComponentPolicy) -> list[Placement]:
        return self.fleet.in_flight.of_component(policy.claim)

    def bandwidth_taken(self) -> Counter[str]:
        """By node, in Gbps, what the pods that are staying there ask for."""
        taken = Counter[str]()
        for other in self.fleet.policies.networked:
            for name, pods in self.hosts(other).items():
                taken[name] += pods * other.network_gbps
        return taken

    def _require_leader(self, selection: Selection, leader: ComponentPolicy) -> None:
        hosts = self.hosts(leader)
        objection = Objection("affinity", f"affinity needs a pod of {leader.name} on the node")
        selection.refuse_each(lambda name, _facts: None if name in hosts else objection)
        if not selection.nodes:
            selection.depends_on += self.arriving(leader)

    def _require_bandwidth(self, selection: Selection) -> None:
        taken, maybe_taken = self.bandwidth_taken(), Counter[str]()
        undecided = []
        for other in self.fleet.policies.networked:
            for placement in self.arriving(other):
                undecided.append(placement)
                counter = taken if len(placement.nodes) == 1 else maybe_taken
                counter.update(dict.fromkeys(placement.nodes, other.network_gbps))
        wanted = self.policy.network_gbps
        objection = Objection("network", f"less than {wanted} Gbps of network bandwidth is left")

        def judge(name: str, facts: NodeFacts) -> Objection | None:
            # That the node has enough for this pod alone is one of its own rules.
            if name not in taken and name not in maybe_taken:
                return None
            left = (facts.network_gbps or ZERO) - taken[name] - wanted
            if 0 <= left < maybe_taken[name]:
                selection.depends_on += undecided
                undecided.clear()
            return objection if left < maybe_taken[name] else None

        hosts = {self.fleet.facts.get(name) for name in (*taken, *maybe_taken)}
        selection.refuse_each(judge, only=hosts)
