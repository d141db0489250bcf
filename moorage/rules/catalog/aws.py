"""Reads AWS's three JSON formats."""

import re
from abc import abstractmethod
from decimal import Decimal
from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field
from pydantic.alias_generators import to_pascal

from moorage.rules.catalog import cells
from moorage.rules.catalog.amounts import bounded
from moorage.rules.catalog.aws_names import hardware_of
from moorage.rules.catalog.currency import USD, common_currency
from moorage.rules.catalog.documents import Amount, Location, Time, TypeName, validated
from moorage.rules.catalog.rows import CatalogError, ParsedFile, Place, Row, Rows, with_facts

# Mac types list x86_64_mac or arm64_mac, and run no Linux node.
_ARCHITECTURES = {"x86_64": "amd64", "arm64": "arm64"}
_LINUX = ("Linux/UNIX", "Linux/UNIX (Amazon VPC)")
# Also matches the region of a Local Zone, such as us-west-2-lax-1a.
_REGION_OF_ZONE = re.compile(r"[a-z]+(?:-[a-z]+)+-\d+")
_SUSTAINED = re.compile(r"(?:(\d{1,3})x )?(\d{1,6}(?:\.\d{1,6})?) Gigabit", re.ASCII)


def _region_of(zone: str) -> str:
    found = _REGION_OF_ZONE.match(zone)
    if found is None:
        raise ValueError("is not a zone such as us-east-1a")
    return found[0]


def _zone(text: str) -> str:
    _region_of(cells.location(text))
    return text.lower()


_Count = Annotated[int, Field(ge=0, lt=10**4)]


class _Format(BaseModel):
    @abstractmethod
    def rows(self) -> Rows: ...


class _Advice(BaseModel):
    r: Annotated[int, Field(ge=0, le=4)] | None = None
    s: Annotated[Decimal, Field(le=100), AfterValidator(bounded)] | None = None


class _RegionalAdvice(BaseModel):
    linux: dict[TypeName, _Advice] = Field(default_factory=dict, alias="Linux")


class _Size(BaseModel):
    cores: Amount | None = None
    ram_gb: Amount | None = None


class _Advisor(_Format):
    instance_types: dict[TypeName, _Size] = Field(default_factory=dict)
    spot_advisor: dict[Location, _RegionalAdvice]

    def rows(self) -> Rows:
        sizes = {
            Place(name): hardware_of(name)._replace(
                vcpus=size.cores or None, memory_gib=size.ram_gb or None
            )
            for name, size in self.instance_types.items()
        }
        return sizes | {
            Place(name, region): Row(frequency=advice.r, spot_savings=advice.s)
            for region, regional in self.spot_advisor.items()
            for name, advice in regional.linux.items()
        }


class _Ec2(BaseModel):
    model_config = ConfigDict(alias_generator=to_pascal)


class _Card(_Ec2):
    baseline_bandwidth_in_gbps: Amount | None = None
    network_card_index: int = 0
    maximum_network_interfaces: _Count | None = None


class _Network(_Ec2):
    network_performance: str = ""
    network_cards: tuple[_Card, ...] = ()
    default_network_card_index: int = 0
    maximum_network_interfaces: _Count | None = None
    ipv4_addresses_per_interface: _Count | None = None

    @property
    def max_pods(self) -> int | None:
        """The VPC CNI's limit, which uses only the default network card.

        Each interface keeps one address for itself, and two pods use the host's network.
        """
        cards = {c.network_card_index: c.maximum_network_interfaces for c in self.network_cards}
        interfaces = cards.get(self.default_network_card_index)
        if interfaces is None and len(self.network_cards) <= 1:
            interfaces = self.maximum_network_interfaces
        if not interfaces or not self.ipv4_addresses_per_interface:
            return None
        return interfaces * (self.ipv4_addresses_per_interface - 1) + 2

    @property
    def baseline_gbps(self) -> Decimal | None:
        """The sum of the network cards' baselines, capped at the instance's stated bandwidth."""
        cards = [each.baseline_bandwidth_in_gbps for each in self.network_cards]
        known = [each for each in cards if each is not None]
        # "Up to 10 Gigabit" is a burst rate, so the pattern does not match it.
        stated = _SUSTAINED.fullmatch(self.network_performance)
        whole = int(stated[1] or 1) * Decimal(stated[2]) if stated else None
        if not known:
            return whole
        total = sum(known, Decimal(0))
        return min(total, whole) if whole and len(known) > 1 else total


class _Disk(_Ec2):
    type: Literal["ssd", "hdd"]


class _Storage(_Ec2):
    disks: tuple[_Disk, ...] = ()
    nvme_support: str = ""


class _Cpus(_Ec2):
    default_v_cpus: Amount | None = None


class _Memory(_Ec2):
    size_in_mi_b: Annotated[int, Field(ge=0, lt=10**9)] = 0


class _Processor(_Ec2):
    supported_architectures: tuple[str, ...] = ()


class _Gpu(_Ec2):
    manufacturer: str = ""
    # 0 for a fraction of a GPU.
    count: _Count = 0


class _Gpus(_Ec2):
    gpus: tuple[_Gpu, ...] = ()


class _InstanceType(_Ec2):
    instance_type: TypeName
    hibernation_supported: bool | None = None
    network_info: _Network = _Network()
    instance_storage_supported: bool | None = None
    instance_storage_info: _Storage | None = None
    v_cpu_info: _Cpus = _Cpus()
    memory_info: _Memory = _Memory()
    processor_info: _Processor = _Processor()
    gpu_info: _Gpus | None = None

    @property
    def gpus(self) -> int | None:
        if self.gpu_info is None:
            # AWS omits GpuInfo if there is no GPU. Without VCpuInfo too, the record was trimmed.
            return 0 if self.v_cpu_info.default_v_cpus else None
        return sum(each.count for each in self.gpu_info.gpus if each.manufacturer == "NVIDIA")

    @property
    def architecture(self) -> str | None:
        supported = self.processor_info.supported_architectures
        return next((_ARCHITECTURES[each] for each in supported if each in _ARCHITECTURES), None)

    @property
    def storage(self) -> frozenset[str] | None:
        info = self.instance_storage_info
        if info is None or not info.disks:
            return frozenset() if self.instance_storage_supported is False else None
        nvme = ["nvme"] if info.nvme_support in ("required", "supported") else []
        return frozenset([*(disk.type for disk in info.disks), *nvme])


class _InstanceTypes(_Ec2, _Format):
    instance_types: tuple[_InstanceType, ...]

    def rows(self) -> Rows:
        return {
            Place(each.instance_type): Row(
                network_gbps=each.network_info.baseline_gbps,
                hibernation=each.hibernation_supported,
                storage=each.storage,
                vcpus=each.v_cpu_info.default_v_cpus or None,
                memory_gib=Decimal(each.memory_info.size_in_mi_b) / 1024 or None,
                gpus=each.gpus,
                architecture=each.architecture,
                max_pods=each.network_info.max_pods,
            )
            for each in self.instance_types
        }


class _Price(_Ec2):
    zone: Annotated[str, AfterValidator(_zone)] = Field(alias="AvailabilityZone")
    instance_type: TypeName
    product_description: str
    spot_price: Amount
    timestamp: Time


class _History(_Ec2, _Format):
    spot_price_history: tuple[_Price, ...]

    def rows(self) -> Rows:
        oldest_first = sorted(self.spot_price_history, key=lambda p: (p.timestamp, p.spot_price))
        return {
            Place(each.instance_type, _region_of(each.zone), each.zone): Row(
                spot_price=each.spot_price, spot_price_at=each.timestamp
            )
            for each in oldest_first
            if each.product_description in _LINUX
        }


# The name and the model of each format, by the top-level key that identifies it.
_FORMATS: dict[str, tuple[str, type[_Format]]] = {
    "spot_advisor": ("Spot Instance Advisor", _Advisor),
    "InstanceTypes": ("describe-instance-types", _InstanceTypes),
    "SpotPriceHistory": ("describe-spot-price-history", _History),
}


def read_aws(document: object) -> ParsedFile:
    for key, (name, model) in _FORMATS.items():
        if isinstance(document, dict) and key in document:
            rows = with_facts(validated(model, document).rows())
            partial = ("holds one page of several: fetch it without --max-items",)
            warnings = partial if document.get("NextToken") else ()
            return ParsedFile(name, rows, warnings, _currency(rows))
    raise CatalogError(
        f"is JSON with none of the keys {', '.join(_FORMATS)} (AWS), Items or data (Azure) "
        "at its top; save the whole output of the command, without --query"
    )


def _currency(rows: Rows) -> str | None:
    """Return the currency of spot prices, which AWS gives in yuan in its China regions."""
    regions = sorted({place.region for place, row in rows.items() if row.spot_price is not None})
    return common_currency((each, "CNY" if each.startswith("cn-") else USD) for each in regions)
