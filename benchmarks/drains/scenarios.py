"""Drains of services whose new pods take 20 s to turn Ready, with Moorage and without."""

import subprocess
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from benchmarks import objects
from benchmarks.autoscalers import deployments
from benchmarks.autoscalers.deployments import NAMESPACE
from benchmarks.autoscalers.peer import Peer
from benchmarks.autoscalers.trial import Setup, Trial
from benchmarks.drains.readiness import lowest_ready
from benchmarks.quality.problem import Service
from benchmarks.results import require
from benchmarks.stage import whole_cluster
from moorage.apis import labels as label
from moorage.apis.base import Json, Key
from moorage.apis.selectors import REQUIRED
from moorage.rules.spot.signals import CAPACITY_LABEL, SPOT
from moorage_app.sandbox.control_plane import ControlPlane
from moorage_app.sandbox.nodes import node
from moorage_app.sandbox.pod_script import READY_AFTER
from moorage_app.sandbox.waiting import wait_for

READY_SECONDS = 20
_NODES = ("node-1", "node-2", "node-3", "node-4")
# Long enough for a replacement, and so the least that shows a drain to be stuck.
_DRAIN_SECONDS = 90
_PATIENCE_SECONDS = 900
_FILLERS = "fillers"

# Each service's lowest number of Ready pods as a share of its replicas. Empty if a drain hung.
Shares = dict[str, float]


def services(*replicas: int, millicores: int = 300) -> list[Service]:
    return [
        Service(name=f"service-{number}", replicas=count, millicores=millicores, mebibytes=256)
        for number, count in enumerate(replicas)
    ]


def kubectl_drain(own: Sequence[Service], *, covered: bool, budgets: bool) -> Shares:
    """Drain each node that has pods in turn, and uncordon it afterwards."""
    with _fixed_cluster(covered=covered) as plane:
        _deploy(plane, own, covered=covered)
        for service in own if budgets else ():
            budget = deployments.budget(service)
            budget["spec"] = {"selector": budget["spec"]["selector"], "minAvailable": 1}
            plane.kube.create(budget)
        _wait_ready(plane, own)
        homes = {pod["spec"]["nodeName"] for pod in plane.kube.list("Pod", NAMESPACE)}
        with lowest_ready(plane, NAMESPACE) as lowest:
            for name in _NODES if len(own) > 1 else homes:
                if not _kubectl(plane, "drain", name, f"--timeout={_DRAIN_SECONDS}s"):
                    return {}
                _kubectl(plane, "uncordon", name)
            _wait_ready(plane, own)
    return _shares(own, lowest)


def scale_down(
    peer: type[Peer], setup: Setup, data: Path, annotations: Mapping[str, str] | None = None
) -> Shares:
    """Leave a small pod on each of several nodes, so that the autoscaler moves them together."""
    own = services(1, 1, 1, 1, 1, 1)
    # Moorage's own consolidation would get there first.
    with Trial(peer, setup, data, serve_flags=["--no-consolidation"]) as trial:
        trial.kube.create(objects.namespace(_FILLERS))
        trial.kube.create(_fillers(peer, len(own)))
        wait_for(lambda: _ready(trial, _FILLERS) == len(own), timeout=_PATIENCE_SECONDS)
        _deploy(trial, own, covered=setup == Setup.WITH_MOORAGE, annotations=annotations)
        trial.settle()
        before = {pod.uid: pod.node_name for pod in trial.pods()}
        with lowest_ready(trial, NAMESPACE) as lowest:
            trial.kube.delete("Deployment", _FILLERS, _FILLERS)
            trial.settle()
        moved = before.keys() - {pod.uid for pod in trial.pods()}
        is_smaller = len(trial.nodes()) < len(set(before.values()))
        require(moved and is_smaller, f"{peer.title} drained no node")
    return _shares(own, lowest)


def drift(peer: type[Peer], setup: Setup, data: Path) -> Shares:
    """Change Karpenter's NodePool, so that it replaces every node."""
    own = services(1, 1, 2, 3, 4, millicores=1000)
    with Trial(peer, setup, data) as trial:
        _deploy(trial, own, covered=setup == Setup.WITH_MOORAGE)
        trial.settle()
        old = trial.machines().keys()
        with lowest_ready(trial, NAMESPACE) as lowest:
            template = {"metadata": {"annotations": {"example.com/new": "yes"}}}
            trial.kube.patch("NodePool", "default", {"spec": {"template": template}})
            wait_for(lambda: old.isdisjoint(trial.machines()), timeout=_PATIENCE_SECONDS)
            trial.settle()
    return _shares(own, lowest)


@contextmanager
def _fixed_cluster(*, covered: bool) -> Iterator[ControlPlane]:
    with whole_cluster(moorage=covered) as plane:
        plane.kube.create(objects.namespace(NAMESPACE))
        for name in _NODES:
            plane.kube.create(node(name, {CAPACITY_LABEL: SPOT, label.INSTANCE_TYPE: name}, cpu=6))
        yield plane


def _deploy(
    plane: ControlPlane,
    own: Sequence[Service],
    *,
    covered: bool,
    annotations: Mapping[str, str] | None = None,
) -> None:
    if covered:
        components = {each.name: objects.component_of(each) for each in own}
        plane.kube.create(objects.spot_workload(Key(NAMESPACE, "shop"), components))
    for deployment in map(deployments.whole, own):
        deployment["spec"]["template"]["metadata"]["annotations"] = {
            READY_AFTER: str(READY_SECONDS),
            **(annotations or {}),
        }
        plane.kube.create(deployment)


def _fillers(peer: type[Peer], count: int) -> Json:
    """Return pods that each take a two-core spot node, and leave room for one small pod."""
    deployment = objects.deployment(Key(_FILLERS, _FILLERS), count, {"cpu": "1500m"})
    apart = {"topologyKey": label.HOSTNAME, "labelSelector": deployment["spec"]["selector"]}
    deployment["spec"]["template"]["spec"] |= {
        "nodeSelector": {peer.capacity[0]: peer.capacity[1]},
        "affinity": {"podAntiAffinity": {REQUIRED: [apart]}},
    }
    return deployment


def _ready(plane: ControlPlane, namespace: str) -> int:
    return sum(
        d["status"].get("readyReplicas", 0) for d in plane.kube.list("Deployment", namespace)
    )


def _wait_ready(plane: ControlPlane, own: Iterable[Service]) -> None:
    replicas = sum(each.replicas for each in own)
    wait_for(lambda: _ready(plane, NAMESPACE) == replicas, timeout=_PATIENCE_SECONDS)


def _kubectl(plane: ControlPlane, *arguments: str) -> bool:
    command = [str(plane.programs / "kubectl"), *arguments]
    return subprocess.run(command, env=plane.env, capture_output=True).returncode == 0


def _shares(own: Iterable[Service], lowest: Mapping[str, int]) -> Shares:
    return {each.name: lowest[each.name] / each.replicas for each in own}
