import pytest
from aiohttp import web

from moorage.serving import REFUSALS
from moorage_app.server.scrape import scrape


@pytest.fixture
async def client(aiohttp_client):
    REFUSALS.labels("scraped")
    app = web.Application()
    app.router.add_get("/metrics", scrape)
    return await aiohttp_client(app)


@pytest.mark.parametrize("accepted", ["text/plain", "application/openmetrics-text"])
async def test_it_answers_in_the_format_asked_for(client, accepted):
    reply = await client.get("/metrics", headers={"Accept": accepted, "Accept-Encoding": "gzip"})
    text = await reply.text()
    assert (reply.content_type, reply.headers["Content-Encoding"]) == (accepted, "gzip")
    assert 'moorage_refusals_total{rule="scraped"} 0.0' in text
    assert text.endswith("# EOF\n") == (accepted != "text/plain")


async def test_it_gives_only_the_names_asked_for(client):
    text = await (await client.get("/metrics?name[]=moorage_refusals_total")).text()
    samples = [line for line in text.splitlines() if not line.startswith("#")]
    assert {line.partition("{")[0] for line in samples} == {"moorage_refusals_total"}
