"""What the catalog knows about instance types."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from decimal import Decimal
from typing import Protocol


@dataclass(frozen=True, slots=True)
class InstanceFacts:
    """Prices and hardware of an instance type in one location. None means unknown, not zero."""

    on_demand_price: Decimal | None = None
    spot_price: Decimal | None = None
    spot_price_estimated: bool = False
    frequency: int | None = None
    network_gbps: Decimal | None = None
    hibernation: bool | None = None
    storage: frozenset[str] | None = None
    vcpus: Decimal | None = None
    memory_gib: Decimal | None = None
    # Whole NVIDIA GPUs, which a pod requests as nvidia.com/gpu.
    gpus: int | None = None
    # As in the node label kubernetes.io/arch: amd64 or arm64.
    architecture: str | None = None
    max_pods: int | None = None


class InstanceCatalog(Hashable, Protocol):
    @property
    def digest(self) -> str:
        """A hash of the catalog's content, equal on every replica."""

    @property
    def regions(self) -> frozenset[str]:
        """The regions that have rows of their own."""

    def lookup(self, instance_type: str, region: str = "", zone: str = "") -> InstanceFacts:
        """Return the type's facts, with None for each that the catalog lacks."""

    def in_region(self, region: str) -> Mapping[str, InstanceFacts]:
        """Return the facts of every type that has a row for this region or for all regions.

        A size alone does not count, as it does not show that the region offers the type.
        """
