"""`/validate/resources`: reads an object with its kind's model, then runs that kind's checks."""

from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

from aiohttp import web
from pydantic import ValidationError

from moorage.apis.base import Json, Kind, Resource
from moorage.rules.validation import FieldError, describe, model_errors
from webhooks.review import ALLOW, Request, Review, Verdict, add_review_route

R = TypeVar("R", bound=Resource)

ROUTE = "/validate/resources"
_NOT_SPEC = ("metadata", "status")


@dataclass(frozen=True)
class Change(Generic[R]):
    """`old` is None on creation, and where the stored object fails its model."""

    new: R
    old: R | None
    request: Request[Json]
    warnings: list[str] = field(default_factory=list)


Check = Callable[[Change[R]], Awaitable[Iterable[FieldError]]]


class ResourceValidator:
    def __init__(
        self, app: web.Application, is_foreign: Callable[[Kind[Any]], bool] = lambda _: False
    ) -> None:
        """A registration by Service goes on naming a kind whose CRD has become someone else's."""
        self._is_foreign = is_foreign
        self._checks: dict[tuple[str, str], tuple[Kind[Any], Check[Any]]] = {}
        add_review_route(app, ROUTE, Review[Json], self._decide)

    def register(self, kind: Kind[R], check: Check[R]) -> None:
        self._checks[kind.group, kind.name] = (kind, check)

    async def _decide(self, request: Request[Json], _body: bytes) -> Verdict:
        registered = self._checks.get((request.kind.group, request.kind.kind))
        new, old = request.object, request.old_object
        if registered is None or new is None or (old is not None and _spec(old) == _spec(new)):
            return ALLOW
        kind, check = registered
        if self._is_foreign(kind):
            return ALLOW
        try:
            parsed = kind.model.model_validate(new)
        except ValidationError as error:
            return _refusal(kind, request, model_errors(error))
        previous = None
        with suppress(ValidationError):
            previous = None if old is None else kind.model.model_validate(old)
        change = Change(parsed, previous, request)
        errors = list(await check(change))
        return _refusal(kind, request, errors) if errors else Verdict(warnings=change.warnings)


def _spec(raw: Json) -> Json:
    # Not just `spec`: a ResourceFlavor keeps its fields at the top level.
    return {name: value for name, value in raw.items() if name not in _NOT_SPEC}


def _refusal(kind: Kind[Any], request: Request[Json], errors: Iterable[FieldError]) -> Verdict:
    subject = f"{kind.name} {request.name}".strip()
    return Verdict(refusal=f"{subject} is invalid: {describe(errors)}")
