"""Recognises Google Cloud's machine types, and works out their hardware from their names."""

import re

from moorage.rules.catalog.rows import NO_FACTS, Row

_NAME = re.compile(
    r"(?:[acehmntxz]\d[a-z]?|g[24])-(?:standard|custom|high[a-z]+|[a-z]+mem|[a-z]+gpu)-\S+"
    r"|e2-(?:micro|small|medium)|f1-micro|g1-small|custom-\d+-\d+\S*"
)
_ARM_SERIES = re.compile(r"[a-z]\da-|a4x-")
_GPU_SERIES = re.compile(r"a\d|g[24]-")
_GPU_COUNT = re.compile(r"gpu-(\d+)g\b")


def is_google_type(instance_type: str) -> bool:
    return _NAME.fullmatch(instance_type) is not None


def hardware_of(instance_type: str) -> Row:
    """Return the architecture, and the built-in GPUs where the name gives their number."""
    if not is_google_type(instance_type):
        return NO_FACTS
    counted = _GPU_COUNT.search(instance_type)
    uncounted = None if _GPU_SERIES.match(instance_type) else 0
    return Row(
        gpus=int(counted[1]) if counted else uncounted,
        architecture="arm64" if _ARM_SERIES.match(instance_type) else "amd64",
    )
