"""Workloads admitted a second, beside a bare client patching the same objects."""

import asyncio
import random
import time
from collections import Counter
from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Any, NamedTuple

from benchmarks import objects
from benchmarks.answers import QuotaBook
from benchmarks.load import MERGE_PATCH, run_unpaused
from benchmarks.results import MOORAGE, Options, Reading, Result, Target, WrongAnswer, require
from benchmarks.stage import Stage, cpu_seconds
from moorage.apis.base import Json, Key, Kind, Model, Resource, is_true
from moorage.apis.flavor import RESOURCE_FLAVOR
from moorage.apis.kueue import (
    CLUSTER_QUEUE,
    LOCAL_QUEUE,
    WORKLOAD,
    Admission,
    WorkloadStatus,
)
from moorage.cluster.client import connect
from moorage.cluster.feed import Feed
from moorage_app.sandbox.processes import Process

_RATE, _CPU = "Workloads a second", "Moorage's CPU an admission, ms"
_BARE = "A bare client"
_LONG, _SHORT = "First quarter (long backlog)", "Last quarter (short backlog)"
_COHORT_OF = {f"queue-{number}": f"cohort-{number % 5}" for number in range(30)}
# In millicores, as are the sizes.
_MIN, _MAX = 20_000, 100_000
_SIZES = (1000,) * 7 + (5000,) * 2 + (20_000,)
_CONNECTIONS = 32
_TIMEOUT_SECONDS = 900
_FINISHED = {
    "type": "Finished",
    "status": "True",
    "reason": "Done",
    "message": "",
    "lastTransitionTime": "2030-01-01T00:00:00Z",
}


class _Spec(Model):
    admission: Admission | None = None


class _Watched(Resource):
    spec: _Spec
    status: WorkloadStatus = WorkloadStatus()


class _Moment(NamedTuple):
    clock: float
    cpu: float


def measure(options: Options) -> Result:
    result = Result()
    for _ in range(options.rounds):
        with Stage() as stage:
            backlog = _Backlog(stage, 1500 if options.quick else 15_000)
            result.record(_BARE, backlog.patch_bare())
            moments = backlog.admit()
        quarter, admissions = len(moments) // 4, len(moments) - 1
        result.record(MOORAGE, {_RATE: admissions / (moments[-1].clock - moments[0].clock)})
        for name, part in ((_LONG, moments[: quarter + 1]), (_SHORT, moments[-quarter - 1 :])):
            result.record(name, {_CPU: (part[-1].cpu - part[0].cpu) / quarter * 1000})
    growth = result.ratio(_CPU, _SHORT, _LONG)
    result.targets += [
        Target("Rate against a bare client", result.ratio(_RATE, _BARE), at_least=0.333),
        Target("CPU with a long backlog against a short one", growth, at_most=1.1),
    ]
    return result


class _Backlog:
    """Every Workload waits from the start, and is finished as soon as it is seen admitted."""

    def __init__(self, stage: Stage, count: int) -> None:
        self._stage = stage
        dice, queues = random.Random(7), list(_COHORT_OF)
        # Each queue has a namespace of its name.
        keys = (Key(dice.choice(queues), f"workload-{number}") for number in range(count))
        # With only three sizes, one refusal could stand for thousands.
        self._sizes = {key: dice.choice(_SIZES) - dice.randrange(100) for key in keys}
        stage.create([RESOURCE_FLAVOR.stub(Key("", "default")), *map(objects.namespace, queues)])
        stage.create([*map(_cluster_queue, queues), *map(_local_queue, queues)])
        stage.create(_workload(key, size, dice) for key, size in self._sizes.items())

    def patch_bare(self) -> Reading:
        """Sets each admission, and clears it again."""
        requests = [
            self._patch(key, {"spec": {"admission": _admission(key)}}) for key in self._sizes
        ]
        requests += [self._patch(key, {"spec": {"admission": None}}) for key in self._sizes]
        started = time.perf_counter()
        for half in (requests[: len(self._sizes)], requests[len(self._sizes) :]):
            self._stage.api.send(half, _CONNECTIONS)
        return {_RATE: len(requests) / (time.perf_counter() - started)}

    def admit(self) -> list[_Moment]:
        """Starts Moorage, and returns when each Workload was admitted."""
        version = self._stage.latest_version(WORKLOAD)
        replica = self._stage.replica(registered=True)
        replica.start_server()
        try:
            return run_unpaused(self._finish_all(version, replica.server))
        except TimeoutError:
            raise WrongAnswer(str(replica.server.failure("left Workloads waiting"))) from None

    async def _finish_all(self, version: int, server: Process) -> list[_Moment]:
        limits = dict.fromkeys(_COHORT_OF, _MAX)
        limits |= {name: _MIN * n for name, n in Counter(_COHORT_OF.values()).items()}
        book = QuotaBook(cohort_of=_COHORT_OF, limits=limits)
        waiting, running, moments = set(self._sizes), set[Key](), []
        due = asyncio.Queue[Key]()
        finishers = [asyncio.create_task(self._finish(due)) for _ in range(_CONNECTIONS)]
        async with asyncio.timeout(_TIMEOUT_SECONDS), aclosing(self._changes(version)) as changes:
            async for workload in changes:
                key, admission = workload.key, workload.spec.admission
                if admission and key in waiting:
                    require(admission.cluster_queue == key.namespace, f"{key} has another's quota")
                    book.admit(key.namespace, self._sizes[key])
                    waiting.remove(key)
                    running.add(key)
                    due.put_nowait(key)
                    moments.append(_Moment(time.perf_counter(), cpu_seconds(server)))
                elif key in running and is_true(workload.status.conditions, "Finished"):
                    book.finish(key.namespace, self._sizes[key])
                    running.remove(key)
                if not (waiting or running):
                    break
        for each in finishers:
            each.cancel()
        return moments

    async def _changes(self, version: int) -> AsyncGenerator[Any]:
        feed = Feed(Kind(WORKLOAD.api_version, WORKLOAD.name, WORKLOAD.plural, _Watched))
        async with connect(self._stage.kubeconfig) as client:
            async for event in feed.events(client, version, 2 * _TIMEOUT_SECONDS):
                if event.type == "MODIFIED":
                    yield event.object
        raise WrongAnswer("the watch on Workloads ended early")

    async def _finish(self, due: asyncio.Queue[Key]) -> None:
        async with self._stage.api.connect() as connection:
            while key := await due.get():
                patch = {"status": {"conditions": [_FINISHED]}}
                await connection.call(self._patch(key, patch, "/status"))

    def _patch(self, key: Key, patch: Json, subresource: str = "") -> bytes:
        path = f"{WORKLOAD.path(key.namespace)}/{key.name}{subresource}"
        return self._stage.api.request("PATCH", path, patch, content_type=MERGE_PATCH)


def _cluster_queue(name: str) -> Json:
    flavors = [{"name": "default", "quota": {"min": f"{_MIN}m", "max": f"{_MAX}m"}}]
    spec = {
        "cohort": _COHORT_OF[name],
        "namespaceSelector": {},
        "resources": [{"name": "cpu", "flavors": flavors}],
    }
    return CLUSTER_QUEUE.stub(Key("", name)) | {"spec": spec}


def _local_queue(name: str) -> Json:
    return LOCAL_QUEUE.stub(Key(name, "main")) | {"spec": {"clusterQueue": name}}


def _workload(key: Key, size: int, dice: random.Random) -> Json:
    requests = {"cpu": f"{size}m"}
    container = {
        "name": "main",
        "image": "example.invalid/job",
        "resources": {"requests": requests},
    }
    pod_set = {"name": "main", "count": 1, "spec": {"containers": [container]}}
    spec = {"queueName": "main", "priority": dice.randrange(3), "podSets": [pod_set]}
    return WORKLOAD.stub(key) | {"spec": spec}


def _admission(key: Key) -> Json:
    flavors = [{"name": "main", "flavors": {"cpu": "default"}}]
    return {"clusterQueue": key.namespace, "podSetFlavors": flavors}
