"""Machines and services in plain numbers, so that judging a placement uses no rule of Moorage's."""

import math
from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Machine:
    """Alike nodes are equal."""

    instance_type: str
    zone: str
    spot: bool
    frequency: int
    price: float
    millicores: int
    mebibytes: int
    gbps: float = 0
    ssd: bool = False

    @property
    def pool(self) -> tuple[str, str]:
        return self.instance_type, self.zone


@dataclass(frozen=True, kw_only=True)
class Service:
    name: str
    replicas: int
    millicores: int
    mebibytes: int
    frequency: int = 4
    on_demand_percent: int = 0
    gbps: int = 0
    ssd: bool = False
    one_a_node: bool = False

    @property
    def floor(self) -> int:
        return math.ceil(self.replicas * self.on_demand_percent / 100)

    def may_use(self, machine: Machine) -> bool:
        safe = not machine.spot or machine.frequency <= self.frequency
        return safe and machine.ssd >= self.ssd and machine.gbps >= self.gbps
