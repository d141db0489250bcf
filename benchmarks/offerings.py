"""Machines with AWS's sizes, prices and interruption frequencies."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path

from benchmarks.quality.problem import Machine
from benchmarks.results import Skipped
from moorage.rules.catalog import Catalog
from moorage.rules.catalog.files import combine, read_file

REGION = "us-east-1"
ZONES = tuple(REGION + letter for letter in "abc")
_TYPES = "aws/describe-instance-types.json"
_CATALOG = (_TYPES, "aws/spot-advisor-data.json", "aws/prices-us-east-1.csv")


@dataclass(frozen=True)
class Offerings:
    catalog: Catalog
    machines: list[Machine]


def require_files(data: Path, *names: str) -> None:
    if missing := [name for name in names if not (data / name).is_file()]:
        raise Skipped(f"{data} lacks {', '.join(missing)}; name another folder with --data")


def catalog_flags(data: Path) -> list[str]:
    """The flags that give `moorage plan` the same machines."""
    require_files(data, *_CATALOG)
    return [f"--region={REGION}", *(f"--catalog={data / name}" for name in _CATALOG)]


def read_offerings(data: Path, instance_types: Sequence[str] = ()) -> Offerings:
    """Each type in each zone, spot and on demand. A type with no price or frequency is left out.

    By default, all amd64 types.
    """
    require_files(data, *_CATALOG)
    catalog = Catalog(combine([read_file((data / name).read_bytes()) for name in _CATALOG], REGION))
    listed = catalog.in_region(REGION)
    instance_types = instance_types or [n for n in listed if listed[n].architecture == "amd64"]
    machines = []
    for name, zone, spot in product(instance_types, ZONES, (True, False)):
        facts = catalog.lookup(name, REGION, zone)
        price = facts.spot_price if spot else facts.on_demand_price
        if price and facts.frequency is not None and facts.vcpus and facts.memory_gib:
            machine = Machine(
                instance_type=name,
                zone=zone,
                spot=spot,
                frequency=facts.frequency,
                price=float(price),
                millicores=int(facts.vcpus * 1000),
                mebibytes=round(facts.memory_gib * 1024),
                gbps=float(facts.network_gbps or 0),
            )
            machines.append(machine)
    return Offerings(catalog, machines)
