"""Keeps a leader's node open to its followers, which can go nowhere else."""

from functools import cached_property

from moorage.rules.matching import required_terms, selects_node, untolerated
from moorage.rules.spot.companions import Companion, Space, companions_of, replicas_of
from moorage.rules.spot.facts import NodeFacts
from moorage.rules.spot.neighbours import Neighbours
from moorage.rules.spot.node_rules import WAITS, Objection, broken_rule
from moorage.rules.spot.policy import ComponentPolicy
from moorage.rules.spot.selection import Selection

_TO_MEET = Objection("affinity", "another node has the components that a follower also needs")
_FOR_ALL = Objection("affinity", "another node has room for all of the followers' replicas")
_FOR_EACH = Objection("affinity", "a follower with one replica a node needs a leader elsewhere")
_FOR_RIVAL = Objection("affinity", "the pod would keep a follower from its leader on the node")


class Leading:
    def __init__(self, neighbours: Neighbours) -> None:
        self._neighbours = neighbours
        self._pod = neighbours.pod
        self._policy = neighbours.policy
        self._fleet = neighbours.fleet
        self._hosts = neighbours.hosts
        self._arriving = neighbours.arriving

    def refuse(self, selection: Selection) -> None:
        if not self._policy.followers:
            return
        selection.refuse_alike(self._objection_of_companions)
        for each in self._companions:
            self._refuse_rivals_of(each.policy, selection)
            self._refuse_unselected_by(each, selection)
        space = Space(self._neighbours, self._companions)
        names = " and ".join(each.policy.name for each in self._companions)

        def judge(name: str, facts: NodeFacts) -> Objection | None:
            if short := space.lacking(name, facts):
                return Objection("affinity", f"too little {short} is left for {names} to join")
            return None

        selection.refuse_each(judge)

    def prefer(self, selection: Selection) -> None:
        if self._policy.partners:
            self._meet_partners(selection)
        if self._policy.followers:
            self._make_hosts(selection)
            self._make_room_for_all(selection)
        for rival in self._rivals_of(self._policy):
            self._leave_leaders_to(rival, selection)

    @cached_property
    def _companions(self) -> list[Companion]:
        return list(companions_of(self._neighbours))

    def _objection_of_companions(self, facts: NodeFacts) -> Objection | None:
        # What admission gave this pod to let it past a taint, its followers will get too.
        controller = self._fleet.controller_of(self._pod)
        own = controller.spec.template.spec.tolerations if controller else None
        injected = [] if own is None else untolerated(facts.taints, own)
        taints = [each for each in facts.taints if each not in injected]
        for each in self._companions:
            waits = each.policy.waits and not facts.spot and not each.policy.has_floor
            if objection := WAITS if waits else broken_rule(facts, each.policy):
                reason = f"{each.policy.name} could not join it there: {objection.reason}"
                return Objection("affinity", reason)
            if untolerated(taints, each.tolerations):
                return _unwelcome(each)
        return None

    def _refuse_unselected_by(self, companion: Companion, selection: Selection) -> None:
        template, nodes, objection = companion.template, self._fleet.nodes, _unwelcome(companion)
        if template.node_selector or required_terms(template):
            selection.refuse_each(
                lambda name, _facts: None if selects_node(template, nodes[name]) else objection
            )

    def _make_room_for_all(self, selection: Selection) -> None:
        space = Space(self._neighbours, self._companions, leaders=self._fleet.desired(self._pod))
        if not space.is_for_one_of_each:
            alike = selection.nodes.items()
            roomy = {n for facts, names in alike for n in names if not space.lacking(n, facts)}
            selection.prefer_each(roomy, _FOR_ALL)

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
        if not rival.leaders or self._hosts(rival).total() >= replicas_of(rival, self._fleet):
            return
        led: set[str] = set()
        for each in self._fleet.policies.components(rival.workload.key).values():
            if rival.name in each.followers:
                selection.depends_on += self._arriving(each)
                led.update(self._hosts(each))
        selection.prefer_each(set(selection.names) - led, _FOR_RIVAL)

    def _make_hosts(self, selection: Selection) -> None:
        """A follower with one replica a node needs its leaders on as many nodes."""
        alone = [c.replicas for c in self._companions if c.policy.name in c.policy.apart_from]
        if alone and len(hosts := self._hosts(self._policy)) < max(alone):
            selection.depends_on += self._arriving(self._policy)
            selection.prefer_each(set(selection.names) - hosts.keys(), _FOR_EACH)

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


def _unwelcome(companion: Companion) -> Objection:
    cause = "its selectors or tolerations rule the node out"
    return Objection("affinity", f"{companion.policy.name} could not join it: {cause}")
