"""Checks of what a webhook and a queue answered."""

import base64
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field

import jsonpatch
from pydantic_core import from_json

from benchmarks.results import require
from moorage.apis.base import Json


def patched_pod(review: Json, reply: bytes) -> Json:
    """The pod that the API server would store."""
    request, response = review["request"], from_json(reply)["response"]
    require(response["uid"] == request["uid"], f"the reply to {request['uid']} names another")
    require(response["allowed"], f"a pod was refused: {response}")
    operations = from_json(base64.b64decode(response.get("patch", "")) or b"[]")
    pod: Json = jsonpatch.apply_patch(request["object"], operations)
    return pod


@dataclass(kw_only=True)
class QuotaBook:
    """Follows admissions and finishes in the order in which the API server stored them."""

    cohort_of: Mapping[str, str]
    # By the name of a queue or of a cohort.
    limits: Mapping[str, int]
    used: Counter[str] = field(default_factory=Counter)

    def admit(self, queue: str, millicores: int) -> None:
        for name in (queue, self.cohort_of[queue]):
            self.used[name] += millicores
            used, limit = self.used[name], self.limits[name]
            require(used <= limit, f"{name} uses {used} millicores of {limit}")

    def finish(self, queue: str, millicores: int) -> None:
        self.used.subtract({queue: millicores, self.cohort_of[queue]: millicores})
