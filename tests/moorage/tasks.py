"""Waiting and background tasks, for tests that run in an event loop."""

import asyncio
from contextlib import asynccontextmanager, suppress


async def eventually(holds, timeout=60):
    async with asyncio.timeout(timeout):
        while not holds():
            await asyncio.sleep(0.005)


@asynccontextmanager
async def running(coroutine):
    task = asyncio.create_task(coroutine)
    try:
        yield task
    finally:
        task.cancel()
        with suppress(asyncio.CancelledError):
            await task
