"""Reads Azure's spot eviction rates, as `az graph query` prints them."""

from typing import Annotated

from pydantic import AliasChoices, AliasPath, BaseModel, BeforeValidator, Field

from moorage.rules.catalog import cells
from moorage.rules.catalog.azure_names import label_spelling
from moorage.rules.catalog.documents import Location, TypeName, validated
from moorage.rules.catalog.rows import ParsedFile, Place, Row

FORMAT = "Azure eviction rates"
# Microsoft's sample query names the column spotEvictionRate.
_RATE_KEYS = ("evictionRate", "spotEvictionRate")
_MORE_PAGES = "holds one page of several: fetch the next with --skip-token, and import them all"


def _bucket(raw: object) -> int | None:
    text = "" if raw is None else str(raw).strip()
    return None if cells.is_blank(text) else cells.percent_range(text)


class _Rate(BaseModel):
    # The nested paths are those of a query without `project`.
    name: TypeName = Field(validation_alias=AliasChoices("skuName", AliasPath("sku", "name")))
    location: Location
    bucket: Annotated[int | None, BeforeValidator(_bucket)] = Field(
        validation_alias=AliasChoices(*_RATE_KEYS, AliasPath("properties", "evictionRate"))
    )


class _Result(BaseModel):
    data: tuple[_Rate, ...]
    skip_token: str | None = Field(None, validation_alias=AliasChoices("skip_token", "$skipToken"))


def is_evictions(document: object) -> bool:
    """Return whether this is a query's result, or the bare list that `--query data` prints."""
    match document:
        case {"data": []}:
            return True
        case {"data": [dict(first), *_]} | [dict(first), *_]:
            return not first.keys().isdisjoint(("skuName", "sku", *_RATE_KEYS))
    return False


def read_evictions(document: object) -> ParsedFile:
    result = validated(_Result, {"data": document} if isinstance(document, list) else document)
    # If a size is listed twice, its higher rate wins.
    rates = sorted((r.bucket, r.name, r.location) for r in result.data if r.bucket is not None)
    rows = {
        Place(label_spelling(name), region): Row(frequency=bucket) for bucket, name, region in rates
    }
    return ParsedFile(FORMAT, rows, (_MORE_PAGES,) if result.skip_token else ())
