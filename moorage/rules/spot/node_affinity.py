"""The node rules as required node affinity, which autoscalers read. They ignore extenders."""

from collections.abc import Callable, Mapping, Sequence
from itertools import product

from moorage.apis import labels as label
from moorage.apis.catalog import InstanceFacts
from moorage.apis.selectors import Requirement
from moorage.rules.catalog.cells import BUCKETS
from moorage.rules.matching import absent, none_of, one_of
from moorage.rules.spot import facts, signals
from moorage.rules.spot.fleet import Fleet
from moorage.rules.spot.policy import ComponentPolicy

Term = tuple[Requirement, ...]
# A node passes if it meets all of any one term.
Clause = Sequence[Term]

_ANY: Clause = [()]
_BEHAVIORS = ("terminate", "stop", "hibernation", "hibernate")
_UNLISTED = InstanceFacts()
# No node can meet it. It stands in for an affinity with no terms, which the API server refuses.
_NO_NODE: Term = (one_of(label.INSTANCE_TYPE, "none-allowed"),)

ON_DEMAND_NODES: Clause = [
    (
        none_of(signals.CAPACITY_LABEL, signals.SPOT),
        *(none_of(key, value) for key, value in signals.PROVIDER_SPOT_LABELS.items()),
    ),
    (one_of(signals.CAPACITY_LABEL, signals.ON_DEMAND),),
]
SPOT_NODES: Clause = [
    *(
        (none_of(signals.CAPACITY_LABEL, signals.ON_DEMAND), one_of(key, value))
        for key, value in signals.PROVIDER_SPOT_LABELS.items()
    ),
    (one_of(signals.CAPACITY_LABEL, signals.SPOT),),
]


def allowed_node_terms(policy: ComponentPolicy, fleet: Fleet, *, only: str = "") -> Clause:
    """`only` narrows it to one capacity type. Spot comes first, as Karpenter tries in order."""
    key = (allowed_node_terms, policy.workload.key, policy.name, only)
    cached: tuple[ComponentPolicy, Clause] | None = fleet.derived.get(key)
    if cached is None or cached[0] is not policy:
        cached = fleet.derived[key] = (policy, _Terms(policy, fleet).allowed(only) or [_NO_NODE])
    return cached[1]


class _Terms:
    def __init__(self, policy: ComponentPolicy, fleet: Fleet) -> None:
        self._policy = policy
        self._fleet = fleet

    def allowed(self, only: str) -> Clause:
        policy = self._policy
        spot = [] if policy.invalid else _all(self._frequency(), self._behavior())
        if only == signals.ON_DEMAND:
            capacity = ON_DEMAND_NODES
        elif only == signals.SPOT or (policy.waits and not policy.has_floor):
            capacity = _all(SPOT_NODES, spot)
        else:
            capacity = [*spot, *ON_DEMAND_NODES]
        return _all(capacity, self._network(), self._storage())

    def _frequency(self) -> Clause:
        most, default = self._policy.spec.frequency, self._fleet.default_frequency
        if most == len(BUCKETS) - 1:
            return _ANY
        buckets = [str(bucket) for bucket in range(len(BUCKETS))]
        listed = self._types(lambda t: (default if t.frequency is None else t.frequency) <= most)
        return [
            *_all([(none_of(facts.FREQUENCY_LABEL, *buckets),)], listed),
            (one_of(facts.FREQUENCY_LABEL, *buckets[: most + 1]),),
        ]

    def _behavior(self) -> Clause:
        wanted = self._policy.behavior
        spellings = sorted({*_BEHAVIORS, *self._values_in_use(facts.BEHAVIOR_LABEL)} - {""})
        if wanted != "hibernation":
            others = [each for each in spellings if facts.behavior_name(each) != wanted]
            return [(none_of(facts.BEHAVIOR_LABEL, *others),)]
        same = [each for each in spellings if facts.behavior_name(each) == wanted]
        return [
            *_all([(absent(facts.BEHAVIOR_LABEL),)], self._types(lambda t: bool(t.hibernation))),
            (one_of(facts.BEHAVIOR_LABEL, *same),),
        ]

    def _network(self) -> Clause:
        wanted = self._policy.network_gbps
        if not wanted:
            return _ANY
        return self._by_label_else_type(
            facts.NETWORK_LABELS,
            lambda labels, listed: (
                None if (gbps := facts.network_of(labels, listed)) is None else gbps >= wanted
            ),
        )

    def _storage(self) -> Clause:
        wanted = self._policy.local_storage
        if not wanted:
            return _ANY
        return self._by_label_else_type(
            facts.STORAGE_LABELS,
            lambda labels, listed: (
                None if (kinds := facts.storage_of(labels, listed)) is None else wanted in kinds
            ),
        )

    def _by_label_else_type(
        self, keys: Sequence[str], passes: Callable[[Mapping[str, str], InstanceFacts], bool | None]
    ) -> Clause:
        """Affinity cannot compare decimals, so it lists the values that nodes carry today."""
        labelled: list[Term] = []
        not_overruled: Term = ()
        for key in keys:
            verdicts = {v: passes({key: v}, _UNLISTED) for v in self._values_in_use(key)}
            if good := [value for value, verdict in verdicts.items() if verdict]:
                labelled.append((*not_overruled, one_of(key, *good)))
            if bad := [value for value, verdict in verdicts.items() if verdict is False]:
                not_overruled += (none_of(key, *bad),)
        listed = self._types(lambda each: bool(passes({}, each)))
        return [*_all([not_overruled], listed), *labelled]

    def _values_in_use(self, key: str) -> list[str]:
        nodes = self._fleet.nodes.values()
        return sorted({node.labels[key] for node in nodes if key in node.labels})

    def _types(self, passes: Callable[[InstanceFacts], bool]) -> Clause:
        """The instance types that pass in every region where the cluster has nodes."""
        catalog = self._fleet.catalog
        regions = [catalog.in_region(each) for each in self._values_in_use(label.REGION) or [""]]
        names = sorted({name for region in regions for name in region})
        good = [n for n in names if all(passes(region.get(n, _UNLISTED)) for region in regions)]
        if not passes(_UNLISTED):
            return [(one_of(label.INSTANCE_TYPE, *good),)] if good else []
        bad = sorted(set(names) - set(good))
        return [(none_of(label.INSTANCE_TYPE, *bad),)] if bad else _ANY


def _all(*clauses: Clause) -> list[Term]:
    """The terms of a node that passes every clause."""
    terms = (_merged([each for term in choice for each in term]) for choice in product(*clauses))
    return [term for term in terms if term is not None]


def _merged(requirements: list[Requirement]) -> Term | None:
    """With one list of instance types in place of several, or None if no type is on them all."""
    lists = [r for r in requirements if r.key == label.INSTANCE_TYPE and r.operator == "In"]
    if len(lists) < 2:
        return tuple(requirements)
    common = sorted(set.intersection(*(set(each.values or ()) for each in lists)))
    others = [each for each in requirements if each not in lists]
    return (*others, one_of(label.INSTANCE_TYPE, *common)) if common else None
