"""Whatever a route is sent, it gives a valid reply or a 4xx."""

import base64
import gzip
import json
import re
import ssl
from contextlib import closing
from http.client import HTTPConnection, HTTPSConnection
from pathlib import Path

import jsonpatch
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from certs.issuing import to_pem
from tests.e2e.harness import name_of, wait_for
from tests.e2e.harness.spot import machine
from tests.e2e.server.bodies import SOUND, SPOT_POLICY, TOPOLOGY, arbitrary, mangled, torn
from tests.e2e.server.probes import published

MIB = 2**20
_HANG_SECONDS = 20

pytestmark = pytest.mark.slow


def is_webhook(route):
    return route.count("/") == 2


@pytest.fixture(scope="module")
def connect(moorage, kube):
    machines = [machine("calm", network=10, price=2), machine("risky", frequency=4)]
    created = kube.create_all([SPOT_POLICY, TOPOLOGY, *machines])
    wait_for(lambda: moorage.metric("moorage_cache_objects", kind="Node") == len(machines))
    trust = ssl.create_default_context(cadata=to_pem(published(kube)).decode())

    def connect(route):
        if is_webhook(route):
            return closing(
                HTTPSConnection(
                    "127.0.0.1", moorage.webhook_port, timeout=_HANG_SECONDS, context=trust
                )
            )
        return closing(HTTPConnection("127.0.0.1", moorage.extender_port, timeout=_HANG_SECONDS))

    yield connect
    for each in created:
        kube.delete(each["kind"], name_of(each), each["metadata"].get("namespace", ""))


def post(connection, route, body, headers=None):
    connection.request("POST", route, body, {"Content-Type": "application/json", **(headers or {})})
    response = connection.getresponse()
    return response.status, response.read()


def assert_answered(connection, route, body):
    status, text = post(connection, route, body)
    if status != 200:
        assert (status, text[:18]) == (400, b"malformed request:")
    elif is_webhook(route):
        request, response = json.loads(body)["request"], json.loads(text)["response"]
        assert response["uid"] == request["uid"]
        assert response["allowed"] or response["status"]["message"]
        if "patch" in response:
            jsonpatch.apply_patch(
                request["object"], json.loads(base64.b64decode(response["patch"]))
            )
    elif route == "/prioritize":
        assert all(
            type(each["Score"]) is int and 0 <= each["Score"] <= 10 for each in json.loads(text)
        )
    else:
        assert json.loads(text).keys() & {"NodeNames", "Nodes", "NodeNameToMetaVictims", "Error"}
    return status


def test_the_seed_requests_are_valid_and_reach_every_route(connect, moorage):
    routes = {each.labels["route"] for each in moorage.samples() if "route" in each.labels}
    assert routes == SOUND.keys()
    for route, bodies in SOUND.items():
        with connect(route) as connection:
            for body in bodies:
                assert assert_answered(connection, route, json.dumps(body).encode()) == 200


@pytest.mark.parametrize("route", SOUND)
def test_arbitrary_and_mangled_json_is_answered(connect, route):
    with connect(route) as connection:

        @settings(max_examples=200)
        @given(st.one_of(mangled(route), torn(route), arbitrary()))
        def check(body):
            assert_answered(connection, route, body)

        check()
        for opening in (b"[", b'{"a":'):
            assert assert_answered(connection, route, opening * 100_000) == 400


def peak_memory(moorage):
    status = Path(f"/proc/{moorage.server.pid}/status").read_text()
    return int(re.search(r"VmHWM:\s*(\d+) kB", status)[1]) * 1024


@pytest.mark.parametrize(("route", "limit"), [("/mutate/pods", 8 * MIB), ("/filter", 64 * MIB)])
def test_a_request_past_the_limit_is_refused_without_being_held(connect, moorage, route, limit):
    before, sound = peak_memory(moorage), json.dumps(SOUND[route][0]).encode()
    with connect(route) as connection:
        status, text = post(connection, route, None, {"Content-Length": str(limit + 1)})
        assert (status, str(limit) in text.decode()) == (413, True), "before any of it is sent"
    with connect(route) as connection:
        endless = (b" " * MIB for _ in range(6 * limit // MIB))
        assert post(connection, route, endless)[0] == 413
    with connect(route) as connection:
        bomb = gzip.compress(b" " * MIB) * 1024
        assert post(connection, route, bomb, {"Content-Encoding": "gzip"})[0] in (400, 413)
    # aiohttp may buffer twice the limit beside the body that it has read.
    assert peak_memory(moorage) - before < 4 * limit
    with connect(route) as connection:
        assert post(connection, route, sound.ljust(limit))[0] == 200
