"""Gauges for each component."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from moorage.apis.base import Key
from moorage.rules.spot.cost import Bill
from moorage.rules.spot.fleet import Fleet
from moorage.rules.spot.signals import ON_DEMAND, SPOT
from moorage.rules.spot.status import Report

_LABELS = ("namespace", "spot_workload", "component")


class Reading(NamedTuple):
    report: Report
    bill: Bill


class ComponentGauges(Collector):
    """The leader fills `readings` as it works out status, so that a scrape visits no pod."""

    def __init__(self, fleet: Fleet) -> None:
        self.readings: dict[Key, dict[str, Reading]] = {}
        self._fleet = fleet

    def collect(self) -> Iterator[GaugeMetricFamily]:
        replicas = _gauge("replicas", "Replicas that have a node.", "capacity_type")
        cost = _gauge("hourly_cost", "The price of the pods' shares of their nodes, where known.")
        savings = _gauge("hourly_savings", "How much more those shares cost on demand.")
        unpriced = _gauge("unpriced_pods", "Pods on nodes whose price is unknown.")
        floor_unmet = _gauge("floor_unmet", "1 while minOnDemand is not met.")
        unmutated = _gauge("unmutated_pods", "Covered pods that the webhook did not see.")
        for key, components in self.readings.items():
            for name, (report, bill) in components.items():
                labels = [*key, name]
                replicas.add_metric([*labels, SPOT], report.status.spot)
                replicas.add_metric([*labels, ON_DEMAND], report.status.on_demand)
                cost.add_metric(labels, bill.hourly)
                savings.add_metric(labels, bill.hourly_savings)
                unpriced.add_metric(labels, bill.unpriced)
                floor_unmet.add_metric(labels, "FloorUnmet" in report.faults)
                unmutated.add_metric(labels, report.unmutated)
        yield from (replicas, cost, savings, unpriced, floor_unmet, unmutated, self._pending())

    def _pending(self) -> GaugeMetricFamily:
        """From the replica whose scheduler is active, which need not be the leader."""
        pending = _gauge("pending_pods", "Pods that only the filter keeps from a node.")
        counts = Counter({(*key, name): 0 for key, each in self.readings.items() for name in each})
        counts.update(self._fleet.refused.values())
        for labels, count in counts.items():
            pending.add_metric(labels, count)
        return pending


def _gauge(name: str, help_: str, *more_labels: str) -> GaugeMetricFamily:
    return GaugeMetricFamily(f"moorage_{name}", help_, labels=(*_LABELS, *more_labels))
