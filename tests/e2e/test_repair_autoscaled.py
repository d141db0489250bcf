"""With an autoscaler, repair asks for the node that it lacks. No scheduler here has an extender."""

import pytest

from moorage.apis.core import Node, Pod
from moorage.rules.matching import selects_node
from moorage.rules.spot.lifecycle.records import REQUIRES
from tests.e2e.harness import node_of, wait_for
from tests.e2e.harness.lifecycle import (
    bring_deadline_forward,
    created,
    fewest_ready,
    first_node,
    interrupt,
    reasons,
    settle,
    start_web,
    wait_released,
)
from tests.e2e.harness.spot import machine, refusal_of

SERVE_FLAGS = ["--autoscaler=on", "--scheduler-name=default-scheduler", "--return-after=1s"]
MOORAGE_SCHEDULER = False


@pytest.fixture(scope="module", autouse=True)
def _webhooks_on_two_replicas(moorage):
    moorage.add_replica()


def enforce(kube, namespace):
    """Returns the replacement that then waits for a node."""
    kube.patch("SpotWorkload", "shop", {"spec": {"mode": "Enforce"}}, namespace)
    refusal_of(kube, namespace, "web", "node affinity")
    (pod,) = [pod for pod in kube.pods(namespace) if not node_of(pod)]
    return pod


def would_hold(node, pod):
    """What an autoscaler asks of each kind of node that it can add."""
    return selects_node(Pod.model_validate(pod).spec, Node.model_validate(node))


def test_a_floor_is_restored_once_a_node_is_added_for_the_pending_pod(kube, namespace):
    first_node(kube, namespace)
    start_web(kube, namespace, {"minOnDemand": 1}, mode="NewPods", replicas=2)
    with kube.watch("Pod", namespace) as watch:
        waiting = enforce(kube, namespace)
        steady = machine("steady", spot=False)
        assert would_hold(steady, waiting)
        assert not would_hold(machine("more-spot"), waiting)

        # Only the replacement waits for that node.
        kube.patch("Deployment", "web", {"spec": {"replicas": 3}}, namespace)
        wait_for(lambda: [node_of(pod) for pod in kube.pods(namespace)].count("first") == 3)
        kube.create(steady)
        settle(watch, ["first", "first", "steady"])
    assert (fewest_ready(watch), len(created(watch))) == (2, 2)


def test_a_pod_that_fell_back_asks_for_allowed_spot_and_stays_if_none_comes(kube, namespace):
    first_node(kube, namespace, spot=False)
    (pod,) = start_web(kube, namespace, mode="NewPods")
    with kube.watch("Pod", namespace) as watch:
        waiting = enforce(kube, namespace)
        assert waiting["metadata"]["annotations"][REQUIRES] == "spot"
        assert would_hold(machine("safe"), waiting)
        assert not would_hold(machine("risky", frequency=3), waiting)
        bring_deadline_forward(kube, wait_released(kube, namespace)[0])
        (back,) = settle(watch, ["first"])
    assert back["metadata"]["uid"] == pod["metadata"]["uid"]
    assert fewest_ready(watch) == 1


def test_an_interrupted_pod_stops_waiting_for_the_capacity_type(kube, namespace):
    first_node(kube, namespace)
    start_web(kube, namespace, {"minOnDemand": 1}, mode="NewPods")
    enforce(kube, namespace)
    kube.create(machine("spare", type="spare"))
    with kube.watch("Pod", namespace) as watch:
        interrupt(kube, "first")
        wait_for(lambda: "first" not in map(node_of, watch.current))
    assert fewest_ready(watch) == 1
    assert "spare" in map(node_of, watch.current)


def test_a_pod_that_returns_to_the_interrupted_node_is_not_chased(kube, namespace):
    first_node(kube, namespace)
    start_web(kube, namespace, tolerations=[{"operator": "Exists"}])
    with kube.watch("Pod", namespace) as watch:
        interrupt(kube, "first")
        wait_for(lambda: "NotEvacuated" in reasons(kube, namespace))
        settle(watch, ["first"])
    assert fewest_ready(watch) == 1
