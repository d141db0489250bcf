"""The time of one `/filter` that names every node, and the API calls that it makes."""

import random
from functools import partial
from itertools import count
from statistics import median

from pydantic_core import from_json

from benchmarks import objects, scenario
from benchmarks.load import Endpoint
from benchmarks.quality.problem import Service
from benchmarks.results import Options, Reading, Result, Target, require
from benchmarks.stage import Stage, api_calls, following
from moorage.apis.base import Json
from moorage_app.sandbox.replica import Replica

_MEDIAN, _SLOWEST, _CALLS = "Median filter, ms", "Slowest filter, ms", "API calls"
_UNCOVERED = "No policy"
_PODS = 40
# So small that no node fills up, and every filter can name them all.
_service = partial(Service, replicas=_PODS, millicores=20, mebibytes=64, frequency=2)
_KINDS = {
    "Node rules": _service(name="plain", ssd=True),
    "A floor": _service(name="floor", on_demand_percent=20),
    "Summed bandwidth": _service(name="network", gbps=2),
    "Leads another": _service(name="leader"),
}
_FOLLOWER = _service(name="follower")


def measure(options: Options) -> Result:
    nodes, result = 1000 if options.quick else 5000, Result()
    with Stage() as stage:
        calls = _Calls(stage, nodes)
        with following(stage) as replica:
            kinds = (*_KINDS, _UNCOVERED)
            trials = {kind: partial(calls.run, replica, kind) for kind in kinds}
            result.interleave(trials, options.rounds)
    made = sum(map(sum, result.samples.pop(_CALLS).values()))
    result.targets += [
        *(
            Target(f"{kind}: ms for {nodes:,} names", result.median(_MEDIAN, kind), at_most=10)
            for kind in kinds
        ),
        Target("API calls made by the filters", made, at_most=0),
    ]
    return result


class _Calls:
    """Plays the scheduler: each pod is filtered, and then bound to a node of the answer."""

    def __init__(self, stage: Stage, nodes: int) -> None:
        self._stage = stage
        self._nodes = scenario.made_up_nodes(nodes)
        stage.create(scenario.node_object(*each) for each in self._nodes.items())
        affinity = {_FOLLOWER.name: {"affinity": ["leader"]}}
        self._shop = scenario.Shop(stage, [*_KINDS.values(), _FOLLOWER], affinity)
        self._dice = random.Random(5)
        self._trials = count()

    def run(self, replica: Replica, kind: str) -> Reading:
        service = _KINDS.get(kind, _KINDS["Node rules"])
        pods = self._shop.pods([service] * _PODS, f"trial-{next(self._trials)}")
        for pod in pods:
            objects.vary(pod, self._dice)
            if kind == _UNCOVERED:
                pod["metadata"] |= {"labels": {}, "ownerReferences": []}
        before = api_calls(replica)
        times = [self._place(pod, kind, replica) * 1000 for pod in self._stage.create(pods)]
        made = api_calls(replica) - before
        if kind != _UNCOVERED:
            self._shop.audit(self._nodes).require_sound()
        self._stage.delete_pods(pods)
        return {_MEDIAN: median(times), _SLOWEST: max(times), _CALLS: made}

    def _place(self, pod: Json, kind: str, replica: Replica) -> float:
        extender, names = Endpoint(replica.extender_port), list(self._nodes)
        self._dice.shuffle(names)
        request = extender.request("POST", "/filter", {"Pod": pod, "NodeNames": names})
        (reply,) = extender.send([request], connections=1)
        passed = from_json(reply.body)["NodeNames"]
        if kind == _UNCOVERED:
            require(passed == names, "a pod with no policy was refused a node")
        else:
            allowed = all(_KINDS[kind].may_use(self._nodes[name]) for name in passed)
            require(passed and allowed, f"{_KINDS[kind].name} was given {passed[:5]}")
        name = pod["metadata"]["name"]
        binding = objects.binding(name, passed[0])
        self._stage.kube.post("Pod", name, "binding", binding, scenario.NAMESPACE)
        return reply.seconds
