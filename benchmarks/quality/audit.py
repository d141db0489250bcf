"""What a finished placement costs and risks, and which rules it breaks."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping

from benchmarks.quality.problem import Machine, Service
from benchmarks.results import require
from moorage.rules.spot.cost import MONTHLY_RISK


class Audit:
    def __init__(self, nodes: Mapping[str, Machine], pods: Iterable[tuple[Service, str]]) -> None:
        """`pods` has each pod's service and node."""
        self._nodes = nodes
        self._residents: dict[str, list[Service]] = defaultdict(list)
        self._homes: dict[Service, list[Machine]] = defaultdict(list)
        for service, node in pods:
            self._residents[node].append(service)
            self._homes[service].append(nodes[node])

    @property
    def hourly_cost(self) -> float:
        """Of the nodes in use, whole."""
        return sum(self._nodes[node].price for node in self._residents)

    @property
    def monthly_interruptions(self) -> float:
        homes = (machine for machines in self._homes.values() for machine in machines)
        return sum(MONTHLY_RISK[machine.frequency] for machine in homes if machine.spot)

    def largest_pool_share(self, least_replicas: int) -> float:
        """Of any service with that many replicas, the most that is lost with one spot pool."""
        sizable = (each for each in self._homes.values() if len(each) >= least_replicas)
        return max((_fullest_pool(each) / len(each) for each in sizable), default=0)

    def broken_rules(self) -> list[str]:
        """For a cluster with room to keep them all."""
        return [*self._of_nodes(), *self._of_services()]

    def require_sound(self) -> None:
        broken = self.broken_rules()
        require(not broken, "; ".join(broken[:5]))

    def _of_nodes(self) -> Iterator[str]:
        for node, services in self._residents.items():
            machine = self._nodes[node]
            for amount in ("millicores", "mebibytes", "gbps"):
                if sum(getattr(each, amount) for each in services) > getattr(machine, amount):
                    yield f"{node} has too few {amount} for its pods"
            for service, count in Counter(services).items():
                if not service.may_use(machine):
                    yield f"{service.name} may not use {node}"
                if service.one_a_node and count > 1:
                    yield f"{service.name} has {count} replicas on {node}"

    def _of_services(self) -> Iterator[str]:
        for service, machines in self._homes.items():
            spot = sum(machine.spot for machine in machines)
            if len(machines) != service.replicas:
                yield f"{service.name} has {len(machines)} of {service.replicas} replicas"
            if len(machines) - spot < service.floor:
                yield f"{service.name} has fewer than {service.floor} replicas on demand"
            if _fullest_pool(machines) > math.ceil(spot / 2):
                yield f"{service.name} has more than half of its spot replicas in one pool"


def _fullest_pool(machines: Iterable[Machine]) -> int:
    return max(Counter(each.pool for each in machines if each.spot).values(), default=0)
