from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from moorage.rules.catalog.rows import MOST_ROWS, CatalogError, Place, Row
from moorage.rules.catalog.sheet import read_sheet

HEADER = "instance_type,region,on_demand_price"
CLEAN = f"{HEADER}\nm5.large,us-east-1,0.096\nm5.8xlarge,us-east-1,1.536\n"
ROWS = {
    Place("m5.large", "us-east-1"): Row(on_demand_price=Decimal("0.096")),
    Place("m5.8xlarge", "us-east-1"): Row(on_demand_price=Decimal("1.536")),
}
EUROPEAN = CLEAN.replace(",", ";").replace("0.096", "0,096").replace("1.536", "1,536")

SAVED = {
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "decimal commas": EUROPEAN,
    "decimal commas and tabs": EUROPEAN.replace(";", "\t"),
    "quoted decimal commas": CLEAN.replace("0.096", '"0,096"').replace("1.536", '"1,536"'),
    "euros": EUROPEAN.replace("6\n", "6\xa0€\n"),
    "dollars": CLEAN.replace("-1,", "-1, $"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "separator hint": f"sep=;\n{EUROPEAN}",
    "titles": f'Instance type,,\n"Prices; July, 2026",,\n,,\n{CLEAN}',
    "worded header": CLEAN.replace(HEADER, 'Instance Type, REGION ,"On-Demand\nPrice ($/hr)"'),
    "empty rows": CLEAN.replace("\n", "\n,,\n\n"),
    "empty columns": "".join(f",{line},,\n" for line in CLEAN.splitlines()),
    "upper case": CLEAN.upper(),
    "two files joined": CLEAN + CLEAN,
    "comment and total": f"{CLEAN}# checked in July\nTotal,,1.632\n",
    "a row with no facts": f"{CLEAN}c5.large,us-east-1\n",
}


@pytest.mark.parametrize("text", SAVED.values(), ids=SAVED)
def test_a_saved_sheet_reads_like_a_clean_one(text):
    assert read_sheet(text)[:3] == ("CSV", ROWS, ())


@pytest.mark.parametrize(
    ("column", "cell", "expected"),
    [
        ("spot_price", "9.6E-02", Decimal("0.096")),
        ("spot_price", ".5", Decimal("0.5")),
        ("spot_price", "0", Decimal(0)),
        ("spot_price", "USD 0.1 per hour", Decimal("0.1")),
        ("spot_price", "0.09600000000000002", Decimal("0.096")),
        ("spot_price", "1.234,5", Decimal("1234.5")),
        ("spot_price", "¥1,234.50", Decimal("1234.5")),
        ("spot_price", "1\u202f234", Decimal(1234)),
        ("spot_price", "1,234,567", Decimal(1234567)),
        ("spot_price", " $ -  ", None),
        ("spot_price", "#N/A", None),
        ("spot_savings", "-62 %", Decimal(-62)),
        ("network_gbps", "12,5 Gbps", Decimal("12.5")),
        ("frequency", "0", 0),
        ("frequency", "2.0", 2),
        ("frequency", "< 5%", 0),
        ("frequency", "5\u201310 %", 1),
        ("frequency", "10% - 15%", 2),
        ("frequency", "15-20", 3),
        ("frequency", ">20%", 4),
        ("hibernation", "TRUE", True),
        ("hibernation", "yes", True),
        ("hibernation", "FALSCH", False),
        ("storage", "SSD", {"ssd"}),
        ("storage", "nvme", {"nvme", "ssd"}),
        ("storage", "hdd, nvme", {"nvme", "hdd"}),
        ("storage", "2 x 900 GB NVMe SSD", {"nvme", "ssd"}),
        ("storage", "EBS only", set()),
        ("storage", "none", set()),
        ("storage", "", None),
    ],
)
def test_cell_values_are_parsed(column, cell, expected):
    rows = read_sheet(f'instance_type,on_demand_price,{column}\na,1,"{cell}"').rows
    assert getattr(rows[Place("a")], column) == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (f"{CLEAN}c5.large,,cheap", "line 4: on_demand_price 'cheap' is not a number"),
        (f"Title\n\n{CLEAN}\nc5.large,,-1", "line 7: on_demand_price '-1' is negative"),
        ('instance_type,spot_price,note\na,1,"x\ny"\nb,NaN', "line 4: spot_price 'NaN' is not"),
        (f"{CLEAN}c5.large,,1e99", "line 4: on_demand_price '1e99' is too large"),
        (f"{CLEAN}c5.large,,$70/month", "line 4: on_demand_price '$70/month' is not a number"),
        (f'{CLEAN}c5.large,,"1,536"', "line 4: on_demand_price '1,536' may or may not have"),
        ("instance_type;spot_price\na;1.536", "write 1.5360 or 1536"),
        ("instance_type;spot_price\na;0,5\nb;0.5\nc;1,536", "line 4: spot_price '1,536' may or"),
        (f"{CLEAN}c5.large,,0,085", "line 4: has 4 cells under a header of 3"),
        (f"{CLEAN}c5.large;us-east-1;1", "line 4: instance_type 'c5.large;us-east-1;1' is not"),
        (f"{CLEAN},us-east-1,1", "line 4: instance_type '' is empty"),
        (f"{CLEAN}c5.large,US East,1", "line 4: region 'US East' is not a name"),
        (f'{CLEAN}"c5.large,,1\nc6.large,,1', "line 4: is not CSV"),
        (
            f"{CLEAN}M5.large,us-east-1,1",
            "line 4: gives m5.large another on_demand_price than line 2",
        ),
        (f"{HEADER}\na,,$1\nb,,1 €", "line 3: has a price in EUR, and line 2 one in USD"),
        ("instance_type,frequency\na,5", "line 2: frequency '5' is not a bucket"),
        ("instance_type,frequency\na,10-May", "line 2: frequency '10-May' is not a bucket"),
        ("instance_type,hibernation\na,maybe", "line 2: hibernation 'maybe' is neither"),
        ("instance_type,storage\na,tape", "line 2: storage 'tape' is not local storage"),
        ("instance_type,zone,spot_price\na,z,1", "line 2: names a zone and no region"),
        ("instance_type,spot_price,Spot Price\na,1,2", "line 1: has the column spot_price twice"),
        ("\ninstance_type,price\na,1", "line 2: has none of the columns on_demand_price, "),
        ("m5.large,0.096", "line 1: is neither JSON nor CSV"),
    ],
)
def test_a_bad_sheet_names_its_line(text, message):
    with pytest.raises(CatalogError) as refusal:
        read_sheet(text)
    assert message in str(refusal.value)


def test_a_column_in_another_unit_is_ignored_with_a_warning():
    reading = read_sheet("instance_type,frequency,Spot price (monthly),Network (Mbps)\na,1,70,750")
    assert reading.rows == {Place("a"): Row(frequency=1)}
    assert reading.warnings == (
        "ignored the column 'Spot price (monthly)'",
        "ignored the column 'Network (Mbps)'",
    )


def test_names_of_other_clouds_keep_their_case():
    assert list(read_sheet("instance_type,frequency\nStandard_D2s_v5,1").rows) == [
        Place("Standard_D2s_v5")
    ]


def test_too_many_rows_are_refused():
    with pytest.raises(CatalogError, match="at most 250,000 rows"):
        read_sheet("instance_type,frequency\n" + "a,1\n" * (MOST_ROWS + 1))


@given(st.integers(0, len(CLEAN)), st.text(',;"\n\r\t.e-$0 \x00é', max_size=8))
def test_a_mangled_sheet_is_read_or_refused_with_a_line(position, noise):
    try:
        rows = read_sheet(CLEAN[:position] + noise + CLEAN[position:]).rows
    except CatalogError as error:
        assert str(error).startswith("line ")
    else:
        assert all(row.on_demand_price >= 0 for row in rows.values())
