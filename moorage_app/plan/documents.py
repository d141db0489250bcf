"""Sorts the objects of a plan's files, which may be manifests or a dump of a cluster."""

import re
from collections.abc import Iterator, Sequence
from typing import Any, TypeVar

from pydantic import ValidationError

from moorage.apis.apps import DAEMON_SET
from moorage.apis.autoscaling import AUTOSCALER
from moorage.apis.base import Json, Key, Kind, Resource
from moorage.apis.batch import JOB, Job
from moorage.apis.core import (
    POD,
    VOLUME,
    VOLUME_CLAIM,
)
from moorage.errors import MoorageError
from moorage.rules.explain.subjects import CRON_JOB
from moorage.rules.validation import describe, model_errors
from moorage.rules.wording import some_of
from moorage_app.explain.files import Document, as_json
from moorage_app.explain.manifests import Manifests, sort_out

R = TypeVar("R", bound=Resource)

_MAKES_NO_POD = re.compile(r"v1 (?!ReplicationController)|policy/|[a-z.]+\.k8s\.io/")
# `explain` has no use for these. A Pod is among them if it was saved from a cluster.
_AS_STORED: dict[tuple[str, str], Kind[Any]] = {
    (kind.api_version, kind.name): kind for kind in (POD, DAEMON_SET, VOLUME, VOLUME_CLAIM)
}


def sorted_out(documents: Sequence[Document], namespace: str) -> tuple[Manifests, list[Json]]:
    """Return the manifests, and apart from them the objects of the kinds in _AS_STORED."""
    others, stored, least_replicas = [], [], {}
    for source, raw in documents:
        body = as_json(raw)
        kind = _AS_STORED.get((body["apiVersion"], body["kind"]))
        if kind and (kind is not POD or _validated(source, POD, body).status.phase):
            _validated(source, kind, body)
            scope = body["metadata"].get("namespace", namespace) if kind.namespaced else ""
            stored.append(body | {"metadata": body["metadata"] | {"namespace": scope}})
        elif body["kind"] == AUTOSCALER.name:
            scaler = _validated(source, AUTOSCALER, body)
            target = scaler.spec.scale_target_ref
            key = Key(scaler.namespace or namespace, target.name)
            least_replicas[target.kind, key] = scaler.spec.min_replicas
        elif not _is_idle(source, body):
            others.append(Document(source, raw))
    manifests = sort_out(others, namespace)
    for identity in least_replicas.keys() & manifests.subjects.keys() & manifests.objects.keys():
        spec = manifests.objects[identity]["spec"]
        # An autoscaler leaves a workload with no replicas alone.
        spec["replicas"] = spec.get("replicas", 1) and max(
            spec.get("replicas", 1), least_replicas[identity]
        )
    for identity in _running_cron_jobs(others, stored):
        manifests.subjects.pop(identity, None)
    return manifests, stored


def _running_cron_jobs(
    documents: Sequence[Document], stored: Sequence[Json]
) -> Iterator[tuple[str, Key]]:
    """Yield the CronJobs whose run is counted already, by the pods that it has now."""
    pods = (Resource.model_validate(each) for each in stored if each["kind"] == POD.name)
    with_pods = {
        Key(p.namespace, p.metadata.controller.name) for p in pods if p.metadata.controller
    }
    for source, body in documents:
        if body["kind"] == JOB.name:
            job = _validated(source, JOB, as_json(body))
            if job.key in with_pods and (maker := job.metadata.controller):
                yield maker.kind, Key(job.namespace, maker.name)


def _is_idle(source: str, body: Json) -> bool:
    """Return whether it is a Job that has ended, a suspended CronJob, or a chart's test."""
    if body["kind"] == CRON_JOB.name:
        return isinstance(spec := body.get("spec"), dict) and spec.get("suspend") is True
    if body["kind"] not in (JOB.name, POD.name):
        return False
    parsed = _validated(source, JOB if body["kind"] == JOB.name else _AS_STORED["v1", "Pod"], body)
    return (isinstance(parsed, Job) and bool(parsed.outcome)) or parsed.annotations.get(
        "helm.sh/hook", ""
    ).startswith("test")


def _validated(source: str, kind: Kind[R], body: Json) -> R:
    try:
        parsed = kind.model.model_validate(body)
    except ValidationError as error:
        raise MoorageError(
            f"{source}: a {kind.name} is invalid: {describe(model_errors(error))}"
        ) from None
    if not (parsed.name or body.get("metadata", {}).get("generateName")):
        raise MoorageError(f"{source}: a {kind.name} has no metadata.name")
    return parsed


def left_out(manifests: Manifests) -> Iterator[str]:
    """Name the kinds that may make pods in ways unknown to the plan, such as an operator's."""
    if kinds := sorted(name for name in manifests.unused if not _MAKES_NO_POD.match(name)):
        yield f"no pods are counted for these kinds: {some_of(kinds, 10)}"
