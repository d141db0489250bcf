"""Parses Moorage's own CSV format, in which a row can give any fact."""

from collections.abc import Sequence
from typing import Any

from moorage.rules.catalog.cells import quote
from moorage.rules.catalog.columns import Columns
from moorage.rules.catalog.rows import (
    SIZE_COLUMNS,
    CatalogError,
    ParsedFile,
    Place,
    Row,
    with_facts,
)
from moorage.rules.catalog.table import Table, column_named, letters_of, read_table

FORMAT = "CSV"
# These headers leave the unit or the meaning open.
_ALMOST = {"memory": "memory_gib", "ram": "memory_gib", "gpu": "gpus", "cpu": "vcpus"}


def read_sheet(text: str) -> ParsedFile:
    return parse_sheet(read_table(text))


def parse_sheet(table: Table) -> ParsedFile:
    """Return the table's rows. A bad size is only a warning, as price lists often describe one."""
    header = table.header.cells
    columns = Columns(table, list(map(column_named, header)), lenient=SIZE_COLUMNS)
    places = columns.places()
    values = {name: columns.values(name) for name in Row._fields}
    warnings = [_ignored(cell) for cell in header if cell.strip() and not column_named(cell)]
    warnings += columns.warnings
    for name in SIZE_COLUMNS:
        if unsure := _disputed(places, values[name]):
            pairs = zip(places, values[name], strict=True)
            values[name] = [None if place in unsure else value for place, value in pairs]
            warnings.append(f"ignored {name} where rows disagree, as for {min(unsure)[0]}")
    rows = _rows(places, list(map(Row, *values.values())), columns.lines)
    return ParsedFile(FORMAT, with_facts(rows), tuple(warnings), columns.currency)


def _ignored(cell: str) -> str:
    meant = _ALMOST.get(letters_of(cell))
    hint = f"; to import it, name it {meant}" if meant else ""
    return f"ignored the column {quote(cell)}{hint}"


def _disputed(places: Sequence[Place], values: Sequence[Any]) -> set[Place]:
    """Return the places that have two different values."""
    first: dict[Place, object] = {}
    given = (pair for pair in zip(places, values, strict=True) if pair[1] is not None)
    return {place for place, value in given if first.setdefault(place, value) != value}


def _rows(places: list[Place], facts: list[Row], lines: list[int]) -> dict[Place, Row]:
    rows: dict[Place, Row] = {}
    for index, (place, row) in enumerate(zip(places, facts, strict=True)):
        if place not in rows:
            rows[place] = row
        elif not _clash(rows[place], row):
            rows[place] = rows[place].under(row)
        else:
            at = next(i for i in range(index) if places[i] == place and _clash(facts[i], row))
            raise CatalogError(
                f"line {lines[index]}: gives {place.instance_type} another "
                f"{_clash(facts[at], row)} than line {lines[at]} does"
            )
    return rows


def _clash(one: Row, other: Row) -> str:
    """Return the name of the first fact on which two rows disagree, or an empty string."""
    facts = zip(Row._fields, one, other, strict=True)
    return next((name for name, a, b in facts if None not in (a, b) and a != b), "")
