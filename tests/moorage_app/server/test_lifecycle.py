import asyncio

import aiohttp
import pytest
from aiohttp import web

from moorage.errors import MoorageError
from moorage_app.server.ports import Ports
from moorage_app.server.supervisor import Supervisor
from tests.moorage.tasks import eventually


async def crash():
    raise KeyError("a bug")


async def refuse():
    raise MoorageError("a cause")


@pytest.mark.parametrize(
    ("task", "message"),
    [(crash, "the doomed task ended"), (lambda: asyncio.sleep(0), "ended"), (refuse, "^a cause$")],
)
async def test_a_task_that_ends_is_fatal_and_the_others_can_still_drain(task, message):
    supervisor = Supervisor()
    supervisor.start("sound", asyncio.Event().wait)
    supervisor.start("doomed", task)
    with pytest.raises(MoorageError, match=message):
        await supervisor.until(asyncio.Event())
    assert "sound" in {each.get_name() for each in asyncio.all_tasks()}
    await supervisor.stop_all()
    assert "sound" not in {each.get_name() for each in asyncio.all_tasks()}


async def test_a_stopping_server_closes_connections_and_finishes_what_has_begun(unused_tcp_port):
    ports, app, begun, finish = Ports(), web.Application(), [], asyncio.Event()

    async def slow(_):
        begun.append(1)
        await finish.wait()
        return web.Response(text="done")

    app.router.add_get("/slow", slow)
    await ports.listen(app, "127.0.0.1", unused_tcp_port, "--port")
    assert ports._runners[app].server._kwargs["keepalive_timeout"] > 90
    async with aiohttp.ClientSession(f"http://127.0.0.1:{unused_tcp_port}") as session:
        assert "Connection" not in (await session.get("/")).headers
        ports.stopping = True
        assert (await session.get("/")).headers["Connection"] == "close"

        request = asyncio.ensure_future(session.get("/slow"))
        await eventually(lambda: begun)
        draining = asyncio.create_task(ports.drain())
        await eventually(lambda: not ports._runners[app].sites)
        finish.set()
        assert await (await request).text() == "done"
        await draining
