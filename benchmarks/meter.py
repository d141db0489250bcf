"""What processes spend: time, CPU and memory."""

import time
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import psutil

from moorage_app.sandbox.processes import Process


class Spent(NamedTuple):
    # Things done a second.
    rate: float
    # By the name of a process, its CPU time for each thing.
    cpu_ms: Mapping[str, float]


class Meter:
    """Runs from the moment that it is made."""

    def __init__(self, processes: Mapping[str, Process]) -> None:
        self._processes = processes
        self._cpu_before = self._cpu()
        self._started = time.perf_counter()

    def spent_on(self, things: int) -> Spent:
        rate, before = things / (time.perf_counter() - self._started), self._cpu_before
        cpu = {name: (now - before[name]) * 1000 / things for name, now in self._cpu().items()}
        return Spent(rate, cpu)

    def _cpu(self) -> dict[str, float]:
        times = {
            name: psutil.Process(each.pid).cpu_times() for name, each in self._processes.items()
        }
        return {name: each.user + each.system for name, each in times.items()}


def resident_megabytes(process: Process) -> float:
    """The most that it has held so far."""
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e6
