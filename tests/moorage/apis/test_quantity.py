from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from moorage.apis.quantity import format_quantity, parse_quantity


@pytest.mark.parametrize(
    ("written", "amount"),
    [
        ("500m", "0.5"),
        (0.5, "0.5"),
        (0.1, "0.1"),
        (2, "2"),
        (".5", "0.5"),
        ("1.5Gi", "1610612736"),
        ("1G", "1000000000"),
        ("1k", "1000"),
        ("1e3", "1000"),
        ("1E", "1000000000000000000"),
        ("100u", "0.001"),
        ("9007199254740993", "9007199254740993"),
    ],
)
def test_a_quantity_is_exact(written, amount):
    assert parse_quantity(written) == Decimal(amount)


@pytest.mark.parametrize(
    "written",
    ["lots", "", "1K", "1 Gi", "NaN", "1e999999", "9Ei", "\u0661", True, None, [1], "9" * 9999],
)
def test_other_text_is_refused(written):
    with pytest.raises(ValueError, match=r"quantity|larger"):
        parse_quantity(written)


@pytest.mark.parametrize("text", ["1500m", "2", "1024", "8Gi", "1536Mi", "3G", "0"])
def test_a_quantity_is_written_as_people_write_it(text):
    assert format_quantity(parse_quantity(text)) == text


@given(st.integers(0, 2**63 - 1), st.sampled_from(["", "m"]))
def test_what_is_written_reads_back(number, suffix):
    amount = parse_quantity(f"{number}{suffix}")
    assert parse_quantity(format_quantity(amount)) == amount
