"""Finds the header and the data rows of a CSV file, past titles, totals and empty rows."""

import csv
import io
import re
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from moorage.rules.catalog.amounts import without_units
from moorage.rules.catalog.cells import tidy
from moorage.rules.catalog.rows import COLUMNS, MOST_ROWS, CatalogError, Row

_SEPARATORS = ",;\t|"
_MOST_TITLE_ROWS = 50
_MOST_TITLE_CHARACTERS = 20_000
_BY_LETTERS = {column.replace("_", ""): column for column in COLUMNS} | {
    "availabilityzone": "zone",
    "interruptionfrequency": "frequency",
    "vcpu": "vcpus",
    "memorygb": "memory_gib",
    "ramgb": "memory_gib",
    "ramgib": "memory_gib",
    "arch": "architecture",
}
_TOTALS = ("total", "totals", "subtotal", "grand total", "sum", "average")


class Record(NamedTuple):
    line: int
    cells: list[str]


class Table(NamedTuple):
    """A CSV file's cells. No record is shorter than the header."""

    separator: str
    header: Record
    records: list[Record]


def read_table(text: str) -> Table:
    separator, header_line = _find_header(text)
    header, *records = _records(text, separator, header_line)
    type_position = list(map(column_named, header.cells)).index("instance_type")
    return Table(separator, header, [r for r in records if _is_data(r, header, type_position)])


def column_named(cell: str) -> str | None:
    """Map a header such as `On-Demand Price ($/hr)` to its column. Monthly prices match none."""
    words = tidy(re.sub(r"[()\[\]_]", " ", cell[:100])).lower()
    spellings = map(letters_of, (words, without_units(words)))
    return next((_BY_LETTERS[each] for each in spellings if each in _BY_LETTERS), None)


def letters_of(cell: str) -> str:
    return re.sub(r"[^a-z0-9]", "", cell.lower())


def _find_header(text: str) -> tuple[str, int]:
    """Return the separator and line of the first row that names instance_type and a fact."""
    fault = "line 1: is neither JSON nor CSV with a header such as instance_type,on_demand_price"
    for separator in _SEPARATORS:
        start = io.StringIO(text[:_MOST_TITLE_CHARACTERS], newline=None)
        reader = csv.reader(start, delimiter=separator, skipinitialspace=True)
        line = 1
        for record in islice(reader, _MOST_TITLE_ROWS + 1):
            names = set(map(column_named, record))
            if "instance_type" in names:
                if names.intersection(Row._fields):
                    return separator, line
                fault = f"line {line}: has none of the columns {', '.join(Row._fields)}"
            line = reader.line_num + 1
    raise CatalogError(fault)


def _records(text: str, separator: str, first_line: int) -> Iterator[Record]:
    source = islice(io.StringIO(text, newline=None), first_line - 1, None)
    reader = csv.reader(source, delimiter=separator, skipinitialspace=True, strict=True)
    line = first_line
    try:
        for record in reader:
            if reader.line_num > MOST_ROWS + 1:
                raise CatalogError(f"line {line}: a file may have at most {MOST_ROWS:,} rows")
            yield Record(line, record)
            line = first_line + reader.line_num
    except csv.Error as error:
        raise CatalogError(f"line {line}: is not CSV ({error}); check its quotes") from None


def _is_data(record: Record, header: Record, type_position: int) -> bool:
    """Return False for a blank row, comment, total or repeated header. Pads a short row."""
    found, width = record.cells, len(header.cells)
    if not "".join(found).strip() or found[0].lstrip().startswith("#") or found == header.cells:
        return False
    found += [""] * (width - len(found))
    if found[type_position].strip(" :").lower() in _TOTALS:
        return False
    if "".join(found[width:]).strip():
        raise CatalogError(
            f"line {record.line}: has {len(found)} cells under a header of {width}; "
            "put quotes around a value that holds the separator"
        )
    return True
