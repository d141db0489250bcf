"""The least that an extender can do: `blind_extender PORT` offers one of the nodes, by chance."""

import random
import sys

import uvloop
from aiohttp import web
from pydantic_core import from_json, to_json

from moorage_app.sandbox.processes import LOOPBACK


async def pick(request: web.Request) -> web.Response:
    names = from_json(await request.read(), cache_strings="keys")["NodeNames"]
    return web.Response(body=to_json({"NodeNames": [random.choice(names)]}))


if __name__ == "__main__":
    app = web.Application()
    app.router.add_post("/filter", pick)
    port, loop = int(sys.argv[1]), uvloop.new_event_loop()
    web.run_app(app, host=LOOPBACK, port=port, access_log=None, print=None, loop=loop)
