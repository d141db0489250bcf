"""Plays kube-scheduler's part against the filter, without its own checks."""

from moorage.rules.pod_summary import summarize
from moorage.rules.spot.placement import Placing
from tests.builders import NOW, pod


def placing(fleet, new_pod):
    return Placing(new_pod, fleet.policy_of(summarize(new_pod)), fleet, NOW)


def choose(fleet, of="web", **arguments):
    return placing(fleet, pod(of=of, **arguments)).choose(fleet.nodes)


def offered(fleet, of="web", **arguments):
    return sorted(choose(fleet, of, **arguments).names)


def send(fleet, of="web", **arguments):
    """Filter a pod and leave it in flight. Returns it with the node that it will get."""
    new_pod = pod(of=of, **arguments)
    decision = placing(fleet, new_pod)
    selection = decision.choose(fleet.nodes)
    fleet.in_flight.add(decision.in_flight(selection))
    best = decision.ranking.best(selection.nodes)
    return new_pod.model_copy(update={"spec": new_pod.spec.model_copy(update={"node_name": best})})


def bind(fleet, *pods):
    for each in pods:
        fleet.update_pod(None, summarize(each))
