"""A node that does not exist yet: the room that its kubelet would offer, and its labels."""

import re
from collections.abc import Mapping
from decimal import Decimal

from moorage.apis import labels as label
from moorage.apis.catalog import InstanceFacts
from moorage.apis.quantity import GIB, ZERO
from moorage.rules.requests import Requests
from moorage.rules.spot.autoscaling.capacity_label import CapacityLabel
from moorage.rules.spot.signals import (
    CAPACITY_LABEL,
    ON_DEMAND,
    OTHER_SPOT_LABELS,
    PROVIDER_SPOT_LABELS,
    SPOT,
)

GPU = "nvidia.com/gpu"
MOST_PODS = 110
_MIB = 2**20
# The share of each core that EKS and GKE reserve, up to this many cores.
_RESERVED_CPU = ((1, "0.06"), (1, "0.01"), (2, "0.005"), (10**6, "0.0025"))
# Karpenter's allowance for the memory that the hypervisor and the kernel take.
_USABLE_MEMORY = Decimal("0.925")
ZONE_KEYS = (
    label.ZONE,
    "failure-domain.beta.kubernetes.io/zone",
    "topology.ebs.csi.aws.com/zone",
    "topology.gke.io/zone",
    "topology.disk.csi.azure.com/zone",
)
REGION_KEYS = (label.REGION, "failure-domain.beta.kubernetes.io/region")
_ON_DEMAND_LABELS = {
    CAPACITY_LABEL: ON_DEMAND,
    "karpenter.sh/capacity-type": ON_DEMAND,
    "eks.amazonaws.com/capacityType": "ON_DEMAND",
}
_SPOT_LABELS = {
    CAPACITY_LABEL: SPOT,
    **PROVIDER_SPOT_LABELS,
    **{key: value or "true" for key, value in OTHER_SPOT_LABELS.items()},
}
_AWS_NAME = re.compile(r"(?P<family>(?P<category>[a-z]+)(?P<generation>\d+)[^.]*)\.(?P<size>.+)")
_DESCRIBES_HARDWARE = re.compile(r"(.+/.*(instance-|gpu|machine-family|sku-|cpu-)|.*accelerator).*")
_GIVEN_KEYS = {
    *ZONE_KEYS,
    *REGION_KEYS,
    *_SPOT_LABELS,
    *(f"{prefix}kubernetes.io/{name}" for prefix in ("", "beta.") for name in ("arch", "os")),
    label.HOSTNAME,
}


def allocatable_of(facts: InstanceFacts, reserved: Requests, max_pods: int | None) -> Requests:
    """Return what is left for pods. Where `reserved` is silent, what EKS reserves is taken off."""
    assert facts.vcpus is not None and facts.memory_gib is not None
    pods = max_pods or min(facts.max_pods or MOST_PODS, MOST_PODS)
    memory = facts.memory_gib * GIB
    # The kubelet's share, 11 MiB for each pod, and the threshold at which it evicts.
    usual_memory = memory * (1 - _USABLE_MEMORY) + (255 + 11 * pods + 100) * _MIB
    cpu = facts.vcpus - reserved.get("cpu", _reserved_cpu(facts.vcpus))
    room = {
        "cpu": Decimal(int(cpu * 1000)) / 1000,
        "memory": Decimal(int((memory - reserved.get("memory", usual_memory)) / _MIB) * _MIB),
        "pods": Decimal(pods),
    }
    return room | ({GPU: Decimal(facts.gpus)} if facts.gpus else {})


def _reserved_cpu(cores: Decimal) -> Decimal:
    reserved = ZERO
    for step, share in _RESERVED_CPU:
        reserved += (part := min(cores, Decimal(step))) * Decimal(share)
        cores -= part
    return reserved


def type_labels(instance_type: str, facts: InstanceFacts, architecture: str) -> dict[str, str]:
    labels = {label.INSTANCE_TYPE: instance_type, "beta.kubernetes.io/instance-type": instance_type}
    for prefix in ("", "beta."):
        labels |= {f"{prefix}{label.ARCH}": architecture, f"{prefix}{label.OS}": "linux"}
    if facts.gpus:
        labels[f"{GPU}.present"] = "true"
    if name := _AWS_NAME.fullmatch(instance_type):
        sizes = {"cpu": facts.vcpus, "memory": (facts.memory_gib or 0) * 1024}
        parts = name.groupdict() | {key: str(int(each or 0)) for key, each in sizes.items()}
        labels |= {f"karpenter.k8s.aws/instance-{key}": value for key, value in parts.items()}
    return labels


def place_labels(region: str, zone: str) -> dict[str, str]:
    return dict.fromkeys(REGION_KEYS, region) | dict.fromkeys(ZONE_KEYS, zone)


def capacity_labels(spot: bool, custom: CapacityLabel | None) -> Mapping[str, str]:
    """Return every provider's label for the capacity type, so that a pod may select by any."""
    if spot:
        return _SPOT_LABELS | ({custom.key: custom.spot} if custom else {})
    return _ON_DEMAND_LABELS | (
        {custom.key: custom.on_demand[0]} if custom and custom.on_demand else {}
    )


def describes_hardware(key: str) -> bool:
    """Return whether the label follows from the instance type, so that no node group can set it."""
    return _DESCRIBES_HARDWARE.fullmatch(key) is not None


def is_group_label(key: str, custom: CapacityLabel | None) -> bool:
    """Return whether a node has the label because of the group that it is in."""
    is_given = key in _GIVEN_KEYS or (custom is not None and key == custom.key)
    return not (is_given or describes_hardware(key))
