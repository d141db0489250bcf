"""Stores the catalog in ConfigMaps.

The head ConfigMap holds the first rows and lists the part ConfigMaps that hold the rest. Each
import gives its parts new names, so writing the head switches to the new catalog atomically.
"""

from collections.abc import Iterator, Mapping
from datetime import datetime

from moorage.apis.base import Json, Key
from moorage.apis.core import CONFIG_MAP, ConfigMap
from moorage.apis.labels import PREFIX
from moorage.rules.catalog.cells import utc_time
from moorage.rules.catalog.lookup import Catalog
from moorage.rules.catalog.rows import CatalogError, Rows, columns_of, csv_lines, merge, spell
from moorage.rules.catalog.sheet import read_sheet

HEAD = "moorage-catalog"
ROLE = f"{PREFIX}catalog"
CURRENCY = "currency"
_FORMAT = "1"
_ROWS = "catalog.csv"
# `kubectl apply` copies an object, as JSON, into annotations that may take 256 KiB in all.
_MOST_JSON_BYTES = 240_000


def to_config_maps(catalog: Catalog, namespace: str, *, revision: str) -> list[Json]:
    """Return the ConfigMaps in write order, head last. `revision` goes into the parts' names."""
    first, *rest = _chunks(catalog.rows)
    parts = {f"{HEAD}-{revision}-{number}": chunk for number, chunk in enumerate(rest, 1)}
    head = {
        "format": _FORMAT,
        "importedAt": spell(catalog.imported_at or ""),
        # Present even when empty, so that an apply overwrites an earlier import's list.
        "parts": "".join(f"{name}\n" for name in parts),
        **({CURRENCY: catalog.currency} if catalog.currency else {}),
        _ROWS: first,
    }
    contents = [(name, "part", {_ROWS: text}) for name, text in parts.items()]
    return [
        CONFIG_MAP.managed_stub(Key(namespace, name), {ROLE: role}) | {"data": data}
        for name, role, data in (*contents, (HEAD, "head", head))
    ]


def from_config_maps(config_maps: Mapping[Key, ConfigMap], namespace: str) -> Catalog:
    """Return the stored catalog, empty without a head. Raises CatalogError on any bad part."""
    head = config_maps.get(Key(namespace, HEAD))
    if head is None:
        return Catalog()
    if head.data.get("format") != _FORMAT:
        found = head.data.get("format", "")[:20]
        raise CatalogError(
            f"ConfigMap {head.key} has format {found!r}, and this Moorage reads {_FORMAT!r}"
        )
    parts = [Key(namespace, name) for name in part_names(head)]
    for key in parts:
        if key not in config_maps:
            raise CatalogError(f"ConfigMap {head.key} lists the part {key.name}, which is missing")
    layers = [_rows_of(each) for each in (head, *(config_maps[key] for key in parts))]
    currency = head.data.get(CURRENCY, "").strip().upper() or None
    return Catalog(merge(*layers), _imported_at(head), currency)


def part_names(head: ConfigMap) -> list[str]:
    return head.data.get("parts", "").split()


def _chunks(rows: Rows) -> Iterator[str]:
    header = ",".join(columns_of(rows)) + "\n"
    lines, size = [header], 0
    for line in csv_lines(rows):
        if size >= _MOST_JSON_BYTES:
            yield "".join(lines)
            lines, size = [header], 0
        lines.append(line)
        # JSON escapes the newline as two bytes.
        size += len(line) + 1
    yield "".join(lines)


def _rows_of(config_map: ConfigMap) -> Rows:
    if _ROWS not in config_map.data:
        raise CatalogError(f"ConfigMap {config_map.key} has no key {_ROWS}")
    try:
        return read_sheet(config_map.data[_ROWS]).rows
    except CatalogError as error:
        raise CatalogError(f"ConfigMap {config_map.key}: {_ROWS}: {error}") from None


def _imported_at(head: ConfigMap) -> datetime | None:
    text = head.data.get("importedAt", "").strip()
    try:
        return utc_time(text) if text else None
    except ValueError as error:
        raise CatalogError(f"ConfigMap {head.key}: importedAt {error}") from None
