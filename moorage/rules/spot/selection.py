"""The nodes still in the running for a pod, and why the others dropped out."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field

from moorage.rules.spot.facts import NodeFacts
from moorage.rules.spot.in_flight import Placement
from moorage.rules.spot.node_rules import Objection
from moorage.rules.spot.ranking import Alike


@dataclass
class Selection:
    nodes: Alike
    # Nodes that the cache does not know yet, and that no rule has judged.
    unknown: list[str]
    # Nodes that break a rule, and allowed nodes that lost to others.
    refused: dict[Objection, list[str]] = field(default_factory=dict)
    passed_over: dict[Objection, list[str]] = field(default_factory=dict)
    # Earlier pods whose node would change the outcome. Each was counted on all its candidates.
    depends_on: list[Placement] = field(default_factory=list)

    @property
    def names(self) -> list[str]:
        return [name for names in self.nodes.values() for name in names]

    def refuse_alike(self, judge: Callable[[NodeFacts], Objection | None]) -> None:
        for facts in list(self.nodes):
            if objection := judge(facts):
                self.refused.setdefault(objection, []).extend(self.nodes.pop(facts))

    def refuse_each(self, judge: Callable[[str, NodeFacts], Objection | None]) -> None:
        remaining: Alike = {}
        for facts, names in self.nodes.items():
            for name in names:
                if objection := judge(name, facts):
                    self.refused.setdefault(objection, []).append(name)
                else:
                    remaining.setdefault(facts, []).append(name)
        self.nodes = remaining

    def prefer_alike(self, wanted: Callable[[NodeFacts], bool], why: Objection) -> None:
        """Keep only the wanted nodes, provided that there are some."""
        kept = {facts: names for facts, names in self.nodes.items() if wanted(facts)}
        if kept:
            self._pass_over((self.nodes[facts] for facts in self.nodes if facts not in kept), why)
            self.nodes = kept

    def prefer_each(self, wanted: Collection[str], why: Objection) -> None:
        kept = {facts: [n for n in names if n in wanted] for facts, names in self.nodes.items()}
        if any(kept.values()):
            self._pass_over([[name for name in self.names if name not in wanted]], why)
            self.nodes = {facts: names for facts, names in kept.items() if names}

    def _pass_over(self, groups: Iterable[list[str]], why: Objection) -> None:
        for names in filter(None, groups):
            self.passed_over.setdefault(why, []).extend(names)
