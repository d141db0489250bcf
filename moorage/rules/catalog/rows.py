"""A catalog's rows, and how two sets of them merge."""

from collections.abc import Iterator, Mapping
from datetime import datetime
from decimal import Decimal
from typing import NamedTuple

from moorage.errors import MoorageError

# All of AWS is about 35 regions x 1,400 types x 3 zones.
MOST_ROWS = 250_000


class CatalogError(MoorageError):
    """A file or a ConfigMap that cannot be read as a catalog."""


class Place(NamedTuple):
    """A row's key. An empty region means every region, and an empty zone every zone."""

    instance_type: str
    region: str = ""
    zone: str = ""


class Row(NamedTuple):
    """The facts imported for one place. Estimates are not stored, so they cannot go stale."""

    on_demand_price: Decimal | None = None
    spot_price: Decimal | None = None
    spot_price_at: datetime | None = None
    spot_savings: Decimal | None = None
    frequency: int | None = None
    network_gbps: Decimal | None = None
    hibernation: bool | None = None
    storage: frozenset[str] | None = None
    vcpus: Decimal | None = None
    memory_gib: Decimal | None = None
    gpus: int | None = None
    architecture: str | None = None
    max_pods: int | None = None

    @property
    def is_size_only(self) -> bool:
        return all(fact is None for fact in self[: -len(SIZE_COLUMNS)])

    def under(self, other: "Row") -> "Row":
        """Return this row, overridden by each fact that `other` has."""
        pairs = zip(self, other, strict=True)
        return Row._make(ours if theirs is None else theirs for ours, theirs in pairs)

    def updated(self, later: "Row") -> "Row":
        """Merge in a later row, but never replace a spot price with an older one."""
        ours, theirs = self.spot_price_at, later.spot_price_at
        outdated = ours is not None and theirs is not None and theirs < ours
        priced = self if outdated or later.spot_price is None else later
        return self.under(later)._replace(
            spot_price=priced.spot_price, spot_price_at=priced.spot_price_at
        )


Rows = Mapping[Place, Row]
NO_FACTS = Row()
COLUMNS = (*Place._fields, *Row._fields)
# The last columns, which say what fits on a node.
SIZE_COLUMNS = COLUMNS[COLUMNS.index("vcpus") :]


class ParsedFile(NamedTuple):
    """A file's format, its rows, the warnings to show, and its currency if it names one."""

    format: str
    rows: Rows
    warnings: tuple[str, ...] = ()
    currency: str | None = None


def with_facts(rows: Rows) -> dict[Place, Row]:
    return {place: row for place, row in rows.items() if row != NO_FACTS}


def merge(*layers: Rows) -> dict[Place, Row]:
    """Merge rows field by field, later layers winning. Type names ignore letter case."""
    names = sorted({place.instance_type for layer in layers for place in layer})
    spelling = {name.lower(): name for name in names}
    merged: dict[Place, Row] = {}
    for layer in layers:
        for (name, region, zone), row in layer.items():
            place = Place(spelling[name.lower()], region, zone)
            merged[place] = merged[place].updated(row) if place in merged else row
    if len(merged) > MOST_ROWS:
        raise CatalogError(
            f"the catalog would have {len(merged):,} rows, and may have {MOST_ROWS:,}; "
            "import only the regions that you use, with --region"
        )
    return merged


def columns_of(rows: Rows) -> tuple[str, ...]:
    """Return the columns to store, without SIZE_COLUMNS if they are all empty.

    Such a catalog then has the same text and digest in a release that knows no sizes.
    """
    sized = any(fact is not None for row in rows.values() for fact in row[-len(SIZE_COLUMNS) :])
    return COLUMNS if sized else COLUMNS[: -len(SIZE_COLUMNS)]


def csv_lines(rows: Rows) -> Iterator[str]:
    """Yield the rows as canonical CSV, under `columns_of(rows)`. No value needs quoting."""
    facts = len(columns_of(rows)) - len(Place._fields)
    for place in sorted(rows, key=lambda each: (each.region, each.instance_type, each.zone)):
        cells = ("" if value is None else spell(value) for value in rows[place][:facts])
        yield ",".join((*place, *cells)) + "\n"


def spell(value: object) -> str:
    match value:
        case Decimal():
            return f"{value.normalize():f}"
        case bool():
            return str(value).lower()
        case datetime():
            return value.isoformat().replace("+00:00", "Z")
        case frozenset():
            return " ".join(sorted(value)) or "none"
    return str(value)
