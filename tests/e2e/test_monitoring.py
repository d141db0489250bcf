"""A real Prometheus scrapes the server, and runs the shipped rules and dashboard queries."""

import http.client
import json
from contextlib import closing
from urllib.parse import urlencode

import pytest
import yaml

from moorage.apis.kueue import QUEUE_NAME
from moorage_app.sandbox.processes import LOOPBACK
from moorage_app.sandbox.programs import fetch
from tests.e2e.harness import ApiError, deployment, job, pod, taint, wait_for
from tests.e2e.harness.spot import machine, nodes_of, refusal_of, spot_workload
from tests.manifests import monitoring
from tests.queue_builders import cluster_queue, flavor, local_queue

pytestmark = pytest.mark.slow


class Prometheus:
    def __init__(self, cluster, target):
        self._port = cluster.group.reserve_port()
        scrape = {"job_name": "moorage", "honor_labels": True}
        config = {
            "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
            "rule_files": [str(monitoring.ALERTS)],
            "scrape_configs": [scrape | {"static_configs": [{"targets": [target]}]}],
        }
        (cluster.directory / "prometheus.yaml").write_text(yaml.safe_dump(config))
        command = [
            fetch("prometheus", ["prometheus"]) / "prometheus",
            f"--config.file={cluster.directory / 'prometheus.yaml'}",
            f"--storage.tsdb.path={cluster.directory / 'prometheus'}",
            f"--web.listen-address={LOOPBACK}:{self._port}",
        ]
        cluster.group.start("prometheus", command, {})

    def get(self, path, **query):
        with closing(http.client.HTTPConnection(LOOPBACK, self._port, timeout=30)) as connection:
            connection.request("GET", f"/api/v1/{path}?{urlencode(query)}")
            response = connection.getresponse()
            body = response.read()
        assert response.status == 200, body
        return json.loads(body)["data"]

    def query(self, query):
        return self.get("query", query=query)["result"]


@pytest.fixture(scope="module")
def prometheus(cluster, moorage):
    return Prometheus(cluster, f"{LOOPBACK}:{moorage.metrics_port}")


@pytest.fixture(scope="module")
def busy(cluster, kube, moorage, prometheus):
    """Some of everything that is counted, as a labelled metric appears only with its first use."""
    namespace = cluster.new_namespace()
    catalog = cluster.directory / "prices.csv"
    catalog.write_text("instance_type,on_demand_price,spot_price\nsmall,0.4,0.1\n")
    cluster.cli("catalog", "import", catalog)
    kube.create(machine("first", type="small"))
    kube.create(deployment("old", namespace, cpu=1))
    nodes_of(kube, namespace, "old")
    picky = {"storageType": "nvme", "fallback": "Wait"}
    kube.create(spot_workload("shop", namespace, old={}, picky=picky))
    kube.create(deployment("picky", namespace, cpu=1))
    refusal_of(kube, namespace, "picky")
    with pytest.raises(ApiError, match="absent"):
        kube.create(pod("lost", namespace, labels={"moorage.dev/flavor": "absent"}))

    for each in (flavor(), cluster_queue("any", cpu=1), local_queue("any", namespace)):
        kube.create(each)
    kube.create(job("train", namespace, cpu=1, metadata={"labels": {QUEUE_NAME: "any"}}))

    wait_for(lambda: moorage.metric("moorage_repairs_total"), what="the repair of the old pod")
    kube.create(machine("second", type="small", zone="b"))
    kube.patch("Node", "first", {"spec": {"taints": [taint("moorage.dev/interrupted")]}})
    wait_for(lambda: moorage.metric("moorage_evacuations_total"), what="the evacuation")
    return namespace


def test_every_metric_of_an_alert_or_the_dashboard_is_scraped(prometheus, busy):
    named = monitoring.names_in_alerts() | monitoring.names_in(monitoring.dashboard_queries())
    # test_install.py finds those on the API server.
    ours = {name for name in named if not name.startswith("apiserver_")}
    wait_for(lambda: ours - set(prometheus.get("label/__name__/values")), lambda left: not left)


def test_every_panel_has_data(prometheus, busy):
    queries = monitoring.dashboard_queries()
    wait_for(
        lambda: [each for each in queries if not prometheus.query(each)], lambda left: not left
    )


def test_only_the_alert_that_has_a_cause_is_raised(prometheus, busy):
    def raised():
        return [each["labels"] for each in prometheus.get("alerts")["alerts"]]

    component = {"namespace": busy, "spot_workload": "shop", "component": "picky"}
    expected = {"alertname": "MooragePodsPending", "severity": "warning", **component}
    wait_for(raised, lambda alerts: alerts == [expected])
    rules = [rule for group in prometheus.get("rules")["groups"] for rule in group["rules"]]
    assert {rule["name"]: rule["health"] for rule in rules} == dict.fromkeys(
        monitoring.alerts(), "ok"
    )


@monitoring.needs_promtool
def test_promtool_passes_the_metrics(moorage, busy):
    monitoring.promtool("check", "metrics", input=moorage.get("/metrics")[1])
