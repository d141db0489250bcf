"""What the tests of the alerts and the dashboard share."""

import json
import re
import shutil
import subprocess

import pytest
import yaml

from moorage_app.manifests import MANIFESTS

ALERTS = MANIFESTS / "monitoring" / "alerts.yaml"
DASHBOARD = MANIFESTS / "monitoring" / "dashboard.json"

needs_promtool = pytest.mark.skipif(
    not shutil.which("promtool"), reason="needs promtool, which Debian ships with Prometheus"
)


def promtool(*arguments, input=""):
    done = subprocess.run(["promtool", *arguments], input=input, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def alerts():
    groups = yaml.safe_load(ALERTS.read_bytes())["groups"]
    return {rule["alert"]: rule["expr"] for group in groups for rule in group["rules"]}


def dashboard_queries():
    """With Grafana's variables filled in."""
    panels = json.loads(DASHBOARD.read_bytes())["panels"]
    return [
        target["expr"].replace("$namespace", ".*").replace("$__rate_interval", "1m")
        for panel in panels
        for target in panel.get("targets", ())
    ]


def names_in(queries):
    """Metrics are the words left once labels, ranges, groupings and functions are gone."""
    bare = re.sub(r"\{.*?\}|\[.*?\]|\bby \(.*?\)", "", " ".join(queries))
    return set(re.findall(r"\b[a-z]+_\w+\b(?!\()", bare))


def names_in_alerts():
    return names_in(alerts().values())
