"""The node groups that a fleet needs, as pods select nodes by labels that only a group can give."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from moorage.apis.core import Node, PodSpec
from moorage.apis.selectors import Requirement, Taint
from moorage.rules.explain.new_nodes import lasting_taints
from moorage.rules.plan.machines import is_group_label
from moorage.rules.scheduling.matching import (
    one_of,
    required_terms,
    requirement_holds,
    selected_keys,
    untolerated,
)
from moorage.rules.state import ClusterState


class NodeGroup(NamedTuple):
    labels: tuple[tuple[str, str], ...] = ()
    taints: tuple[Taint, ...] = ()


def groups_for(specs: Sequence[PodSpec], today: ClusterState) -> list[NodeGroup]:
    """Return a plain group, and one for each pod that the groups before it do not suit.

    That is one of today's groups, with its taints, or else one with the labels that it selects.
    """
    keys = {key for spec in specs for key in selected_keys(spec)}
    keys = {key for key in keys if is_group_label(key, today.capacity_label)}
    existing = dict.fromkeys(
        _group_of(today.nodes[name], keys, today) for name in sorted(today.nodes)
    )
    groups = [NodeGroup()]
    for spec in specs:
        terms = list(_terms(spec, keys))
        if not any(_suits(each, terms, spec) for each in groups):
            suitable = (
                each
                for each in (*existing, *map(_with_labels_for, terms))
                if _suits(each, terms, spec)
            )
            groups += filter(None, [next(suitable, None)])
    return groups


def shared_labels(specs: Sequence[PodSpec], today: ClusterState) -> dict[str, str]:
    """Return the labels that all of today's nodes have and only DaemonSets may select by."""
    nodes = [node.labels.items() for node in today.nodes.values()]
    selected = {key for spec in specs for key in selected_keys(spec)}
    return {
        key: value
        for key, value in (set(nodes[0]).intersection(*nodes) if nodes else ())
        if key not in selected and is_group_label(key, today.capacity_label)
    }


def _group_of(node: Node, keys: set[str], today: ClusterState) -> NodeGroup:
    labels = sorted(each for each in node.labels.items() if each[0] in keys)
    # The taints that mark spot nodes say nothing about the group's purpose.
    taints = untolerated(lasting_taints(node, today), today.tolerations)
    return NodeGroup(tuple(labels), tuple(taints))


def _terms(spec: PodSpec, keys: set[str]) -> Iterator[list[Requirement]]:
    selector = [one_of(key, value) for key, value in spec.node_selector.items()]
    for term in [each.match_expressions for each in required_terms(spec)] or [()]:
        yield [each for each in (*selector, *term) if each.key in keys]


def _suits(group: NodeGroup, terms: Iterable[list[Requirement]], spec: PodSpec) -> bool:
    labels = dict(group.labels)
    selects = any(all(requirement_holds(each, labels) for each in term) for term in terms)
    return selects and not untolerated(group.taints, spec.tolerations)


def _with_labels_for(term: list[Requirement]) -> NodeGroup:
    labels = {each.key: "true" for each in term if each.operator == "Exists"}
    labels |= {r.key: r.values[0] for r in reversed(term) if r.operator == "In" and r.values}
    return NodeGroup(tuple(sorted(labels.items())))
