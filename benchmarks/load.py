"""A load generator that costs far less than what it loads, as the two share the cores.

Requests are made into bytes beforehand, and a reply is only cut out of the stream.
"""

import asyncio
import gc
import ssl
import time
from collections.abc import AsyncIterator, Coroutine, Iterable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, TypeVar, cast

import uvloop
from pydantic_core import to_json

from benchmarks.results import WrongAnswer
from benchmarks.wire import cut_reply
from moorage_app.sandbox.processes import LOOPBACK

T = TypeVar("T")

MERGE_PATCH = "application/merge-patch+json"


def run_unpaused(work: Coroutine[Any, Any, T]) -> T:
    """Without the cycle collector, whose pauses here would be counted as the server's."""
    gc.disable()
    try:
        return uvloop.run(work)
    finally:
        gc.enable()


class Reply(NamedTuple):
    body: bytes
    seconds: float


class Connection(asyncio.Protocol):
    """One request at a time. Anything but a success is a wrong answer."""

    _transport: asyncio.Transport

    def __init__(self) -> None:
        self._received = b""
        self._waiting: asyncio.Future[tuple[int, bytes]] | None = None

    async def call(self, request: bytes) -> Reply:
        self._waiting = asyncio.get_running_loop().create_future()
        started = time.perf_counter()
        self._transport.write(request)
        status, body = await self._waiting
        if status >= 300:
            asked = request.partition(b" HTTP")[0].decode()
            raise WrongAnswer(f"{asked} got {status}: {body[:500].decode(errors='replace')}")
        return Reply(body, time.perf_counter() - started)

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)

    def data_received(self, data: bytes) -> None:
        self._received += data
        if (reply := cut_reply(self._received)) and self._waiting and not self._waiting.done():
            self._received = b""
            self._waiting.set_result(reply)

    def connection_lost(self, error: Exception | None) -> None:
        if self._waiting and not self._waiting.done():
            self._waiting.set_exception(WrongAnswer(f"the server hung up: {error}"))


@dataclass(frozen=True)
class Endpoint:
    """A port on loopback: with TLS where there is a `ca_file`."""

    port: int
    ca_file: Path | None = None
    token: str = ""

    def request(
        self,
        method: str,
        path: str,
        body: object = None,
        *,
        content_type: str = "application/json",
        accept: str = "application/json",
    ) -> bytes:
        data = b"" if body is None else to_json(body)
        lines = [
            f"{method} {path} HTTP/1.1",
            f"Host: {LOOPBACK}:{self.port}",
            f"Accept: {accept}",
            f"Content-Type: {content_type}",
            f"Content-Length: {len(data)}",
            *([f"Authorization: Bearer {self.token}"] if self.token else []),
        ]
        return "\r\n".join([*lines, "", ""]).encode() + data

    @asynccontextmanager
    async def connect(self) -> AsyncIterator[Connection]:
        tls = ssl.create_default_context(cafile=self.ca_file) if self.ca_file else None
        loop = asyncio.get_running_loop()
        transport, connection = await loop.create_connection(
            Connection, LOOPBACK, self.port, ssl=tls
        )
        try:
            yield connection
        finally:
            transport.abort()

    def send(self, requests: Iterable[bytes], connections: int = 16) -> list[Reply]:
        """As fast as they are answered. The replies are in the order of the requests."""
        numbered, replies = enumerate(requests), dict[int, Reply]()

        async def work() -> None:
            async with self.connect() as connection:
                for number, request in numbered:
                    replies[number] = await connection.call(request)

        async def run() -> None:
            await asyncio.gather(*(work() for _ in range(connections)))

        run_unpaused(run())
        return [replies[number] for number in range(len(replies))]
