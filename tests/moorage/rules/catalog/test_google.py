from decimal import Decimal

import pytest

from moorage.rules.catalog.files import read_file
from moorage.rules.catalog.google_names import is_google_type
from moorage.rules.catalog.rows import CatalogError
from tests.moorage.rules.catalog.price_lists import DATA, catalog_of, needs_data, read_list, size_of

FILE = read_list("google.yml")


def test_prices_are_by_region_and_have_no_frequency():
    facts = catalog_of(FILE).lookup("n2-standard-2", "europe-west4", "europe-west4-a")
    assert (facts.on_demand_price, facts.spot_price) == (Decimal("0.11"), Decimal("0.025"))
    assert (facts.frequency, facts.spot_price_estimated, FILE.currency) == (None, False, "USD")
    assert "--default-frequency" in FILE.warnings[0]
    assert list(catalog_of(FILE).in_region("europe-west4")) == ["n2-standard-2"]


@pytest.mark.parametrize(
    ("name", "size"),
    [
        ("e2-micro", (0.25, 1, 0, "amd64")),
        ("t2a-standard-1", (1, 4, 0, "arm64")),
        ("g2-standard-24", (24, 96, 2, "amd64")),
        ("g4-standard-6", (6, 22, 0, "amd64")),
    ],
)
def test_sizes(name, size):
    assert size_of(catalog_of(FILE, region="us-central1").lookup(name, "us-central1")) == size


@pytest.mark.parametrize("name", ["m5.large", "g6-standard-2", "c3-small-x86", "Standard_D2_v5"])
def test_other_clouds_names_are_not_googles(name):
    assert not is_google_type(name)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("compute:\n  instance: [\n", "line 3: is not YAML"),
        ("compute:\n  storage: {}\n", "compute.instance"),
        ("compute:\n  instance: {}\n", "no facts"),
        ("compute:\n  instance:\n    a:\n      cost: {r: {hour: free}}", "instance.a.cost.r.hour"),
    ],
)
def test_a_bad_file_names_the_cause(text, message):
    with pytest.raises(CatalogError, match=message):
        read_file(text.encode())


@needs_data
def test_the_real_price_list():
    catalog = catalog_of(read_file((DATA / "gcp" / "pricing.yml").read_bytes()))
    assert (catalog.type_count, len(catalog.regions)) == (531, 43)
    facts = catalog.lookup("a2-highgpu-1g", "asia-east1")
    assert (facts.on_demand_price, facts.spot_price) == (Decimal("3.790142"), Decimal("0.444055"))
    assert size_of(facts) == (12, 85, 1, "amd64")
    assert [
        name for name, each in catalog.in_region("us-central1").items() if None in size_of(each)
    ] == []
