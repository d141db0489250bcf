import json
from datetime import UTC, datetime
from pathlib import Path

import pytest
import yaml
from typer.testing import CliRunner

from moorage.apis.core import ConfigMap
from moorage.errors import MoorageError
from moorage.rules.catalog import Catalog
from moorage.rules.catalog.files import combine, read_file
from moorage.rules.catalog.stored import from_config_maps
from moorage_app.catalog_output import print_facts, print_facts_as_json, select
from moorage_app.cli import build

FILES = sorted((Path(__file__).parents[2] / "fixtures" / "catalog").iterdir())
CATALOG = Catalog(combine([read_file(path.read_bytes()) for path in FILES]))


def run_import(*arguments):
    command = ["catalog", "import", "--kubeconfig=/nonexistent", *map(str, arguments)]
    return CliRunner().invoke(build(), command, catch_exceptions=False)


def test_yaml_needs_no_cluster_and_has_a_line_for_each_row():
    started = datetime.now(UTC).replace(microsecond=0)
    printed = run_import(*FILES, "-o", "yaml", "--namespace=ops").stdout
    config_maps = map(ConfigMap.model_validate, yaml.safe_load_all(printed))
    catalog = from_config_maps({each.key: each for each in config_maps}, "ops")
    assert catalog.rows == CATALOG.rows
    assert catalog.imported_at >= started
    assert "    c5.large,us-east-1,,0.08,,,75,3,,,\n" in printed


def test_a_bad_file_is_named_before_any_cluster_is_asked(tmp_path):
    (tmp_path / "bad.csv").write_text("instance_type,frequency\na,9\n")
    with pytest.raises(MoorageError, match=r"bad\.csv: line 2: frequency"):
        run_import(*FILES, tmp_path / "bad.csv")
    with pytest.raises(MoorageError, match=r"absent\.csv: No such file"):
        run_import(tmp_path / "absent.csv")


def test_the_table_marks_estimates_and_unknowns(capsys):
    print_facts(CATALOG, select(CATALOG, "us-east-1", ["C5.*"]))
    row = capsys.readouterr().out.splitlines()[2]
    assert " ".join(row.split()) == "c5.large us-east-1 0.08 ~0.02 3 (15-20%) ? ? ? ? ? ? ? ?"


def test_json_has_null_for_what_is_unknown(capsys):
    print_facts_as_json(CATALOG, select(CATALOG, "eu-west-1", ["m5.large"]))
    assert json.loads(capsys.readouterr().out)["items"] == [
        {
            "instanceType": "m5.large",
            "region": "eu-west-1",
            "zone": None,
            "onDemandPrice": None,
            "spotPrice": None,
            "spotPriceEstimated": False,
            "frequency": 2,
            "networkGbps": 0.75,
            "hibernation": True,
            "storage": [],
            "vcpus": None,
            "memoryGiB": None,
            "gpus": None,
            "architecture": None,
            "maxPods": None,
        }
    ]


def test_show_gives_the_size(capsys):
    sheet = b"instance_type,vcpus,memory_gib,gpus,architecture,max_pods\na,2,1.69921875,0,arm64,29"
    catalog = Catalog(read_file(sheet).rows, None, "EUR")
    print_facts(catalog, catalog.places())
    lines = capsys.readouterr().out.splitlines()
    assert lines[2].split()[-5:] == ["2", "1.7", "0", "arm64", "29"]
    assert "Every price counts as EUR" in lines[-1]
    print_facts_as_json(catalog, catalog.places())
    shown = json.loads(capsys.readouterr().out)
    size = {"vcpus": 2, "memoryGiB": 1.69921875, "gpus": 0, "architecture": "arm64", "maxPods": 29}
    assert (shown["currency"], shown["items"][0] | size) == ("EUR", shown["items"][0])


def test_importing_googles_prices_says_that_they_have_no_frequency():
    result = run_import(FILES[0].parents[1] / "price_lists" / "google.yml", "-o", "yaml")
    assert "Google publishes no interruption rates" in result.stderr
    assert "--default-frequency" in result.stderr
    assert yaml.safe_load(result.stdout)["data"]["currency"] == "USD"


def test_a_long_table_is_laid_out_like_a_short_one(capsys):
    places = select(CATALOG, "", ["*"])
    print_facts(CATALOG, places)
    short = capsys.readouterr().out.splitlines()
    print_facts(CATALOG, places * 100)
    assert capsys.readouterr().out.splitlines()[: 2 + len(places)] == short[: 2 + len(places)]
