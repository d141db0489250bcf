"""The namespace and the CRDs. A CRD that is someone else's is never written."""

import asyncio
import time
from collections.abc import Collection, Sequence
from typing import NamedTuple, get_args

from moorage.apis.base import Feature, Json, Key, key_of
from moorage.apis.core import NAMESPACE
from moorage.apis.extensions import CRD, Crd
from moorage.apis.flavor import RESOURCE_FLAVOR
from moorage.apis.labels import MANAGED_BY, MANAGER
from moorage.cluster.client import Client
from moorage.cluster.errors import NotFound
from moorage.errors import MoorageError
from moorage_app.manifests import MANIFESTS, read_objects

FEATURES: tuple[Feature, ...] = get_args(Feature)
_SERVED_WITHIN_SECONDS = 60
_POLL_SECONDS = 0.1


class Selection(NamedTuple):
    """What an install puts in, and a sentence for each thing that it leaves out."""

    features: tuple[Feature, ...]
    crds: tuple[Json, ...]
    notes: tuple[str, ...]


def shipped_crds(feature: Feature) -> list[Json]:
    files = sorted((MANIFESTS / "crds" / feature).glob("*.yaml"))
    return [each for file in files for each in read_objects(file) if each["kind"] == CRD.name]


def select(wanted: Collection[Feature], foreign: Collection[str]) -> Selection:
    """`foreign` names the CRDs that are someone else's."""
    features: list[Feature] = []
    crds: list[Json] = []
    notes: list[str] = []
    for feature in (each for each in FEATURES if each in wanted):
        shipped = {key_of(crd).name: crd for crd in shipped_crds(feature)}
        needed = [*shipped, RESOURCE_FLAVOR.crd_name] if feature == "queues" else shipped
        taken = [name for name in needed if name in foreign]
        # The kinds of `pods` stand alone, so beside a current Kueue the topologies still work.
        if taken and feature != "pods":
            notes.append(f"left out the feature {feature}: {_not_ours(taken)}")
            continue
        if taken:
            notes.append(f"left out a part of the feature {feature}: {_not_ours(taken)}")
        features.append(feature)
        crds += (crd for name, crd in shipped.items() if name not in taken)
    return Selection(tuple(features), tuple(crds), tuple(notes))


def _not_ours(names: Sequence[str]) -> str:
    return f"someone else installed {', '.join(names)} (no label {MANAGED_BY}={MANAGER})"


async def stored_crds(client: Client) -> list[Crd]:
    """The cluster's CRDs that have the name of one of ours, whoever installed them."""
    keys = [key_of(crd) for feature in FEATURES for crd in shipped_crds(feature)]
    found = [await client.get(CRD, key) for key in keys]
    return [Crd.model_validate(each) for each in found if each is not None]


async def select_for(client: Client, wanted: Collection[Feature]) -> Selection:
    return select(wanted, {crd.name for crd in await stored_crds(client) if not crd.ours})


async def install_crds(
    client: Client, namespace: str, wanted: Collection[Feature] = FEATURES
) -> Selection:
    """Returns once the kinds are served. A namespace that exists is left as it is."""
    selection = await select_for(client, wanted)
    if await client.get(NAMESPACE, Key("", namespace)) is None:
        manifest = NAMESPACE.stub(Key("", namespace))
        manifest["metadata"]["labels"] = {MANAGED_BY: MANAGER}
        await client.apply(NAMESPACE, manifest)
    for crd in selection.crds:
        await client.apply(CRD, crd)
    deadline = time.monotonic() + _SERVED_WITHIN_SECONDS
    for crd in selection.crds:
        while not await _is_served(client, crd):
            if time.monotonic() > deadline:
                name = key_of(crd).name
                raise MoorageError(f"{name} is not served yet; see `kubectl describe crd {name}`")
            await asyncio.sleep(_POLL_SECONDS)
    return selection


async def _is_served(client: Client, crd: Json) -> bool:
    """By discovery, which trails the CRD's own condition and is what kubectl goes by."""
    spec = crd["spec"]
    try:
        served = await client.call("GET", f"/apis/{spec['group']}/{spec['versions'][0]['name']}")
    except NotFound:
        return False
    return any(each["name"] == spec["names"]["plural"] for each in served["resources"])
