"""Each owner's pods with their rules, reduced to where they may go and how many may go there."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import combinations

import numpy as np

from moorage.apis import labels as label
from moorage.apis.selectors import PodAffinityTerm
from moorage.rules.packing.problem import UNLIMITED, Bools
from moorage.rules.plan.machines import ZONE_KEYS
from moorage.rules.plan.offerings import Offerings
from moorage.rules.plan.replicas import Replicas
from moorage.rules.pod_index import PodIndex
from moorage.rules.pod_summary import HostPort, PodSummary
from moorage.rules.policy.component import Policy
from moorage.rules.policy.selection import has_capacity_key
from moorage.rules.scheduling.matching import selected_keys, selects
from moorage.rules.scheduling.selection import term_matches
from moorage.rules.scheduling.spread import hard_spread
from moorage.rules.scheduling.volumes import bound_volumes
from moorage.rules.state import ClusterState


@dataclass(eq=False, kw_only=True)
class Demand:
    replicas: Replicas
    policy: Policy | None
    # By offering: where the floor's pods may go, and where the others may.
    for_floor: Bools
    allowed: Bools
    floor: int = 0
    most_on_node: int = UNLIMITED
    # By zone. None if its pods may all be in one.
    most_in_zone: list[int] | None = None
    # Whether other pods have taken offerings from it.
    is_confined: bool = False
    apart: list["Demand"] = field(default_factory=list)
    # The owners of which each of its pods needs one on its node.
    joins: list["Demand"] = field(default_factory=list)
    # By the pod's uid, the offerings that reach its volumes.
    reaching: dict[str, Bools] = field(default_factory=dict)


class Demands(list[Demand]):
    """With `narrow`, rules that the search cannot express are met by stricter ones that it can.

    Without, those rules are left out, so that a bound on the result holds for any fleet.
    """

    def __init__(
        self,
        owners: Sequence[Replicas],
        offerings: Offerings,
        daemons: Sequence[PodSummary],
        state: ClusterState,
        *,
        narrow: bool = True,
        edit: Callable[[Policy], Policy] = lambda policy: policy,
    ) -> None:
        self.is_narrowed = False
        self._offerings, self._state, self._narrow = offerings, state, narrow
        self.extend(self._demand(each, each.policy and edit(each.policy)) for each in owners)
        self._by_sample = {each.replicas.sample.key: each for each in self}
        self._samples = PodIndex()
        for each in self:
            self._samples.update(each.replicas.sample, +1)
        self._keep_ports_apart(daemons)
        for turn, each in enumerate(self):
            self._add_anti_affinity(each)
            self._add_spread(each, turn)
            if narrow:
                self._add_volumes(each)
        for each in self if narrow else ():
            self._add_affinity(each)

    def _demand(self, replicas: Replicas, policy: Policy | None) -> Demand:
        offerings, selected = self._offerings, self._offerings.selected_by(replicas.sample)
        if policy:
            selected = selected & offerings.allowed_by(policy)
        on_demand = selected & ~offerings.spot
        # A pod that selects spot nodes itself runs there, with or without a policy.
        if not on_demand.any() and has_capacity_key(
            selected_keys(replicas.sample.spec), self._state
        ):
            return Demand(replicas=replicas, policy=policy, for_floor=selected, allowed=selected)
        if policy is None:
            return Demand(replicas=replicas, policy=None, for_floor=on_demand, allowed=on_demand)
        return Demand(
            replicas=replicas,
            policy=policy,
            for_floor=on_demand,
            allowed=selected & offerings.spot if policy.waits else selected,
            floor=policy.floor(len(replicas.pods)),
        )

    def _keep_ports_apart(self, daemons: Sequence[PodSummary]) -> None:
        users = [each for each in self if each.replicas.sample.host_ports]
        for each in users:
            each.most_on_node = 1
            for daemon in daemons:
                if _clash(daemon.host_ports, each.replicas.sample.host_ports):
                    _confine(each, ~self._offerings.selected_by(daemon))
        for one, other in combinations(users, 2):
            if _clash(one.replicas.sample.host_ports, other.replicas.sample.host_ports):
                one.apart.append(other)

    def _add_anti_affinity(self, demand: Demand) -> None:
        for term in demand.replicas.sample.spec.affinity.pod_anti_affinity.required:
            for other in self._selected(term, demand):
                if other is not demand:
                    demand.apart.append(other)
                    if self._narrow and term.topology_key in ZONE_KEYS:
                        self._part_zones(demand, other)
                    continue
                demand.most_on_node = 1
                if term.topology_key in ZONE_KEYS:
                    _limit_zones(demand, [1] * len(self._offerings.zones))

    def _add_spread(self, demand: Demand, turn: int) -> None:
        sample, pods = demand.replicas.sample, len(demand.replicas.pods)
        for constraint in hard_spread(sample.spec):
            if not selects(constraint.label_selector, sample.labels):
                continue
            if constraint.topology_key == label.HOSTNAME:
                # As for Karpenter: some node of a fleet has none of the pods, sooner or later.
                if self._narrow and pods > constraint.max_skew:
                    demand.most_on_node = min(demand.most_on_node, max(constraint.max_skew, 1))
                    self.is_narrowed = True
            elif any(any(bound_volumes(pod, self._state)) for pod in demand.replicas.pods):
                # Their volumes have settled their zones.
                continue
            elif constraint.topology_key in ZONE_KEYS and pods > constraint.max_skew:
                usable = (self._offerings.zones & (demand.allowed | demand.for_floor)).any(axis=1)
                zones = np.flatnonzero(usable).tolist()
                if not zones:
                    continue
                each, more = divmod(pods, len(zones))
                is_exact = constraint.max_skew == 1 and not (each and more)
                most = [each + bool(more) if is_exact else pods] * len(self._offerings.zones)
                if self._narrow and not is_exact:
                    self.is_narrowed = True
                    # Owners take turns, so that those which one selector counts together even out.
                    for place, zone in enumerate(zones):
                        most[zone] = each + (not each or (place - turn) % len(zones) < more)
                _limit_zones(demand, most)

    def _add_volumes(self, demand: Demand) -> None:
        for pod in demand.replicas.pods:
            if masks := [self._offerings.reaching(v) for _, v in bound_volumes(pod, self._state)]:
                demand.reaching[pod.uid] = np.logical_and.reduce(masks)
                self.is_narrowed |= 0 < demand.floor < len(demand.replicas.pods)

    def _add_affinity(self, demand: Demand) -> None:
        terms = demand.replicas.sample.spec.affinity.pod_affinity.required
        for term in terms:
            target = min(self._selected(term, demand), key=lambda e: e is demand, default=None)
            # It may mean a DaemonSet's pods, which the simulation knows.
            if target is None:
                continue
            if term.topology_key == label.HOSTNAME:
                demand.joins.append(target)
            elif term.topology_key in ZONE_KEYS:
                self._share_zones(demand, target)
        for name in demand.policy.affinity_targets if demand.policy else ():
            assert demand.policy is not None
            ref = demand.policy.ref._replace(component=name)
            demand.joins += [each for each in self if each.policy and each.policy.ref == ref][:1]
        self.is_narrowed |= bool(terms or demand.joins)

    def _share_zones(self, demand: Demand, target: Demand) -> None:
        """Keep both in one zone, unless the target is spread over all of them anyway."""
        zones = self._offerings.zones
        if target.most_in_zone and len(target.replicas.pods) >= len(zones):
            return
        there = next(iter(target.reaching.values()), target.allowed)
        zone = zones[(zones & demand.allowed & there).any(axis=1).argmax()]
        _confine(demand, zone)
        if not target.reaching:
            _confine(target, zone)

    def _part_zones(self, demand: Demand, other: Demand) -> None:
        """Give the owner with fewer pods one zone, and keep the other out of it."""
        few, many = sorted(
            (demand, other), key=lambda each: (len(each.replicas.pods), each.replicas.key)
        )
        zones = [each for each in self._offerings.zones if (each & few.allowed).any()]
        for zone in sorted(zones, key=lambda each: bool((each & many.allowed).any()))[:1]:
            _confine(few, zone)
            _confine(many, ~zone)
        self.is_narrowed = True

    def _selected(self, term: PodAffinityTerm, own: Demand) -> Iterator[Demand]:
        if term.label_selector is not None:
            namespace = own.replicas.key.namespace
            is_local = not term.namespaces and term.namespace_selector is None
            found = self._samples.candidates(term.label_selector, namespace if is_local else None)
            for pod in sorted(found, key=lambda each: each.key):
                if term_matches(term, namespace, pod, self._state):
                    yield self._by_sample[pod.key]


def _confine(demand: Demand, to: Bools) -> None:
    demand.is_confined = True
    demand.allowed, demand.for_floor = demand.allowed & to, demand.for_floor & to


def _limit_zones(demand: Demand, most: list[int]) -> None:
    demand.most_in_zone = list(map(min, most, demand.most_in_zone or most))


def _clash(ours: Sequence[HostPort], theirs: Sequence[HostPort]) -> bool:
    return any(one.clashes_with(other) for one in ours for other in theirs)
