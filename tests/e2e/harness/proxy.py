"""A proxy in front of the real API server, which makes the way to it fail."""

import asyncio
import json
import ssl
import threading
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

import aiohttp
import yaml
from aiohttp import web

from moorage_app.sandbox.processes import LOOPBACK

_FORWARDED_HEADERS = ("Authorization", "Content-Type")
# The API server's words for a version that it has compacted away.
_GONE = {
    "type": "ERROR",
    "object": {
        "kind": "Status",
        "metadata": {},
        "code": 410,
        "message": "too old resource version",
    },
}


@dataclass(eq=False)
class Call:
    method: str
    path: str
    query: dict
    at: float = field(default_factory=time.monotonic)
    # Of a watch: it passes nothing on, not even its end.
    silent: bool = False

    @property
    def is_watch(self):
        return "watch" in self.query

    @property
    def feed(self):
        return self.path, self.query.get("labelSelector"), self.query.get("fieldSelector")


def too_many_requests(retry_after=1):
    return web.Response(status=429, text="slow down", headers={"Retry-After": str(retry_after)})


class Proxy:
    """`intercept(call)` may return a response in place of the API server's, or a fault below."""

    NEVER_ANSWER = "never answer"
    LOSE_REPLY = "lose reply"

    def __init__(self, cluster):
        self.calls = []
        self.intercept = lambda call: None
        self._cluster = cluster
        self._watches = {}
        self._expired = set()
        self._deaf = False
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)

    def __enter__(self):
        self._thread.start()
        self._run(self._start())
        return self

    def __exit__(self, *_):
        self._run(self._stop())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def kubeconfig(self, original):
        """With the rights of `original`, by way of this proxy."""
        token = yaml.safe_load(original.read_text())["users"][0]["user"]["token"]
        return self._cluster.write_kubeconfig(f"proxy-{self.port}", token, self.url)

    @property
    def watches(self):
        return list(self._watches)

    def silence_watches(self):
        """As a dead load balancer does. Later watches work."""
        silenced = self.watches
        for call in silenced:
            call.silent = True
        return silenced

    def cut_watches(self):
        for request in list(self._watches.values()):
            self._loop.call_soon_threadsafe(_abort, request)

    @contextmanager
    def missing_events(self):
        """Watches bring nothing inside the block, and after it each is answered with a 410."""
        self._deaf = True
        self.silence_watches()
        try:
            yield
        finally:
            self._expired = {call.feed for call in list(self.calls) if call.is_watch}
            self._deaf = False
            self.cut_watches()

    @contextmanager
    def intercepting(self, intercept):
        self.intercept = intercept
        try:
            yield
        finally:
            self.intercept = lambda call: None

    def _run(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result()

    async def _start(self):
        trust = ssl.create_default_context(cafile=self._cluster.ca_file)
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(ssl=trust, limit=0),
            timeout=aiohttp.ClientTimeout(),
            skip_auto_headers=["Accept-Encoding"],
        )
        app = web.Application(client_max_size=2**24)
        app.router.add_route("*", "/{path:.*}", self._handle)
        self._runner = web.AppRunner(app, handler_cancellation=True, shutdown_timeout=0.01)
        await self._runner.setup()
        await web.TCPSite(self._runner, LOOPBACK, 0).start()
        self.port = self._runner.addresses[0][1]
        self.url = f"http://{LOOPBACK}:{self.port}"

    async def _stop(self):
        await self._runner.cleanup()
        await self._session.close()

    async def _handle(self, request):
        call = Call(request.method, request.rel_url.raw_path, dict(request.query))
        self.calls.append(call)
        fault = self.intercept(call)
        if isinstance(fault, web.Response):
            return fault
        if fault == self.NEVER_ANSWER:
            await asyncio.Future()
        if call.is_watch and call.feed in self._expired:
            self._expired.discard(call.feed)
            return web.Response(text=json.dumps(_GONE) + "\n")
        if call.is_watch:
            call.silent, self._watches[call] = self._deaf, request
        try:
            with suppress(aiohttp.ClientError, OSError):
                return await self._forward(request, call, fault)
            _abort(request)
            return web.Response()
        finally:
            self._watches.pop(call, None)

    async def _forward(self, request, call, fault):
        headers = {name: request.headers[name] for name in _FORWARDED_HEADERS}
        url, body = self._cluster.url + call.path, await request.read()
        async with self._session.request(
            call.method, url, params=call.query, headers=headers, data=body or None
        ) as answer:
            if fault == self.LOSE_REPLY:
                raise ConnectionResetError
            response = web.StreamResponse(status=answer.status)
            await response.prepare(request)
            async for chunk in answer.content.iter_any():
                if not call.silent:
                    await response.write(chunk)
            if call.silent:
                await asyncio.Future()
            return response


def _abort(request):
    if request.transport is not None:
        request.transport.abort()
