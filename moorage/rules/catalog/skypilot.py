"""Reads the vms.csv files of SkyPilot's catalog."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from decimal import Decimal

from moorage.rules.catalog import aws_names, azure_names, cells, google_names
from moorage.rules.catalog.columns import Columns
from moorage.rules.catalog.currency import USD
from moorage.rules.catalog.google import NO_RATES
from moorage.rules.catalog.rows import (
    NO_FACTS,
    SIZE_COLUMNS,
    ParsedFile,
    Place,
    Row,
    merge,
    with_facts,
)
from moorage.rules.catalog.table import Table, column_named, letters_of
from moorage.rules.validation import is_label_value
from moorage.rules.wording import count, some_of

FORMAT = "SkyPilot catalog"
_REQUIRED = {
    "instancetype": "instance_type",
    "vcpus": "vcpus",
    "memorygib": "memory_gib",
    "region": "region",
    "price": "on_demand_price",
    "spotprice": "spot_price",
}
_COLUMNS = _REQUIRED | {
    "availabilityzone": "zone",
    "acceleratorname": "accelerator",
    "acceleratorcount": "accelerators",
    "arch": "arch",
}
_AWS_ZONE_ID = re.compile(r"[a-z]+\d+(?:-[a-z]+\d+)*-az\d+")
_NVIDIA = re.compile(r"(?:G?[BH]|[AKLMPT])\d+[GS]?\b|V100|[GR]TX", re.IGNORECASE)
_OTHER_MAKERS = re.compile(r"Radeon|MI\d|Gaudi|Inferentia|Trainium|TPU", re.IGNORECASE)
_ZONE_IDS = (
    "names AWS zones by ID, which topology.kubernetes.io/zone does not hold, "
    "so each region gets the highest spot price among its zones"
)


def is_skypilot(table: Table) -> bool:
    """Return whether the header has SkyPilot's columns, and none that only Moorage's CSV has."""
    header = table.header.cells
    others = (cell for cell in header if letters_of(cell) not in _COLUMNS)
    return _REQUIRED.keys() <= set(map(letters_of, header)) and not any(map(column_named, others))


def read_skypilot(table: Table) -> ParsedFile:
    names = [_COLUMNS.get(letters_of(cell)) for cell in table.header.cells]
    usable, unusable = _split_by_name(table, names.index("instance_type"))
    columns = Columns(usable, names, lenient=(*SIZE_COLUMNS, "on_demand_price", "accelerators"))
    places = columns.places()
    sizes = dict(zip((Place(at.instance_type) for at in places), _sizes(columns), strict=True))
    # SkyPilot writes 0 for a price that it does not know.
    on_demand, spot = ([each or None for each in columns.values(name)] for name in cells.PRICES)
    partial = {at.instance_type for at in sizes if _is_priced_without_gpus(at.instance_type)}
    priced = zip(places, map(Row, on_demand, spot), strict=True)
    prices = _prices(each for each in priced if each[0].instance_type not in partial)
    warnings = [*columns.warnings, *_warnings(places, partial, unusable)]
    rows = with_facts(merge(sizes, prices))
    return ParsedFile(FORMAT, rows, tuple(warnings), columns.currency or USD)


def _split_by_name(table: Table, position: int) -> tuple[Table, set[str]]:
    """Return the rows of types that a node's label can name, and the other types' names.

    A row without a type prices an accelerator alone.
    """
    names = {cell: cells.tidy(cell) for cell in {each.cells[position] for each in table.records}}
    usable = {cell for cell, name in names.items() if name and is_label_value(name)}
    records = [each for each in table.records if each.cells[position] in usable]
    unusable = {name for cell, name in names.items() if name and cell not in usable}
    return table._replace(records=records), unusable


def _sizes(columns: Columns) -> Iterator[Row]:
    listed = list(
        zip(
            columns.values("instance_type"),
            columns.values("vcpus"),
            columns.values("memory_gib"),
            columns.values("accelerator", str),
            columns.values("accelerators", columns.parsers["network_gbps"]),
            columns.values("arch", str),
            strict=True,
        )
    )
    sizes = {each: _size(*each) for each in set(listed)}
    return (sizes[each] for each in listed)


def _size(
    name: str,
    vcpus: Decimal | None,
    memory_gib: Decimal | None,
    accelerator: str | None,
    accelerators: Decimal | None,
    arch: str | None,
) -> Row:
    by_name = (cloud.hardware_of(name) for cloud in (aws_names, azure_names, google_names))
    named = next((each for each in by_name if each != NO_FACTS), None)
    gpus = None
    if accelerator is None:
        # SkyPilot leaves out the GPUs of some types, so a name that may have them wins.
        gpus = 0 if named is None else None
    elif _OTHER_MAKERS.match(accelerator):
        gpus = 0
    elif _NVIDIA.match(accelerator) and accelerators is not None:
        gpus = int(accelerators)
    architecture = cells.ARCHITECTURES.get(letters_of(arch or ""))
    listed = Row(vcpus=vcpus, memory_gib=memory_gib, gpus=gpus, architecture=architecture)
    return (named or NO_FACTS).under(listed)


def _is_priced_without_gpus(name: str) -> bool:
    return google_names.is_google_type(name) and google_names.hardware_of(name).gpus != 0


def _prices(listed: Iterable[tuple[Place, Row]]) -> dict[Place, Row]:
    """Return the highest price of each place. The on-demand price goes to the zone's region."""
    on_demand, spot = defaultdict(list), defaultdict(list)
    for place, row in listed:
        region = Place(place.instance_type, place.region)
        if row.on_demand_price:
            on_demand[region].append(row.on_demand_price)
        if row.spot_price:
            spot[region if _AWS_ZONE_ID.fullmatch(place.zone) else place].append(row.spot_price)
    return merge(
        {place: Row(on_demand_price=max(prices)) for place, prices in on_demand.items()},
        {place: Row(spot_price=max(prices)) for place, prices in spot.items()},
    )


def _warnings(places: list[Place], partial: set[str], unusable: set[str]) -> Iterator[str]:
    if unusable:
        yield f"left out types that no node label can name: {some_of(sorted(unusable), 3)}"
    if any(map(_AWS_ZONE_ID.fullmatch, {place.zone for place in places})):
        yield _ZONE_IDS
    if partial:
        yield (
            f"left out the prices of {count(len(partial), 'GPU type')}, such as {min(partial)}, "
            "as they do not include the GPUs; Google's pricing.yml has the whole price"
        )
    if any(map(google_names.is_google_type, {place.instance_type for place in places})):
        yield NO_RATES
