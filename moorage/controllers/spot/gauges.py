"""Gauges for each component."""

from collections import Counter
from collections.abc import Callable, Iterator

from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from moorage.apis.base import Key
from moorage.rules.spot.signals import ON_DEMAND, SPOT
from moorage.rules.spot.status import ComponentSample
from moorage.rules.state import ClusterState

_LABELS = ("namespace", "spot_workload", "component")


_GAUGES: dict[str, tuple[str, Callable[[ComponentSample], float]]] = {
    "hourly_cost": (
        "The price of the pods' shares of their nodes, where known.",
        lambda each: each.bill.hourly,
    ),
    "hourly_savings": (
        "How much more those shares cost on demand.",
        lambda each: each.bill.hourly_savings,
    ),
    "unpriced_pods": ("Pods on nodes whose price is unknown.", lambda each: each.bill.unpriced),
    "floor_unmet": (
        "1 while minOnDemand is not met.",
        lambda each: "FloorUnmet" in each.report.faults,
    ),
    "unmutated_pods": (
        "Covered pods that the webhook did not see.",
        lambda each: each.report.unmutated,
    ),
}


class ComponentGauges(Collector):
    """Exports the `samples` that the status controller fills, so that a scrape visits no pod."""

    def __init__(self, state: ClusterState) -> None:
        # A SpotPolicy has a key in each namespace, named as in a ComponentRef.
        self.samples: dict[Key, dict[str, ComponentSample]] = {}
        self._state = state

    def collect(self) -> Iterator[GaugeMetricFamily]:
        """Yield one gauge at a time, so that the scrape can serve requests between them."""
        rows = [
            ((*key, name), sample)
            for key, components in self.samples.items()
            for name, sample in components.items()
        ]
        replicas = _gauge("replicas", "Replicas that have a node.", "capacity_type")
        for labels, (report, _) in rows:
            replicas.add_metric([*labels, SPOT], report.status.spot)
            replicas.add_metric([*labels, ON_DEMAND], report.status.on_demand)
        yield replicas
        for name, (help_, value_of) in _GAUGES.items():
            gauge = _gauge(name, help_)
            for labels, sample in rows:
                gauge.add_metric(labels, value_of(sample))
            yield gauge
        yield self._pending()

    def _pending(self) -> GaugeMetricFamily:
        """Count the refused pods. Only the replica whose scheduler is active knows of any."""
        pending = _gauge("pending_pods", "Pods that only the filter keeps from a node.")
        counts = Counter({(*key, name): 0 for key, each in self.samples.items() for name in each})
        counts.update(self._state.refused.values())
        for labels, count in counts.items():
            pending.add_metric(labels, count)
        return pending


def _gauge(name: str, help_: str, *more_labels: str) -> GaugeMetricFamily:
    return GaugeMetricFamily(f"moorage_{name}", help_, labels=(*_LABELS, *more_labels))
