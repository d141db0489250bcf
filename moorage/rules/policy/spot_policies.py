"""Every SpotPolicy, by the pods that its selectors match."""

from collections import deque
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from typing import NamedTuple
from weakref import WeakValueDictionary

from moorage.apis.base import Key, Resource
from moorage.apis.selectors import LabelSelector
from moorage.apis.spot_policy import SpotPolicy
from moorage.rules.policy.component import Policy, policy_template
from moorage.rules.scheduling.matching import selects

_NOT_YET_CREATED = datetime.max.replace(tzinfo=UTC)
_OWNERS_KEPT = 8192
_NAMESPACES_KEPT = 8192


class _Candidate(NamedTuple):
    # The selector's matchLabels, which rule out most pods far quicker than `selects` does.
    pairs: frozenset[tuple[str, str]]
    selector: LabelSelector
    template: Policy


class SpotPolicyIndex:
    """Finds the SpotPolicies that select a pod, and makes their policies for its owner.

    It never changes. A changed SpotPolicy makes a new index, which takes over the other policies.
    """

    def __init__(
        self, sources: Mapping[str, SpotPolicy] = {}, earlier: "SpotPolicyIndex | None" = None
    ) -> None:
        # In order of precedence.
        self.sources = {each.name: each for each in sorted(sources.values(), key=_precedence)}
        self.templates: dict[str, Policy] = {
            name: earlier.templates[name]
            if earlier and earlier.sources.get(name) is source
            else policy_template(source)
            for name, source in self.sources.items()
        }
        self._candidates: dict[tuple[str, str], tuple[Resource, list[_Candidate]]] = {}
        # Policies are compared by identity, so one is found again for as long as it is held.
        self._owners: WeakValueDictionary[tuple[Policy, str, Key], Policy] = (
            earlier._owners if earlier else WeakValueDictionary()
        )
        self._recent = deque[Policy](maxlen=_OWNERS_KEPT)

    def matching(
        self, namespace: Resource, kind: str, labels: Mapping[str, str]
    ) -> Iterator[Policy]:
        """Yield the templates of the SpotPolicies that select such a pod, the winner first."""
        own = set(labels.items())
        for pairs, selector, template in self.candidates(namespace, kind):
            if pairs <= own and (not selector.match_expressions or selects(selector, labels)):
                yield template

    def candidates(self, namespace: Resource, kind: str) -> list[_Candidate]:
        known = self._candidates.get((namespace.name, kind))
        if known is None or known[0] is not namespace:
            if len(self._candidates) > _NAMESPACES_KEPT:
                self._candidates.clear()
            found = [
                _Candidate(frozenset(spec.selector.match_labels.items()), spec.selector, template)
                for name, template in self.templates.items()
                if kind in (spec := self.sources[name].spec).kinds
                and selects(spec.namespace_selector, namespace.labels)
            ]
            known = self._candidates[namespace.name, kind] = namespace, found
        return known[1]

    def for_owner(self, template: Policy, kind: str, key: Key) -> Policy:
        policy = self._owners.get((template, kind, key))
        if policy is None:
            policy = self._owners[template, kind, key] = template.for_owner(kind, key)
            self._recent.append(policy)
        return policy


def _precedence(source: SpotPolicy) -> tuple[int, datetime, str]:
    created = source.metadata.creation_timestamp or _NOT_YET_CREATED
    return -source.spec.priority, created, source.name
