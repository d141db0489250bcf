"""What a benchmark is given, how it takes turns with its baselines, and what it finds."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median

from moorage.errors import MoorageError

MOORAGE = "Moorage"

# One trial's figures, by what they measure.
Reading = Mapping[str, float]


class WrongAnswer(MoorageError):
    """What was measured did not do its job, so its speed means nothing."""


class Skipped(MoorageError):
    """Something that the benchmark needs is not here."""


@dataclass(frozen=True, kw_only=True)
class Options:
    quick: bool
    rounds: int
    data: Path


@dataclass(frozen=True)
class Target:
    what: str
    reached: float
    at_least: float | None = None
    at_most: float | None = None

    @property
    def met(self) -> bool:
        high_enough = self.at_least is None or self.reached >= self.at_least
        return high_enough and (self.at_most is None or self.reached <= self.at_most)

    @property
    def wanted(self) -> str:
        limits = {"at least": self.at_least, "at most": self.at_most}
        return ", ".join(f"{word} {each:g}" for word, each in limits.items() if each is not None)


@dataclass
class Result:
    # By measure and contender, a value for each round.
    samples: dict[str, dict[str, list[float]]] = field(default_factory=lambda: defaultdict(dict))
    targets: list[Target] = field(default_factory=list)
    # The measures that the chart shows, where that is not all of them.
    charted: list[str] = field(default_factory=list)

    def record(self, contender: str, reading: Reading) -> None:
        for measure, value in reading.items():
            self.samples[measure].setdefault(contender, []).append(value)

    def interleave(self, trials: Mapping[str, Callable[[], Reading]], rounds: int) -> None:
        """Each round starts with another contender, so that none always has the same turn."""
        names = list(trials)
        for number in range(rounds):
            first = number % len(names)
            for name in names[first:] + names[:first]:
                self.record(name, trials[name]())

    def median(self, measure: str, contender: str = MOORAGE) -> float:
        return median(self.samples[measure][contender])

    def ratio(self, measure: str, baseline: str, contender: str = MOORAGE) -> float:
        return self.median(measure, contender) / self.median(measure, baseline)


def require(holds: object, complaint: str) -> None:
    if not holds:
        raise WrongAnswer(complaint)


def percentile(values: list[float], percent: int) -> float:
    """The least of the values that this share of them does not exceed."""
    return sorted(values)[-(-len(values) * percent // 100) - 1]


def figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
