"""Reads the files and URLs that a catalog is made from."""

from collections.abc import Sequence
from pathlib import Path

from moorage.rules.catalog.files import MOST_BYTES, read_file
from moorage.rules.catalog.rows import CatalogError, ParsedFile


def read_sources(sources: Sequence[str]) -> list[ParsedFile]:
    """Return one ParsedFile for each source. A CatalogError names the source at fault."""
    return [_read(source) for source in sources]


def _read(source: str) -> ParsedFile:
    try:
        with Path(source).open("rb") as file:
            return read_file(file.read(MOST_BYTES + 1))
    except OSError as error:
        raise CatalogError(f"{source}: {error.strerror}") from None
    except CatalogError as error:
        raise CatalogError(f"{source}: {error}") from None
