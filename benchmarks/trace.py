"""The placement problem, from a production trace's pods and AWS's machines and prices."""

import csv
import json
from collections import Counter
from dataclasses import dataclass
from itertools import product
from pathlib import Path

from benchmarks.quality.problem import Machine, Service
from benchmarks.results import Skipped
from benchmarks.scenario import REGION, ZONES
from moorage.rules.catalog import Catalog
from moorage.rules.catalog.files import combine, read_file

_PODS = "trace/openb_pod_list_default.csv"
_TYPES = "aws/describe-instance-types.json"
_CATALOG = (_TYPES, "aws/spot-advisor-data.json", "aws/prices-us-east-1.csv")
# The trace's own machines have 32 to 104 cores.
_INSTANCE_TYPES = [
    f"{purpose}{generation}.{size}xlarge"
    for purpose, generation, size in product("cmr", ("6i", "6a", "7i", "7a"), (8, 16, 24))
]
# Nodes of each type in each zone: about twice the cores that the pods ask for.
_SPOT_NODES, _ON_DEMAND_NODES = 4, 2
_BEST_EFFORT = "BE"


@dataclass(frozen=True)
class Problem:
    catalog: Catalog
    nodes: dict[str, Machine]
    # Each pod's service, in the order of their creation.
    arrivals: list[Service]

    @property
    def services(self) -> list[Service]:
        return list(dict.fromkeys(self.arrivals))


def read_problem(data: Path, *, every: int = 1) -> Problem:
    """With `every`, only each so-manieth pod, on the same nodes."""
    if missing := [name for name in (_PODS, *_CATALOG) if not (data / name).is_file()]:
        raise Skipped(f"{data} lacks {', '.join(missing)}; name another folder with --data")
    catalog = Catalog(combine([read_file((data / name).read_bytes()) for name in _CATALOG], REGION))
    return Problem(catalog, _nodes(data, catalog), _arrivals(data, every))


def _arrivals(data: Path, every: int) -> list[Service]:
    """Pods of one size and class are a service. Best effort takes any spot node, and no floor."""
    with (data / _PODS).open(newline="") as file:
        rows = [row for row in csv.DictReader(file) if row["num_gpu"] == "0"]
    rows.sort(key=lambda row: int(row["creation_time"]))
    shapes = [(int(row["cpu_milli"]), int(row["memory_mib"]), row["qos"]) for row in rows[::every]]
    services = {
        (cpu, memory, qos): Service(
            name=f"{qos.lower()}-{cpu}m-{memory}mi",
            replicas=replicas,
            millicores=cpu,
            mebibytes=memory,
            frequency=4 if qos == _BEST_EFFORT else 2,
            on_demand_percent=0 if qos == _BEST_EFFORT else 20,
        )
        for (cpu, memory, qos), replicas in Counter(shapes).items()
    }
    return [services[each] for each in shapes]


def _nodes(data: Path, catalog: Catalog) -> dict[str, Machine]:
    described = json.loads((data / _TYPES).read_text())["InstanceTypes"]
    hardware = {each["InstanceType"]: each for each in described}
    nodes: dict[str, Machine] = {}
    for name, zone, spot in product(_INSTANCE_TYPES, ZONES, (True, False)):
        facts = catalog.lookup(name, REGION, zone)
        price = facts.spot_price if spot else facts.on_demand_price
        if price is None or facts.frequency is None:
            continue
        machine = Machine(
            instance_type=name,
            zone=zone,
            spot=spot,
            frequency=facts.frequency,
            price=float(price),
            millicores=hardware[name]["VCpuInfo"]["DefaultVCpus"] * 1000,
            mebibytes=hardware[name]["MemoryInfo"]["SizeInMiB"],
        )
        for _ in range(_SPOT_NODES if spot else _ON_DEMAND_NODES):
            nodes[f"node-{len(nodes):04}"] = machine
    return nodes
