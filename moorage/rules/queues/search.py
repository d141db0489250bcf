"""A search of the pending Workloads that pauses after a fixed amount of work, and resumes later.

Rules run in the server's event loop, and one search may need many simulations.
"""

from collections.abc import Hashable

from moorage.apis.base import Key
from moorage.rules.queues.capacity import Capacity
from moorage.rules.queues.flavors import Choice
from moorage.rules.queues.pending import Entry
from moorage.rules.queues.verdicts import Question

# One unit for each pod and each node of a simulation, and for each Workload that is passed over.
# A unit takes about 0.1 ms. A simulation that has begun is always finished.
MOST_WORK = 200


class OutOfWork(Exception):
    """The search has paused. Call `resume`, and ask the same again."""


class Search:
    """Keeps its answers while it is paused, so that it ends even if the cluster keeps changing."""

    def __init__(self, capacity: Capacity) -> None:
        self._capacity = capacity
        self._version = capacity.version
        self._work_left = MOST_WORK
        self._answers: dict[Question, str | None] = {}
        self._passed_over: dict[Hashable, set[Hashable]] = {}

    @property
    def is_stale(self) -> bool:
        """Whether anything has changed since it began, so that its result must be confirmed."""
        return self._version != self._capacity.version

    def resume(self) -> None:
        self._work_left = MOST_WORK

    def passed_over(self, purpose: Hashable) -> set[Hashable]:
        """Return the set in which to record what was tried in vain for that purpose."""
        return self._passed_over.setdefault(purpose, set())

    def spend(self, work: int) -> None:
        """Count work that is about to be done. Raises OutOfWork if none is left."""
        if self._work_left <= 0:
            raise OutOfWork
        self._work_left -= work

    def why_no_room(
        self, entry: Entry, choice: Choice, without: frozenset[Key] = frozenset()
    ) -> str | None:
        """Answer as `Capacity.why_no_room` does, or did earlier in this search."""
        question = Question.of(entry, choice, without)
        if question not in self._answers:
            if not self._capacity.knows(question):
                self.spend(self._capacity.work_for(entry))
            self._answers[question] = self._capacity.why_no_room(entry, choice, without)
        return self._answers[question]
