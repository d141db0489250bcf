"""Machines and services as objects of a cluster, and made-up ones to measure speed on."""

import random
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import cycle, islice

from benchmarks import objects
from benchmarks.offerings import REGION, ZONES
from benchmarks.quality.audit import Audit
from benchmarks.quality.problem import Machine, Service
from benchmarks.stage import Stage
from moorage.apis import labels as label
from moorage.apis.base import Json, Key
from moorage.rules.spot import facts
from moorage_app.sandbox.nodes import node

NAMESPACE = "shop"
CAPACITY_TYPE = "karpenter.sh/capacity-type"
_INSTANCE_TYPES = 40


def made_up_nodes(count: int) -> dict[str, Machine]:
    """120 spot pools, and as many on demand that have a fifth of the nodes."""
    dice, spot, on_demand = random.Random(1), [], []
    for number in range(_INSTANCE_TYPES):
        cores = dice.choice((4, 8, 16, 32))
        price, discount = cores * dice.uniform(0.035, 0.07), dice.uniform(0.3, 0.6)
        mebibytes = cores * dice.choice((2, 4, 8)) * 1024
        for zone in ZONES:
            machine = Machine(
                instance_type=f"type{number}.{cores}x",
                zone=zone,
                spot=False,
                frequency=number % 5,
                price=round(price, 4),
                millicores=cores * 1000,
                mebibytes=mebibytes,
                gbps=cores * 0.75,
                ssd=number % 3 == 0,
            )
            on_demand.append(machine)
            spot_price = round(price * discount * dice.uniform(0.9, 1.1), 4)
            spot.append(replace(machine, spot=True, price=spot_price))
    machines = [*islice(cycle(spot), count - count // 5), *islice(cycle(on_demand), count // 5)]
    dice.shuffle(machines)
    return {f"node-{number:05}.{REGION}.internal": each for number, each in enumerate(machines)}


def made_up_services(pods: int) -> list[Service]:
    """Twenty. Five have a floor, three need an SSD, two bandwidth, and one a node a replica."""
    dice = random.Random(2)
    return [
        Service(
            name=f"service-{number}",
            replicas=pods // 20,
            millicores=dice.randrange(100, 1500),
            mebibytes=dice.randrange(128, 4096),
            frequency=number % 5,
            on_demand_percent=20 * (number % 4 == 0),
            ssd=number % 7 == 1,
            gbps=2 * (number % 10 == 3),
            one_a_node=number == 19,
        )
        for number in range(20)
    ]


def node_object(name: str, machine: Machine, *, labelled_facts: bool = True) -> Json:
    """Without `labelled_facts`, Moorage has to find the machine's facts in its catalog."""
    labels = {
        CAPACITY_TYPE: "spot" if machine.spot else "on-demand",
        label.INSTANCE_TYPE: machine.instance_type,
        label.REGION: REGION,
        label.ZONE: machine.zone,
    }
    if labelled_facts:
        labels |= {
            facts.FREQUENCY_LABEL: str(machine.frequency),
            facts.PRICE_LABEL: str(machine.price),
            facts.NETWORK_LABEL: str(machine.gbps),
            facts.STORAGE_LABEL: "ssd" if machine.ssd else "none",
        }
    taints = [{"key": CAPACITY_TYPE, "value": "spot", "effect": "NoSchedule"}] * machine.spot
    cpu, memory = f"{machine.millicores}m", f"{machine.mebibytes}Mi"
    return node(name, labels, cpu=cpu, memory=memory, taints=taints)


class Shop:
    """The services on a stage: one SpotWorkload, and a Deployment and a ReplicaSet for each."""

    def __init__(
        self,
        stage: Stage,
        services: Sequence[Service],
        more: Mapping[str, Json] | None = None,
        spot_policies: Sequence[Json] = (),
    ) -> None:
        """`more` adds fields to components. `spot_policies` take the SpotWorkload's place."""
        self._stage = stage
        self._services = {each.name: each for each in services}
        components = {
            s.name: objects.component_of(s) | (more or {}).get(s.name, {}) for s in services
        }
        namespaces = stage.create([objects.namespace(NAMESPACE)])
        workload = objects.spot_workload(Key(NAMESPACE, "shop"), components)
        self.policies = objects.policies_of(stage.create(spot_policies or [workload]), namespaces)
        replica_sets = stage.deploy(map(_deployment_of, services))
        self._owners = dict(zip(services, replica_sets, strict=True))

    def pods(self, arrivals: Iterable[Service], prefix: str = "pod") -> list[Json]:
        """As the webhook leaves them."""
        return [objects.admitted(pod, self.policies) for pod in self.new_pods(arrivals, prefix)]

    def new_pods(self, arrivals: Iterable[Service], prefix: str = "pod") -> list[Json]:
        """As their ReplicaSets make them."""
        numbered = enumerate(arrivals)
        return [objects.pod_of(self._owners[each], f"{prefix}-{n:05}") for n, each in numbered]

    def audit(self, nodes: Mapping[str, Machine]) -> Audit:
        """Of where the API server says that the pods are."""
        pods = self._stage.kube.list("Pod", NAMESPACE, fields="spec.nodeName!=")
        apps = ((pod["metadata"]["labels"]["app"], pod["spec"]["nodeName"]) for pod in pods)
        return Audit(nodes, ((self._services[app], name) for app, name in apps))


def shuffled_replicas(services: Iterable[Service]) -> list[Service]:
    arrivals = [each for each in services for _ in range(each.replicas)]
    random.Random(3).shuffle(arrivals)
    return arrivals


def _deployment_of(service: Service) -> Json:
    requests = {"cpu": f"{service.millicores}m", "memory": f"{service.mebibytes}Mi"}
    return objects.deployment(Key(NAMESPACE, service.name), service.replicas, requests)
