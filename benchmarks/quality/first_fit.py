"""First fit decreasing, under the same floors, frequencies and spread over pools as a plan."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from benchmarks.quality.problem import Machine, Service


@dataclass
class _Node:
    machine: Machine
    pods: list[Service] = field(default_factory=list)


def first_fit_decreasing(
    services: Sequence[Service], machines: Sequence[Machine]
) -> tuple[dict[str, Machine], list[tuple[Service, str]]]:
    """Return the nodes by name, and each pod's service and node.

    The largest pod goes first, to the first node with room. If there is none, it gets the type
    that would hold its service's remaining pods for the least each. At the end each on-demand
    node shrinks to the cheapest type that holds its pods.
    """
    nodes: list[_Node] = []
    for service in sorted(services, key=lambda each: (-each.millicores, -each.mebibytes)):
        for spot, pods in ((False, service.floor), (True, service.replicas - service.floor)):
            _place(
                service, pods, [m for m in machines if m.spot == spot and service.may_use(m)], nodes
            )
    for node in nodes:
        if not node.machine.spot:
            roomy = (m for m in machines if not m.spot and _holds(m, node.pods))
            node.machine = min(roomy, key=lambda each: each.price)
    named = {f"node-{number}": node for number, node in enumerate(nodes)}
    placed = [(pod, name) for name, node in named.items() for pod in node.pods]
    return {name: node.machine for name, node in named.items()}, placed


def _place(service: Service, pods: int, usable: Sequence[Machine], nodes: list[_Node]) -> None:
    in_pool, allowed = Counter[tuple[str, str]](), set(usable)

    def most_on(machine: Machine, left: int) -> int:
        by_size = min(
            machine.millicores // service.millicores, machine.mebibytes // max(service.mebibytes, 1)
        )
        by_pool = (pods + 1) // 2 - in_pool[machine.pool] if machine.spot else left
        return min(left, by_size, by_pool)

    for left in range(pods, 0, -1):
        suitable = (each for each in nodes if each.machine in allowed and most_on(each.machine, 1))
        node = next(
            (each for each in suitable if _holds(each.machine, [*each.pods, service])), None
        )
        if node is None:
            shares = {m: m.price / most for m in usable if (most := most_on(m, left))}
            nodes.append(node := _Node(min(shares, key=shares.__getitem__)))
        node.pods.append(service)
        in_pool[node.machine.pool] += 1


def _holds(machine: Machine, pods: Sequence[Service]) -> bool:
    return (
        sum(each.millicores for each in pods) <= machine.millicores
        and sum(each.mebibytes for each in pods) <= machine.mebibytes
    )
