"""Spells Azure's VM sizes as node labels do, and works out their hardware from their names."""

import re
from decimal import Decimal

from moorage.rules.catalog.rows import NO_FACTS, Row

# As in Standard_NC4as_T4_v3. A constrained size gives its active vCPUs after a dash, in one of two
# places: Standard_E8-4ads_v5, Standard_M24s-6_v3.
_NAME = re.compile(
    r"(?P<tier>standard|basic)_(?P<family>[a-z]+)(?P<number>\d{1,4})(?:-(?P<active>\d{1,4}))?"
    r"(?P<features>[a-z]*)(?:-(?P<active_last>\d{1,4}))?(?P<tail>(?:_[a-z0-9]+)*)",
    re.ASCII,
)
_VERSION = re.compile(r"_v(\d{1,2})(?:_|$)")
_LOWER_CASE_PART = re.compile(r"v\d{1,2}|cc|xl")
# Before these versions the number is a rank: Standard_D3_v2 has 4 vCPUs.
_NUMBERED_BY_VCPUS_SINCE = {"a": 2, "d": 3, "ds": 3, "g": 2, "gs": 2}
_GPU_FAMILIES = ("nc", "ncc", "nd", "nv")


def is_azure_type(instance_type: str) -> bool:
    return _NAME.fullmatch(instance_type.lower()) is not None


def label_spelling(instance_type: str) -> str:
    """Restore the capitals of a name in lower case, as Azure Resource Graph gives it."""
    name = _NAME.fullmatch(instance_type)
    if name is None:
        return instance_type
    size = instance_type[name.start("number") : name.start("tail")]
    tail = "_".join(map(_part_spelling, name["tail"].split("_")))
    return f"{name['tier'].title()}_{name['family'].upper()}{size}{tail}"


def hardware_of(instance_type: str) -> Row:
    """Return what the name settles. It never gives the number of GPUs of a size that has some."""
    name = _NAME.fullmatch(instance_type.lower())
    if name is None:
        return NO_FACTS
    family, features, number = name["family"], name["features"], int(name["number"])
    found = _VERSION.search(name["tail"])
    version = int(found[1]) if found else 1
    counts_vcpus = number > 0 and version >= _NUMBERED_BY_VCPUS_SINCE.get(family, 1)
    vcpus = int(name["active"] or name["active_last"] or (number if counts_vcpus else 0))
    ratio = _gib_per_vcpu(family, features, version, number) if counts_vcpus else None
    return Row(
        vcpus=Decimal(vcpus) or None,
        memory_gib=Decimal(number * ratio) if ratio else None,
        gpus=None if family in _GPU_FAMILIES else 0,
        # GB200 and GB300 come with NVIDIA's Arm processor.
        architecture="arm64" if "p" in features or "_gb" in name["tail"] else "amd64",
    )


def _part_spelling(part: str) -> str:
    if part == "promo":
        return "Promo"
    return part if _LOWER_CASE_PART.fullmatch(part) else part.upper()


def _gib_per_vcpu(family: str, features: str, version: int, number: int) -> int | None:
    """Return the series' ratio, or None for a series or a size that keeps to none."""
    by_feature = 2 if "l" in features else 8 if "m" in features else 4
    match family, version:
        case ("d" | "e", 5) if "p" in features and number >= (64 if family == "d" else 32):
            return None
        case ("a", 2):
            return 8 if "m" in features else 2
        case ("b", 2) if "t" not in features:
            return by_feature
        case ("d", 3 | 4 | 5 | 6 | 7) | ("f", 6 | 7) if number <= 128:
            return by_feature
        case ("e", 3 | 4 | 5 | 6 | 7) if number <= (48 if version <= 4 else 64):
            return 8
        case ("f", 1 | 2):
            return 2
        case ("l", 2 | 3 | 4):
            return 8
    return None
