"""Remembers what the simulation said, so that a Workload that waits is not simulated again."""

from collections import deque
from collections.abc import Hashable
from typing import NamedTuple

from moorage.apis.base import Key
from moorage.rules.queues.flavors import Choice
from moorage.rules.queues.pending import Entry

# For the same pods and flavors: without borrowers, and without each kind of victim.
_MOST_KEPT = 4


class Question(NamedTuple):
    """Whether the nodes hold such pods on those flavors, once the Workloads `without` are gone."""

    pods: Hashable
    without: frozenset[Key]

    @classmethod
    def of(cls, entry: Entry, choice: Choice, without: frozenset[Key]) -> "Question":
        flavors = tuple((name, *(f.name for f in given)) for name, given in choice.items())
        # A refusal's text says how many pods fit, so one with Workloads gone is kept apart.
        return cls((entry.likeness, entry.amounts, flavors, bool(without)), without)


class Refusal(NamedTuple):
    why: str
    # The Workloads whose pods took room. It holds for as long as none of them is gone.
    counted: frozenset[Key] = frozenset()
    # Whether another pod's arrival on a node could end it, as with pod affinity.
    needs_peers: bool = False


class Verdicts:
    def __init__(self) -> None:
        self.fitting: set[Question] = set()
        self._refusals: dict[Hashable, deque[Refusal]] = {}
        self._needing_peers: set[Hashable] = set()

    def refusal(self, question: Question) -> Refusal | None:
        known = self._refusals.get(question.pods, ())
        return next((each for each in known if each.counted.isdisjoint(question.without)), None)

    def record(self, question: Question, refusal: Refusal | None) -> None:
        if refusal is None:
            self.fitting.add(question)
            return
        self._refusals.setdefault(question.pods, deque(maxlen=_MOST_KEPT)).appendleft(refusal)
        if refusal.needs_peers:
            self._needing_peers.add(question.pods)

    def forget_refusals(self) -> None:
        self._refusals, self._needing_peers = {}, set()

    def forget_those_needing_peers(self) -> bool:
        """Return whether there were any."""
        found, self._needing_peers = self._needing_peers, set()
        for pods in found:
            del self._refusals[pods]
        return bool(found)
