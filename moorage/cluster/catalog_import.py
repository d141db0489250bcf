"""Reads and atomically replaces the stored catalog, for the `catalog` commands."""

import asyncio
import secrets
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import datetime

from moorage.apis.base import Json, Key, key_of
from moorage.apis.core import CONFIG_MAP, ConfigMap
from moorage.cluster.backoff import backoff_seconds
from moorage.cluster.client import Client
from moorage.cluster.errors import ApiError, Conflict, NotFound
from moorage.errors import MoorageError
from moorage.rules.catalog import Catalog
from moorage.rules.catalog.currency import common_currency
from moorage.rules.catalog.rows import CatalogError, Rows, merge
from moorage.rules.catalog.stored import CURRENCY, HEAD, ROLE, from_config_maps, to_config_maps

# Each conflict means that another import succeeded, so this many concurrent imports all finish.
_ATTEMPTS = 10


async def read_catalog(client: Client, namespace: str) -> Catalog:
    return _parse(await client.list(CONFIG_MAP, namespace), namespace)


async def import_rows(
    client: Client,
    namespace: str,
    rows: Rows,
    now: datetime,
    *,
    replace: bool = False,
    currency: str | None = None,
) -> Catalog:
    """Merge the rows into the stored catalog, or replace it, and return what is stored then."""
    for attempt in range(1, _ATTEMPTS + 1):
        before = await client.list(CONFIG_MAP, namespace)
        stored = Catalog() if replace else _parse(before, namespace)
        catalog = Catalog(merge(stored.rows, rows), now, _currency(stored, currency))
        try:
            await _switch(client, namespace, before, catalog)
        except Conflict:
            await asyncio.sleep(backoff_seconds(attempt, first=0.05, longest=1))
        except NotFound as error:
            hint = "run `moorage install` first, or name Moorage's namespace with --namespace"
            raise MoorageError(f"{error}; {hint}") from error
        else:
            return catalog
    raise MoorageError("nothing was imported, as other imports kept interfering; try again")


def _currency(stored: Catalog, imported: str | None) -> str | None:
    try:
        return common_currency([("the stored catalog", stored.currency), ("this import", imported)])
    except CatalogError as error:
        raise CatalogError(f"{error}, or start again with --replace") from None


def _parse(listed: Sequence[Json], namespace: str) -> Catalog:
    config_maps = {key_of(each): ConfigMap.model_validate(each) for each in listed}
    try:
        return from_config_maps(config_maps, namespace)
    except CatalogError as error:
        raise CatalogError(f"{error}; fix it, or import everything with --replace") from None


async def _switch(client: Client, namespace: str, before: Sequence[Json], catalog: Catalog) -> None:
    *parts, head = to_config_maps(catalog, namespace, revision=secrets.token_hex(5))
    old = next((each for each in before if key_of(each).name == HEAD), None)
    head_sent = False
    try:
        for part in parts:
            await client.create(CONFIG_MAP, part)
        head_sent = True
        written = await _write_head(client, old, head)
    except ApiError as error:
        if head_sent and error.outcome_unknown:
            hint = "the catalog is either all old or all new, and importing again is safe"
            raise MoorageError(f"{error}; {hint}") from error
        await _discard(client, map(key_of, parts))
        raise
    # The head's version changed, so no concurrent import can still commit the parts listed earlier,
    # and they are safe to delete. That does not hold if the write was a no-op.
    if old is None or written["metadata"]["resourceVersion"] != old["metadata"]["resourceVersion"]:
        stale = (each for each in before if each["metadata"].get("labels", {}).get(ROLE) == "part")
        await _discard(client, map(key_of, stale))


async def _write_head(client: Client, old: Json | None, head: Json) -> Json:
    if old is None:
        return await client.create(CONFIG_MAP, head)
    # Null removes the currency of a catalog that is being replaced.
    data = {CURRENCY: None} | head["data"]
    patch = {"metadata": {"labels": head["metadata"]["labels"]}, "data": data}
    version = old["metadata"]["resourceVersion"]
    return await client.merge_patch(CONFIG_MAP, key_of(old), patch, if_version=version)


async def _discard(client: Client, keys: Iterable[Key]) -> None:
    # Errors are harmless: an unlisted part is never read, and the next import deletes it.
    with suppress(ApiError):
        for key in keys:
            await client.delete(CONFIG_MAP, key)
