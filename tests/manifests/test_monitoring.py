import re
from pathlib import Path

import yaml

from moorage_app.install.kustomize import build, find
from moorage_app.manifests import MANIFESTS, read_objects
from tests.manifests.monitoring import ALERTS, alerts, names_in, needs_promtool, promtool

RULE_TESTS = sorted(Path(__file__).parent.glob("*_test.yaml"))


@needs_promtool
def test_promtool_passes_the_alerts_and_their_cases():
    promtool("check", "rules", ALERTS)
    promtool("test", "rules", *RULE_TESTS)


def test_every_alert_is_seen_to_fire_and_has_a_section_in_the_runbook():
    tests = [test for path in RULE_TESTS for test in yaml.safe_load(path.read_bytes())["tests"]]
    cases = [case for test in tests for case in test["alert_rule_test"]]
    runbook = (MANIFESTS.parent / "docs" / "runbook.md").read_text(encoding="utf-8")
    assert {case["alertname"] for case in cases if case.get("exp_alerts")} == alerts().keys()
    assert re.findall(r"^### (Moorage\w+)$", runbook, re.MULTILINE) == list(alerts())


def test_the_service_monitor_finds_the_metrics_port():
    (monitor,) = read_objects(MANIFESTS / "monitoring" / "service-monitor.yaml")
    service = find(build(()), "Service", "moorage")
    assert (
        monitor["spec"]["selector"]["matchLabels"].items() <= service["metadata"]["labels"].items()
    )
    assert monitor["spec"]["endpoints"][0]["port"] in [p["name"] for p in service["spec"]["ports"]]


def test_metric_names_are_told_from_the_rest_of_a_query():
    query = 'histogram_quantile(0.9, sum by (le, a_b) (rate(x_bucket{c_d="e_f"}[5m]))) / y_total'
    assert names_in([query]) == {"x_bucket", "y_total"}
