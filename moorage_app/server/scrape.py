"""`/metrics`. The library's own handler holds every request until it is done."""

import asyncio
from dataclasses import dataclass

from aiohttp import hdrs, web
from prometheus_client import REGISTRY, Metric
from prometheus_client.exposition import choose_encoder
from prometheus_client.registry import Collector

# After collecting that many, pause for long enough to answer the requests that waited.
_MANY_SAMPLES, _PAUSE_SECONDS = 500, 0.002


@dataclass
class _Collected(Collector):
    families: list[Metric]

    def collect(self) -> list[Metric]:
        return self.families


async def scrape(request: web.Request) -> web.Response:
    """Collectors read the cache, so they stay on the loop. The text is written in a thread."""
    names = request.query.getall("name[]", [])
    registry = REGISTRY.restricted_registry(names) if names else REGISTRY
    encode, content_type = choose_encoder(request.headers.get(hdrs.ACCEPT, ""))
    families = []
    for family in registry.collect():
        families.append(family)
        await asyncio.sleep(_PAUSE_SECONDS if len(family.samples) > _MANY_SAMPLES else 0)
    body = await asyncio.to_thread(encode, _Collected(families))
    response = web.Response(body=body, headers={hdrs.CONTENT_TYPE: content_type})
    response.enable_compression()
    return response
