"""Spot nodes, SpotWorkloads and where pods landed."""

from collections import Counter

from moorage_app.sandbox.waiting import wait_for
from tests.builders import machine_labels, spot_workload
from tests.e2e.harness import condition, node, node_of

__all__ = ["machine", "nodes_of", "refusal_of", "spot_workload"]


def machine(name, *, cpu=8, memory="32Gi", taints=(), **facts):
    """A node with the facts that `machine_labels` takes."""
    return node(name, machine_labels(**facts), cpu=cpu, memory=memory, taints=list(taints))


def nodes_of(kube, namespace, app, replicas=1):
    """How many of the app's pods each node has, once all are Ready."""
    return Counter(map(node_of, kube.wait_ready(namespace, replicas, f"app={app}")))


def refusal_of(kube, namespace, app, containing=""):
    """What the scheduler says of the app's Pending pod."""

    def messages():
        pods = kube.pods(namespace, f"app={app}")
        said = [condition(pod, "PodScheduled").get("message", "") for pod in pods]
        return next((each for each in said if each and containing in each), None)

    return wait_for(messages, what=f"a refusal of {app} with {containing!r}")
