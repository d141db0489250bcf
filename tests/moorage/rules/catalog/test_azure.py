import json
from decimal import Decimal
from itertools import permutations

import pytest

from moorage.rules.catalog.azure_names import hardware_of, label_spelling
from moorage.rules.catalog.files import SourceReader
from moorage.rules.catalog.rows import CatalogError, Place, Row
from tests.moorage.rules.catalog.price_lists import (
    azure_item,
    catalog_of,
    read_json,
    read_list,
    size_of,
)

D2S = Place("Standard_D2s_v5", "eastus")


def test_prices_and_eviction_rates_meet_under_the_node_labels_name():
    for files in permutations(map(read_list, ("azure-prices.json", "azure-evictions.json"))):
        types = catalog_of(*files).in_region("westeurope")
        assert list(types) == ["Standard_D2s_v5", "Standard_NC4as_T4_v3"]
        d2s, nc4 = types.values()
        assert (d2s.on_demand_price, d2s.spot_price) == (Decimal("0.12"), Decimal("0.02"))
        assert (d2s.frequency, nc4.frequency, size_of(d2s)) == (1, 4, (2, 8, 0, "amd64"))


@pytest.mark.parametrize(
    "other",
    [
        {"productName": "Virtual Machines Dsv5 Series Windows"},
        {"productName": "Virtual Machines Dsv5 Srs Win"},
        {"productName": "Dsv5 Series Cloud Services"},
        {"productName": "Dsv5 Series CloudServices"},
        {"skuName": "D2s v5 Low Priority"},
        {"type": "DevTestConsumption"},
        {"type": "Reservation", "retailPrice": 5e9},
        {"serviceName": "HDInsight"},
        {"unitOfMeasure": "1/Month"},
        {"armSkuName": "Dsv5_Type1"},
        {"armSkuName": ""},
        {"armRegionName": ""},
        {"skuName": "D2s v5 Spot", "retailPrice": 0},
    ],
    ids=str,
)
def test_only_a_linux_vms_hourly_price_counts(other):
    alone = read_json({"Items": [azure_item()]})
    assert alone.rows[D2S] == Row(on_demand_price=Decimal("0.1"))
    assert read_json({"Items": [azure_item(), azure_item(price=9, **other)]}) == alone


def test_the_newest_price_wins_whatever_page_it_is_on():
    old = azure_item(price=0.3, effectiveStartDate="2025-01-01T00:00:00Z")
    new = azure_item(price=0.2, effectiveStartDate="2026-01-01T00:00:00Z")
    for items in permutations([old, new, new | {"isPrimaryMeterRegion": False, "retailPrice": 1}]):
        reader = SourceReader()
        for item in items:
            reader.add(json.dumps({"Items": [item]}).encode())
        assert reader.parsed().rows[D2S].on_demand_price == Decimal("0.2")


def test_a_saved_page_of_several_gets_a_warning():
    rate = {"skuName": "standard_d2s_v5", "location": "eastus", "evictionRate": "0-5"}
    prices = {"Items": [azure_item()], "NextPageLink": "https://127.0.0.1/next"}
    assert "one page" in read_json(prices).warnings[0]
    assert "--skip-token" in read_json({"data": [rate], "skip_token": "more"}).warnings[0]


@pytest.mark.parametrize(
    "rate",
    [
        {"skuName": "standard_d2s_v5", "evictionRate": "10-15"},
        {"skuName": "Standard_D2s_v5", "spotEvictionRate": "10-15%"},
        {"sku": {"name": "standard_d2s_v5"}, "properties": {"evictionRate": "10-15"}},
    ],
)
def test_the_shapes_of_an_eviction_query(rate):
    unrated = {"skuName": "standard_f2", "location": "eastus", "evictionRate": None}
    rates = [rate | {"location": "EastUS"}, unrated]
    assert read_json(rates).rows == read_json({"data": rates}).rows == {D2S: Row(frequency=2)}


@pytest.mark.parametrize(
    ("document", "message"),
    [
        ({"Items": []}, "no facts about any Linux"),
        ({"Items": [azure_item(price="free")]}, "Items[0].retailPrice"),
        ({"data": []}, "is Azure eviction rates with no facts"),
        ({"data": [{"skuName": "a", "evictionRate": "0-5"}]}, "data[0].location"),
        ({"data": [{"skuName": "a", "location": "r", "evictionRate": 3}]}, "none of the ranges"),
    ],
)
def test_a_bad_file_names_the_cause(document, message):
    with pytest.raises(CatalogError) as refusal:
        read_json(document)
    assert message in str(refusal.value)


@pytest.mark.parametrize(
    ("name", "size"),
    [
        ("Standard_D4pls_v5", (4, 8, 0, "arm64")),
        ("Standard_D64ps_v5", (64, None, 0, "arm64")),
        ("Standard_E8-2ads_v5", (2, 64, 0, "amd64")),
        ("Standard_E96s_v5", (96, None, 0, "amd64")),
        ("Standard_M96ds-48_2_v3", (48, None, 0, "amd64")),
        ("Standard_NG8ads_V620_v1", (8, None, 0, "amd64")),
        ("Standard_F16s_v2", (16, 32, 0, "amd64")),
        ("Standard_F4ams_v6", (4, 32, 0, "amd64")),
        ("Standard_DS3_v2_Promo", (None, None, 0, "amd64")),
        ("Standard_DC4as_cc_v5", (4, None, 0, "amd64")),
        ("Standard_NC24ads_A100_v4", (24, None, None, "amd64")),
        ("Standard_ND128isr_NDR_GB200_v6", (128, None, None, "arm64")),
    ],
)
def test_what_a_name_settles(name, size):
    assert size_of(hardware_of(name)) == size
    assert label_spelling(name.lower()) == name
