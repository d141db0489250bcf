"""An eviction by anyone costs no Ready replica, and Moorage never makes a drain hang."""

import json
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest

from moorage.apis.admission import VALIDATING
from moorage.rules.disruption.records import EvictionRequest
from tests.builders import eviction
from tests.e2e.harness import ApiError, deployment, name_of, node_of, stateful_set, wait_for
from tests.e2e.harness import pod as plain_pod
from tests.e2e.harness.lifecycle import (
    bring_deadline_forward,
    budget,
    created,
    drain,
    fewest_ready,
    first_node,
    is_going,
    reasons,
    release_on,
    released,
    settle,
    spare_node,
    start_pods,
    start_web,
    wait_released,
)
from tests.e2e.harness.spot import machine, refusal_of, spot_workload
from webhooks.configuration.pods import EVICTION_HOOK

SERVE_FLAGS = ["--max-repairs=0", "--lease-duration=6"]
pytestmark = pytest.mark.usefixtures("moorage")


def refusal_of_eviction(kube, pod):
    """None if the pod is evicted."""
    try:
        kube.evict(name_of(pod), pod["metadata"]["namespace"])
    except ApiError as error:
        assert error.status == 429
        return str(error)
    return None


def request_on(pod):
    return EvictionRequest.read(pod["metadata"].get("annotations", {}))


@pytest.mark.parametrize("has_budget", [False, True])
def test_kubectl_drains_a_lone_replica_with_no_gap(kube, namespace, has_budget):
    first_node(kube, namespace)
    start_web(kube, namespace)
    if has_budget:
        kube.create(budget("web", namespace, minAvailable=1))
    spare_node(kube, starts_pods=False)
    with kube.watch("Pod", namespace) as watch, ThreadPoolExecutor() as pool:
        draining = pool.submit(kube.kubectl, "drain", "first")
        assert release_on(wait_released(kube, namespace)[0]).cause == "drain"
        assert not draining.done()
        start_pods(kube)
        assert "node/first drained" in draining.result()
        settle(watch, ["spare"])
    assert (fewest_ready(watch), len(created(watch))) == (1, 1)


def test_a_rolling_drain_of_every_node_keeps_twenty_deployments_whole(kube, namespace):
    replicas = {f"app-{number}": 1 + number % 2 for number in range(20)}
    nodes = [f"node-{number}" for number in range(3)]
    kube.create_all([machine(name, cpu=5, type=name) for name in nodes])
    kube.create(spot_workload("shop", namespace, **{name: {} for name in replicas}))
    kube.create_all([deployment(a, namespace, replicas=n, cpu="250m") for a, n in replicas.items()])
    kube.create_all([budget(name, namespace, minAvailable=1) for name in list(replicas)[::3]])
    old = {name_of(pod) for pod in kube.wait_ready(namespace, sum(replicas.values()))}
    with kube.watch("Pod", namespace) as watch:
        for name in nodes:
            drain(kube, name, namespace)
            kube.cordon(name, on=False)
        wait_for(lambda: old.isdisjoint(map(name_of, watch.current)))
    assert {name: fewest_ready(watch, name) for name in replicas} == replicas


def test_nodes_that_are_drained_together_take_no_replacement(kube, namespace):
    first_node(kube, namespace, cpu=3)
    start_web(kube, namespace, replicas=3)
    kube.create(machine("second", cpu=3, type=f"first-{namespace}"))
    kube.patch("Deployment", "web", {"spec": {"replicas": 5}}, namespace)
    old = kube.wait_ready(namespace, 5)
    spare_node(kube, starts_pods=False, spot=False)
    with kube.watch("Pod", namespace) as watch:
        for name in ("first", "second"):
            kube.cordon(name)
        assert all(refusal_of_eviction(kube, pod) for pod in old)
        wait_released(kube, namespace, 5)
        start_pods(kube)
        settle(watch, ["spare"] * 5)
    assert (fewest_ready(watch), len(created(watch))) == (5, 5)


def test_one_request_moves_the_pod_off_a_node_that_is_not_cordoned(kube, namespace):
    first_node(kube, namespace, price=0.01)
    (pod,) = start_web(kube, namespace)
    spare_node(kube, price=1)
    with kube.watch("Pod", namespace) as watch:
        said = refusal_of_eviction(kube, pod)
        settle(watch, ["spare"])
    assert f"Moorage evicts {name_of(pod)} once its replacement is Ready, or at 20" in said
    assert fewest_ready(watch) == 1


def test_an_uncordon_hands_the_pod_back_and_a_later_drain_starts_anew(kube, namespace):
    first_node(kube, namespace)
    (pod,) = start_web(kube, namespace)
    spare_node(kube, starts_pods=False)
    with kube.watch("Pod", namespace) as watch:
        for attempt in (1, 2):
            kube.cordon("first")
            assert refusal_of_eviction(kube, pod)
            wait_for(lambda attempt=attempt: len(created(watch)) == attempt)
            kube.cordon("first", on=False)
            (back,) = settle(watch, ["first"])
            assert name_of(back) == name_of(pod)
            wait_for(lambda: request_on(kube.pods(namespace)[0]) is None)
    assert fewest_ready(watch) == 1
    wait_for(lambda: "no longer being drained" in reasons(kube, namespace)["HandedBack"])


@pytest.mark.parametrize("has_room", [False, True])
@pytest.mark.slow
def test_the_drain_goes_on_at_the_deadline(kube, moorage, namespace, has_room):
    first_node(kube, namespace)
    start_web(kube, namespace)
    if has_room:
        spare_node(kube, starts_pods=False)
    moorage.restart([*moorage.flags, "--drain-timeout=3s"])
    try:
        with kube.watch("Pod", namespace) as watch:
            drain(kube, "first", namespace)
            wait_for(lambda: "first" not in map(node_of, watch.current))
    finally:
        moorage.restart(moorage.flags)
    last = next(pod for _, pod in watch.events if is_going(pod))
    assert request_on(last).deadline <= datetime.now(UTC)
    assert len(created(watch)) == 1


def test_a_budget_that_refuses_for_good_costs_one_replacement(kube, namespace):
    first_node(kube, namespace)
    (pod,) = start_web(kube, namespace)
    kube.create(budget("web", namespace, minAvailable=5))
    spare_node(kube)
    with kube.watch("Pod", namespace) as watch:
        assert "Moorage" in refusal_of_eviction(kube, pod)
        _, new = sorted(kube.wait_ready(namespace, 2), key=node_of)
        # The replacement is asked for too, and has to wait, as the pods have doubled.
        assert "Moorage" in refusal_of_eviction(kube, new)
        for each in (new, pod):
            passed = EvictionRequest(deadline=datetime.now(UTC))
            kube.annotate("Pod", name_of(each), passed.written(), namespace)
        bring_deadline_forward(kube, wait_released(kube, namespace)[0])
        (left,) = kube.wait_ready(namespace, 1)
        for _ in range(5):
            assert "disruption budget" in refusal_of_eviction(kube, left)
    assert (fewest_ready(watch), len(created(watch)), released(kube.pods(namespace))) == (1, 1, [])


def test_a_budget_that_selects_on_the_hash_still_holds(kube, namespace):
    first_node(kube, namespace)
    (pod,) = start_web(kube, namespace)
    on_hash = {"matchLabels": {"pod-template-hash": pod["metadata"]["labels"]["pod-template-hash"]}}
    kube.create(budget("web", namespace, minAvailable=1, selector=on_hash))
    with kube.watch("Pod", namespace) as watch:
        wait_for(lambda: refusal_of_eviction(kube, pod), lambda said: "disruption budget" in said)
    assert (fewest_ready(watch), created(watch)) == (1, [])


def test_a_server_side_dry_run_changes_nothing(cluster, kube, namespace):
    first_node(kube, namespace)
    (pod,) = start_web(kube, namespace)
    said = cluster.kubectl("drain", "first", "--dry-run=server")
    assert f"Moorage would replace {name_of(pod)} first" in said.stderr
    path = kube.path("Pod", name_of(pod), namespace, "eviction")
    body = json.dumps(eviction(name_of(pod)))
    kube.kubectl("create", "--raw", f"{path}?dryRun=All", "-f", "-", input=body)
    (after,) = kube.pods(namespace)
    assert (name_of(after), request_on(after)) == (name_of(pod), None)


def test_every_other_eviction_goes_through_at_once(kube, namespace):
    first_node(kube, namespace)
    components = {"hasty": {"drain": "Evict"}, "db": {}, "once": {}, "strict": {}}
    kube.create(spot_workload("shop", namespace, **components))
    kube.create(spot_workload("other", namespace, spec={"mode": "Observe"}, watched={}))
    no_surge = {"rollingUpdate": {"maxSurge": 0, "maxUnavailable": 1}}
    kube.create_all(
        [
            *(deployment(name, namespace) for name in ("hasty", "watched", "uncovered")),
            stateful_set("db", namespace),
            deployment("once", namespace, spec={"strategy": {"type": "Recreate"}}),
            deployment("strict", namespace, spec={"strategy": no_surge}),
            plain_pod("bare", namespace),
        ]
    )
    assert [refusal_of_eviction(kube, pod) for pod in kube.wait_ready(namespace, 7)] == [None] * 7


def test_a_pod_that_is_not_ready_is_evicted_at_once(kube, namespace):
    kube.create(spot_workload("shop", namespace, web={"fallback": "Wait"}))
    kube.create(machine("steady", spot=False))
    kube.create(deployment("web", namespace))
    refusal_of(kube, namespace, "web")
    assert refusal_of_eviction(kube, kube.pods(namespace)[0]) is None


@pytest.mark.parametrize("fault", ["paused", "frozen", "dead"])
def test_without_moorage_the_first_eviction_goes_through(cluster, kube, moorage, namespace, fault):
    first_node(kube, namespace)
    (pod,) = start_web(kube, namespace)
    hooks = {each["name"]: each for each in kube.get(VALIDATING, "moorage")["webhooks"]}
    assert hooks[EVICTION_HOOK.name]["timeoutSeconds"] == 3
    if fault == "paused":
        cluster.cli("pause")
        wait_for(lambda: moorage.metric("moorage_paused"))
    else:
        (moorage.server.freeze if fault == "frozen" else moorage.server.kill)()
    try:
        assert refusal_of_eviction(kube, pod) is None
    finally:
        if fault == "paused":
            cluster.cli("resume")
            wait_for(lambda: not moorage.metric("moorage_paused"))
        else:
            moorage.restart()


def test_a_leader_that_is_killed_in_a_drain_leaves_no_released_pod(kube, moorage, namespace):
    first_node(kube, namespace)
    start_web(kube, namespace, replicas=2)
    spare_node(kube, starts_pods=False)
    standby = moorage.add_replica()
    try:
        with kube.watch("Pod", namespace) as watch:
            kube.cordon("first")
            assert all(refusal_of_eviction(kube, pod) for pod in kube.pods(namespace))
            wait_for(lambda: [node_of(each) for each in kube.pods(namespace)].count("spare") == 2)
            assert moorage.metric("moorage_leader") == 1
            # No eviction is under way now. One that the dying replica fails to answer goes through.
            moorage.server.kill()
            wait_for(lambda: standby.metric("moorage_leader"))
            assert all(refusal_of_eviction(kube, pod) for pod in wait_released(kube, namespace, 2))
            start_pods(kube)
            drain(kube, "first", namespace)
            settle(watch, ["spare"] * 2)
    finally:
        moorage.remove_replica(standby)
        moorage.restart()
    assert fewest_ready(watch) == 2
