"""On seeded random clusters, the real scheduler does what `explain` and repair predict."""

import random
from collections import Counter
from contextlib import suppress

import pytest

from moorage.apis.base import Key
from moorage.apis.core import POD
from moorage.apis.labels import COMPONENT, HOSTNAME, SPOT_WORKLOAD
from moorage.errors import MoorageError
from moorage_app.explain.questions import explain_object
from moorage_app.options import DEFAULT_NAMESPACE
from moorage_app.sandbox.installation import as_admin
from tests.e2e.harness import condition, deployment, name_of, node_of, pod, wait_for
from tests.e2e.harness.lifecycle import is_released, let_pass, reasons
from tests.e2e.harness.spot import machine, spot_workload
from tests.moorage.rules.explain.random_clusters import (
    random_constraints,
    random_machine,
    sometimes,
)
from tests.moorage.rules.explain.worlds import pod_terms

# One repair at a time, as two could plan on the same room.
SERVE_FLAGS = ["--return-after=0s", "--max-repairs=1"]
pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("moorage")]

PODS_IN_EACH = 10
HOLD = [{"name": "example.com/hold"}]


def build_cluster(cluster, dice):
    """Random nodes, and a few pods on them in two namespaces. Returns the first of those."""
    kube = cluster.kube
    namespaces = [cluster.new_namespace(labels={"team": dice.choice("ab")}) for _ in range(2)]
    names = [f"{namespaces[0]}-{number}" for number in range(dice.randint(4, 7))]
    for name in names:
        kube.create(machine(name, **random_machine(dice)))
    for number in range(3):
        spec = {"nodeName": dice.choice(names), **random_constraints(dice)}
        spec |= {"tolerations": [{"operator": "Exists"}], "nodeSelector": {}}
        labels = {"app": dice.choice(["web", "db"])}
        kube.create(pod(f"old-{number}", dice.choice(namespaces), labels=labels, **spec))
    wait_until_scheduler_knows(kube, namespaces[1], names[-1])
    return namespaces[0]


def wait_until_scheduler_knows(kube, namespace, node):
    """It learns of nodes in order, so it has them all once it has bound a pod to the last."""
    anywhere = {"tolerations": [{"operator": "Exists"}], "schedulerName": "moorage"}
    kube.create(pod(f"probe-{node}", namespace, nodeSelector={HOSTNAME: node}, **anywhere))
    wait_for(lambda: node_of(kube.get("Pod", f"probe-{node}", namespace)))


def explain(cluster, namespace, name):
    def ask(client):
        return explain_object(client, DEFAULT_NAMESPACE, POD, Key(namespace, name))

    return as_admin(cluster, ask).pod.verdict


def outcome(kube, namespace, name):
    stored = kube.get("Pod", name, namespace)
    scheduled = condition(stored, "PodScheduled")
    return node_of(stored) or (scheduled.get("reason") == "Unschedulable" and scheduled["message"])


@pytest.mark.parametrize("seed", range(6))
def test_each_pod_lands_where_explain_says_or_stays_pending_for_its_reasons(cluster, kube, seed):
    dice, seen = random.Random(seed), Counter()
    namespace = build_cluster(cluster, dice)
    components = {
        name: {"frequency": dice.randint(0, 4)}
        | sometimes(dice, 0.3, fallback=["Wait"], minOnDemand=[1, "50%"])
        for name in ("web", "db")
    }
    kube.create(spot_workload("shop", namespace, **components))
    for number in range(PODS_IN_EACH):
        name, app = f"new-{number}", dice.choice(["web", "db"])
        labels = {"app": app, SPOT_WORKLOAD: "shop", COMPONENT: app}
        spec = {"cpu": dice.choice(["500m", 1, 3]), **random_constraints(dice)}
        kube.create(pod(name, namespace, labels=labels, schedulingGates=HOLD, **spec))
        verdict = explain(cluster, namespace, name)
        kube.patch("Pod", name, {"spec": {"schedulingGates": None}}, namespace)
        result = wait_for(lambda name=name: outcome(kube, namespace, name))
        seen[bool(verdict.allowed)] += 1
        if verdict.allowed:
            best = verdict.allowed[0].score
            assert result in [each.node for each in verdict.allowed if each.score == best], verdict
            continue
        assert "nodes are available" in result, verdict
        for each in verdict.refused:
            assert each.by == "scheduler" or f"{len(each.nodes)} {each.reason}" in result
        kube.delete("Pod", name, namespace)
    assert seen[True], "no pod of this cluster was bound"


@pytest.mark.parametrize("seed", range(6))
def test_repair_moves_the_pods_that_explain_finds_spot_for_and_tries_no_other(
    cluster, kube, moorage, seed
):
    dice = random.Random(f"repair {seed}")
    namespace, names = cluster.new_namespace(labels={"team": "a"}), ("web", "db", "api")
    kube.create(machine("home", spot=False, cpu=16, zone="c", labels={"pool": "small"}))
    kube.create(
        spot_workload("shop", namespace, spec={"mode": "NewPods"}, **{n: {} for n in names})
    )
    for name in names:
        avoids = pod_terms("podAntiAffinity", {"app": "other"}, namespaceSelector={})
        spec = sometimes(dice, 0.4, affinity=[avoids], nodeSelector=[{"pool": "small"}])
        kube.create(deployment(name, namespace, cpu=dice.choice([1, 3]), **spec))
    kube.wait_ready(namespace, len(names))
    elsewhere = cluster.new_namespace()
    for number in range(4):
        facts = random_machine(dice) | {"spot": True, "frequency": dice.choice([0, 0, 0, 2])}
        kube.create(machine(f"spot-{number}", **facts))
        scope = {"namespaceSelector": {"matchLabels": {"team": dice.choice("aab")}}}
        shy = pod_terms("podAntiAffinity", {"app": dice.choice(names)}, **scope)
        spec = sometimes(dice, 0.6, affinity=[shy], labels=[{"app": "other"}])
        kube.create(pod(f"other-{number}", elsewhere, nodeName=f"spot-{number}", **spec))
    wait_until_scheduler_knows(kube, elsewhere, "spot-3")
    kube.patch("SpotWorkload", "shop", {"spec": {"mode": "Enforce"}}, namespace)

    def could_move():
        pods = kube.list("Pod", namespace)
        if len(pods) != len(names) or any(is_released(p) or not node_of(p) for p in pods):
            return ["a repair is under way"]
        left = (name_of(each) for each in pods if node_of(each) == "home")
        with suppress(MoorageError):
            return [n for n in left if explain(cluster, namespace, n).allowed[0].node != "home"]
        return ["a pod was just replaced"]

    wait_for(could_move, lambda left: not left)
    moved = sum(node_of(each) != "home" for each in kube.pods(namespace))
    let_pass(moorage)
    started = {
        each["message"] for each in kube.events(namespace, "shop") if each["reason"] == "Repairing"
    }
    assert (len(started), "RepairUndone" in reasons(kube, namespace)) == (moved, False)
