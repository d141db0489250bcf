"""Checks the flags of `moorage plan`, and turns them into a policy and the choices for a fleet."""

from collections.abc import Sequence
from decimal import Decimal

from moorage.apis.base import ObjectMeta
from moorage.apis.quantity import parse_quantity
from moorage.apis.spot_policy import SpotPolicy, SpotPolicySpec
from moorage.errors import MoorageError
from moorage.rules.owners import OWNER_KINDS
from moorage.rules.plan.offerings import Choices
from moorage.rules.spot.validation import validate_spot_policy
from moorage.rules.validation import is_label_value

_LOWEST_PRIORITY = -(2**31)


def policy(
    frequency: int | None, min_on_demand: str | None, kinds: Sequence[str]
) -> SpotPolicy | None:
    """Return a SpotPolicy that selects every pod, and that any other policy outranks."""
    if frequency is None and min_on_demand is None:
        if kinds:
            raise MoorageError("--kind says what --frequency and --min-on-demand cover; give one")
        return None
    spelling = {name.lower() + plural: name for name in OWNER_KINDS for plural in ("", "s")}
    if wrong := [each for each in kinds if each.lower() not in spelling]:
        raise MoorageError(f"--kind: {wrong[0]!r} is not one of {', '.join(OWNER_KINDS)}")
    floor = (min_on_demand or "0").strip()
    spec = {
        "mode": "Enforce",
        "priority": _LOWEST_PRIORITY,
        "frequency": frequency or 0,
        "minOnDemand": int(floor)
        if floor.isascii() and floor.isdigit() and len(floor) < 10
        else floor,
        "kinds": [spelling[each.lower()] for each in kinds] or ["Deployment"],
    }
    stated = SpotPolicy(
        metadata=ObjectMeta(name="of-the-flags"), spec=SpotPolicySpec.model_validate(spec)
    )
    for error in validate_spot_policy(stated):
        raise MoorageError(f"--min-on-demand: {error.message}")
    return stated


def choices(
    region: str,
    zones: tuple[str, ...],
    architectures: tuple[str, ...],
    types: tuple[str, ...],
    excluded_types: tuple[str, ...],
    reserved: Sequence[str],
    max_pods: int | None,
) -> Choices:
    for flag, names in (("--region", [region.strip()]), ("--zone", zones)):
        if wrong := [each for each in names if not is_label_value(each)]:
            raise MoorageError(
                f"{flag}: {wrong[0]!r} is not a name such as us-east-1 or us-east-1a"
            )
    if wrong := [each for each in architectures if each.lower() not in ("amd64", "arm64")]:
        raise MoorageError(f"--arch: {wrong[0]!r} is neither amd64 nor arm64")
    return Choices(
        region=region.strip().lower(),
        zones=tuple(sorted({each.lower() for each in zones})),
        architectures=tuple(each.lower() for each in architectures) or ("amd64",),
        types=types,
        excluded_types=excluded_types,
        reserved=dict(map(_reservation, reserved)),
        max_pods=max_pods,
    )


def _reservation(text: str) -> tuple[str, Decimal]:
    name, _, amount = text.partition("=")
    try:
        if name in ("cpu", "memory") and (parsed := parse_quantity(amount)) >= 0:
            return name, parsed
    except ValueError as error:
        raise MoorageError(f"--reserved: {error}") from None
    raise MoorageError(f"--reserved: {text!r} is not an amount such as cpu=100m or memory=1Gi")


def node_class(text: str) -> dict[str, str] | None:
    parts = text.split("/")
    if text and not (len(parts) == 3 and all(parts)):
        raise MoorageError(
            f"--node-class: write {text!r} like karpenter.k8s.aws/EC2NodeClass/default"
        )
    return dict(zip(("group", "kind", "name"), parts, strict=True)) if text else None
