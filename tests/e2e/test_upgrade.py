"""Today's server takes over from the first release's, and carries on with all that it stored."""

import json
import urllib.error
import urllib.request

import pytest
from prometheus_client.parser import text_string_to_metric_families

from moorage.apis.batch import GRANT
from moorage_app.manifests import MANIFESTS
from moorage_app.sandbox.installation import install_kinds
from tests import first_release
from tests.e2e.harness import NEVER, READY_AFTER, Moorage, name_of, wait_for
from tests.e2e.harness.lifecycle import (
    budget,
    fewest_ready,
    first_node,
    interrupt,
    settle,
    shop_status,
    start_web,
    wait_released,
)
from tests.e2e.harness.queues import Team
from tests.e2e.harness.spot import machine

CLUSTER = {"crds": False}
HOME = "moorage-system"
PRICES = MANIFESTS / "examples" / "catalog" / "made-up-prices.csv"


def metrics(moorage):
    """Each of Moorage's metric families with its type, and the controllers that have reconciled."""
    families = text_string_to_metric_families(moorage.get("/metrics")[1])
    ours = [each for each in families if each.name.startswith(("moorage_", "kueue_"))]
    labels = {(each.name, *sorted(sample.labels)) for each in ours for sample in each.samples}
    controllers = {sample.labels.get("controller") for each in ours for sample in each.samples}
    return {(each.name, each.type) for each in ours} | labels | controllers


def routes(kube, moorage):
    """The status of an empty request to each of the extender's verbs, and the webhooks' URLs."""
    statuses = {}
    for verb in ("filter", "prioritize", "preempt"):
        with pytest.raises(urllib.error.HTTPError) as refusal:
            urllib.request.build_opener(urllib.request.ProxyHandler({})).open(
                f"{moorage.extender_url}/{verb}", b"{}"
            )
        statuses[verb] = refusal.value.code
    statuses |= {path: moorage.get(path)[0] for path in ("/healthz", "/readyz", "/metrics")}
    kinds = ("MutatingWebhookConfiguration", "ValidatingWebhookConfiguration")
    webhooks = (each for kind in kinds for each in kube.get(kind, "moorage")["webhooks"])
    return {*statuses.items(), *(each["clientConfig"]["url"] for each in webhooks)}


def test_what_the_first_release_stored_and_served_is_carried_on(cluster, kube, namespace):
    old = {"PYTHONPATH": str(first_release.source())}
    cluster.cli("install", "--crds-only", env=old)
    cluster.cli("catalog", "import", PRICES, env=old)
    with Moorage(cluster, ["--lease-duration=6"]) as moorage:
        replica = moorage.add_replica(scheduler=True, env=old)
        first_node(kube, namespace)
        start_web(kube, namespace)
        kube.create(budget("web", namespace, minAvailable=1))
        spare = machine("spare", type="spare", cpu=16)
        spare["metadata"]["annotations"] = {READY_AFTER: NEVER}
        kube.create(spare)
        team = Team(kube, cluster.new_namespace()).open(cpu=2)
        on_spare = {"nodeSelector": {"kubernetes.io/hostname": "spare"}, "cpu": 2}
        kube.create(team.job("running", **on_spare))
        (job_pod,) = wait_for(lambda: kube.pods(team.name))
        kube.create(team.job("waiting", **on_spare))
        wait_for(lambda: kube.find("Workload", "waiting", team.name))

        with kube.watch("Pod", namespace) as watch:
            interrupt(kube, "first")
            wait_released(kube, namespace)
            wait_for(lambda: shop_status(kube, namespace)["stage"] == "evacuated")
            served = metrics(moorage) | routes(kube, moorage)
            certificates = kube.get("Secret", "moorage-certs", HOME)["data"]
            catalog = json.loads(cluster.cli("catalog", "show", "-o", "json", env=old).stdout)
            grant = team.get("running", "Job")["metadata"]["annotations"][GRANT]

            replica.server.stop()
            install_kinds(cluster)
            replica.start_server(moorage.flags)
            replica.wait_ready()
            kube.annotate("Node", "spare", {READY_AFTER: None})
            settle(watch, ["spare"])
        assert fewest_ready(watch) == 1
        wait_for(lambda: shop_status(kube, namespace)["stage"] == "deployed")

        team.wait_status(admittedWorkloads=1, pendingWorkloads=1)
        assert list(map(name_of, kube.wait_ready(team.name, 1))) == [name_of(job_pod)]
        assert team.get("running", "Job")["metadata"]["annotations"][GRANT] == grant
        assert kube.get("Secret", "moorage-certs", HOME)["data"] == certificates
        shown = json.loads(cluster.cli("catalog", "show", "-o", "json").stdout)
        assert shown["importedAt"] == catalog["importedAt"]
        for new_item, old_item in zip(shown["items"], catalog["items"], strict=True):
            assert new_item.items() >= old_item.items()
        kube.finish_pod(name_of(job_pod), team.name)
        team.wait_admitted("waiting")
        # Labelled series appear with the first request of their kind.
        kube.create(team.job("later", **on_spare))
        wait_for(lambda: served - metrics(moorage) - routes(kube, moorage), lambda lost: not lost)
