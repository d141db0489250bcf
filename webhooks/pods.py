"""`/mutate/pods`: applies the pod rules, and turns their edits into a patch."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Protocol, TypedDict

import msgspec
from aiohttp import web

from moorage.apis.base import Json, Key, Kind, Resource
from moorage.apis.core import Pod
from moorage.rules.pods.draft import AdmissionDenied, Draft
from moorage.rules.pods.mutation import mutate
from moorage.rules.pods.patch import patch_for
from moorage.rules.pods.policies import Policies
from moorage.rules.pods.workload import check_resize
from moorage.serving import REFUSALS
from webhooks.review import ALLOW, AdmissionResponse, Request, Review, add_review_route

ROUTE = "/mutate/pods"


class _Metadata(TypedDict, total=False):
    labels: Json
    annotations: Json


class _Editable(TypedDict, total=False):
    """The parts of a pod that a rule may edit. Skipping the rest saves two thirds of the parse."""

    metadata: _Metadata
    spec: Json


class _Request(msgspec.Struct):
    object: _Editable


class _Review(msgspec.Struct):
    request: _Request


class PolicySource(Protocol):
    policies: Policies

    async def catch_up(self, namespace: str) -> None: ...

    async def reread(self, objects: Iterable[tuple[Kind[Resource], Key]]) -> None: ...


def add_pod_route(app: web.Application, source: PolicySource) -> None:
    async def decide(request: Request[Pod], body: bytes) -> AdmissionResponse:
        pod, old = request.object, request.old_object
        if pod and request.operation == "CREATE" and not request.sub_resource:
            rule = partial(mutate, pod, request.namespace)
        elif pod and old and request.sub_resource == "resize":
            rule = partial(check_resize, old, pod, request.namespace)
        else:
            return ALLOW
        await source.catch_up(request.namespace)
        try:
            draft = await _apply(rule, source)
        except AdmissionDenied as refusal:
            REFUSALS.labels(refusal.rule).inc()
            return AdmissionResponse(refusal=str(refusal))
        operations = patch_for(_editable_pod(body), draft.edits) if draft.edits else []
        return AdmissionResponse(patch=operations, warnings=draft.warnings)

    add_review_route(app, ROUTE, Review[Pod], decide)


async def _apply(rule: Callable[[Policies], Draft], source: PolicySource) -> Draft:
    """Apply the rule, and again after reading any object that a denial or an edit rests on."""
    confirmed: set[tuple[Kind[Resource], Key]] = set()
    while True:
        try:
            draft = rule(source.policies)
            unconfirmed = set(draft.unknown) - confirmed
            if not unconfirmed:
                return draft
        except AdmissionDenied as refusal:
            unconfirmed = set(refusal.reread) - confirmed
            if not unconfirmed:
                raise
        await source.reread(unconfirmed)
        confirmed |= unconfirmed


def _editable_pod(body: bytes) -> Json:
    try:
        return dict(msgspec.json.decode(body, type=_Review).request.object)
    except msgspec.DecodeError as error:
        raise web.HTTPBadRequest(text=f"malformed request: {error}\n") from error
