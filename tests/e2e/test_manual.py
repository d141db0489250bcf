"""Every example, and every YAML block of the manual, applies. The manual lists every metric."""

import re

import pytest
import yaml
from prometheus_client.parser import text_string_to_metric_families

from tests.docs.manual import PAGES, ROOT, page_id, read, yaml_blocks
from tests.e2e.harness import wait_for

pytestmark = pytest.mark.usefixtures("moorage")

EXAMPLES = sorted({path.parent for path in (ROOT / "manifests/examples").rglob("*.yaml")})


def apply_all(kube, namespace, texts):
    bodies = [body for text in texts for body in yaml.safe_load_all(text) if body]
    # A saved list of nodes is for `moorage plan` to read, and not to be applied.
    bodies = [body for body in bodies if body["kind"] != "NodeList"]
    assert bodies
    for body in bodies:
        named = body["metadata"].get("namespace")
        if named and kube.find("Namespace", named) is None:
            kube.create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": named}})
        write = kube.apply if "name" in body["metadata"] else kube.create
        assert write(body, namespace)["metadata"]["uid"]
        assert [each for each in kube.warnings if "unknown field" in each] == []


@pytest.mark.parametrize("folder", EXAMPLES, ids=page_id)
def test_example(kube, namespace, folder):
    apply_all(kube, namespace, map(read, sorted(folder.glob("*.yaml"))))


@pytest.mark.parametrize("page", list(filter(yaml_blocks, PAGES)), ids=page_id)
def test_page(kube, namespace, page):
    apply_all(kube, namespace, yaml_blocks(page))


def test_the_manual_lists_exactly_the_metrics_that_are_served(moorage):
    def served():
        families = text_string_to_metric_families(moorage.get("/metrics")[1])
        names = {each.name + "_total" * (each.type == "counter") for each in families}
        ours = {name for name in names if name.startswith(("moorage_", "kueue_"))}
        return {name for name in ours if not name.endswith("_created")}

    text = read(ROOT / "docs/monitoring.md") + read(ROOT / "docs/queues.md")
    listed = set(re.findall(r"`((?:moorage|kueue)_[a-z_]+)[`{]", text))
    wait_for(lambda: served() ^ listed, lambda difference: not difference, timeout=30)
