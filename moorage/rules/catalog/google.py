"""Reads pricing.yml, the Google Cloud price list of google-cloud-pricing-cost-calculator."""

import re
from decimal import Decimal

import yaml
from pydantic import BaseModel, Field, model_validator

from moorage.rules.catalog.currency import USD
from moorage.rules.catalog.documents import Amount, Location, TypeName, validated
from moorage.rules.catalog.google_names import hardware_of
from moorage.rules.catalog.rows import CatalogError, ParsedFile, Place, Row, with_facts

FORMAT = "Google Cloud pricing.yml"
NO_RATES = (
    "Google publishes no interruption rates, so its spot nodes count as bucket 4 and a policy "
    "with a lower frequency uses none; choose a bucket with `moorage serve --default-frequency`"
)
_TOP_KEY = re.compile(r"^compute:[ \t]*\r?$", re.MULTILINE)
# A type gives its GPUs under the model's name, such as `l4: 2` or `h100-80gb: 8`.
_GPU_MODEL = re.compile(r"[a-z]{1,3}\d+(?:-\w+)*")
# Keeps numbers as text, so that no price passes through a float. libyaml is optional in PyYAML.
_LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)


class _Cost(BaseModel):
    hour: Amount | None = None
    hour_spot: Amount | None = None


class _Machine(BaseModel):
    cpu: Amount | None = None
    ram: Amount | None = None
    gpus: dict[str, Amount]
    cost: dict[Location, _Cost] = Field(default_factory=dict)

    @model_validator(mode="before")
    @classmethod
    def _gather_gpus(cls, raw: object) -> object:
        if not isinstance(raw, dict):
            return raw
        return raw | {"gpus": {key: raw[key] for key in raw if _GPU_MODEL.fullmatch(key)}}

    @property
    def size(self) -> Row:
        gpus = int(sum(self.gpus.values(), Decimal(0))) if self.gpus else None
        return Row(vcpus=self.cpu or None, memory_gib=self.ram or None, gpus=gpus)


class _Compute(BaseModel):
    instance: dict[TypeName, _Machine]


class _Pricing(BaseModel):
    compute: _Compute


def is_google(text: str) -> bool:
    return _TOP_KEY.search(text) is not None


def read_google(text: str) -> ParsedFile:
    rows = {}
    for name, machine in validated(_Pricing, _parse_yaml(text)).compute.instance.items():
        rows[Place(name)] = hardware_of(name).under(machine.size)
        for region, cost in machine.cost.items():
            rows[Place(name, region)] = Row(cost.hour or None, cost.hour_spot or None)
    return ParsedFile(FORMAT, with_facts(rows), (NO_RATES,), USD)


def _parse_yaml(text: str) -> object:
    try:
        return yaml.load(text, _LOADER)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise CatalogError(f"line {line}: is not YAML: {error.problem}") from None
    except (yaml.YAMLError, RecursionError):
        raise CatalogError("is YAML that nests too deeply or has a control character") from None
