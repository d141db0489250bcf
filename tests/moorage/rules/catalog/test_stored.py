import json
from datetime import UTC, datetime
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from moorage.apis.core import ConfigMap
from moorage.rules.catalog import Catalog
from moorage.rules.catalog.rows import NO_FACTS, CatalogError, Place, Row
from moorage.rules.catalog.stored import from_config_maps, to_config_maps

NOW = datetime(2026, 7, 1, 12, tzinfo=UTC)
HEAD = {"metadata": {"name": "moorage-catalog", "namespace": "ns"}}


def load(*bodies):
    return from_config_maps(
        {each.key: each for each in map(ConfigMap.model_validate, bodies)}, "ns"
    )


def test_format_1_stays_readable():
    text = (
        "instance_type,region,zone,on_demand_price,spot_price,spot_price_at,spot_savings,"
        "frequency,network_gbps,hibernation,storage\n"
        "m5d.large,r,z,1.536,0.04,2026-07-01T12:00:00Z,-5,0,10,false,nvme ssd\n"
    )
    data = {"format": "1", "importedAt": "2026-07-01T12:00:00Z", "parts": "", "catalog.csv": text}
    catalog = load(HEAD | {"data": data})
    row = Row(Decimal("1.536"), Decimal("0.04"), NOW, -5, 0, 10, False, {"nvme", "ssd"})
    assert (catalog.rows, catalog.imported_at) == ({Place("m5d.large", "r", "z"): row}, NOW)
    assert [each["data"] for each in to_config_maps(catalog, "ns", revision="x")] == [data]


AMOUNTS = st.none() | st.decimals(0, 10**6, places=3) | st.decimals(0, 1, places=10)
SIZES = st.none() | st.decimals("0.125", 10**5, places=3)
ROWS = st.dictionaries(
    st.sampled_from([Place("m5.large"), Place("Standard_D2", "r"), Place("m5.large", "r", "z")]),
    st.builds(
        Row,
        on_demand_price=AMOUNTS,
        spot_price=AMOUNTS,
        spot_price_at=st.none() | st.datetimes(timezones=st.just(UTC)),
        spot_savings=st.none() | st.decimals(-2000, 100, places=3),
        frequency=st.none() | st.integers(0, 4),
        network_gbps=AMOUNTS,
        hibernation=st.none() | st.booleans(),
        storage=st.none() | st.frozensets(st.sampled_from(["ssd", "hdd"])),
        vcpus=SIZES,
        memory_gib=SIZES,
        gpus=st.none() | st.integers(0, 16),
        architecture=st.sampled_from([None, "amd64", "arm64"]),
        max_pods=st.none() | st.integers(1, 2000),
    ).filter(lambda row: row != NO_FACTS),
)


@given(ROWS)
def test_what_is_stored_reads_back_the_same(rows):
    assert load(*to_config_maps(Catalog(rows, NOW), "ns", revision="x")).rows == rows


def test_a_large_catalog_is_split_for_kubectl_apply_and_read_only_whole():
    rows = {Place(f"t{number}"): Row(frequency=1) for number in range(30_000)}
    bodies = to_config_maps(Catalog(rows, NOW), "ns", revision="x")
    names = [each["metadata"]["name"] for each in bodies]
    assert names == ["moorage-catalog-x-1", "moorage-catalog-x-2", "moorage-catalog"]
    assert max(len(json.dumps(each)) for each in bodies) < 256 * 1024
    assert load(*bodies).rows == rows
    assert load(*bodies[:-1]).rows == {}
    with pytest.raises(CatalogError, match="part moorage-catalog-x-1, which is missing"):
        load(*bodies[1:])


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ({"format": "2"}, "has format '2', and this Moorage reads '1'"),
        ({"format": "1"}, "has no key catalog.csv"),
        ({"format": "1", "catalog.csv": "instance_type,frequency\na,9"}, "catalog.csv: line 2"),
        (
            {"format": "1", "catalog.csv": "instance_type,frequency", "importedAt": "x"},
            "not a time",
        ),
    ],
)
def test_a_corrupt_config_map_is_named(data, message):
    with pytest.raises(CatalogError, match=f"ConfigMap ns/moorage-catalog.*{message}"):
        load(HEAD | {"data": data})
