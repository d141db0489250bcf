"""Jobs with `backoffLimit: 0` while spot nodes are interrupted at random."""

import random
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import count

from benchmarks import objects
from benchmarks.pod_watch import following_pods
from benchmarks.results import MOORAGE, Options, Reading, Result, Target
from benchmarks.stage import whole_cluster
from moorage.apis.base import Json, Key
from moorage.apis.batch import JOB, Job
from moorage.apis.flavor import RESOURCE_FLAVOR
from moorage.apis.kueue import CLUSTER_QUEUE, LOCAL_QUEUE, QUEUE_NAME
from moorage.cluster.errors import NotFound
from moorage.rules.pod_summary import PodSummary
from moorage.rules.spot.signals import CAPACITY_LABEL, ON_DEMAND, SPOT
from moorage_app.sandbox.control_plane import ControlPlane
from moorage_app.sandbox.nodes import node
from moorage_app.sandbox.pod_script import RUN_FOR
from moorage_app.sandbox.waiting import wait_for

_ON_DEMAND, _PLAIN = "All on demand", "Plain Jobs on spot"
_FAILED, _COST, _SECONDS = "Jobs failed", "Cost, in on-demand core-minutes", "Seconds to finish"
_NAMESPACE, _CORES, _POD_CORES = "batch", 8, 2
_PRICE = {SPOT: 0.35, ON_DEMAND: 1}
_NOTICE = {"key": "aws-node-termination-handler/spot-itn", "effect": "NoSchedule"}
_NOTICE_SECONDS, _MEAN_GAP_SECONDS, _PATIENCE_SECONDS = 2, 3, 900


def measure(options: Options) -> Result:
    trial, result = partial(_trial, 40 if options.quick else 300), Result()
    trials = {
        MOORAGE: partial(trial, {SPOT: 7, ON_DEMAND: 1}, queued=True),
        _ON_DEMAND: partial(trial, {ON_DEMAND: 8}, queued=True),
        _PLAIN: partial(trial, {SPOT: 8}, queued=False),
    }
    result.interleave(trials, options.rounds)
    result.charted += [_FAILED, _COST, _SECONDS]
    result.targets += [
        Target("Jobs failed in any round", max(result.samples[_FAILED][MOORAGE]), at_most=0),
        Target("Cost against all on demand", result.ratio(_COST, _ON_DEMAND), at_most=1),
    ]
    return result


def _trial(jobs: int, nodes: dict[str, int], *, queued: bool) -> Reading:
    with whole_cluster(moorage=queued) as plane:
        run = _Run(plane, nodes)
        if queued:
            for each in _queue(nodes):
                plane.kube.create(each)
        with following_pods(plane, _NAMESPACE, run.on_pod):
            started, dice = time.monotonic(), random.Random(4)
            for number in range(jobs):
                plane.kube.create(_job(f"job-{number}", dice, queued=queued))
            outcomes = run.until_all_end(jobs)
            seconds = time.monotonic() - started
    return {
        _FAILED: outcomes["Failed"],
        _COST: run.cost / 60,
        _SECONDS: seconds,
        "Nodes interrupted": run.interruptions,
    }


class _Run:
    """Interrupts a spot node now and then, and charges each pod for its time on a node."""

    def __init__(self, plane: ControlPlane, nodes: dict[str, int]) -> None:
        self.cost, self.interruptions = 0.0, 0
        self._kube, self._numbers, self._dice = plane.kube, count(), random.Random(5)
        self._bound_at: dict[str, float] = {}
        self._kube.create(objects.namespace(_NAMESPACE))
        made = [self._add(capacity) for capacity, many in nodes.items() for _ in range(many)]
        self._spot = [name for name in made if name.startswith(SPOT)]

    def on_pod(self, old: PodSummary | None, new: PodSummary | None) -> None:
        if new and new.node_name and not new.finished:
            self._bound_at.setdefault(new.uid, time.monotonic())
        elif old and old.uid in self._bound_at:
            seconds = time.monotonic() - self._bound_at.pop(old.uid)
            self.cost += seconds * _POD_CORES * _PRICE[old.node_name.rpartition("-")[0]]

    def until_all_end(self, jobs: int) -> Counter[str]:
        def outcomes() -> Counter[str]:
            time.sleep(self._dice.expovariate(1 / _MEAN_GAP_SECONDS) if self._spot else 1)
            ends = (Job.model_validate(each).outcome for each in self._kube.list(JOB, _NAMESPACE))
            found = Counter(each.type for each in ends if each)
            if self._spot and found.total() < jobs:
                self._interrupt(self._spot.pop(self._dice.randrange(len(self._spot))))
            return found

        return wait_for(outcomes, lambda found: found.total() == jobs, timeout=_PATIENCE_SECONDS)

    def _interrupt(self, name: str) -> None:
        """Give notice, then drain the node as a termination handler would, and replace it."""
        kube, self.interruptions = self._kube, self.interruptions + 1
        kube.patch("Node", name, {"spec": {"taints": [_NOTICE]}})
        time.sleep(_NOTICE_SECONDS)
        left = partial(
            kube.list, "Pod", _NAMESPACE, fields=f"spec.nodeName={name},status.phase=Running"
        )
        for pod in left():
            eviction = {"apiVersion": "policy/v1", "kind": "Eviction"}
            metadata = {"name": pod["metadata"]["name"]}
            with suppress(NotFound):
                kube.post(
                    "Pod",
                    metadata["name"],
                    "eviction",
                    eviction | {"metadata": metadata},
                    _NAMESPACE,
                )
        wait_for(lambda: not left())
        kube.delete("Node", name)
        self._spot.append(self._add(SPOT))

    def _add(self, capacity: str) -> str:
        name = f"{capacity}-{next(self._numbers)}"
        self._kube.create(node(name, {CAPACITY_LABEL: capacity}, cpu=_CORES))
        return name


def _queue(nodes: dict[str, int]) -> Iterator[Json]:
    for capacity in nodes:
        yield RESOURCE_FLAVOR.stub(Key("", capacity)) | {"labels": {CAPACITY_LABEL: capacity}}
    flavors = [{"name": name, "quota": {"min": many * _CORES}} for name, many in nodes.items()]
    spec = {"namespaceSelector": {}, "capacityCheck": "Nodes"}
    yield CLUSTER_QUEUE.stub(Key("", "all")) | {
        "spec": spec | {"resources": [{"name": "cpu", "flavors": flavors}]}
    }
    yield LOCAL_QUEUE.stub(Key(_NAMESPACE, "main")) | {"spec": {"clusterQueue": "all"}}


def _job(name: str, dice: random.Random, *, queued: bool) -> Json:
    container = {"name": "main", "image": "example.invalid/job"}
    pod = {"containers": [container | {"resources": {"requests": {"cpu": _POD_CORES}}}]}
    template = {
        "metadata": {"annotations": {RUN_FOR: str(dice.randint(4, 10))}},
        "spec": pod | {"restartPolicy": "Never"},
    }
    body, pods = JOB.stub(Key(_NAMESPACE, name)), dice.randint(1, 2)
    body["metadata"]["labels"] = {QUEUE_NAME: "main"} if queued else {}
    spec = {"parallelism": pods, "completions": pods, "backoffLimit": 0, "template": template}
    return body | {"spec": spec}
