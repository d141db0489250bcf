"""Gathers a plan's inputs from a cluster, from files, or from both."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from pydantic import ValidationError

from moorage.apis import labels as label
from moorage.apis.apps import DAEMON_SET, Replicated
from moorage.apis.autoscaling import AUTOSCALER
from moorage.apis.base import Json, Key, Kind, M, ObjectMeta, Resource
from moorage.apis.batch import JOB
from moorage.apis.core import EVENT, NODE, POD, VOLUME, VOLUME_CLAIM, PersistentVolume
from moorage.apis.jobset import JOB_SET
from moorage.apis.kueue import CLUSTER_QUEUE, LOCAL_QUEUE, WORKLOAD
from moorage.apis.spot import SpotWorkload
from moorage.apis.spot_policy import SpotPolicy
from moorage.cluster.client import Client
from moorage.errors import MoorageError
from moorage.rules.catalog import Catalog
from moorage.rules.catalog.files import combine, currency_of_files
from moorage.rules.catalog.rows import ParsedFile
from moorage.rules.catalog.stored import HEAD
from moorage.rules.explain.subjects import POD_MAKERS
from moorage.rules.plan.offerings import Choices
from moorage.rules.plan.planner import Inputs
from moorage.rules.plan.replicas import daemons_in, replicas_in
from moorage.rules.plan.today import check_region, regions_of, without_control_plane, zones_in
from moorage.rules.policy.index import PolicyIndex
from moorage.rules.state import ClusterState
from moorage.rules.validation import describe, model_errors
from moorage.rules.wording import count, some_of
from moorage_app.explain.files import Document, as_json
from moorage_app.explain.manifests import Manifests, sort_out
from moorage_app.explain.reading import ClusterSnapshot

R = TypeVar("R", bound=Resource)

_MAKES_NO_POD = re.compile(r"v1 (?!ReplicationController)|policy/|[a-z.]+\.k8s\.io/")
_UNUSED = (EVENT, JOB, JOB_SET, WORKLOAD, CLUSTER_QUEUE, LOCAL_QUEUE)
# `explain` has no use for these. A Pod is among them if it was saved from a cluster.
_AS_STORED: dict[tuple[str, str], Kind[Any]] = {
    (kind.api_version, kind.name): kind for kind in (POD, DAEMON_SET, VOLUME, VOLUME_CLAIM)
}


@dataclass(frozen=True, kw_only=True)
class Request:
    """The command's flags. The region and the zones in `choices` may still be empty."""

    documents: Sequence[Document]
    catalogs: Sequence[ParsedFile]
    # It covers the pods that no other policy does.
    policy: SpotPolicy | None
    choices: Choices
    default_frequency: int | None
    # Moorage's own namespace, and the only one to plan for, if there is one.
    home: str
    only: str

    @property
    def has_pods(self) -> bool:
        makers = {kind.name for kind in POD_MAKERS}
        return any(each.body["kind"] in makers for each in self.documents)

    @property
    def needs_cluster(self) -> bool:
        heads = (
            each.body.get("metadata") for each in self.documents if each.body["kind"] == "ConfigMap"
        )
        has_catalog = self.catalogs or any(
            isinstance(m, dict) and m.get("name") == HEAD for m in heads
        )
        return not (self.has_pods and has_catalog)


async def read_cluster(client: Client, request: Request) -> Inputs:
    """Read the cluster. If the files have pods, only its catalog is used."""
    reading = await ClusterSnapshot.of(
        client, request.home, leaving_out=_UNUSED, as_if_installed=True
    )
    if request.has_pods:
        return await read_files(request, reading.syncer.catalog.current)
    reading.snapshot.require(NODE, POD)
    daemon_sets = [*await client.list(DAEMON_SET)]
    return _inputs(reading, request, reading.syncer.catalog.current, daemon_sets)


async def read_files(request: Request, stored: Catalog | None = None) -> Inputs:
    reading = ClusterSnapshot.empty(request.home)
    return _inputs(reading, request, stored or Catalog(), [])


def _inputs(
    reading: ClusterSnapshot, request: Request, catalog: Catalog, daemon_sets: list[Json]
) -> Inputs:
    manifests, stored = _sorted_out(request.documents, request.only or "default")
    reading.lay_over(manifests, stored)
    daemon_sets += (each for each in stored if each["kind"] == DAEMON_SET.name)
    state = without_control_plane(reading.syncer.state)
    regions = regions_of(state)
    region = request.choices.region or next(iter(regions), "")
    if request.catalogs:
        catalog = Catalog(
            combine(request.catalogs, region), currency=currency_of_files(request.catalogs)
        )
    elif reading.syncer.catalog.current.rows:
        catalog = reading.syncer.catalog.current
    region = check_region(region, catalog)
    if request.default_frequency is not None:
        state.default_frequency = request.default_frequency
    state.set_catalog(catalog)
    state.policies = _as_if_enforced(state.policies, request.policy)
    # An autoscaler would buy the same nodes, and a pause would end.
    state.autoscaled, state.paused, state.node_pools = False, False, {}
    notes = [*reading.gaps(), *_left_out(manifests), *_assume_volumes(state)]
    if len(regions) > 1:
        notes.append(f"the nodes are in {some_of(regions)}, and the plan is for {region} alone")
    world = reading.world().with_state(state)
    owners = replicas_in(world, list(state.pods), manifests.subjects.values())
    zones = request.choices.zones or tuple(zones_in(region, catalog, state))
    return Inputs(
        today=state,
        owners=[each for each in owners if request.only in ("", each.key.namespace)],
        daemons=daemons_in(world, list(state.pods), map(Replicated.model_validate, daemon_sets)),
        choices=replace(request.choices, region=region, zones=zones),
        now=world.now,
        currency=catalog.currency,
        notes=notes,
        is_whole_cluster=not request.only,
    )


def _sorted_out(documents: Sequence[Document], namespace: str) -> tuple[Manifests, list[Json]]:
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
        elif not (body["kind"] == JOB.name and _validated(source, JOB, body).outcome):
            others.append(Document(source, raw))
    manifests = sort_out(others, namespace)
    # Charts leave `replicas` out where an autoscaler sets it.
    for identity in least_replicas.keys() & manifests.objects.keys():
        manifests.objects[identity].get("spec", {}).setdefault("replicas", least_replicas[identity])
    return manifests, stored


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


def _as_if_enforced(policies: PolicyIndex, default: SpotPolicy | None) -> PolicyIndex:
    """Turn Observe into Enforce, since a plan says what the rules would cost."""
    edited: list[SpotWorkload | SpotPolicy] = [default] if default else []
    for source in policies.spot_policies.sources.values():
        edited.append(source.model_copy(update={"spec": _enforced(source.spec)}))
    for workload in policies.workloads.values():
        components = {name: _enforced(each) for name, each in workload.spec.components.items()}
        spec = _enforced(workload.spec).model_copy(update={"components": components})
        edited += [workload.model_copy(update={"spec": spec})] * (
            workload.key not in policies.invalid
        )
    return policies.with_workload(*edited)


def _enforced(spec: M) -> M:
    return spec.model_copy(update={"mode": "Enforce"}) if vars(spec)["mode"] == "Observe" else spec


def _assume_volumes(state: ClusterState) -> Iterator[str]:
    """Put each volume that could not be read into its pod's zone. The role `view` sees none."""
    assumed: dict[Key, PersistentVolume] = {}
    for pod in state.pods:
        node = state.nodes.get(pod.node_name)
        for claim in filter(None, (state.claims.get(Key(pod.namespace, n)) for n in pod.claims)):
            key = Key("", claim.spec.volume_name)
            if key.name and key not in state.volumes and node and label.ZONE in node.labels:
                zone = {label.ZONE: node.labels[label.ZONE]}
                assumed[key] = PersistentVolume(metadata=ObjectMeta(name=key.name, labels=zone))
    state.volumes = {**state.volumes, **assumed}
    if assumed:
        yield f"{count(len(assumed), 'volume')} could not be read, so their pods keep their zones"


def _left_out(manifests: Manifests) -> Iterator[str]:
    """Name the kinds that may make pods in ways unknown to the plan, such as an operator's."""
    if kinds := sorted(name for name in manifests.unused if not _MAKES_NO_POD.match(name)):
        yield f"no pods are counted for these kinds: {some_of(kinds, 10)}"
