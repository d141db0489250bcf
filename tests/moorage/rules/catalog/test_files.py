import json
from decimal import Decimal
from itertools import permutations
from pathlib import Path

import pytest

from moorage.apis.catalog import InstanceFacts
from moorage.rules.catalog import Catalog
from moorage.rules.catalog.files import MOST_BYTES, combine, read_file
from moorage.rules.catalog.rows import CatalogError, Place

FIXTURES = Path(__file__).parents[3] / "fixtures" / "catalog"
ALL = [read_file(path.read_bytes()) for path in sorted(FIXTURES.iterdir())]


def read_json(document):
    return read_file(json.dumps(document).encode())


def history(zone="us-east-1a", price="0.1", at="2026-07-01T00:00:00Z", product="Linux/UNIX"):
    entry = {"AvailabilityZone": zone, "InstanceType": "a", "ProductDescription": product}
    return {"SpotPriceHistory": [entry | {"SpotPrice": price, "Timestamp": at}]}


def test_the_four_formats_combine_in_any_order():
    assert len({reading.format for reading in ALL}) == 4
    assert len({Catalog(combine(order)).digest for order in permutations(ALL)}) == 1
    assert Catalog(combine(ALL)).lookup("m5d.large", "us-east-1") == InstanceFacts(
        on_demand_price=Decimal("0.12"),
        spot_price=Decimal("0.06"),
        spot_price_estimated=True,
        frequency=1,
        network_gbps=Decimal("0.75"),
        hibernation=False,
        storage=frozenset({"ssd", "nvme"}),
    )


@pytest.mark.parametrize(
    ("place", "price", "estimated"),
    [
        (("m5.large", "us-east-1", "us-east-1a"), "0.07", False),
        (("m5.large", "us-east-1", "us-east-1b"), "0.035", False),
        (("m5.large", "us-east-1", "us-east-1c"), "0.07", True),
        (("c5.large", "us-east-1", "us-east-1a"), "0.02", True),
        (("r5.large", "us-east-1"), "0.154", True),
    ],
)
def test_the_newest_linux_price_of_the_zone_beats_an_estimate(place, price, estimated):
    facts = Catalog(combine(ALL)).lookup(*place)
    assert (facts.spot_price, facts.spot_price_estimated) == (Decimal(price), estimated)


def test_the_newest_price_wins_across_files():
    pages = [read_json(history(price="0.2", at="2026-07-01T01:00:00Z")), read_json(history())]
    for order in permutations(pages):
        assert [row.spot_price for row in combine(order).values()] == [Decimal("0.2")]


@pytest.mark.parametrize(
    ("zone", "region"),
    [("us-gov-west-1a", "us-gov-west-1"), ("us-west-2-lax-1a", "us-west-2")],
)
def test_a_zone_gives_its_region(zone, region):
    assert list(read_json(history(zone)).rows) == [Place("a", region, zone)]


@pytest.mark.parametrize(
    ("stated", "cards", "gbps"),
    [
        ("Up to 10 Gigabit", [0.75], Decimal("0.75")),
        ("10 Gigabit", [12], 12),
        ("600 Gigabit", [300, 300], 600),
        ("200 Gigabit", [200, 200], 200),
        ("4x 100 Gigabit", [100] * 4, 400),
        ("25 Gigabit", [], 25),
        ("Up to 10 Gigabit", [], None),
    ],
)
def test_bandwidth_is_the_baseline(stated, cards, gbps):
    network = {
        "NetworkPerformance": stated,
        "NetworkCards": [{"BaselineBandwidthInGbps": each} for each in cards],
    }
    entry = {"InstanceType": "a", "InstanceStorageSupported": False, "NetworkInfo": network}
    (row,) = read_json({"InstanceTypes": [entry]}).rows.values()
    assert (row.network_gbps, row.storage, row.hibernation) == (gbps, frozenset(), None)


def test_a_region_drops_the_others_and_takes_the_sheets_rows_that_name_none():
    catalog = Catalog(combine(ALL, "eu-west-1"))
    assert catalog.regions == {"eu-west-1"}
    assert catalog.lookup("n2-standard-2", "eu-west-1").frequency == 2
    assert catalog.lookup("n2-standard-2", "us-east-1") == InstanceFacts()
    assert catalog.lookup("m5.large", "us-east-1") == InstanceFacts(
        network_gbps=Decimal("0.75"), hibernation=True, storage=frozenset()
    )


def test_a_region_that_no_file_has_is_refused():
    with pytest.raises(CatalogError, match="no file has the region us-east1; they have us-east-1"):
        combine([read_json(history())], "us-east1")


def test_a_byte_order_mark_is_skipped():
    for path, reading in zip(sorted(FIXTURES.iterdir()), ALL, strict=True):
        assert read_file(b"\xef\xbb\xbf" + path.read_bytes()) == reading


def test_one_page_of_several_gets_a_warning():
    assert "one page" in read_json(history() | {"NextToken": "more"}).warnings[0]
    assert read_json(history() | {"NextToken": ""}).warnings == ()


BAD = {
    "is empty": b" \n",
    "line 2: is not UTF-8": "instance_type;spot_price\na;1 €".encode("cp1252"),
    "line 3: is not JSON": b'{\n"InstanceTypes": [\n',
    "nests too deeply": b"[" * 100_000,
    "without --query": b'[{"InstanceType": "a"}]',
    "no facts about any Linux": json.dumps(history(product="Windows")).encode(),
    "SpotPriceHistory[0].SpotPrice": json.dumps(history(price="-1")).encode(),
    "SpotPriceHistory[0].Timestamp": json.dumps(history(at="July")).encode(),
    "SpotPriceHistory[0].AvailabilityZone": json.dumps(history(zone="a,b")).encode(),
    "spot_advisor.x.Linux.a.r": b'{"spot_advisor": {"x": {"Linux": {"a": {"r": 5}}}}}',
}


@pytest.mark.parametrize("message", BAD)
def test_a_bad_file_names_the_cause(message):
    with pytest.raises(CatalogError) as refusal:
        read_file(BAD[message])
    assert message in str(refusal.value)


def test_a_file_past_the_limit_is_refused():
    with pytest.raises(CatalogError, match="larger than 64 MiB"):
        read_file(bytes(MOST_BYTES + 1))
