"""The nodes still in the running for a pod, and why the others dropped out."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field

from moorage.rules.spot.alike import Alike
from moorage.rules.spot.facts import NodeFacts
from moorage.rules.spot.in_flight import Placement
from moorage.rules.spot.node_rules import Objection


@dataclass
class Selection:
    """Each step makes a new `nodes`. Who dropped out is worked out only for those who ask."""

    nodes: Alike
    # Nodes that the cache does not know yet, and that no rule has judged.
    unknown: list[str]
    # Earlier pods whose node would change the outcome. Each was counted on all its candidates.
    depends_on: list[Placement] = field(default_factory=list)
    _refusals: list[tuple[Objection, list[str]]] = field(default_factory=list)
    # Each preference, with the nodes before and after it.
    _narrowings: list[tuple[Objection, Alike, Alike]] = field(default_factory=list)

    @property
    def names(self) -> list[str]:
        return _names_in(self.nodes)

    @property
    def refused(self) -> dict[Objection, list[str]]:
        """The nodes that break a rule."""
        return _merged(self._refusals)

    @property
    def passed_over(self) -> dict[Objection, list[str]]:
        """The allowed nodes that lost to others."""
        return _merged((why, _lost(before, after)) for why, before, after in self._narrowings)

    def refuse_alike(self, judge: Callable[[NodeFacts], Objection | None]) -> None:
        remaining: Alike = {}
        for facts, names in self.nodes.items():
            if objection := judge(facts):
                self._refusals.append((objection, names))
            else:
                remaining[facts] = names
        self.nodes = remaining

    def refuse_each(
        self,
        judge: Callable[[str, NodeFacts], Objection | None],
        *,
        only: Collection[NodeFacts | None] | None = None,
    ) -> None:
        """With `only`, nodes that have other facts pass unjudged."""
        remaining: Alike = {}
        for facts, names in self.nodes.items():
            if only is not None and facts not in only:
                remaining[facts] = names
                continue
            for name in names:
                if objection := judge(name, facts):
                    self._refusals.append((objection, [name]))
                else:
                    remaining.setdefault(facts, []).append(name)
        self.nodes = remaining

    def prefer(self, wanted: Alike, why: Objection) -> None:
        """Keep only these of the nodes, provided that there are some."""
        if wanted:
            self._narrowings.append((why, self.nodes, wanted))
            self.nodes = wanted

    def prefer_alike(self, wanted: Callable[[NodeFacts], bool], why: Objection) -> None:
        self.prefer({facts: names for facts, names in self.nodes.items() if wanted(facts)}, why)

    def prefer_each(self, wanted: Collection[str], why: Objection) -> None:
        kept = {facts: [n for n in names if n in wanted] for facts, names in self.nodes.items()}
        self.prefer({facts: names for facts, names in kept.items() if names}, why)


def _names_in(nodes: Alike) -> list[str]:
    return [name for names in nodes.values() for name in names]


def _lost(before: Alike, after: Alike) -> list[str]:
    kept = set(_names_in(after))
    return [name for name in _names_in(before) if name not in kept]


def _merged(groups: Iterable[tuple[Objection, list[str]]]) -> dict[Objection, list[str]]:
    merged: dict[Objection, list[str]] = {}
    for why, names in groups:
        if names:
            merged.setdefault(why, []).extend(names)
    return merged
