"""Detects the format of each imported file from its content, and merges the files."""

import json
import re
from collections.abc import Sequence

from moorage.rules.catalog import azure_prices
from moorage.rules.catalog.aws import read_aws
from moorage.rules.catalog.azure_evictions import is_evictions, read_evictions
from moorage.rules.catalog.currency import common_currency
from moorage.rules.catalog.google import is_google, read_google
from moorage.rules.catalog.rows import CatalogError, ParsedFile, Rows, merge
from moorage.rules.catalog.sheet import FORMAT as CSV
from moorage.rules.catalog.sheet import parse_sheet
from moorage.rules.catalog.skypilot import is_skypilot, read_skypilot
from moorage.rules.catalog.table import read_table

MOST_BYTES = 64 * 2**20
# A bracket alone is not enough, because a CSV's title row may start with one.
_STARTS_AS_JSON = re.compile(r'\s*(?:\{|\[\s*[\[\]{"])')
_STARTS_AS_HTML = re.compile(r"\s*<(?:!doctype html|html)", re.IGNORECASE)


class SourceReader:
    """Reads one source, page by page. Only Azure's prices come in more than one."""

    def __init__(self) -> None:
        self._file: ParsedFile | None = None
        self._azure = azure_prices.RetailPrices()

    def add(self, content: bytes) -> str | None:
        """Read a page, and return its link to the next if it has one."""
        text = _decode(content)
        document = _parse_json(text) if _STARTS_AS_JSON.match(text) else None
        if isinstance(document, dict) and azure_prices.KEY in document:
            self._azure.add(document)
            return self._azure.next_page
        if self._azure.next_page:
            raise CatalogError(f"is not {azure_prices.FORMAT}, as the page before it was")
        self._file = _read_text(text) if document is None else _read_json(document)
        return None

    def parsed(self) -> ParsedFile:
        file = self._file or self._azure.parsed()
        if not file.rows:
            raise CatalogError(f"is {file.format} with no facts about any Linux instance type")
        return file


def read_file(content: bytes) -> ParsedFile:
    reader = SourceReader()
    reader.add(content)
    return reader.parsed()


def currency_of_files(files: Sequence[ParsedFile]) -> str | None:
    """Return the currency that the files name, if any does. Raises CatalogError for two."""
    return common_currency((file.format, file.currency) for file in files)


def combine(readings: Sequence[ParsedFile], region: str = "") -> Rows:
    """Merge files. With `region`, drop other regions and put CSV rows without one in it.

    Raises CatalogError if the files name different currencies.
    """
    currency_of_files(readings)
    if not region:
        return merge(*(file.rows for file in readings))
    layers = []
    for file in readings:
        home = region if file.format == CSV else ""
        rows = file.rows.items()
        layers.append({at._replace(region=home): row for at, row in rows if not at.region})
        layers.append({at: row for at, row in rows if at.region == region})
    combined = merge(*layers)
    offered = sorted({at.region for file in readings for at in file.rows if at.region})
    if offered and not any(at.region == region for at in combined):
        raise CatalogError(f"no file has the region {region}; they have {', '.join(offered)}")
    return combined


def _decode(content: bytes) -> str:
    if len(content) > MOST_BYTES:
        raise CatalogError(f"is larger than {MOST_BYTES // 2**20} MiB, the most for one file")
    try:
        text = content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise CatalogError(f'line {line}: is not UTF-8; save it as UTF-8 ("CSV UTF-8")') from None
    if not text.strip():
        raise CatalogError("is empty")
    return text


def _read_text(text: str) -> ParsedFile:
    if is_google(text):
        return read_google(text)
    if _STARTS_AS_HTML.match(text):
        raise CatalogError("is a web page; give the file itself, such as by GitHub's Raw link")
    table = read_table(text)
    return read_skypilot(table) if is_skypilot(table) else parse_sheet(table)


def _read_json(document: object) -> ParsedFile:
    return read_evictions(document) if is_evictions(document) else read_aws(document)


def _parse_json(text: str) -> object:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        raise CatalogError(
            f"line {error.lineno}: is not JSON at column {error.colno}: {error.msg}"
        ) from None
    except (RecursionError, ValueError):
        raise CatalogError("is JSON that nests too deeply or has too long a number") from None
