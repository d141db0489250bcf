import pytest

from moorage.rules.catalog.files import combine
from moorage.rules.catalog.rows import CatalogError
from moorage.rules.catalog.sheet import read_sheet
from tests.moorage.rules.catalog.price_lists import azure_item, read_json, read_list


@pytest.mark.parametrize(
    ("header", "cell", "currency"),
    [("spot_price", "1", None), ("spot_price", "1 €", "EUR"), ("Spot price (£/hr)", "1", "GBP")],
)
def test_a_sheet_names_its_currency_in_a_cell_or_a_header(header, cell, currency):
    assert read_sheet(f"instance_type,{header}\na,{cell}").currency == currency


@pytest.mark.parametrize(("zone", "currency"), [("us-east-1a", "USD"), ("cn-north-1a", "CNY")])
def test_an_aws_region_settles_the_currency(zone, currency):
    price = {"AvailabilityZone": zone, "InstanceType": "a", "ProductDescription": "Linux/UNIX"}
    price |= {"SpotPrice": "1", "Timestamp": "2026-07-01T00:00:00Z"}
    assert read_json({"SpotPriceHistory": [price]}).currency == currency


def test_two_currencies_are_refused_within_a_file_and_between_files():
    euros = azure_item(currencyCode="EUR")
    with pytest.raises(CatalogError, match=r"Items\[1\] has prices in EUR, and Items\[0\] in USD"):
        read_json({"Items": [azure_item(), euros]})
    with pytest.raises(CatalogError, match="Azure Retail Prices has prices in EUR, and Google"):
        combine([read_list("google.yml"), read_json({"Items": [euros]})])
