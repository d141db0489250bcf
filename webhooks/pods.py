"""`/mutate/pods`: applies the pod rules, and turns their edits into a patch."""

from collections.abc import Iterable
from typing import Protocol

from aiohttp import web
from pydantic_core import from_json

from moorage.apis.base import Json, Key, Kind, Resource
from moorage.apis.core import Pod
from moorage.rules.pods.draft import Draft, Edit, Refusal
from moorage.rules.pods.mutation import mutate
from moorage.rules.pods.policies import Policies
from moorage.serving import REFUSALS
from webhooks.patch import Patch
from webhooks.review import ALLOW, Request, Review, Verdict, add_review_route

ROUTE = "/mutate/pods"


class PolicySource(Protocol):
    policies: Policies

    async def catch_up(self, namespace: str) -> None: ...

    async def reread(self, objects: Iterable[tuple[Kind[Resource], Key]]) -> None: ...


def add_pod_route(app: web.Application, source: PolicySource) -> None:
    async def decide(request: Request[Pod], body: bytes) -> Verdict:
        if request.operation != "CREATE" or request.sub_resource or request.object is None:
            return ALLOW
        await source.catch_up(request.namespace)
        try:
            draft = await _mutate(request.object, request.namespace, source)
        except Refusal as refusal:
            REFUSALS.labels(refusal.rule).inc()
            return Verdict(refusal=str(refusal))
        operations = (
            patch_for(from_json(body)["request"]["object"], draft.edits) if draft.edits else []
        )
        return Verdict(patch=operations, warnings=draft.warnings)

    add_review_route(app, ROUTE, Review[Pod], decide)


async def _mutate(pod: Pod, namespace: str, source: PolicySource) -> Draft:
    """Refuses only once the API server has confirmed each object that the refusal rests on."""
    confirmed: set[tuple[Kind[Resource], Key]] = set()
    while True:
        try:
            return mutate(pod, namespace, source.policies)
        except Refusal as refusal:
            doubtful = set(refusal.reread) - confirmed
            if not doubtful:
                raise
        await source.reread(doubtful)
        confirmed |= doubtful


def patch_for(pod: Json, edits: Iterable[Edit]) -> list[Json]:
    """The operations that make these edits. `pod` is left as they would leave it."""
    patch = Patch(pod)
    for action, path, value in edits:
        if action == "set":
            patch.set(path, value)
        elif action == "append":
            patch.append(path, value)
        else:
            patch.remove(path)
    return patch.operations
