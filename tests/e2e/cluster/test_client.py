from datetime import timedelta

import pytest
import yaml
from kubernetes_asyncio.config import incluster_config

from moorage.apis.base import Key
from moorage.apis.core import CONFIG_MAP, NAMESPACE
from moorage.apis.kueue import WORKLOAD
from moorage.cluster import client as client_module
from moorage.cluster import transport
from moorage.cluster.client import connect
from moorage.cluster.errors import ApiError, Conflict, NotFound
from moorage.cluster.events import Recorder
from moorage.errors import MoorageError
from tests.e2e.cluster.objects import config_map, workload
from tests.e2e.harness.proxy import Proxy, too_many_requests
from tests.moorage.tasks import eventually, running

AWKWARD_TEXT = '😀 é \u2028 \x85 \x7f \x00 \ufeff \uffff "q" \\ud83d a/b <c>\n\t#'


async def test_a_failure_is_raised_with_the_api_servers_status_and_words(client, namespace):
    await client.create(CONFIG_MAP, config_map("a", namespace))
    with pytest.raises(Conflict, match="already exists"):
        await client.create(CONFIG_MAP, config_map("a", namespace))
    with pytest.raises(NotFound):
        await client.merge_patch(CONFIG_MAP, Key(namespace, "b"), {})
    with pytest.raises(ApiError, match=r"metadata\.name") as invalid:
        await client.create(CONFIG_MAP, config_map("NO", namespace))
    assert (invalid.value.status, invalid.value.outcome_unknown) == (422, False)


@pytest.mark.parametrize("name", ["absent", "", ".", "..", "a/b", "a%2Fb", "a?b", "a#b", "é"])
async def test_a_name_from_a_label_addresses_nothing_else(client, namespace, name):
    await client.create(CONFIG_MAP, config_map("a", namespace))
    assert await client.get(CONFIG_MAP, Key(namespace, name)) is None
    assert await client.get(CONFIG_MAP, Key(name, "a")) is None


async def test_each_form_of_write_keeps_text_as_it_is(client, namespace):
    key = Key(namespace, "a")
    written = await client.apply(CONFIG_MAP, config_map("a", namespace, applied=AWKWARD_TEXT))
    assert written["data"] == {"applied": AWKWARD_TEXT}
    await client.merge_patch(CONFIG_MAP, key, {"data": {"merged": AWKWARD_TEXT}})
    await client.json_patch(CONFIG_MAP, key, ({"op": "add", "path": "/data/x", "value": "😀"},))
    stored = await client.get(CONFIG_MAP, key)
    assert stored["data"] == {"applied": AWKWARD_TEXT, "merged": AWKWARD_TEXT, "x": "😀"}


async def test_a_write_from_a_stale_read_is_a_conflict(client, namespace):
    key = Key(namespace, "a")
    stale = (await client.create(WORKLOAD, workload("a", namespace)))["metadata"]["resourceVersion"]
    await client.merge_patch(WORKLOAD, key, {"metadata": {"labels": {"a": "b"}}}, if_version=stale)
    with pytest.raises(Conflict):
        await client.merge_patch(WORKLOAD, key, {"spec": {"priority": 1}}, if_version=stale)
    with pytest.raises(Conflict):
        await client.set_status(WORKLOAD, key, {"conditions": []}, if_version=stale)
    with pytest.raises(Conflict):
        await client.delete(WORKLOAD, key, uid="a-namesake")
    assert await client.delete(WORKLOAD, key)
    assert not await client.delete(WORKLOAD, key)


async def test_a_429_is_tried_again_after_its_retry_after(client, proxy, namespace):
    proxy.intercept = lambda _: too_many_requests(2) if len(proxy.calls) == 1 else None
    await client.create(CONFIG_MAP, config_map("a", namespace))
    first, second = proxy.calls
    assert second.at - first.at >= 2


async def test_a_429_that_outlasts_the_timeout_is_raised(client, proxy, namespace):
    proxy.intercept = lambda _: too_many_requests(3600)
    with pytest.raises(ApiError, match="slow down") as error:
        await client.get(CONFIG_MAP, Key(namespace, "a"))
    assert (error.value.status, len(proxy.calls)) == (429, 1)


async def test_a_call_that_is_never_answered_times_out(client, proxy, namespace, monkeypatch):
    monkeypatch.setattr(client_module, "_TIMEOUT_SECONDS", 0.3)
    proxy.intercept = lambda _: Proxy.NEVER_ANSWER
    with pytest.raises(ApiError, match="timed out"):
        await client.get(CONFIG_MAP, Key(namespace, "a"))


async def test_a_write_whose_reply_is_lost_has_an_unknown_outcome(client, proxy, kube, namespace):
    proxy.intercept = lambda _: Proxy.LOSE_REPLY
    with pytest.raises(ApiError) as error:
        await client.create(CONFIG_MAP, config_map("a", namespace))
    assert error.value.outcome_unknown
    assert kube.find("ConfigMap", "a", namespace)


async def test_a_repeated_event_is_sent_once(client, kube, namespace):
    recorder = Recorder(client)
    for message in ("same", "same", "x" * 5000):
        recorder.emit(CONFIG_MAP, Key(namespace, "a"), "uid", "Because", message)
    async with running(recorder.run()):
        await eventually(lambda: any("xxx" in each["message"] for each in kube.events(namespace)))
    assert sorted(len(each["message"]) for each in kube.events(namespace)) == [4, 1024]


async def test_credentials_that_are_refused_are_named(cluster):
    async with connect(cluster.write_kubeconfig("stranger", "not-a-token")) as client:
        with pytest.raises(MoorageError, match="Unauthorized"):
            await client.list(CONFIG_MAP)


async def test_calls_go_through_the_proxy_that_is_chosen(cluster, monkeypatch):
    closed = f"127.0.0.1:{cluster.group.reserve_port()}"
    monkeypatch.setattr(transport, "proxy_for", lambda _: f"http://{closed}")
    async with connect(cluster.kubeconfig) as client:
        with pytest.raises(ApiError, match=closed):
            await client.get(NAMESPACE, Key("", "default"))


async def test_in_a_pod_the_mounted_token_is_used_and_read_again(cluster, monkeypatch, tmp_path):
    token = tmp_path / "token"
    token.write_text("expired")
    monkeypatch.delenv("KUBECONFIG", raising=False)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", str(cluster.port))
    monkeypatch.setattr(incluster_config, "SERVICE_TOKEN_FILENAME", str(token))
    monkeypatch.setattr(incluster_config, "SERVICE_CERT_FILENAME", str(cluster.ca_file))
    monkeypatch.setattr(incluster_config, "TOKEN_REFRESH_PERIOD", timedelta())
    async with connect(None) as client:
        with pytest.raises(ApiError, match="Unauthorized"):
            await client.get(NAMESPACE, Key("", "default"))
        token.write_text(
            yaml.safe_load(cluster.kubeconfig.read_text())["users"][0]["user"]["token"]
        )
        assert await client.get(NAMESPACE, Key("", "default"))
