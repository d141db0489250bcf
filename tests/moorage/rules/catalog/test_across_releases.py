"""The first release and today's read each other's stored catalogs."""

import json
import os
import subprocess
import sys

import yaml

from moorage.apis.core import ConfigMap
from moorage.rules.catalog import Catalog
from moorage.rules.catalog.files import combine, read_file
from moorage.rules.catalog.rows import SIZE_COLUMNS, with_facts
from moorage.rules.catalog.stored import from_config_maps, to_config_maps
from tests import first_release
from tests.moorage.rules.catalog.price_lists import LISTS

PRINT_DIGEST = """
import json, sys
from moorage.apis.core import ConfigMap
from moorage.rules.catalog.stored import from_config_maps
config_maps = map(ConfigMap.model_validate, json.load(sys.stdin))
print(from_config_maps({each.key: each for each in config_maps}, "ns").digest)
"""


def run_first_release(code, *arguments, stdin=""):
    source = first_release.source()
    return subprocess.run(
        [sys.executable, "-c", code, *arguments],
        cwd=source,
        env=os.environ | {"PYTHONPATH": str(source)},
        input=stdin,
        stdout=subprocess.PIPE,
        text=True,
        check=True,
    ).stdout


def digest_in_first_release(bodies):
    return run_first_release(PRINT_DIGEST, stdin=json.dumps(bodies)).strip()


def test_a_catalog_of_the_first_release_opens_whole(tmp_path):
    many = tmp_path / "many.csv"
    many.write_text("instance_type,frequency\n" + "".join(f"t{n:060},1\n" for n in range(4000)))
    files = [*sorted((LISTS.parent / "catalog").iterdir()), many]
    command = ["catalog", "import", *files, "--namespace=ns", "-o", "yaml"]
    printed = run_first_release("from moorage_app.cli import main; main()", *command)
    bodies = list(yaml.safe_load_all(printed))
    catalog = from_config_maps({c.key: c for c in map(ConfigMap.model_validate, bodies)}, "ns")
    assert len(bodies) == 2
    assert catalog.rows == combine([read_file(path.read_bytes()) for path in files])
    assert catalog.digest == digest_in_first_release(bodies)


def test_the_first_release_reads_all_that_it_knows_of_in_a_catalog_with_sizes():
    rows = combine([read_file(path.read_bytes()) for path in LISTS.iterdir()])
    unsized = {at: row._replace(**dict.fromkeys(SIZE_COLUMNS)) for at, row in rows.items()}
    assert unsized != rows
    bodies = to_config_maps(Catalog(rows, None, "USD"), "ns", revision="x")
    assert digest_in_first_release(bodies) == Catalog(with_facts(unsized)).digest
