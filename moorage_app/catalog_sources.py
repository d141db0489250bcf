"""Reads the files and URLs that a catalog is made from."""

import asyncio
import re
from collections.abc import Sequence
from pathlib import Path

from moorage.rules.catalog.currency import USD, common_currency
from moorage.rules.catalog.files import MOST_BYTES, SourceReader, read_file
from moorage.rules.catalog.rows import CatalogError, ParsedFile
from moorage_app.downloads import DownloadError, download, follow, new_session

# At 1,000 prices a page, this is many regions of Azure's VMs but not its whole price list.
MOST_PAGES = 200
_SCHEME = re.compile(r"([a-z][-+.a-z0-9]*)://", re.IGNORECASE)


def read_sources(sources: Sequence[str]) -> list[ParsedFile]:
    """Return a ParsedFile for each path or https URL. A CatalogError names the source at fault.

    A download runs its own event loop, so call this outside of one.
    """
    files = [_read(source) for source in sources]
    currency = common_currency(zip(sources, (file.currency for file in files), strict=True))
    return [_with_currency_warning(file, currency) for file in files]


def _read(source: str) -> ParsedFile:
    scheme = _SCHEME.match(source)
    try:
        if scheme is None:
            with Path(source).open("rb") as file:
                return read_file(file.read(MOST_BYTES + 1))
        if scheme[1].lower() != "https":
            raise CatalogError("is not https; give an https URL, or a file that you downloaded")
        return asyncio.run(_read_url(source))
    except OSError as error:
        raise CatalogError(f"{source}: {error.strerror}") from None
    except (CatalogError, DownloadError) as error:
        raise CatalogError(f"{source}: {error}") from None


async def _read_url(url: str) -> ParsedFile:
    reader = SourceReader()
    async with new_session() as session:
        for page in range(1, MOST_PAGES + 1):
            try:
                url, content = await download(session, url, MOST_BYTES + 1)
                link = reader.add(content)
                url = follow(url, link, "NextPageLink") if link else url
            except (CatalogError, DownloadError) as error:
                raise CatalogError(f"page {page}: {error}" if page > 1 else str(error)) from None
            if link is None:
                return reader.parsed()
    raise CatalogError(
        f"has more than {MOST_PAGES} pages; narrow its $filter by serviceName and armRegionName"
    )


def _with_currency_warning(file: ParsedFile, currency: str | None) -> ParsedFile:
    """Warn if prices that name no currency, and so are most likely dollars, meet another."""
    priced = (row.on_demand_price or row.spot_price for row in file.rows.values())
    if currency in (None, USD) or file.currency or not any(priced):
        return file
    warning = f"names no currency, so its prices count as {currency}, like the other sources'"
    return file._replace(warnings=(*file.warnings, warning))
