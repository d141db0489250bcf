"""What `moorage doctor` finds. `-o json` prints these as they are."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

from moorage.apis.base import Model


class Finding(Model):
    problem: str
    fix: str


class Outcome(NamedTuple):
    """Of one check: what it saw, and what of that is wrong."""

    seen: str
    findings: Iterable[Finding] = ()


class NotChecked(Exception):
    """Its message says why."""


class Check(Model):
    name: str
    status: Literal["ok", "failed", "skipped"]
    detail: str
    findings: tuple[Finding, ...] = ()


class Diagnosis(Model):
    healthy: bool
    checks: tuple[Check, ...]
