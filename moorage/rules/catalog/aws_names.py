"""Works out an EC2 instance type's hardware from its name, where the name settles it."""

import re

from moorage.rules.catalog.rows import NO_FACTS, Row

_NAME = re.compile(r"(?P<series>[a-z]+)(?P<generation>\d*)(?P<options>[a-z]*)(?P<tail>-\w+)?\.\S+")
_GPU_SERIES = ("g", "gr", "p")


def hardware_of(instance_type: str) -> Row:
    """Return the architecture, and 0 GPUs outside the series that have NVIDIA's."""
    name = _NAME.fullmatch(instance_type)
    if name is None:
        return NO_FACTS
    # g4ad has AMD's GPUs.
    nvidia = name["series"] in _GPU_SERIES and not instance_type.startswith("g4ad.")
    return Row(gpus=None if nvidia else 0, architecture=_architecture(name))


def _architecture(name: re.Match[str]) -> str | None:
    # A name such as p6-b200 or p6e-gb200 gives the accelerator, and either processor may host it.
    if name["series"] == "mac" or (name["series"] in _GPU_SERIES and name["tail"]):
        return None
    graviton = name["options"].startswith("g") or name["series"] + name["generation"] == "a1"
    return "arm64" if graviton else "amd64"
