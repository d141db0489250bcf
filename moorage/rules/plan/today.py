"""What the cluster's nodes say: its bill, its region and its zones."""

import re
from collections import Counter
from collections.abc import Iterator

from moorage.apis import labels as label
from moorage.apis.core import PodSpec
from moorage.apis.selectors import NodeSelectorTerm
from moorage.errors import MoorageError
from moorage.rules.catalog import Catalog
from moorage.rules.plan.answer import FleetEntry
from moorage.rules.scheduling.matching import required_terms
from moorage.rules.spot.facts import NodeFacts
from moorage.rules.state import ClusterState
from moorage.rules.wording import count, some_of

_CONTROL_PLANE = ("node-role.kubernetes.io/control-plane", "node-role.kubernetes.io/master")


def without_control_plane(state: ClusterState) -> ClusterState:
    """Return a fork without the control plane's dedicated nodes and their pods."""
    workers = state.fork()
    for name, node in state.nodes.items():
        if any(taint.key in _CONTROL_PLANE for taint in node.spec.taints):
            for pod in state.pods_on(name):
                workers.remove_pod(pod.key)
            workers.remove_node(name)
    return workers


def entry_of(facts: NodeFacts, nodes: int) -> FleetEntry:
    return FleetEntry(
        instance_type=facts.pool.instance_type,
        zone=facts.pool.zone,
        capacity_type=facts.capacity_type,
        count=nodes,
        hourly_price=None if facts.price is None else float(facts.price),
        price_estimated=facts.price_estimated,
        frequency=facts.frequency if facts.spot and facts.frequency_known else None,
    )


def current_fleet(state: ClusterState) -> list[FleetEntry]:
    alike = Counter(entry_of(facts, 0) for facts in state.facts.values())
    entries = (entry.model_copy(update={"count": nodes}) for entry, nodes in alike.items())
    return sorted(
        entries, key=lambda e: (e.capacity_type, e.instance_type, e.zone, e.hourly_price or 0)
    )


def unpriced_nodes(state: ClusterState) -> Iterator[str]:
    """Yield a note for each kind of node whose price is unknown."""
    unpriced: dict[tuple[str, str], list[str]] = {}
    for name, facts in sorted(state.facts.items()):
        if facts.price is None:
            unpriced.setdefault((facts.capacity_type, facts.pool.instance_type), []).append(name)
    for (capacity_type, instance_type), names in unpriced.items():
        cause = f"the catalog has no {capacity_type} price for {instance_type}"
        if not instance_type:
            cause = f"{count(len(names), 'node')} without the label {label.INSTANCE_TYPE}"
        yield f"today's bill is unknown: {cause} ({some_of(names)})"


def regions_of(state: ClusterState) -> list[str]:
    """Return the nodes' regions, the one with the most nodes first."""
    named = Counter(sorted(node.labels.get(label.REGION, "") for node in state.nodes.values()))
    return [region.lower() for region, _ in named.most_common() if region]


def check_region(region: str, catalog: Catalog) -> str:
    """Return the region, or without one the catalog's only region. Raises if there is no such."""
    known = sorted(catalog.regions)
    if not catalog.rows:
        raise MoorageError("there is no catalog; name files with --catalog, or import one")
    if not region and len(known) > 1:
        raise MoorageError(f"name a region with --region; the catalog has {some_of(known, 40)}")
    if region and known and region not in known:
        raise MoorageError(f"the catalog has no region {region}; it has {some_of(known, 40)}")
    return region or next(iter(known), "")


def known_zones(region: str, catalog: Catalog, state: ClusterState) -> tuple[str, ...]:
    """Return the nodes' zones, else the server's, else the catalog's."""
    own = (node.labels for node in state.nodes.values())
    in_use = {e.get(label.ZONE, "") for e in own if e.get(label.REGION, region).lower() == region}
    listed = {place.zone for place in catalog.rows if place.region == region}
    return tuple(sorted(in_use - {""} or state.zones or listed - {""}))


def usual_zones(region: str) -> tuple[str, ...]:
    """Return the zones that a region with such a name usually has."""
    if re.fullmatch(r"[a-z]+(-[a-z]+)+-\d+", region):
        return tuple(f"{region}{letter}" for letter in "abc")
    # Google's regions have a dash in their names, and some have no zone a. Azure's have no dash.
    endings = "bc" if "-" in region else "123" if region else "abc"
    return tuple(f"{region or 'zone'}-{each}" for each in endings)


def is_of_control_plane(spec: PodSpec) -> bool:
    """Return whether the pod may run only on the control plane's nodes."""

    def requires_it(term: NodeSelectorTerm) -> bool:
        own = (each for each in term.match_expressions if each.key in _CONTROL_PLANE)
        return any(each.operator in ("In", "Exists") for each in own)

    terms = required_terms(spec)
    by_selector = not spec.node_selector.keys().isdisjoint(_CONTROL_PLANE)
    return by_selector or (bool(terms) and all(map(requires_it, terms)))
