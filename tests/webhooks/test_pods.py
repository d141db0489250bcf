import base64
import json

import jsonpatch
import pytest
from aiohttp import web

from moorage.errors import MoorageError
from tests.builders import raw_pod, spot_workload
from tests.moorage.rules.pods.mutating import flavor, policies
from webhooks.pods import add_pod_route

GPU = {"moorage.dev/flavor": "gpu"}


class Source:
    """The cache's part, played by the test. `stored` is what only the API server has so far."""

    def __init__(self):
        self.policies = policies(spot_workload(web={}))
        self.stored = {}
        self.reads = []
        self.failure = None

    async def catch_up(self, _namespace):
        if self.failure:
            raise self.failure

    async def reread(self, objects):
        self.reads += [key.name for _, key in objects]
        self.policies.flavors = self.stored


@pytest.fixture
def source():
    return Source()


@pytest.fixture
async def post(aiohttp_client, source):
    app = web.Application()
    add_pod_route(app, source)
    client = await aiohttp_client(app)

    def send(pod, **request):
        request = {
            "uid": "42",
            "operation": "CREATE",
            "namespace": "shop",
            "object": pod,
            **request,
        }
        return client.post("/mutate/pods", json={"request": request})

    return send


async def answer(sending):
    return (await (await sending).json())["response"]


async def test_a_generated_pod_takes_its_namespace_from_the_request(post, source):
    pod = raw_pod(of="web", futureField={"kept": 1.50})
    for unset in ("name", "namespace", "uid"):
        del pod["metadata"][unset]
    response = await answer(post(pod))
    assert (response["uid"], response["allowed"], response["patchType"]) == (
        "42",
        True,
        "JSONPatch",
    )
    patched = jsonpatch.apply_patch(pod, json.loads(base64.b64decode(response["patch"])))
    assert patched["spec"]["schedulerName"] == "moorage"
    assert patched["spec"]["futureField"] == {"kept": 1.5}
    assert source.reads == []


@pytest.mark.parametrize(
    ("pod", "request_"),
    [
        (raw_pod(), {}),
        (raw_pod(of="web"), {"operation": "UPDATE"}),
        (raw_pod(of="web"), {"subResource": "binding"}),
        (None, {"operation": "DELETE"}),
    ],
)
async def test_what_is_not_ours_passes_with_no_patch(post, pod, request_):
    assert await answer(post(pod, **request_)) == {"uid": "42", "allowed": True}


async def test_the_api_server_is_asked_once_before_a_refusal(post, source):
    response = await answer(post(raw_pod(labels=GPU)))
    assert (response["allowed"], source.reads) == (False, ["gpu"])
    assert "does not exist" in response["status"]["message"]
    source.stored = {flavor().key: flavor(pool="a")}
    assert "patch" in await answer(post(raw_pod(labels=GPU)))


@pytest.mark.parametrize(("failure", "status"), [(KeyError("bug"), 500), (MoorageError("x"), 503)])
async def test_a_failure_is_never_a_denial(post, source, failure, status):
    source.failure = failure
    assert (await post(raw_pod())).status == status


async def test_a_number_that_json_lacks_is_named(post):
    reply = await post(raw_pod(of="web", futureField=float("nan")))
    assert reply.status == 400
    assert (await reply.text()).startswith("malformed request: JSON is malformed")
