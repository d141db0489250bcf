from decimal import Decimal

import pytest

from moorage.rules.catalog.files import read_file
from moorage.rules.catalog.rows import CatalogError, Place
from tests.moorage.rules.catalog.price_lists import catalog_of, read_list, size_of

HEADER = "InstanceType,vCPUs,MemoryGiB,AcceleratorName,AcceleratorCount,Region,Price,SpotPrice"


def read(*lines, more=""):
    return read_file("\n".join([HEADER + more, *lines]).encode())


def test_aws_zone_ids_become_the_regions_highest_price():
    file = read_list("skypilot.csv")
    assert (file.format, file.currency) == ("SkyPilot catalog", "USD")
    assert {place.zone for place in file.rows} == {""}
    assert "by ID" in file.warnings[0]
    facts = catalog_of(file).lookup("m6g.large", "us-east-1", "us-east-1a")
    assert (facts.on_demand_price, facts.spot_price) == (Decimal("0.08"), Decimal("0.035"))


@pytest.mark.parametrize(
    ("name", "size"),
    [
        ("m6g.large", (2, 8, 0, "arm64")),
        ("c3.large", (2, 3.75, 0, "amd64")),
        ("g5.12xlarge", (48, 192, 4, "amd64")),
        ("inf2.xlarge", (4, 16, 0, "amd64")),
    ],
)
def test_sizes(name, size):
    assert size_of(catalog_of(read_list("skypilot.csv")).lookup(name)) == size


def test_google_keeps_its_zones_and_loses_prices_that_omit_the_gpus():
    file = read(
        "n2-standard-2,2.0,8.0,,,us-central1,0.1,0.03,us-central1-a",
        "a2-highgpu-2g,24.0,170.0,,,us-central1,1.5,0.7,us-central1-a",
        ",,,A100,2,us-central1,6,2,us-central1-a",
        more=",AvailabilityZone",
    )
    catalog = catalog_of(file)
    assert catalog.rows[
        Place("n2-standard-2", "us-central1", "us-central1-a")
    ].spot_price == Decimal("0.03")
    assert catalog.lookup(
        "n2-standard-2", "us-central1", "us-central1-b"
    ).on_demand_price == Decimal("0.1")
    gpu = catalog.lookup("a2-highgpu-2g", "us-central1", "us-central1-a")
    assert (gpu.on_demand_price, gpu.spot_price, gpu.gpus) == (None, None, 2)
    assert "do not include the GPUs" in file.warnings[0]
    assert "--default-frequency" in file.warnings[1]


@pytest.mark.parametrize(
    ("name", "accelerator", "gpus"),
    [
        ("Standard_NC4as_T4_v3", "T4,1", 1),
        ("Standard_NV6ads_A10_v5", "A10,0.167", 0),
        ("Standard_ND96is_MI300X_v5", "MI300X,8", 0),
        ("Standard_NC40ads_H100_v5", ",", None),
        ("large", "Unheard,1", None),
        ("large", ",", 0),
    ],
)
def test_only_whole_nvidia_gpus_count(name, accelerator, gpus):
    assert read(f"{name},4,28,{accelerator},eastus,1,").rows[Place(name)].gpus == gpus


def test_a_price_of_0_and_a_name_that_is_no_label_are_left_out():
    file = read("a,2,8,,,r,0.0,0.0", "b$_2_8,2,8,,,r,1,1")
    assert list(file.rows) == [Place("a")]
    assert file.warnings == ("left out types that no node label can name: b$_2_8",)


def test_a_sheet_with_a_column_of_our_own_is_read_as_our_own():
    file = read("a,2,8,,,r,1,0.5,2", more=",frequency")
    assert (file.format, file.rows[Place("a", "r")].frequency) == ("CSV", 2)


def test_a_bad_spot_price_names_its_line():
    with pytest.raises(CatalogError, match="line 3: spot_price 'low' is not a number"):
        read("a,2,8,,,r,1,1", "b,2,8,,,r,1,low")
