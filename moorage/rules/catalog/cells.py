"""Parsers for CSV cells. Each ValueError's message completes the sentence "The cell ..."."""

import re
from collections.abc import Callable
from datetime import UTC, datetime
from decimal import Decimal
from functools import partial

from moorage.rules.catalog.amounts import parse_number, without_units
from moorage.rules.validation import is_label_value

BUCKETS = ("<5%", "5-10%", "10-15%", "15-20%", ">20%")
PRICES = ("on_demand_price", "spot_price")
# By the name's letters and digits.
ARCHITECTURES = {
    "amd64": "amd64",
    "x8664": "amd64",
    "x64": "amd64",
    "arm64": "arm64",
    "aarch64": "arm64",
}

_INVISIBLE = re.compile("[\u200b\ufeff]")
_BLANKS = frozenset({"", "-", "\u2013", "\u2014", "?", "n/a", "na", "#n/a", "null", "unknown"})
_EVERYWHERE = frozenset({"*", "all", "any"})
_YES = frozenset({"true", "yes", "y", "t", "1", "x", "✓", "wahr", "ja", "vrai", "oui", "verdadero"})
_NO = frozenset({"false", "no", "n", "f", "0", "falsch", "nein", "faux", "non", "falso"})
_DISKS = frozenset({"ssd", "nvme", "hdd"})
_NO_DISKS = re.compile(r"none|no|ebs(?:[ -]only)?|gp[23]|io[12]|st1|sc1")
_DISK_FILLER = frozenset({"x", "gb", "gib", "tb", "local", "and"})
_VCPUS = re.compile(r" ?v?cpus?$")
_GIB = re.compile(r" ?gi?b?$")
_AWS_TYPE = re.compile(r"[a-z][-a-z0-9]*\.(?:nano|micro|small|medium|\d*x?large|metal[-a-z0-9]*)")


def tidy(cell: str) -> str:
    return " ".join(_INVISIBLE.sub("", cell).split())


def quote(text: str) -> str:
    return repr(text if len(text) <= 40 else f"{text[:40]}...")


def is_blank(text: str) -> bool:
    return text.lower() in _BLANKS


def parsers(mark: str) -> dict[str, Callable[[str], object]]:
    """Return the parser of each column, for a file with this decimal mark."""
    amount = partial(_amount, mark=mark)
    return {
        "instance_type": instance_type,
        "region": location,
        "zone": location,
        "on_demand_price": amount,
        "spot_price": amount,
        "spot_price_at": utc_time,
        "spot_savings": partial(_savings, mark=mark),
        "frequency": _frequency,
        "network_gbps": amount,
        "hibernation": _yes_or_no,
        "storage": _storage,
        "vcpus": partial(_size, unit=_VCPUS, mark=mark),
        "memory_gib": partial(_size, unit=_GIB, mark=mark),
        "gpus": partial(_count, least=0, mark=mark),
        "architecture": architecture,
        "max_pods": partial(_count, least=1, mark=mark),
    }


def instance_type(text: str) -> str:
    """Validate an instance type. Only AWS names are lower-cased, to match node labels."""
    if not text:
        raise ValueError("is empty: name the type in every row, or remove the row")
    if not is_label_value(text):
        raise ValueError("is not an instance type as a node's label gives it, such as m5.large")
    return text.lower() if _AWS_TYPE.fullmatch(text.lower()) else text


def location(text: str) -> str:
    if text.lower() in _EVERYWHERE:
        return ""
    if not is_label_value(text):
        raise ValueError("is not a name as a node's label gives it, such as us-east-1")
    return text.lower()


def _amount(text: str, mark: str) -> Decimal | None:
    bare = without_units(text)
    if is_blank(bare) or bare == "none":
        return None
    number = parse_number(bare, mark)
    if number < 0:
        raise ValueError("is negative")
    return number


def _size(text: str, unit: re.Pattern[str], mark: str) -> Decimal:
    number = parse_number(unit.sub("", text.lower()), mark)
    if number <= 0:
        raise ValueError("is not more than 0")
    return number


def _count(text: str, least: int, mark: str) -> int:
    number = Decimal(0) if text.lower() == "none" else parse_number(text, mark)
    if number < least or number % 1:
        raise ValueError(f"is not a whole number of {least} or more")
    return int(number)


def architecture(text: str) -> str:
    """Return the architecture as the node label kubernetes.io/arch spells it."""
    found = ARCHITECTURES.get(re.sub(r"[-_ ]", "", text.lower()))
    if found is None:
        raise ValueError("is neither amd64 nor arm64")
    return found


def _savings(text: str, mark: str) -> Decimal:
    percent = parse_number(text.removesuffix("%").strip(), mark)
    if percent > 100:
        raise ValueError("is more than 100 percent")
    return percent


def utc_time(text: str) -> datetime:
    try:
        moment = datetime.fromisoformat(text)
        return moment.replace(tzinfo=moment.tzinfo or UTC).astimezone(UTC)
    except (ValueError, OverflowError):
        raise ValueError("is not a time such as 2026-07-01T12:00:00Z") from None


def _frequency(text: str) -> int:
    if re.fullmatch(r"[0-4](?:[.,]0+)?", text):
        return int(text[0])
    try:
        return percent_range(text)
    except ValueError:
        raise ValueError(f"is not a bucket: write 0 to 4, or one of {', '.join(BUCKETS)}") from None


def percent_range(text: str) -> int:
    """Return the bucket of a range such as `5-10%`, `0-5` or `20+`."""
    bucket = re.sub(r"[\u2013\u2014]|to", "-", re.sub(r"[ %]", "", text.lower())) + "%"
    bucket = {"0-5%": "<5%", "20+%": ">20%"}.get(bucket, bucket)
    if bucket not in BUCKETS:
        raise ValueError("is none of the ranges 0-5, 5-10, 10-15, 15-20 and 20+")
    return BUCKETS.index(bucket)


def _yes_or_no(text: str) -> bool:
    if text.lower() not in _YES | _NO:
        raise ValueError("is neither true nor false")
    return text.lower() in _YES


def _storage(text: str) -> frozenset[str]:
    if _NO_DISKS.fullmatch(text.lower()):
        return frozenset()
    disks = frozenset(re.findall(r"[^\W\d_]+", text.lower())) - _DISK_FILLER
    if not disks or not disks <= _DISKS:
        raise ValueError("is not local storage: write none, or any of ssd, nvme and hdd")
    # NVMe implies SSD, unless the cell also says hdd, as it does for a few AWS types.
    return disks | {"ssd"} if disks == {"nvme"} else disks
