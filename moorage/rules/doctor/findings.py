"""The results of `moorage doctor`. `-o json` prints these models."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

from moorage.apis.base import Model


class Finding(Model):
    problem: str
    fix: str


class Caution(Finding):
    """A finding that may be meant. It is shown as a warning, and fails no check."""


class Outcome(NamedTuple):
    """The result of one check: a summary of what it saw, and the problems that it found."""

    seen: str
    findings: Iterable[Finding] = ()


class NotChecked(Exception):
    """A check was skipped. The message says why."""


class Check(Model):
    name: str
    status: Literal["ok", "failed", "skipped"]
    detail: str
    findings: tuple[Finding, ...] = ()
    warnings: tuple[Finding, ...] = ()


class Diagnosis(Model):
    healthy: bool
    checks: tuple[Check, ...]
