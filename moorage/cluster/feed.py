"""Lists and watches one kind, parsing each object once, straight from the bytes."""

import asyncio
import random
from collections.abc import AsyncIterator
from dataclasses import dataclass
from functools import cache
from typing import Annotated, Any, Generic, TypeVar

import aiohttp
from pydantic import BaseModel, Field

from moorage.apis.base import Json, Resource
from moorage.cluster.client import AnyKind, Client
from moorage.cluster.errors import error_for
from moorage.cluster.nesting import parse_stored

M = TypeVar("M")

# Either count is parsed in a few tens of milliseconds, which is how long requests then wait.
_PAGE_SIZE = 250
_EVENTS_BETWEEN_PAUSES = 50
# No request is answered before the first list ends, and etcd counts all that is left for each page.
_FIRST_PAGE_SIZE = 1000
# Long enough for a request that waited for one page to be answered before the next.
_BETWEEN_PAGES_SECONDS = 0.002
# How late the end of a watch may be before the connection counts as dead.
_SILENCE_MARGIN_SECONDS = 5


class Page(BaseModel, Generic[M]):
    metadata: Json
    items: list[M] | None


class WatchEvent(BaseModel, Generic[M]):
    type: str
    object: M


@cache
def _envelopes(model: type[Resource]) -> tuple[type[Page[Any]], type[WatchEvent[Any]]]:
    # An object that fails its model comes through as plain JSON, and its page still parses.
    item: Any = Annotated[model | Json, Field(union_mode="left_to_right")]
    return Page[item], WatchEvent[item]


@dataclass(frozen=True)
class Feed:
    kind: AnyKind
    namespace: str = ""
    labels: str = ""
    fields: str = ""

    @property
    def _selectors(self) -> dict[str, str]:
        return {"labelSelector": self.labels, "fieldSelector": self.fields}

    async def pages(
        self, client: Client, *, first: bool = False
    ) -> AsyncIterator[tuple[int, list[Resource | Json]]]:
        """A consistent list: each page's objects, with the version that they were read at."""
        page_type, _ = _envelopes(self.kind.model)
        query = {"limit": str(_FIRST_PAGE_SIZE if first else _PAGE_SIZE), **self._selectors}
        while True:
            raw = await client.call_raw("GET", self.kind.path(self.namespace), query=query)
            async with client.parsing:
                page = parse_stored(page_type.model_validate_json, raw)
                await asyncio.sleep(_BETWEEN_PAGES_SECONDS)
            yield int(page.metadata["resourceVersion"]), page.items or []
            query["continue"] = page.metadata.get("continue", "")
            if not query["continue"]:
                return

    async def events(
        self, client: Client, version: int, seconds: float
    ) -> AsyncIterator[WatchEvent[Resource | Json]]:
        """The changes after `version`, bookmarks included, for at most that many seconds."""
        _, event_type = _envelopes(self.kind.model)
        query = {
            "watch": "true",
            "allowWatchBookmarks": "true",
            "resourceVersion": str(version),
            "timeoutSeconds": str(max(round(seconds * random.uniform(0.7, 1)), 1)),
            **self._selectors,
        }
        silence = seconds + _SILENCE_MARGIN_SECONDS
        timeout = aiohttp.ClientTimeout(connect=silence, sock_read=silence)
        path = self.kind.path(self.namespace)
        async with client.transport.request("GET", path, query=query, timeout=timeout) as response:
            count = 0
            async for line in _lines(response.content):
                event = parse_stored(event_type.model_validate_json, line)
                if event.type == "ERROR":
                    status = WatchEvent[Json].model_validate_json(line).object
                    retry_after = status.get("details", {}).get("retryAfterSeconds", 0)
                    raise error_for(status["code"], status["message"], retry_after=retry_after)
                yield event
                count += 1
                if count % _EVENTS_BETWEEN_PAUSES == 0:
                    await asyncio.sleep(0)


async def _lines(stream: aiohttp.StreamReader) -> AsyncIterator[bytes]:
    """aiohttp's own lines end at 4 MiB, and a stored byte can take six in JSON."""
    unfinished = b""
    async for chunk in stream.iter_any():
        *lines, unfinished = (unfinished + chunk).split(b"\n")
        for line in lines:
            yield line
