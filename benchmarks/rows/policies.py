"""One SpotPolicy turned on over 1,000 running Deployments, and then withdrawn."""

import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

from pydantic_core import from_json, to_json

from benchmarks import objects
from benchmarks.drains.readiness import lowest_ready
from benchmarks.results import MOORAGE, Options, Reading, Result, Target, require
from benchmarks.stage import whole_cluster
from moorage.apis import labels as label
from moorage.apis.base import Json, Key
from moorage.rules.spot.facts import FREQUENCY_LABEL, PRICE_LABEL
from moorage.rules.spot.signals import CAPACITY_LABEL, ON_DEMAND, SPOT
from moorage_app.sandbox.control_plane import ControlPlane
from moorage_app.sandbox.nodes import node
from moorage_app.sandbox.waiting import wait_for

_SHORT, _SIZE = "Deployments that fell below their replicas", "Largest status, bytes"
_MISSED = "Pods on spot, more or fewer than forecast"
_COST = "Cost under Enforce against the forecast"
_PER_NAMESPACE, _PER_NODE = 25, 50
_PATIENCE = 1800


def measure(options: Options) -> Result:
    result = Result()
    for _ in range(options.rounds):
        with whole_cluster("--return-after=1s") as plane:
            result.record(MOORAGE, _Adoption(plane, 100 if options.quick else 1000).run())
    worst = {name: max(result.samples[name][MOORAGE]) for name in (_SHORT, _SIZE, _MISSED)}
    result.targets += [
        Target(_SHORT, worst[_SHORT], at_most=0),
        Target(_SIZE, worst[_SIZE], at_most=16_000),
        Target(_MISSED, worst[_MISSED], at_most=0),
        Target(_COST, result.median(_COST), at_least=0.99, at_most=1.01),
    ]
    return result


class _Adoption:
    """A fourth of the Deployments have two replicas, and the others one."""

    def __init__(self, plane: ControlPlane, deployments: int) -> None:
        self._plane = plane
        self._replicas = {f"service-{n}": 1 + (n % 4 == 0) for n in range(deployments)}
        self._pods = sum(self._replicas.values())
        self._largest_status = 0

    def run(self) -> Reading:
        self._add_nodes(ON_DEMAND)
        self._deploy()
        self._apply("Observe", ready=self._pods)
        self._add_nodes(SPOT)
        started = time.monotonic()
        forecast = self._report()["forecast"]
        forecast_seconds = time.monotonic() - started
        require(forecast["spot"] == self._pods, f"the forecast leaves pods on demand: {forecast}")
        with lowest_ready(self._plane, "") as lowest:
            on = self._apply("Enforce", onDemand=0, needRepair=0, ready=self._pods)
            enforced = self._report()
            off = self._apply("Withdraw", spot=0, needRepair=0, ready=self._pods)
        return {
            _SHORT: sum(lowest[name] < count for name, count in self._replicas.items()),
            _SIZE: self._largest_status,
            _MISSED: abs(enforced["spot"] - forecast["spot"]),
            _COST: enforced["monthlyCost"] / forecast["monthlyCost"],
            "Seconds for the forecast": forecast_seconds,
            "Pods moved a second, Enforce": self._pods / on,
            "Pods moved a second, Withdraw": self._pods / off,
        }

    def _add_nodes(self, capacity_type: str) -> None:
        for number in range(self._pods // _PER_NODE + 2):
            price = (0.3 if capacity_type == SPOT else 1) * (1 + number % 4 / 10)
            labels = {
                CAPACITY_LABEL: capacity_type,
                label.INSTANCE_TYPE: f"type-{number % 4}",
                FREQUENCY_LABEL: "0",
                PRICE_LABEL: f"{price:.3f}",
            }
            self._plane.kube.create(node(f"{capacity_type}-{number}", labels, cpu=16))

    def _deploy(self) -> None:
        deployments, requests = [], {"cpu": "250m", "memory": "64Mi"}
        for number, (name, replicas) in enumerate(self._replicas.items()):
            namespace = f"team-{number // _PER_NAMESPACE}"
            if number % _PER_NAMESPACE == 0:
                self._plane.kube.create(objects.namespace(namespace))
            deployments.append(objects.deployment(Key(namespace, name), replicas, requests))
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(self._plane.kube.create, deployments))

    def _apply(self, mode: str, **wanted: int) -> float:
        """Set the mode, and return the seconds until the status has these values."""
        kube, started = self._plane.kube, time.monotonic()
        stored = kube.apply(objects.spot_policy("all", mode=mode))
        wanted["observedGeneration"] = stored["metadata"]["generation"]

        def counts() -> dict[str, int]:
            status = kube.get("SpotPolicy", "all").get("status", {})
            self._largest_status = max(self._largest_status, len(to_json(status)))
            return {name: status.get(name, 0) for name in wanted}

        wait_for(counts, wanted.__eq__, timeout=_PATIENCE, what=f"the end of {mode}")
        return time.monotonic() - started

    def _report(self) -> Json:
        command = self._plane.python_command("moorage_app", "report", "-o", "json")
        done = subprocess.run(command, env=self._plane.python_env, capture_output=True, check=True)
        total: Json = from_json(done.stdout)["total"]
        return total
