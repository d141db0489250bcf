"""What the `catalog` commands print."""

import json
import sys
from collections.abc import Sequence
from decimal import Decimal
from fnmatch import fnmatchcase

import yaml

from moorage.apis.base import Json
from moorage.rules.catalog import Catalog
from moorage.rules.catalog.cells import BUCKETS
from moorage.rules.catalog.currency import USD
from moorage.rules.catalog.rows import Place, spell
from moorage.rules.catalog.stored import to_config_maps
from moorage.rules.wording import count
from moorage_app.terminal import print_table, say

_HEADERS = (
    "Type",
    "Where",
    "On-demand",
    "Spot",
    "Frequency",
    "Gbps",
    "Hibernates",
    "Storage",
    "vCPUs",
    "GiB",
    "GPUs",
    "Arch",
    "Pods",
)


class _BlockDumper(yaml.SafeDumper):
    """Writes multi-line strings as blocks, so that a diff shows the CSV rows that changed."""

    def represent_scalar(self, tag: str, value: str, style: str | None = None) -> yaml.ScalarNode:
        return super().represent_scalar(tag, value, "|" if "\n" in value else style)


def print_config_maps(catalog: Catalog, namespace: str) -> None:
    config_maps = to_config_maps(catalog, namespace, revision=catalog.digest[:10])
    yaml.dump_all(config_maps, sys.stdout, Dumper=_BlockDumper, sort_keys=False)


def summary(catalog: Catalog) -> str:
    if not catalog.rows:
        return "The catalog is empty. Fill it with `moorage catalog import FILE...`."
    where = f" in {count(len(catalog.regions), 'region')}" if catalog.regions else ""
    when = f", imported {spell(catalog.imported_at)}" if catalog.imported_at else ""
    text = f"The catalog has {count(catalog.type_count, 'instance type')}{where}{when}."
    if catalog.currency in (None, USD):
        return text
    return f"{text} Every price counts as {catalog.currency}, even if its file named no currency."


def select(catalog: Catalog, region: str, patterns: Sequence[str]) -> list[Place]:
    return [
        place
        for place in catalog.places(region)
        if any(fnmatchcase(place.instance_type.lower(), each.lower()) for each in patterns)
    ]


def print_facts(catalog: Catalog, places: Sequence[Place]) -> None:
    if places:
        print_table(_HEADERS, (_cells(catalog, place) for place in places))
        say("\nPrices are by the hour. ~ marks an estimate, and ? what is unknown.")
    elif catalog.rows:
        say("Nothing matches.")
    say(summary(catalog))


def print_facts_as_json(catalog: Catalog, places: Sequence[Place]) -> None:
    imported_at = spell(catalog.imported_at) if catalog.imported_at else None
    document = {
        "importedAt": imported_at,
        "currency": catalog.currency,
        "items": [_item(catalog, place) for place in places],
    }
    print(json.dumps(document, indent=2))


def _cells(catalog: Catalog, place: Place) -> list[str]:
    facts = catalog.lookup(*place)
    bucket = facts.frequency
    values = (
        place.instance_type,
        place.zone or place.region or "every region",
        facts.on_demand_price,
        f"~{spell(facts.spot_price)}" if facts.spot_price_estimated else facts.spot_price,
        None if bucket is None else f"{bucket} ({BUCKETS[bucket]})",
        facts.network_gbps,
        facts.hibernation,
        facts.storage,
        facts.vcpus,
        None if facts.memory_gib is None else round(facts.memory_gib, 2),
        facts.gpus,
        facts.architecture,
        facts.max_pods,
    )
    return ["?" if value is None else spell(value) for value in values]


def _item(catalog: Catalog, place: Place) -> Json:
    facts = catalog.lookup(*place)
    return {
        "instanceType": place.instance_type,
        "region": place.region or None,
        "zone": place.zone or None,
        "onDemandPrice": _number(facts.on_demand_price),
        "spotPrice": _number(facts.spot_price),
        "spotPriceEstimated": facts.spot_price_estimated,
        "frequency": facts.frequency,
        "networkGbps": _number(facts.network_gbps),
        "hibernation": facts.hibernation,
        "storage": None if facts.storage is None else sorted(facts.storage),
        "vcpus": _number(facts.vcpus),
        "memoryGiB": _number(facts.memory_gib),
        "gpus": facts.gpus,
        "architecture": facts.architecture,
        "maxPods": facts.max_pods,
    }


def _number(amount: Decimal | None) -> float | None:
    return None if amount is None else float(amount)
