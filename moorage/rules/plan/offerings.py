"""What can be bought: each instance type in each zone, capacity type and node group."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from fnmatch import fnmatchcase
from functools import cached_property
from itertools import product

import numpy as np

from moorage.apis import labels as label
from moorage.apis.base import ObjectMeta
from moorage.apis.catalog import InstanceFacts
from moorage.apis.core import Node, NodeSpec, NodeStatus, PersistentVolume, PodSpec
from moorage.apis.karpenter import CAPACITY_TYPE
from moorage.apis.selectors import Taint
from moorage.errors import MoorageError
from moorage.rules.packing.problem import Bools
from moorage.rules.plan import machines
from moorage.rules.plan.groups import NodeGroup, groups_for, shared_labels
from moorage.rules.pod_summary import PodSummary
from moorage.rules.policy.component import Policy
from moorage.rules.requests import Requests
from moorage.rules.scheduling.matching import selected_keys, selects_node, untolerated
from moorage.rules.scheduling.volumes import is_reachable
from moorage.rules.spot.facts import NodeFacts
from moorage.rules.spot.node_rules import broken_rule
from moorage.rules.spot.signals import SPOT
from moorage.rules.state import ClusterState
from moorage.rules.wording import count, some_of

# It keeps the pods that no policy covers on demand. Moorage's webhook tolerates it.
SPOT_TAINT = Taint(key=CAPACITY_TYPE, value=SPOT, effect="NoSchedule")
# A node's disk can have any size, so it limits nothing here.
_DISK = {"ephemeral-storage": Decimal(2**50)}
_MOST_OFFERINGS = 100_000
# Copying it is several times as fast as making a node.
_NODE = Node()


@dataclass(frozen=True, kw_only=True)
class Choices:
    """What the user limits the fleet to."""

    region: str
    zones: tuple[str, ...]
    # Whether the zones' names are made up from the region's, as nothing names them.
    zones_assumed: bool = False
    architectures: tuple[str, ...] = ("amd64",)
    # Patterns such as `m6*`. With none, any type will do.
    types: tuple[str, ...] = ()
    excluded_types: tuple[str, ...] = ()
    reserved: Requests = field(default_factory=dict)
    max_pods: int | None = None


@dataclass(frozen=True, eq=False)
class Offering:
    own_labels: Mapping[str, str]
    group_labels: Mapping[str, str]
    status: NodeStatus
    facts: NodeFacts
    group: NodeGroup

    @cached_property
    def labels(self) -> dict[str, str]:
        return {**self.group_labels, **self.own_labels}

    @property
    def price(self) -> Decimal:
        assert self.facts.price is not None
        return self.facts.price

    @property
    def taints(self) -> tuple[Taint, ...]:
        return (*self.group.taints, *[SPOT_TAINT] * self.facts.spot)

    def node(self, name: str = "new") -> Node:
        metadata = ObjectMeta(name=name, labels=self.labels | {label.HOSTNAME: name})
        return Node(metadata=metadata, spec=NodeSpec(taints=self.taints), status=self.status)


class Offerings(list[Offering]):
    """All offerings. Its methods return, for each, whether it passes a rule."""

    def __init__(self, choices: Choices, specs: Sequence[PodSpec], today: ClusterState) -> None:
        self.choices, self._today = choices, today
        self.notes: list[str] = []
        self._masks: dict[object, Bools] = {}
        # A node of today shows the real room and labels of its type.
        # A GPU that has failed is missing from its node's.
        by_name = sorted(
            today.nodes.values(), key=lambda n: (n.status.allocatable.get(machines.GPU, 0), n.name)
        )
        self._models = {node.labels.get(label.INSTANCE_TYPE): node for node in by_name}
        groups, shared = groups_for(specs, today), shared_labels(specs, today)
        plain = [each for name, facts in self._types() for each in self._of_type(name, facts)]
        if len(plain) * len(groups) > _MOST_OFFERINGS:
            raise MoorageError(
                f"the pods need {len(groups):,} node groups, too many to try {len(plain):,} "
                "offerings in each; narrow those with --instance-type"
            )
        on_gpus = {t: None for node in by_name for t in node.spec.taints if t.key == machines.GPU}
        for group in groups:
            labels = shared | dict(group.labels)
            for_gpus = group._replace(taints=tuple(dict.fromkeys(group.taints) | on_gpus))
            for own, status, facts in plain:
                has_gpus = on_gpus and machines.GPU in status.allocatable
                self.append(Offering(own, labels, status, facts, for_gpus if has_gpus else group))

    @cached_property
    def spot(self) -> Bools:
        return np.array([each.facts.spot for each in self], dtype=bool)

    @cached_property
    def zones(self) -> Bools:
        """By zone and offering."""
        return np.array([[e.facts.pool.zone == zone for e in self] for zone in self.choices.zones])

    def selected_by(self, pod: PodSummary) -> Bools:
        """By the pod's selectors and tolerations. The spot taint is left aside."""
        spec = pod.spec
        keys = sorted(selected_keys(spec))
        selected = self._mask(
            ("selectors", str(spec.node_selector), str(spec.affinity.node_affinity.required)),
            lambda each: selects_node(spec, each.node()),
            lambda each: tuple(each.labels.get(key) for key in keys),
        )
        tolerated = self._mask(
            ("tolerations", str(spec.tolerations)),
            lambda each: not untolerated(each.group.taints, spec.tolerations),
            lambda each: id(each.group),
        )
        return selected & tolerated

    def allowed_by(self, policy: Policy) -> Bools:
        rules = policy.spec.frequency, policy.behavior, policy.network_gbps, policy.local_storage
        return self._mask(
            (*rules, policy.invalid),
            lambda each: broken_rule(each.facts, policy) is None,
            lambda each: each.facts,
        )

    def reaching(self, volume: PersistentVolume) -> Bools:
        terms = volume.spec.node_affinity.required.node_selector_terms or ()
        keys = {label.ZONE, *(each.key for term in terms for each in term.match_expressions)}
        place = tuple(map(volume.labels.get, (label.ZONE, label.REGION)))
        return self._mask(
            ("volume", str(volume.spec.node_affinity), place),
            lambda each: is_reachable(volume, each.node()),
            lambda each: tuple(each.labels.get(key) for key in keys),
        )

    def _mask(
        self, rule: object, passes: Callable[[Offering], bool], by: Callable[[Offering], object]
    ) -> Bools:
        """Check the rule once for all offerings of which `by` returns the same."""
        if rule not in self._masks:
            keys = list(map(by, self))
            answers = {
                key: passes(each) for key, each in dict(zip(keys, self, strict=True)).items()
            }
            self._masks[rule] = np.array([answers[key] for key in keys], dtype=bool)
        return self._masks[rule]

    def _types(self) -> Iterator[tuple[str, InstanceFacts]]:
        choices, listed = self.choices, self._today.catalog.in_region(self.choices.region)
        for pattern in choices.types:
            if not any(_matches(name, [pattern]) for name in listed):
                raise MoorageError(f"--instance-type: {choices.region} has no type {pattern}")
        wanted = {
            name: facts
            for name, facts in listed.items()
            if _matches(name, choices.types or ["*"]) and not _matches(name, choices.excluded_types)
            if (facts.architecture or "amd64") in choices.architectures
        }
        unsized = [name for name, facts in wanted.items() if not (facts.vcpus and facts.memory_gib)]
        self._left_out(unsized, "no vcpus or no memory_gib")
        sized = {name: wanted[name] for name in sorted(wanted.keys() - unsized)}
        self._left_out([n for n, each in sized.items() if not self._has_price(n)], "no price")
        yield from sized.items()

    def _has_price(self, name: str) -> bool:
        choices, lookup = self.choices, self._today.catalog.lookup
        found = (lookup(name, choices.region, zone) for zone in choices.zones)
        return any(each.on_demand_price or each.spot_price for each in found)

    def _left_out(self, names: Sequence[str], lacks: str) -> None:
        if names:
            self.notes.append(
                f"the catalog has {lacks} for {count(len(names), 'instance type')} in "
                f"{self.choices.region}, so the plan does without {some_of(names)}"
            )

    def _of_type(
        self, name: str, listed: InstanceFacts
    ) -> Iterator[tuple[dict[str, str], NodeStatus, NodeFacts]]:
        choices, today, model = self.choices, self._today, self._models.get(name)
        room = machines.allocatable_of(listed, choices.reserved, choices.max_pods)
        labels = machines.type_labels(name, listed, listed.architecture or "amd64")
        if model is not None:
            stated = {*choices.reserved, *["pods"] * bool(choices.max_pods)}
            real = model.status.allocatable.items()
            room = {**room, **{key: amount for key, amount in real if key not in stated}}
            labels |= {k: v for k, v in model.labels.items() if machines.describes_hardware(k)}
        if min(room["cpu"], room["memory"]) <= 0:
            return
        status = _NODE.status.model_copy(update={"allocatable": {**room, **_DISK}})
        for zone, spot in product(choices.zones, (False, True)):
            own = labels | machines.place_labels(choices.region, zone)
            own |= machines.capacity_labels(spot, today.capacity_label)
            metadata = _NODE.metadata.model_copy(update={"labels": own})
            facts = today.facts_of(
                _NODE.model_copy(update={"metadata": metadata, "status": status})
            )
            # A price of 0 is a gap in a price list, and never a free machine.
            if facts.price:
                yield own, status, facts


def _matches(name: str, patterns: Sequence[str]) -> bool:
    return any(fnmatchcase(name.lower(), pattern.lower()) for pattern in patterns)
