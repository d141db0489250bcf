"""What `moorage plan` finds and how soon, beside first fit decreasing and its own lower bound."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks import objects
from benchmarks.autoscalers.deployments import NAMESPACE, whole
from benchmarks.autoscalers.karpenter import Karpenter
from benchmarks.autoscalers.mixes import SIX_SERVICES
from benchmarks.offerings import catalog_flags, read_offerings
from benchmarks.quality.audit import Audit
from benchmarks.quality.first_fit import first_fit_decreasing
from benchmarks.quality.problem import Service
from benchmarks.results import MOORAGE, Options, Result, Target, require
from benchmarks.trace import read_problem
from moorage.apis.base import Json, Key

_BOUND, _FIRST_FIT, _WITH_SPARE = "Lower bound", "First fit decreasing", "With spare nodes"
# With nothing reserved, the baseline and the plan have the same room on each type.
_WHOLE_NODES = ("--reserved=cpu=0,memory=0", "--max-pods=110")


def measure(options: Options) -> Result:
    result, machines = Result(), read_offerings(options.data).machines
    sizes = {"A tenth of the trace": 10} | ({} if options.quick else {"The trace": 1})
    run = partial(_record, result, options)
    for name, every in sizes.items():
        services = read_problem(options.data, every=every).services
        run(name, services, _WHOLE_NODES)
        audit = Audit(*first_fit_decreasing(services, machines))
        audit.require_sound()
        result.record(_FIRST_FIT, {_cost(name): audit.hourly_cost})
        require(result.ratio(_cost(name), _BOUND, _FIRST_FIT) >= 1, "a fleet beats the bound")
        result.targets += [
            Target(
                f"{name}: cost against the bound", result.ratio(_cost(name), _BOUND), at_most=1.03
            ),
            Target(f"{name}: seconds", result.median(f"{name}: seconds"), at_most=60),
            Target(f"{name}: peak MB", result.median(f"{name}: peak MB"), at_most=2000),
        ]
    for name, flags in (
        ("Six services", ()),
        ("Six services, Karpenter's types", Karpenter.plan_flags),
    ):
        run(name, SIX_SERVICES, flags)
        result.targets.append(
            Target(f"{name}: seconds", result.median(f"{name}: seconds"), at_most=5)
        )
    result.charted = list(map(_cost, sizes))
    return result


def _cost(name: str) -> str:
    return f"{name}: USD an hour (estimate)"


def _record(
    result: Result, options: Options, name: str, services: Sequence[Service], flags: Sequence[str]
) -> None:
    plans = []
    for _ in range(options.rounds):
        plan, seconds, megabytes = _plan(services, [*catalog_flags(options.data), *flags])
        require(plan["pods"] == sum(each.replicas for each in services), "the plan misses pods")
        usage = {f"{name}: seconds": seconds, f"{name}: peak MB": megabytes}
        result.record(MOORAGE, {_cost(name): plan["hourlyCost"], **usage})
        result.record(_BOUND, {_cost(name): plan["lowerBound"]})
        if plan["spareHourlyCost"] is not None:
            result.record(_WITH_SPARE, {_cost(name): plan["hourlyCost"] + plan["spareHourlyCost"]})
        plans += [plan] * (not plan["timedOut"])
    require(all(each == plans[0] for each in plans), "the same input gave another answer")


def _plan(services: Sequence[Service], flags: Sequence[str]) -> tuple[Json, float, float]:
    """Run the command, and return its answer, its seconds from start to end, and its peak MB."""
    components = {each.name: objects.component_of(each) for each in services}
    items = [*map(whole, services), objects.spot_workload(Key(NAMESPACE, "shop"), components)]
    with TemporaryDirectory() as folder:
        manifests, answer = Path(folder, "manifests.json"), Path(folder, "plan.json")
        manifests.write_text(json.dumps({"apiVersion": "v1", "kind": "List", "items": items}))
        command = [sys.executable, "-m", "moorage_app", "plan", f"-f{manifests}", "-ojson", *flags]
        started = time.monotonic()
        with answer.open("w") as out, subprocess.Popen(command, stdout=out) as process:
            _, status, usage = os.wait4(process.pid, 0)
        seconds = time.monotonic() - started
        require(status == 0, "moorage plan failed")
        return json.loads(answer.read_text()), seconds, usage.ru_maxrss * 1024 / 1e6
