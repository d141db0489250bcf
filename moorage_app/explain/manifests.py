"""Sorts a file's objects by what they are for, refusing those that the cluster would refuse."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from pydantic import ValidationError

from moorage.apis.apps import Replicated
from moorage.apis.base import Json, Key, Kind, Resource
from moorage.apis.core import CONFIG_MAP, NAMESPACE, NODE
from moorage.apis.custom_kinds import CUSTOM_KINDS
from moorage.apis.deckhouse import NODE_GROUP
from moorage.apis.flavor import KUEUE_FLAVORS, KUEUE_GROUP, RESOURCE_FLAVOR
from moorage.apis.infra import INFRA_SCHEDULER, MACHINE_SET_MANAGED
from moorage.apis.kueue import (
    CLUSTER_QUEUE,
    LOCAL_QUEUE,
    WORKLOAD,
    WORKLOAD_PRIORITY_CLASS,
    Workload,
)
from moorage.apis.pod_defaults import LIMIT_RANGE, PRIORITY_CLASS, RUNTIME_CLASS
from moorage.apis.spot import SPOT_WORKLOAD
from moorage.apis.spot_policy import SPOT_POLICY
from moorage.apis.topology import NODE_TOPOLOGY
from moorage.errors import MoorageError
from moorage.rules.explain.spelling import Schemas
from moorage.rules.explain.subjects import POD_MAKERS, Subject, subject_of
from moorage.rules.nodes.group_checks import check_group
from moorage.rules.nodes.infra import check_infra_scheduler
from moorage.rules.nodes.machine_sets import check_machine_set_managed
from moorage.rules.owners import top_controller
from moorage.rules.pods.flavor import validate_flavor
from moorage.rules.queues.demand import PodDefaults
from moorage.rules.queues.validation import check_cluster_queue, check_local_queue, check_workload
from moorage.rules.spot.validation import validate_spot_policy, validate_spot_workload
from moorage.rules.topology import validate_topology
from moorage.rules.validation import FieldError, describe, model_errors
from moorage_app.explain.files import Document, as_json


def _check_workload(workload: Workload) -> Iterable[FieldError]:
    # Give it a priority, as its PriorityClass may be in the cluster.
    spec = workload.spec.model_copy(update={"priority": 0})
    return check_workload(workload.model_copy(update={"spec": spec}), None, PodDefaults())


_CHECKS: dict[Kind[Any], Callable[[Any], Iterable[FieldError]]] = {
    SPOT_WORKLOAD: validate_spot_workload,
    SPOT_POLICY: validate_spot_policy,
    RESOURCE_FLAVOR: validate_flavor,
    NODE_TOPOLOGY: validate_topology,
    CLUSTER_QUEUE: lambda queue: check_cluster_queue(queue, None),
    LOCAL_QUEUE: lambda queue: check_local_queue(queue, None),
    WORKLOAD: _check_workload,
    WORKLOAD_PRIORITY_CLASS: lambda _: (),
    NODE_GROUP: check_group,
    INFRA_SCHEDULER: check_infra_scheduler,
    MACHINE_SET_MANAGED: check_machine_set_managed,
}
_SETTING = (NODE, NAMESPACE, CONFIG_MAP, LIMIT_RANGE, PRIORITY_CLASS, RUNTIME_CLASS)
_KINDS: dict[tuple[str, str], Kind[Resource]] = {
    (kind.api_version, kind.name): kind
    for kind in (*POD_MAKERS, *CUSTOM_KINDS, *KUEUE_FLAVORS, *_SETTING)
}
_ENVELOPE = ("apiVersion", "kind", "metadata", "status")


@dataclass
class Manifests:
    # To be laid over the cluster's objects.
    objects: dict[tuple[str, Key], Json] = field(default_factory=dict)
    subjects: dict[tuple[str, Key], Subject] = field(default_factory=dict)
    workloads: dict[Key, Workload] = field(default_factory=dict)
    unused: Counter[str] = field(default_factory=Counter)
    documents: Sequence[Document] = ()

    @property
    def api_versions(self) -> set[str]:
        """The apiVersions in the files that have a kind which Moorage reads."""
        stated = {each.body["apiVersion"] for each in self.documents}
        return stated.intersection(api_version for api_version, _ in _KINDS)

    def warnings(self, schemas: Schemas) -> Iterator[str]:
        """Yield what the files state that would have no effect."""
        for source, body in self.documents:
            name = _mapping_at(body, "metadata").get("name", "")
            subject = f"{source}: {body['kind']} {name}".strip()
            for warning in (*schemas.warnings(body, _KINDS), *_null_components(body)):
                yield f"{subject}: {warning}"

    def keep_replicas_of(self, controllers: Mapping[str, Mapping[Key, Replicated]]) -> None:
        """Where a manifest leaves `replicas` out, take the stored object's, as an apply would."""
        for (kind, key), raw in self.objects.items():
            stored = controllers.get(kind, {}).get(key)
            if stored and (kind, key) in self.subjects and "replicas" not in raw["spec"]:
                replicas = raw["spec"]["replicas"] = stored.spec.replicas
                self.subjects[kind, key] = replace(self.subjects[kind, key], replicas=replicas)


def sort_out(documents: Sequence[Document], namespace: str) -> Manifests:
    """Validate and sort the objects. `namespace` is the default, and a later duplicate wins."""
    manifests = Manifests(documents=documents)
    owners: dict[tuple[str, Key], tuple[str, Key]] = {}
    for number, (source, body) in enumerate(documents, 1):
        kind = _KINDS.get((body["apiVersion"], body["kind"]))
        if kind is None:
            _refuse_near_miss(source, body["apiVersion"], body["kind"])
            manifests.unused[f"{body['apiVersion']} {body['kind']}"] += 1
            continue
        raw, parsed = _read(source, kind, as_json(body), namespace, number)
        if isinstance(parsed, Workload):
            manifests.workloads[parsed.key] = parsed
            continue
        # A Rollout with a workloadRef takes its template from a Deployment.
        if kind in POD_MAKERS and "workloadRef" not in _mapping_at(raw, "spec"):
            manifests.subjects[kind.name, parsed.key] = _subject(source, kind, parsed)
            if owner := parsed.metadata.controller:
                top = top_controller(parsed.labels, owner) or (owner.kind, owner.name)
                owners[kind.name, parsed.key] = (top[0], Key(parsed.namespace, top[1]))
        # A Pod and a Job get their places from the plan.
        if kind.name not in ("Pod", "Job"):
            manifests.objects[kind.name, parsed.key] = raw
    # What `kubectl get all` saves holds a Deployment, its ReplicaSets and their pods.
    for owned in [each for each, maker in owners.items() if maker in manifests.subjects]:
        del manifests.subjects[owned]
        manifests.objects.pop(owned, None)
    return manifests


def _null_components(body: Json) -> Iterator[str]:
    if body["kind"] == SPOT_WORKLOAD.name:
        for name, component in _mapping_at(body, "spec", "components").items():
            if component is None:
                yield f"the component {name} has no value and is dropped; write `{name}: {{}}`"


def _mapping_at(value: Any, *path: str) -> Json:
    for step in path:
        value = value.get(step) if isinstance(value, dict) else None
    return value if isinstance(value, dict) else {}


def _refuse_near_miss(source: str, api_version: str, name: str) -> None:
    """Refuse a misspelling of a kind that Moorage reads. Kueue's other versions are real."""
    group = api_version.rpartition("/")[0].lower()
    for kind in _KINDS.values():
        if kind.name.lower() == name.lower() and kind.group == group != KUEUE_GROUP:
            meant = f"{kind.api_version} {kind.name}"
            raise MoorageError(f"{source}: there is no {api_version} {name}; write {meant}")


def _read(
    source: str, kind: Kind[Resource], body: Json, namespace: str, number: int
) -> tuple[Json, Resource]:
    metadata = body.get("metadata")
    if not isinstance(metadata, dict) or not (metadata.get("name") or metadata.get("generateName")):
        raise MoorageError(f"{source}: a {kind.name} has no metadata.name")
    name = metadata.get("name") or f"{metadata['generateName']}{number}"
    scope = (metadata.get("namespace") or namespace) if kind.namespaced else ""
    raw = body | {"metadata": metadata | {"name": name, "namespace": scope}}
    try:
        parsed = kind.model.model_validate(raw)
    except ValidationError as error:
        errors = list(model_errors(error))
    else:
        errors = list(_errors_in(kind, raw, parsed))
    if errors:
        raise MoorageError(f"{source}: {kind.name} {name} is invalid: {describe(errors)}")
    return raw, parsed


def _errors_in(kind: Kind[Resource], raw: Json, parsed: Resource) -> Iterator[FieldError]:
    if kind not in CUSTOM_KINDS:
        return
    # A Workload holds pod specs, of which the model has only a part.
    if kind is not WORKLOAD:
        stated = {name: value for name, value in raw.items() if name not in _ENVELOPE}
        yield from _unknown_fields(stated, parsed.model_dump(mode="json"), "")
    yield from _CHECKS[kind](parsed)


def _unknown_fields(stated: Any, read: Any, path: str) -> Iterator[FieldError]:
    """Yield an error for each unknown field, as kubectl does, or a typo would read as a default."""
    if isinstance(stated, dict) and isinstance(read, dict):
        for name, value in stated.items():
            if name in read:
                yield from _unknown_fields(value, read[name], f"{path}.{name}")
            else:
                yield FieldError(f"{path}.{name}".lstrip("."), "unknown field")
    elif isinstance(stated, list) and isinstance(read, list):
        for index, (value, known) in enumerate(zip(stated, read, strict=False)):
            yield from _unknown_fields(value, known, f"{path}[{index}]")


def _subject(source: str, kind: Kind[Resource], maker: Resource) -> Subject:
    subject = subject_of(kind.name, maker)
    invalid = f"{source}: {kind.name} {maker.name} is invalid"
    if not subject.pod.spec.containers:
        raise MoorageError(f"{invalid}: its pod has no containers")
    if subject.replicas < 0:
        raise MoorageError(f"{invalid}: it asks for {subject.replicas} pods")
    return subject
