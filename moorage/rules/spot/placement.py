"""The filter: which of the nodes that have room a component's pod may go to."""

from collections import Counter
from collections.abc import Collection, Iterable
from datetime import datetime

from moorage.apis.core import Pod
from moorage.rules.pod_summary import PodSummary, summarize
from moorage.rules.spot.facts import Pool
from moorage.rules.spot.fleet import Fleet, group_of
from moorage.rules.spot.in_flight import Placement
from moorage.rules.spot.leading import Leading
from moorage.rules.spot.neighbours import Neighbours
from moorage.rules.spot.node_rules import WAITS, Objection, objection_to
from moorage.rules.spot.policy import ComponentPolicy
from moorage.rules.spot.ranking import Ranking, alike
from moorage.rules.spot.selection import Selection

# Where more are allowed, only the best is offered. Given one node, the scheduler scores none and
# spares its call to `/prioritize`.
MANY_NODES = 64

_FOR_FLOOR = Objection("minOnDemand", "the component is short of its replicas on on-demand nodes")
_SPOT_FIRST = Objection("fallback", "the node is on-demand, and an allowed spot node has room")
_POOL_FULL = Objection("spread", "the pool would hold more than half of the spot replicas")
_OUTRANKED = Objection("ranking", "other nodes rank higher")


class Placing:
    """One unbound pod of a component, at one moment. Changes nothing in the fleet."""

    def __init__(self, pod: Pod, policy: ComponentPolicy, fleet: Fleet, now: datetime) -> None:
        self.pod: PodSummary = summarize(pod)
        self.ranking = Ranking(pod.spec, fleet, now)
        self._policy = policy
        self._fleet = fleet
        self._now = now
        self._group = group_of(self.pod)
        # The pods of a scale-up may reach the cache before their Deployment's change does.
        self._desired = max(fleet.desired(self.pod), fleet.tally(self._group).pods)

    @property
    def short_of_floor(self) -> bool:
        arriving = sum(not each.pools for each in self._fleet.in_flight.of_group(self._group))
        on_demand = self._fleet.tally(self._group).on_demand + arriving
        return on_demand < self._policy.floor(self._desired)

    def allowed(self, names: Iterable[str], *, without: Collection[str] = ()) -> Selection:
        """The nodes that break no rule, once the pods with the UIDs in `without` are gone."""
        selection = Selection(*alike(names, self._fleet.facts))
        selection.refuse_alike(lambda node: objection_to(node, self._policy))
        if self._policy.waits and not self.short_of_floor:
            selection.refuse_alike(lambda node: None if node.spot else WAITS)
        neighbours = Neighbours(self.pod, self._policy, self._fleet, without)
        neighbours.refuse(selection)
        Leading(neighbours).refuse(selection)
        return selection

    def choose(self, names: Iterable[str]) -> Selection:
        """The allowed nodes to offer the scheduler. All are of one capacity type."""
        selection = self.allowed(names)
        many = sum(map(len, selection.nodes.values())) > MANY_NODES
        if self.short_of_floor:
            selection.prefer_alike(lambda node: not node.spot, _FOR_FLOOR)
        Leading(Neighbours(self.pod, self._policy, self._fleet)).prefer(selection)
        selection.prefer_alike(lambda node: node.spot, _SPOT_FIRST)
        if any(node.spot for node in selection.nodes):
            self._spread(selection)
        if many and not self.ranking.pod_has_preferences:
            selection.prefer_each({self.ranking.best(selection.nodes)}, _OUTRANKED)
        return selection

    def in_flight(self, selection: Selection) -> Placement:
        return Placement(
            uid=self.pod.uid,
            claim=self._policy.claim,
            group=self._group,
            nodes=selection.names,
            pools=frozenset(node.pool for node in selection.nodes if node.spot),
            since=self._now,
        )

    def _spread(self, selection: Selection) -> None:
        certain = Counter(self._fleet.tally(self._group).pools)
        undecided = []
        for placement in self._fleet.in_flight.of_group(self._group):
            if len(placement.pools) > 1:
                undecided.append(placement)
            else:
                certain.update(placement.pools)
        possible = certain + Counter(pool for each in undecided for pool in each.pools)
        most = most_in_one_pool(certain.total() + len(undecided) + 1)
        pools: set[Pool] = {node.pool for node in selection.nodes}
        if any(certain[pool] < most <= possible[pool] for pool in pools):
            selection.depends_on += undecided
        rank = self.ranking.rank
        # Spreading is no reason to enter a pool that is being reclaimed.
        if any(possible[n.pool] < most and not rank(n).last_resort for n in selection.nodes):
            selection.prefer_alike(lambda node: possible[node.pool] < most, _POOL_FULL)
        if self._desired > 1 and self.pod.owner and not self.ranking.pod_has_preferences:
            # With one pool to choose from, the next replica knows this one's without waiting.
            best = self._fleet.facts[self.ranking.best(selection.nodes)]
            selection.prefer_alike(lambda node: node.pool == best.pool, _OUTRANKED)


def most_in_one_pool(spot_replicas: int) -> int:
    return (spot_replicas + 1) // 2
