"""What `moorage plan` answers. Costs are in the catalog's currency, for an hour unless named."""

from moorage.apis.base import Model
from moorage.apis.selectors import Taint
from moorage.rules.wording import count


class FleetEntry(Model):
    instance_type: str
    zone: str
    capacity_type: str
    count: int
    # Of one node. None only for a node of today whose price is unknown.
    hourly_price: float | None
    price_estimated: bool = False
    # The interruption bucket of a spot node, if the catalog has it.
    frequency: int | None = None


class PlannedEntry(FleetEntry):
    architecture: str
    # What the kubelet offers to pods, DaemonSets included.
    allocatable: dict[str, str]
    labels: dict[str, str]
    taints: tuple[Taint, ...]
    # Other types with at least as much room that the same pods may use, the cheapest first.
    alternatives: tuple[str, ...]
    # The same, for the pods of a spot node while no spot is to be had.
    fallbacks: tuple[str, ...] = ()


class RuleCost(Model):
    # `minOnDemand` or `frequency`, and the value that it is given for every covered pod.
    rule: str
    value: int
    # None if some pod would have no node.
    hourly_cost: float | None


class Unplaced(Model):
    kind: str
    namespace: str
    name: str
    pods: int
    reason: str

    def __str__(self) -> str:
        owner = f"{self.kind} {self.namespace}/{self.name}"
        return f"{count(self.pods, 'pod')} of {owner}: {self.reason}"


class Plan(Model):
    region: str
    # None if the catalog names none.
    currency: str | None
    pods: int
    covered_pods: int
    # None without nodes, or if the price of one is unknown.
    current_hourly_cost: float | None
    current_monthly_cost: float | None
    current_fleet: tuple[FleetEntry, ...]
    hourly_cost: float
    monthly_cost: float
    # None if today's bill is unknown, or if the fleet leaves pods out.
    hourly_savings: float | None
    monthly_savings: float | None
    lower_bound: float
    # How far the fleet is above the bound, as a fraction of the bound.
    gap: float | None
    estimated: bool
    timed_out: bool
    fleet: tuple[PlannedEntry, ...]
    # The nodes to add so that the scheduler places every pod in whichever order they arrive.
    spare_nodes: tuple[PlannedEntry, ...]
    # None if there was no time to work them out.
    spare_hourly_cost: float | None
    # The same pods on on-demand nodes only.
    on_demand_hourly_cost: float | None
    rule_costs: tuple[RuleCost, ...]
    unplaced: tuple[Unplaced, ...]
    notes: tuple[str, ...]
    not_modelled: str
