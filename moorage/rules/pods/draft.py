"""Collects the webhook's edits to a pod. They never weaken or overwrite the pod's own fields."""

from collections.abc import Mapping, Sequence
from decimal import Decimal
from functools import cached_property, lru_cache
from typing import Literal, NamedTuple

from moorage.apis.base import Json, Key, Kind, Model, Resource
from moorage.apis.core import Pod, PodSpec
from moorage.apis.selectors import (
    PREFERRED,
    REQUIRED,
    NodeSelectorTerm,
    PodAffinityTerm,
    PreferredNodeTerm,
    Requirement,
    Toleration,
)
from moorage.rules.requests import pod_requests
from moorage.rules.scheduling.matching import one_of, required_terms, satisfiable

Path = tuple[str | int, ...]

_NODE_AFFINITY = ("spec", "affinity", "nodeAffinity")
_TERMS = (*_NODE_AFFINITY, REQUIRED, "nodeSelectorTerms")
_OWN = "the pod's own"


class Edit(NamedTuple):
    action: Literal["set", "append", "remove"]
    path: Path
    value: object = None


class AdmissionDenied(Exception):
    """Rejects a pod. `reread` lists objects to fetch again in case the cache was stale."""

    def __init__(
        self,
        rule: str,
        message: str,
        *,
        reread: Sequence[tuple[Kind[Resource], Key]] = (),
        is_missing: bool = False,
    ) -> None:
        super().__init__(message)
        self.rule = rule
        self.reread = reread
        # Whether the pod names an object that may yet be created.
        self.is_missing = is_missing


class Draft:
    """A pod being mutated. Methods skip what the pod has already, so reinvocation is a no-op.

    A `source` names the object that requires the change, such as "ResourceFlavor gpu".
    """

    def __init__(self, pod: Pod, namespace: str) -> None:
        self.pod = pod
        self.namespace = namespace
        self.edits: list[Edit] = []
        self.warnings: list[str] = []
        # Objects that the cache lacks, and that could change the edits if they exist.
        self.unknown: list[tuple[Kind[Resource], Key]] = []
        # What each rule did and why, by rule. The text must not change on reinvocation.
        self.notes: dict[str, str] = {}
        self.node_selector = dict(pod.spec.node_selector)
        self.tolerations = pod.spec.tolerations
        self.terms = required_terms(pod.spec)
        self._preferred = pod.spec.affinity.node_affinity.preferred
        self._selector_sources: dict[str, str] = {}
        self._affinity_sources = [f"{_OWN} node affinity"] if self.terms else []

    @cached_property
    def requests(self) -> dict[str, Decimal]:
        return pod_requests(self.pod.spec)

    def resize(self, path: Path, amounts: Mapping[str, str], resized: PodSpec) -> None:
        """Set quantities under `path`. `resized` is the pod spec with that change applied."""
        self.edits += [Edit("set", (*path, name), amount) for name, amount in amounts.items()]
        self.requests = pod_requests(resized)

    def label(self, key: str, value: str) -> None:
        if self.pod.labels.get(key) != value:
            self.edits.append(Edit("set", ("metadata", "labels", key), value))

    def annotate(self, key: str, value: str) -> None:
        if self.pod.annotations.get(key) != value:
            self.edits.append(Edit("set", ("metadata", "annotations", key), value))

    def tolerate(self, toleration: Toleration) -> None:
        # Filter by key first, because comparing whole models took a fifth of an admission's time.
        if toleration not in [each for each in self.tolerations if each.key == toleration.key]:
            self.tolerations += (toleration,)
            self.edits.append(Edit("append", ("spec", "tolerations"), as_json(toleration)))

    def select(self, key: str, value: str, source: str) -> None:
        if self.node_selector.get(key) != value:
            self._refuse_contradiction(one_of(key, value), f"{source} needs {key}={value}")
            self.node_selector[key] = value
            self.edits.append(Edit("set", ("spec", "nodeSelector", key), value))
        self._selector_sources.setdefault(key, source)

    def require(self, requirement: Requirement, source: str) -> None:
        """Add a requirement to every term of the required node affinity, as terms are ORed."""
        self._refuse_contradiction(requirement, f"{source} needs {requirement}")
        narrowed = tuple(_extended(term, requirement) for term in self.terms)
        terms = narrowed or (NodeSelectorTerm(match_expressions=(requirement,)),)
        if terms != self.terms:
            self._affinity_sources.append(source)
        self.replace_terms(terms)

    def replace_terms(self, terms: tuple[NodeSelectorTerm, ...]) -> None:
        if terms != self.terms:
            self.terms = terms
            self.edits.append(Edit("set", _TERMS, [as_json(term) for term in terms]))

    def gate(self, name: str) -> None:
        if all(each.name != name for each in self.pod.spec.scheduling_gates):
            self.edits.append(Edit("append", ("spec", "schedulingGates"), {"name": name}))

    def prefer(self, term: PreferredNodeTerm) -> None:
        if term not in self._preferred:
            self._preferred += (term,)
            self.edits.append(Edit("append", (*_NODE_AFFINITY, PREFERRED), as_json(term)))

    def join(self, term: PodAffinityTerm) -> None:
        path = ("spec", "affinity", "podAffinity", REQUIRED)
        self.edits.append(Edit("append", path, _dump(term)))

    def avoid(self, term: PodAffinityTerm) -> None:
        if term not in self.pod.spec.affinity.pod_anti_affinity.required:
            path = ("spec", "affinity", "podAntiAffinity", REQUIRED)
            self.edits.append(Edit("append", path, _dump(term)))

    def withdraw(self, key: str, toleration: Toleration, preference: PreferredNodeTerm) -> None:
        """Remove the selector, toleration and preference that an earlier invocation added."""
        if self.node_selector.pop(key, None) is not None:
            self.edits.append(Edit("remove", ("spec", "nodeSelector", key)))
        if toleration in self.tolerations:
            index = self.tolerations.index(toleration)
            self.tolerations = self.tolerations[:index] + self.tolerations[index + 1 :]
            self.edits.append(Edit("remove", ("spec", "tolerations", index)))
        if preference in self._preferred:
            index = self._preferred.index(preference)
            self._preferred = self._preferred[:index] + self._preferred[index + 1 :]
            self.edits.append(Edit("remove", (*_NODE_AFFINITY, PREFERRED, index)))

    def contradiction(self, requirement: Requirement, *, ignore_selector: bool = False) -> str:
        """Describe the selector or affinity that conflicts with `requirement`, if any does."""
        key = requirement.key
        wanted = [requirement]
        if key in self.node_selector and not ignore_selector:
            wanted.append(one_of(key, self.node_selector[key]))
            if not satisfiable(wanted):
                source = self._selector_sources.get(key, f"{_OWN} node selector")
                return f"{source} needs {key}={self.node_selector[key]}"
        by_term = [[e for e in term.match_expressions if e.key == key] for term in self.terms]
        if not by_term or any(satisfiable([*wanted, *each]) for each in by_term):
            return ""
        needs = " or ".join(" and ".join(map(str, each)) for each in by_term)
        return f"{' with '.join(self._affinity_sources)} needs {needs}"

    def selected_by_rule(self, key: str) -> bool:
        return key in self._selector_sources

    def _refuse_contradiction(self, requirement: Requirement, wanted: str) -> None:
        if conflict := self.contradiction(requirement):
            raise AdmissionDenied("contradiction", f"{wanted}, but {conflict}")


def _extended(term: NodeSelectorTerm, addition: Requirement) -> NodeSelectorTerm:
    # An empty term matches no node, so adding to it would widen the pod's affinity.
    if not (term.match_expressions or term.match_fields) or addition in term.match_expressions:
        return term
    return term.model_copy(update={"match_expressions": (*term.match_expressions, addition)})


def _dump(model: Model) -> Json:
    return model.model_dump(mode="json", exclude_defaults=True)


# Cached, as the same few tolerations and terms go into every pod. Do not mutate the result.
as_json = lru_cache(maxsize=1024)(_dump)
