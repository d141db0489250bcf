"""Importing a catalog into a real API server, and the real scheduler following it."""

import asyncio
import csv
import json
from datetime import UTC, datetime
from decimal import Decimal
from pathlib import Path

import pytest

from moorage.apis import labels
from moorage.cluster.catalog_import import import_rows, read_catalog
from moorage.cluster.client import Client, connect
from moorage.cluster.errors import ApiError
from moorage.errors import MoorageError
from moorage.rules.catalog.rows import Place, Row
from tests.e2e.harness import deployment, node_of, wait_for
from tests.e2e.harness.spot import machine, refusal_of, spot_workload

ROOT = Path(__file__).parents[2]
FIXTURES = ROOT / "tests" / "fixtures" / "catalog"
AWS = ROOT.parent / "shared" / "data" / "aws"
HOME = "moorage-system"
REGION = "us-east-1"
NOW = datetime(2026, 7, 1, tzinfo=UTC)


def add_spot_nodes(kube, types):
    """Of one size, so that the price of a node is the price of a pod's share of it."""
    facts = {"zone": f"{REGION}a", "frequency": None, "labels": {labels.REGION: REGION}}
    kube.create_all(machine(name, type=name, **facts) for name in types)


def deploy(kube, namespace, components):
    waiting = {name: rules | {"fallback": "Wait"} for name, rules in components.items()}
    kube.create(spot_workload("-".join(components), namespace, **waiting))
    kube.create_all([deployment(name, cpu="100m") for name in components], namespace)


def landed(kube, namespace, names):
    return {name: node_of(kube.wait_ready(namespace, 1, f"app={name}")[0]) for name in names}


def wait_until_followed(moorage, types):
    wait_for(lambda: moorage.metric("moorage_catalog_instance_types"), lambda seen: seen == types)


def versions(kube, namespace):
    found = kube.list("ConfigMap", namespace, labels="moorage.dev/catalog")
    return {each["metadata"]["name"]: each["metadata"]["resourceVersion"] for each in found}


def many_rows(prefix):
    """Enough for a head and one part."""
    return {Place(f"{prefix}-{number:060}"): Row(frequency=1) for number in range(4000)}


def test_placement_follows_our_own_files(cluster, moorage, kube, namespace):
    add_spot_nodes(kube, ["m5.large", "c5.large", "m5d.large", "r5.large"])
    deploy(kube, namespace, {"early": {"frequency": 0}})
    refusal_of(kube, namespace, "early", "unknown")

    cluster.cli("catalog", "import", "--replace", *sorted(FIXTURES.iterdir()))
    assert landed(kube, namespace, ["early"]) == {"early": "m5.large"}
    components = {
        "one": {"frequency": 1},
        "four": {"frequency": 4},
        "disk": {"frequency": 4, "storageType": "nvme"},
        "sleepy": {"frequency": 4, "behavior": "hibernation"},
    }
    deploy(kube, namespace, components)
    # m5.large would be the cheapest in bucket 1 by its estimate, 0.04, but really costs 0.07.
    assert landed(kube, namespace, components) == {
        "one": "m5d.large",
        "four": "c5.large",
        "disk": "m5d.large",
        "sleepy": "m5.large",
    }


@pytest.mark.skipif(not AWS.is_dir(), reason="../shared/data/aws is absent")
def test_placement_follows_the_real_aws_files(cluster, moorage, kube, namespace):
    advisor = json.loads((AWS / "spot-advisor-data.json").read_text())
    regions = advisor["spot_advisor"]
    described = json.loads((AWS / "describe-instance-types.json").read_text())["InstanceTypes"]
    sheet = csv.DictReader((AWS / "prices-us-east-1.csv").read_text().splitlines())
    prices = {row["instance_type"]: Decimal(row["on_demand_price"]) for row in sheet}
    advice, hardware = regions[REGION]["Linux"], {each["InstanceType"]: each for each in described}
    types = [name for name in prices.keys() & advice.keys() & hardware.keys() if ".large" in name]
    spot = {name: prices[name] * (100 - advice[name]["s"]) / 100 for name in types}

    def cheapest(allowed):
        least = min(spot[name] for name in types if allowed(name))
        return {name for name in types if allowed(name) and spot[name] == least}

    def baseline(name):
        return hardware[name]["NetworkInfo"]["NetworkCards"][0]["BaselineBandwidthInGbps"]

    def nvme(name):
        return hardware[name].get("InstanceStorageInfo", {}).get("NvmeSupport") == "required"

    cases = {
        f"bucket{most}": (
            {"frequency": most},
            cheapest(lambda t, most=most: advice[t]["r"] <= most),
        )
        for most in range(5)
    }
    cases["fast"] = ({"frequency": 4, "network": 3}, cheapest(lambda t: baseline(t) >= 3))
    cases["disk"] = ({"frequency": 4, "storageType": "nvme"}, cheapest(nvme))
    assert len({frozenset(best) for _, best in cases.values()}) >= 4, "the cases must differ"

    cluster.cli("catalog", "import", "--replace", *sorted(AWS.iterdir()))
    advised = {name for region in regions.values() for name in region.get("Linux", ())}
    wait_until_followed(moorage, len({*advised, *advisor["instance_types"], *prices, *hardware}))
    add_spot_nodes(kube, types)
    deploy(kube, namespace, {name: rules for name, (rules, _) in cases.items()})
    for name, chosen in landed(kube, namespace, cases).items():
        assert chosen in cases[name][1], f"{name} is on {chosen} at {spot[chosen]}"


def test_a_saved_sheet_merges_and_a_bad_file_changes_nothing(cluster, kube, namespace, tmp_path):
    def catalog(*arguments, **options):
        return cluster.cli("catalog", *arguments, "--namespace", namespace, **options)

    saved, bad = tmp_path / "saved.csv", tmp_path / "bad.csv"
    saved.write_text("Prices;\r\nInstance Type;On-Demand Price\r\nc5.large;0,20 €", "utf-8-sig")
    bad.write_text("instance_type,spot_price\nc5.large,0.01\nm5.large,cheap\n")
    catalog("import", FIXTURES / "advisor.json")
    before = versions(kube, namespace)
    refused = catalog("import", saved, bad, check=False)
    assert refused.returncode == 1
    assert refused.stderr == f"moorage: {bad}: line 3: spot_price 'cheap' is not a number\n"
    assert versions(kube, namespace) == before

    catalog("import", saved)
    shown = catalog("show", "--region", REGION, "--type", "c5.*", "-o", "json")
    (item,) = json.loads(shown.stdout)["items"]
    assert (item["onDemandPrice"], item["spotPrice"], item["frequency"]) == (0.2, 0.05, 3)


def test_a_later_import_in_another_currency_is_refused(cluster, namespace, tmp_path):
    def catalog(*arguments, **options):
        return cluster.cli("catalog", *arguments, "--namespace", namespace, **options)

    euros = tmp_path / "euros.csv"
    euros.write_text("instance_type,spot_price\na,EUR 1\n")
    catalog("import", FIXTURES.parent / "price_lists" / "google.yml")
    catalog("import", FIXTURES / "advisor.json")
    refused = catalog("import", euros, check=False)
    assert "this import has prices in EUR, and the stored catalog in USD" in refused.stderr
    shown = json.loads(catalog("show", "--type", "g2-*", "-o", "json").stdout)
    assert (shown["currency"], shown["items"][0]["gpus"]) == ("USD", 2)

    catalog("import", "--replace", FIXTURES / "advisor.json")
    assert "Every price counts as EUR" in catalog("import", euros).stdout


def test_kubectl_applies_a_large_catalog_and_a_corrupt_edit_is_not_followed(
    cluster, moorage, kube, tmp_path
):
    large = tmp_path / "large.csv"
    large.write_text("instance_type,frequency\n" + "".join(f"t{n:060},1\n" for n in range(16_000)))
    printed = cluster.cli("catalog", "import", large, "-o", "yaml").stdout
    assert len(printed) > 2**20
    kube.kubectl("apply", "-f", "-", input=printed)
    wait_until_followed(moorage, 16_000)

    kube.patch("ConfigMap", "moorage-catalog", {"data": {"catalog.csv": "oops"}}, HOME)
    wait_for(lambda: moorage.metric("moorage_catalog_unreadable"))
    assert moorage.metric("moorage_catalog_instance_types") == 16_000
    refused = cluster.cli("catalog", "import", large, check=False)
    assert "moorage-catalog: catalog.csv: line 1" in refused.stderr
    assert "--replace" in refused.stderr


async def test_concurrent_imports_all_count_and_leave_no_spare_part(cluster, kube, namespace):
    imports = [many_rows(prefix) for prefix in "abc"]
    async with connect(cluster.kubeconfig) as client:
        await asyncio.gather(*(import_rows(client, namespace, rows, NOW) for rows in imports))
        assert (await read_catalog(client, namespace)).rows == imports[0] | imports[1] | imports[2]
    listed = kube.get("ConfigMap", "moorage-catalog", namespace)["data"]["parts"].split()
    assert set(versions(kube, namespace)) == {"moorage-catalog", *listed}


@pytest.mark.parametrize(
    ("failure", "parts_left"), [(KeyboardInterrupt(), 2), (ApiError(403, "forbidden"), 0)]
)
async def test_an_import_that_stops_before_its_last_write_changes_nothing(
    cluster, kube, namespace, failure, parts_left
):
    class Stopping(Client):
        async def merge_patch(self, *_, **__):
            raise failure

    first = many_rows("a")
    async with connect(cluster.kubeconfig) as client:
        await import_rows(client, namespace, first, NOW)
        with pytest.raises(type(failure)):
            await import_rows(Stopping(client.transport), namespace, many_rows("b"), NOW)
        assert (await read_catalog(client, namespace)).rows == first
        assert len(versions(kube, namespace)) == 2 + parts_left
        await import_rows(client, namespace, first, NOW)
    assert len(versions(kube, namespace)) == 2


async def test_an_import_before_the_install_says_what_to_do(cluster):
    async with connect(cluster.kubeconfig) as client:
        with pytest.raises(MoorageError, match='"absent" not found; run `moorage install` first'):
            await import_rows(client, "absent", {Place("a"): Row(frequency=1)}, NOW)
