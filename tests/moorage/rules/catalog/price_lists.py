"""The catalog tests' small price lists, and the outside data that some of them read in place."""

import json
from pathlib import Path

import pytest

from moorage.rules.catalog import Catalog
from moorage.rules.catalog.files import combine, read_file

LISTS = Path(__file__).parents[3] / "fixtures" / "price_lists"
DATA = Path(__file__).parents[5] / "shared" / "data"
needs_data = pytest.mark.skipif(not DATA.is_dir(), reason="../shared/data is absent")


def read_list(name):
    return read_file((LISTS / name).read_bytes())


def read_json(document):
    return read_file(json.dumps(document).encode())


def catalog_of(*files, region=""):
    return Catalog(combine(files, region))


def size_of(facts):
    return facts.vcpus, facts.memory_gib, facts.gpus, facts.architecture


def azure_item(name="Standard_D2s_v5", price=0.1, **fields):
    item = {"type": "Consumption", "armRegionName": "eastus", "currencyCode": "USD"}
    named = {"armSkuName": name, "skuName": name, "productName": "Virtual Machines Dsv5 Series"}
    return item | named | {"retailPrice": price} | fields
