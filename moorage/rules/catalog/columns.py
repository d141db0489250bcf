"""Parses a table's cells column by column, with the file's decimal mark and currency."""

from collections.abc import Callable, Collection, Sequence
from typing import Any

from moorage.rules.catalog import cells
from moorage.rules.catalog.amounts import currency_of, decimal_mark
from moorage.rules.catalog.rows import SIZE_COLUMNS, CatalogError, Place
from moorage.rules.catalog.table import Table
from moorage.rules.wording import count

_NUMBERS = (*cells.PRICES, "network_gbps")


class Columns:
    """The columns of a table that have a name in `names`, which follows the header's order.

    A fault in a `lenient` column adds to `warnings` and leaves the value unknown.
    """

    def __init__(
        self, table: Table, names: Sequence[str | None], *, lenient: Collection[str]
    ) -> None:
        self.lines = [record.line for record in table.records]
        self.warnings: list[str] = []
        self._lenient = lenient
        positions = self._positions(table, names)
        self._cells = {
            name: [each.cells[at] for each in table.records] for name, at in positions.items()
        }
        self.currency = self._currency(table, positions)
        # Spreadsheets separate by semicolons where the comma is the decimal mark.
        usual = "," if table.separator == ";" else "."
        # Sizes have no say in how a price is read.
        for_sizes = cells.parsers(self._mark((*_NUMBERS, "vcpus", "memory_gib"), usual))
        self.parsers = cells.parsers(self._mark(_NUMBERS, usual))
        self.parsers |= {name: for_sizes[name] for name in SIZE_COLUMNS}

    def places(self) -> list[Place]:
        types, regions, zones = map(self.values, Place._fields)
        spelling = {name.lower(): name for name in sorted(set(types))}
        places = list(map(Place, (spelling[name.lower()] for name in types), regions, zones))
        for place, line in zip(places, self.lines, strict=True):
            if place.zone and not place.region:
                raise CatalogError(f"line {line}: names a zone and no region")
        return places

    def values(self, name: str, parse: Callable[[str], object] | None = None) -> list[Any]:
        """Parse one column. Each distinct cell is parsed once, and rows share the value."""
        unknown = "" if name in Place._fields else None
        column = self._cells.get(name)
        if column is None:
            return [unknown] * len(self.lines)
        parse = parse or self.parsers[name]
        parsed: dict[str, object] = {}
        faults: dict[str, str] = {}
        for cell in dict.fromkeys(column):
            text = cells.tidy(cell)
            try:
                blank = cells.is_blank(text) and name != "instance_type"
                parsed[cell] = unknown if blank else parse(text)
            except ValueError as error:
                faults[cell] = f"{name} {cells.quote(text)} {error}"
        if faults:
            first = next(iter(faults))
            ignored = count(sum(cell in faults for cell in column), "cell")
            fault = f"line {self.lines[column.index(first)]}: {faults[first]}"
            self._refuse(name, fault, instead=f"ignored {ignored} of that column")
        return [parsed.get(cell) for cell in column]

    def _refuse(self, name: str, fault: str, *, instead: str) -> None:
        if name not in self._lenient:
            raise CatalogError(fault)
        self.warnings.append(f"{fault}; {instead}")

    def _positions(self, table: Table, names: Sequence[str | None]) -> dict[str, int]:
        positions = {}
        for name in filter(None, dict.fromkeys(names)):
            if names.count(name) == 1:
                positions[name] = names.index(name)
            else:
                fault = f"line {table.header.line}: has the column {name} twice"
                self._refuse(name, fault, instead="ignored both")
        return positions

    def _mark(self, names: Sequence[str], usual: str) -> str:
        numbers = {cell for name in names for cell in self._cells.get(name, ())}
        return decimal_mark(map(cells.tidy, numbers), usual=usual)

    def _currency(self, table: Table, positions: dict[str, int]) -> str | None:
        """Return the currency that the prices name, or else their headers. Refuses two."""
        first_lines: dict[str, int] = {}
        for name in (each for each in cells.PRICES if each in positions):
            column = self._cells[name]
            named = {cell: currency_of(cell) for cell in dict.fromkeys(column)}
            for cell, line in zip(column, self.lines, strict=True):
                if named[cell]:
                    first_lines.setdefault(named[cell], line)
            in_header = currency_of(table.header.cells[positions[name]])
            if in_header and not any(named.values()):
                first_lines.setdefault(in_header, table.header.line)
        if len(first_lines) > 1:
            (one, one_line), (other, line) = list(first_lines.items())[:2]
            raise CatalogError(
                f"line {line}: has a price in {other}, and line {one_line} one in {one}; "
                "prices are compared, so give them all in one currency"
            )
        return next(iter(first_lines), None)
