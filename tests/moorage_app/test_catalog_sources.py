import asyncio
import gzip
import ssl
from datetime import UTC, datetime
from decimal import Decimal

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer as Server

from certs.issuing import new_authority, new_leaf, to_pem
from moorage.rules.catalog.files import MOST_BYTES
from moorage.rules.catalog.rows import CatalogError, Place
from moorage_app import catalog_sources, downloads
from moorage_app.catalog_sources import read_sources
from tests.moorage.rules.catalog.price_lists import LISTS, azure_item, read_list


class Site:
    """A TLS server on 127.0.0.1 that answers each path with what `pages` makes for it."""

    def __init__(self):
        self.pages = {}
        self.asked = []
        self.url = ""

    async def answer(self, request):
        self.asked.append(request.path_qs)
        made = self.pages.get(request.path, lambda: web.Response(status=404))()
        made = await made if asyncio.iscoroutine(made) else made
        return web.json_response(made) if isinstance(made, dict) else made

    async def read(self, path):
        (file,) = await asyncio.to_thread(read_sources, [self.url + path])
        return file

    async def refusal(self, path):
        with pytest.raises(CatalogError) as refusal:
            await self.read(path)
        source, cause = str(refusal.value).split(": ", 1)
        assert source == self.url + path
        return cause


@pytest.fixture
async def site(tmp_path, monkeypatch):
    now = datetime.now(UTC)
    authority = new_authority(now)
    leaf = new_leaf(authority, ["127.0.0.1"], now)
    (tmp_path / "ca.pem").write_bytes(to_pem([authority.certificate]))
    (tmp_path / "leaf.pem").write_bytes(to_pem([leaf.certificate]) + leaf.key_pem)
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
    monkeypatch.setenv("no_proxy", "*")
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tmp_path / "leaf.pem")
    site, app = Site(), web.Application()
    app.router.add_get("/{path:.*}", site.answer)
    server = Server(app, host="127.0.0.1")
    await server.start_server(ssl=context)
    site.url = f"https://127.0.0.1:{server.port}"
    yield site
    await server.close()


def redirect(to):
    return lambda: web.Response(status=302, headers={"Location": to})


def page(*items, link=None):
    return lambda: {"Items": list(items), "NextPageLink": link}


async def test_a_url_reads_like_its_file_and_nothing_is_printed(site, capsys):
    site.pages["/latest"] = redirect("/list")
    site.pages["/list"] = lambda: web.Response(body=(LISTS / "google.yml").read_bytes())
    assert await site.read("/latest") == read_list("google.yml")
    assert capsys.readouterr() == ("", "")


async def test_azures_pages_are_followed_past_one_with_no_vm(site):
    site.pages["/1"] = page(azure_item(), link=f"{site.url}/2?$filter=a eq 'b'&$skip=1000")
    site.pages["/2"] = page(azure_item(type="Reservation"), link=f"{site.url}/3")
    site.pages["/3"] = page(azure_item(price=0.02, skuName="D2s v5 Spot"))
    file = await site.read("/1")
    row = file.rows[Place("Standard_D2s_v5", "eastus")]
    assert (row.on_demand_price, row.spot_price) == (Decimal("0.1"), Decimal("0.02"))
    assert file.warnings == ()


async def test_nothing_leaves_https(site):
    plain = site.url.replace("https", "http") + "/x"
    site.pages |= {"/moved": redirect(plain), "/paged": page(azure_item(), link=plain)}
    assert await site.refusal("/moved") == f"a redirect leads to {plain}, which is not https"
    assert await site.refusal("/paged") == f"NextPageLink leads to {plain}, which is not https"
    with pytest.raises(CatalogError, match=f"{plain}: is not https"):
        read_sources([plain])


async def test_pages_and_redirects_are_limited(site, monkeypatch):
    monkeypatch.setattr(catalog_sources, "MOST_PAGES", 3)
    site.pages |= {"/paged": page(azure_item(), link="/paged"), "/moved": redirect("/moved")}
    assert (await site.refusal("/paged")).startswith("has more than 3 pages")
    assert site.asked == ["/paged"] * 3
    assert await site.refusal("/moved") == "redirects more than 10 times"


async def test_the_size_limit_applies_after_unpacking(site):
    packed = gzip.compress(bytes(MOST_BYTES + 2**20), 1)
    site.pages["/big"] = lambda: web.Response(body=packed, headers={"Content-Encoding": "gzip"})
    assert (await site.refusal("/big")).startswith("is larger than 64 MiB")


async def test_a_slow_server_times_out(site, monkeypatch):
    monkeypatch.setattr(downloads, "TIMEOUT_SECONDS", 0.2)
    site.pages["/slow"] = lambda: asyncio.sleep(2, {})
    assert await site.refusal("/slow") == "did not arrive within 0.2 s"


async def test_a_failure_names_its_page(site):
    site.pages |= {
        "/gone": page(azure_item(), link="/absent"),
        "/mixed": page(azure_item(), link="/euros"),
        "/euros": page(azure_item(currencyCode="EUR")),
        "/odd": page(azure_item(), link="/html"),
        "/html": lambda: web.Response(text="<!DOCTYPE html><title>prices.csv</title>"),
    }
    assert await site.refusal("/gone") == "page 2: the server answered 404 Not Found"
    assert (await site.refusal("/mixed")).startswith("page 2: Items[0] has prices in EUR")
    assert (await site.refusal("/odd")).startswith("page 2: is not Azure Retail Prices")
    assert (await site.refusal("/html")).startswith("is a web page")


async def test_an_unknown_certificate_is_refused(site, monkeypatch):
    monkeypatch.delenv("SSL_CERT_FILE")
    assert (await site.refusal("/")).startswith("its certificate is not trusted")
    assert site.asked == []


@pytest.mark.parametrize("url", ["https://", "https://127.0.0.1:port/"])
def test_a_malformed_url_is_named(url):
    with pytest.raises(CatalogError, match=f"{url}: is not a valid URL"):
        read_sources([url])


def test_currencies_do_not_mix_silently(tmp_path):
    euros, bare = tmp_path / "euros.csv", tmp_path / "bare.csv"
    euros.write_text("instance_type,spot_price\na,EUR 1")
    bare.write_text("instance_type,spot_price\nb,1")
    with pytest.raises(
        CatalogError, match=r"euros\.csv has prices in EUR, and .*google\.yml in USD"
    ):
        read_sources([str(LISTS / "google.yml"), str(euros)])
    named, unnamed = read_sources([str(euros), str(bare)])
    assert named.warnings == ()
    assert "its prices count as EUR" in unnamed.warnings[0]
