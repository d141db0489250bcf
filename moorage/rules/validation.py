"""Checks that several kinds share. Each yields every error it finds, with its field path."""

import re
from collections.abc import Hashable, Iterable, Iterator, Mapping
from typing import NamedTuple

from pydantic import ValidationError

from moorage.apis.base import Extensible
from moorage.apis.selectors import LabelSelector, Requirement, Taint
from moorage.rules.scheduling.matching import HARD_EFFECTS, is_integer

# Pydantic builds the whole list at once, at a kilobyte per error.
_MOST_ERRORS_LISTED = 1000
_DNS_LABEL = r"[a-z0-9](?:[-a-z0-9]*[a-z0-9])?"
_DNS_SUBDOMAIN = re.compile(rf"{_DNS_LABEL}(?:\.{_DNS_LABEL})*")
_LABEL_NAME = re.compile(r"[A-Za-z0-9](?:[-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?")
_LABEL_SYNTAX = "at most 63 letters, digits, '-', '_' or '.', with a letter or digit at each end"
_SET_OPERATORS = ("In", "NotIn", "Exists", "DoesNotExist")
NODE_OPERATORS = (*_SET_OPERATORS, "Gt", "Lt")


class FieldError(NamedTuple):
    path: str
    message: str

    def __str__(self) -> str:
        return f"{self.path}: {self.message}" if self.path else self.message


Errors = Iterator[FieldError]


def model_errors(error: ValidationError) -> Errors:
    """Yield pydantic's errors with Kubernetes paths, omitting values, which may be secret."""
    if error.error_count() > _MOST_ERRORS_LISTED:
        yield FieldError("", f"{error.error_count():,} values are not of the right form")
        return
    for each in error.errors(include_url=False, include_input=False):
        steps = (f"[{step}]" if isinstance(step, int) else f".{step}" for step in each["loc"])
        yield FieldError("".join(steps).lstrip("."), each["msg"].removeprefix("Value error, "))


def describe(errors: Iterable[FieldError]) -> str:
    return "; ".join(map(str, errors))


def is_dns_subdomain(text: str) -> bool:
    return len(text) <= 253 and _DNS_SUBDOMAIN.fullmatch(text) is not None


def is_dns_label(text: str) -> bool:
    return len(text) <= 63 and "." not in text and is_dns_subdomain(text)


def is_label_value(text: str) -> bool:
    return not text or _LABEL_NAME.fullmatch(text) is not None


def is_label_key(text: str) -> bool:
    prefix, slash, name = text.rpartition("/")
    return bool(name) and is_label_value(name) and (not slash or is_dns_subdomain(prefix))


def check_label_key(path: str, key: str) -> Errors:
    if not is_label_key(key):
        hint = f"an optional DNS prefix and '/', then {_LABEL_SYNTAX}"
        yield FieldError(path, f"{key!r} is not a valid key ({hint})")


def check_label_value(path: str, value: str) -> Errors:
    if not is_label_value(value):
        yield FieldError(path, f"{value!r} is not a valid label value ({_LABEL_SYNTAX})")


def check_labels(path: str, labels: Mapping[str, str]) -> Errors:
    for key, value in labels.items():
        yield from check_label_key(path, key)
        yield from check_label_value(f"{path}[{key}]", value)


def check_at_most(path: str, count: int, most: int) -> Errors:
    if count > most:
        yield FieldError(path, f"has {count} items, and may have at most {most}")


def check_unique(path: str, identities: Iterable[Hashable], what: str) -> Errors:
    first_seen: dict[Hashable, int] = {}
    for index, identity in enumerate(identities):
        first = first_seen.setdefault(identity, index)
        if first != index:
            yield FieldError(f"{path}[{index}]", f"has the same {what} as {path}[{first}]")


def check_taints(path: str, taints: tuple[Taint, ...]) -> Errors:
    effects = (*HARD_EFFECTS, "PreferNoSchedule")
    for index, taint in enumerate(taints):
        yield from check_label_key(f"{path}[{index}].key", taint.key)
        yield from check_label_value(f"{path}[{index}].value", taint.value)
        if taint.effect not in effects:
            message = f"{taint.effect!r} is not one of {', '.join(effects)}"
            yield FieldError(f"{path}[{index}].effect", message)
    yield from check_unique(path, [(t.key, t.effect) for t in taints], "key and effect")


def check_requirement(
    path: str, requirement: Requirement, operators: tuple[str, ...] = _SET_OPERATORS
) -> Errors:
    operator, values = requirement.operator, requirement.values or ()
    yield from check_label_key(f"{path}.key", requirement.key)
    if operator not in operators:
        yield FieldError(f"{path}.operator", f"{operator!r} is not one of {', '.join(operators)}")
    elif operator in ("Gt", "Lt"):
        if len(values) != 1 or not (values[0].isdigit() and is_integer(values[0])):
            yield FieldError(f"{path}.values", f"{operator} needs one integer of 0 or more")
    elif operator in ("In", "NotIn"):
        if not values:
            yield FieldError(f"{path}.values", f"{operator} needs at least one value")
        for index, value in enumerate(values):
            yield from check_label_value(f"{path}.values[{index}]", value)
    elif values:
        yield FieldError(f"{path}.values", f"{operator} takes no values")


def check_selector(path: str, selector: LabelSelector) -> Errors:
    yield from check_labels(f"{path}.matchLabels", selector.match_labels)
    for index, requirement in enumerate(selector.match_expressions):
        yield from check_requirement(f"{path}.matchExpressions[{index}]", requirement)


def unknown_fields(path: str, block: Extensible) -> Iterator[str]:
    """Yield the path of each field that the model does not have."""
    for name in block.model_extra or ():
        # The API server drops a warning that holds a control character.
        yield f"{path}.{name if name.isprintable() else ascii(name)}"
    for name, field in type(block).model_fields.items():
        value, inner = getattr(block, name), f"{path}.{field.alias}"
        items = enumerate(value) if isinstance(value, tuple) else ()
        for each_path, each in [(inner, value), *((f"{inner}[{i}]", item) for i, item in items)]:
            if isinstance(each, Extensible):
                yield from unknown_fields(each_path, each)
