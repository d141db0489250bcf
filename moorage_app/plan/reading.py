"""Gathers a plan's inputs from a cluster, from files, or from both."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from moorage.apis import labels as label
from moorage.apis.apps import DAEMON_SET, Replicated
from moorage.apis.base import Json, Key, M, ObjectMeta
from moorage.apis.batch import JOB
from moorage.apis.core import (
    EVENT,
    NODE,
    POD,
    ClaimSpec,
    PersistentVolume,
    PersistentVolumeClaim,
)
from moorage.apis.jobset import JOB_SET
from moorage.apis.kueue import CLUSTER_QUEUE, LOCAL_QUEUE, WORKLOAD
from moorage.apis.spot import SpotWorkload
from moorage.apis.spot_policy import SpotPolicy
from moorage.cluster.client import Client
from moorage.rules.catalog import Catalog
from moorage.rules.catalog.files import combine, currency_of_files
from moorage.rules.catalog.rows import ParsedFile
from moorage.rules.catalog.stored import HEAD
from moorage.rules.explain.subjects import POD_MAKERS
from moorage.rules.plan.offerings import Choices
from moorage.rules.plan.planner import Inputs
from moorage.rules.plan.replicas import daemons_in, replicas_in
from moorage.rules.plan.today import (
    check_region,
    is_of_control_plane,
    known_zones,
    regions_of,
    usual_zones,
    without_control_plane,
)
from moorage.rules.policy.index import PolicyIndex
from moorage.rules.state import ClusterState
from moorage.rules.wording import count, some_of
from moorage_app.explain.files import Document
from moorage_app.explain.reading import ClusterSnapshot
from moorage_app.plan.documents import left_out, sorted_out

_UNUSED = (EVENT, JOB, JOB_SET, WORKLOAD, CLUSTER_QUEUE, LOCAL_QUEUE)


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
    manifests, stored = sorted_out(request.documents, request.only or "default")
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
    notes = [*reading.gaps(), *left_out(manifests), *_assume_volumes(state)]
    if len(regions) > 1:
        notes.append(f"the nodes are in {some_of(regions)}, and the plan is for {region} alone")
    world = reading.world().with_state(state)
    owners = replicas_in(world, list(state.pods), manifests.subjects.values())
    owners = [each for each in owners if request.only in ("", each.key.namespace)]
    if aside := [each for each in owners if is_of_control_plane(each.sample.spec)]:
        notes.append(
            f"left out, as they run on the control plane: {some_of(list(map(str, aside)))}"
        )
    if others := {each.architecture for each in state.facts.values()} - {
        "",
        *request.choices.architectures,
    }:
        notes.append(f"some of today's nodes are {some_of(sorted(others))}; --arch allows that")
    zones = request.choices.zones or known_zones(region, catalog, state)
    if foreign := [each for each in request.choices.zones if not each.startswith(region)]:
        notes.append(f"{some_of(foreign)} may not be in {region}, whose prices are used")
    return Inputs(
        today=state,
        owners=[each for each in owners if each not in aside],
        daemons=daemons_in(world, list(state.pods), map(Replicated.model_validate, daemon_sets)),
        choices=replace(
            request.choices,
            region=region,
            zones=zones or usual_zones(region),
            zones_assumed=not zones,
        ),
        now=world.now,
        currency=catalog.currency,
        notes=notes,
        is_whole_cluster=not request.only,
    )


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
    claims, assumed = dict(state.claims), dict[Key, PersistentVolume]()
    for pod in state.pods:
        node = state.nodes.get(pod.node_name)
        if node is None or label.ZONE not in node.labels:
            continue
        for name in (Key(pod.namespace, each) for each in pod.claims):
            unread = PersistentVolumeClaim(spec=ClaimSpec(volume_name=str(name)))
            key = Key("", claims.setdefault(name, unread).spec.volume_name)
            if key.name and key not in state.volumes:
                zone = {label.ZONE: node.labels[label.ZONE]}
                assumed[key] = PersistentVolume(metadata=ObjectMeta(name=key.name, labels=zone))
    state.claims, state.volumes = claims, {**state.volumes, **assumed}
    if assumed:
        yield f"{count(len(assumed), 'volume')} could not be read, so their pods keep their zones"
