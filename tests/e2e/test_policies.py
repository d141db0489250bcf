"""One SpotPolicy over many namespaces: whom it covers, its forecast, and the ways out."""

import json
from collections import Counter

import pytest
import yaml

from moorage.apis.labels import DELETION_COST, SPOT_POLICY, SPOT_WORKLOAD
from tests.builders import spot_policy
from tests.e2e.harness import (
    NEVER,
    READY_AFTER,
    ApiError,
    condition,
    deployment,
    job,
    name_of,
    node_of,
    stateful_set,
    wait_for,
)
from tests.e2e.harness.builders import stand_in_crd
from tests.e2e.harness.lifecycle import (
    created,
    drain,
    fewest_ready,
    interrupt,
    let_pass,
    settle,
)
from tests.e2e.harness.spot import machine, nodes_of, spot_workload

SERVE_FLAGS = ["--return-after=1s"]
pytestmark = pytest.mark.usefixtures("moorage")
OUT = {"moorage.dev/spot": "false"}


@pytest.fixture
def team(cluster, request):
    """Makes a namespace that only this test's policies select."""
    mine = {"test": request.node.name[:60].strip("_")}

    def new(**labels):
        return cluster.new_namespace(labels=mine | labels)

    new.selected = {"namespaceSelector": {"matchLabels": mine}}
    return new


def apply(kube, policy):
    kube.apply(policy)
    return status(kube, name_of(policy))


def status(kube, name="all", **expected):
    """Once it is of the current generation, and has these values."""

    def is_there(stored):
        wanted = {"observedGeneration": stored["metadata"]["generation"], **expected}
        return all(stored.get("status", {}).get(key, 0) == each for key, each in wanted.items())

    return wait_for(lambda: kube.get("SpotPolicy", name), is_there, what=expected)["status"]


def ask(cluster, *arguments, file=None):
    given = ["-f", "-"] * bool(file)
    return json.loads(
        cluster.cli(*arguments, *given, "-o", "json", input=file and yaml.safe_dump(file)).stdout
    )


def covered_by(kube, namespace, app):
    (pod,) = kube.wait_ready(namespace, 1, f"app={app}")
    labels = pod["metadata"]["labels"]
    return labels.get(SPOT_POLICY) or labels.get(SPOT_WORKLOAD)


def test_each_owner_old_or_new_gets_its_own_floor_spread_evacuation_and_drain(kube, team):
    kube.create(machine("steady", spot=False, cpu=16))
    old = team()
    kube.create(deployment("web", old, replicas=5))
    kube.wait_ready(old, 5)
    kube.create_all([machine(name, type=f"{old}-{name}") for name in ("a", "b")])
    with kube.watch("Pod", old) as first:
        apply(kube, spot_policy(minOnDemand="20%", **team.selected))
        later = team()
        kube.create(deployment("web", later, replicas=3))
        assert nodes_of(kube, later, "web", 3) == {"steady": 1, "a": 1, "b": 1}
        with kube.watch("Pod", later) as second:
            wait_for(lambda: len(created(first)) == 5)
            settle(first, ["steady", *"aabb"])
            status(kube, owners=2, spot=6, onDemand=2, ready=8)
            interrupt(kube, "a")
            settle(first, ["steady", *"bbbb"])
            settle(second, ["steady", *"bb"])
            kube.create(machine("next", spot=False))
            for namespace in (old, later):
                drain(kube, "steady", namespace)
            settle(first, ["next", *"bbbb"])
            settle(second, ["next", *"bb"])
    assert (fewest_ready(first), fewest_ready(second)) == (5, 3)
    assert "Repaired" in {event["reason"] for event in kube.events(old, "web")}
    status(kube, spot=6, onDemand=2)
    assert kube.kubectl("get", "spotpolicies").split()[8:13] == ["all", "Enforce", "2", "6", "2"]


@pytest.mark.slow
def test_opt_outs_and_a_teams_own_policy_win_and_explain_says_so(cluster, kube, team):
    kube.create_all([machine("steady", spot=False), machine("spot", type="plain")])
    apply(kube, spot_policy(**team.selected))
    apply(kube, spot_policy("high", priority=1, selector={"matchLabels": {"a": "b"}}))
    shop, closed = team(), team(**OUT)
    kube.create(spot_workload("shop", shop, own={}))
    by_owner = deployment("by-owner", shop)
    by_owner["metadata"]["labels"] = OUT
    kube.create_all(
        [
            *(deployment(name, shop, labels={"a": "b"}) for name in ("own", "both")),
            *(deployment("plain", each) for each in (shop, closed)),
            deployment("by-pod", shop, labels=OUT),
            deployment("pinned", shop, nodeSelector={"moorage.dev/capacity-type": "spot"}),
            by_owner,
        ]
    )
    expected = {"plain": "all", "both": "high", "own": "shop"}
    expected |= dict.fromkeys(("by-pod", "by-owner", "pinned"))
    assert {app: covered_by(kube, shop, app) for app in expected} == expected
    assert covered_by(kube, closed, "plain") is None
    left_alone = {"optedOut": 3, "ownCapacityType": 1, "overruled": 2}
    wait_for(lambda: status(kube, owners=1)["leftAlone"].items() >= left_alone.items())

    (own,) = kube.pods(shop, "app=own")
    answer = ask(cluster, "explain", name_of(own), "-n", shop)["pod"]
    assert answer["policy"] == "SpotWorkload shop (component own)"
    assert [note.split(" does not apply")[0] for note in answer["notes"]] == [
        "SpotPolicy high",
        "SpotPolicy all",
    ]
    new = ask(cluster, "explain", file=deployment("web", "not-yet", labels={"a": "b"}))
    assert new["plans"][0]["policy"] == "SpotPolicy high"
    text = cluster.cli("explain", "deployment/by-owner", "-n", shop).stdout
    assert "it has the label moorage.dev/spot=false" in " ".join(text.split())

    kube.patch("Namespace", closed, {"metadata": {"labels": dict.fromkeys(OUT)}})
    wait_for(lambda: covered_by(kube, closed, "plain") == "all")


@pytest.mark.slow
def test_the_forecast_comes_true_and_withdraw_takes_it_back(cluster, kube, team, tmp_path):
    prices = tmp_path / "prices.csv"
    prices.write_text("instance_type,on_demand_price,spot_price\nm,0.8,0.2\nr,1.2,0.4\n")
    cluster.cli("catalog", "import", prices)
    kube.create(machine("steady", spot=False, type="m", cpu=16))
    shop, lab = team(), team()
    owners = [deployment("web", shop, replicas=4, cpu=1), deployment("api", lab, replicas=2, cpu=2)]
    kube.create_all([*owners, stateful_set("db", lab, cpu=1)])
    kube.wait_ready(shop, 4), kube.wait_ready(lab, 3)
    kube.create_all([machine("m", type="m"), machine("r", type="r")])
    rules = {"minOnDemand": "25%", "kinds": ["Deployment", "StatefulSet"], **team.selected}

    with kube.watch("Pod") as watch:
        (preview,) = ask(cluster, "explain", file=spot_policy(**rules))["coverage"]
        apply(kube, spot_policy(**rules, mode="Observe"))
        observed = ask(cluster, "report")
        assert (watch.events, observed["total"]["monthlySavings"]) == ([], 0)

        apply(kube, spot_policy(**rules))
        enforced = status(kube, spot=4, onDemand=3, needRepair=1, ready=7)
        moved = Counter(pod["metadata"]["labels"]["app"] for pod in created(watch))
        assert moved == {"web": 4, "api": 2}
        assert +Counter({each["name"]: each["moves"] for each in preview["owners"]}) == moved
        wait_for(lambda: len(watch.current) == 7)
        after = ask(cluster, "report")
        for before, now in zip(observed["components"], after["components"], strict=True):
            assert before["forecast"]["moves"] == moved[now["component"]]
            for figure in ("spot", "onDemand", "monthlyCost", "monthlySavings"):
                assert before["forecast"][figure] == pytest.approx(now[figure])
        assert enforced["hourlySavings"] * 730 == pytest.approx(after["total"]["monthlySavings"])
        assert [(each["name"], each["type"]) for each in enforced["problems"]] == [
            ("db", "RepairNeeded")
        ]

        kube.annotate("Node", "steady", {READY_AFTER: NEVER})
        apply(kube, spot_policy(**rules, mode="Withdraw"))
        wait_for(lambda: len(created(watch)) == 6 + 2)
        status(kube, spot=2, onDemand=5)
        withdrawn = condition(kube.get("SpotPolicy", "all"), "Withdrawn")
        assert withdrawn["message"] == "4 pods not on demand yet"
        kube.annotate("Node", "steady", {READY_AFTER: None})
        kube.kubectl("wait", "--for=condition=Withdrawn", "spotpolicy/all")
        settle(watch, ["steady"] * 7)
    assert [fewest_ready(watch, app) for app in ("web", "api", "db")] == [4, 2, 1]
    assert len(created(watch)) == 6 + 4


def test_deleting_it_restarts_nothing_and_leaves_nothing_in_effect(cluster, kube, moorage, team):
    kube.create_all([machine("steady", spot=False), machine("spot", type="deleted")])
    apply(kube, spot_policy(minOnDemand=1, **team.selected))
    shop = team()
    kube.create(deployment("web", shop, replicas=3))

    def costs():
        return sum(DELETION_COST in p["metadata"]["annotations"] for p in kube.pods(shop))

    status(kube, spot=2, ready=3)
    wait_for(costs)
    with kube.watch("Pod", shop) as watch:
        assert "leaves 2 pods on spot" in cluster.kubectl("delete", "spotpolicy", "all").stderr
        wait_for(lambda: not costs())
        interrupt(kube, "spot")
        let_pass(moorage)
    assert {type_ for type_, _ in watch.events} == {"MODIFIED"}
    assert [each["name"] for each in ask(cluster, "report", "-n", shop)["uncovered"]] == ["web"]
    kube.evict(name_of(watch.current[0]), shop)
    (new,) = (p for p in kube.wait_ready(shop, 3) if SPOT_POLICY not in p["metadata"]["labels"])
    assert new["spec"]["schedulerName"] == "default-scheduler"


def test_jobs_and_rollouts_are_covered_and_a_rollout_is_never_replaced_first(kube, moorage, team):
    kube.create(stand_in_crd("argoproj.io", "v1alpha1", "Rollout"))
    kube.create_all([machine("steady", spot=False), machine("spot", type="rolled")])
    apply(kube, spot_policy(kinds=["Job", "Rollout"], minOnDemand="50%", **team.selected))
    shop = team()
    kube.create(job("batch", shop, labels={"app": "batch"}))
    kube.create(job("kept", shop, labels={"app": "kept"}, metadata={"labels": OUT}))
    assert [covered_by(kube, shop, app) for app in ("batch", "kept")] == ["all", None]

    # No Argo controller runs here, so the test makes the ReplicaSet as that names and labels it.
    web = deployment("web", shop, replicas=4, labels={"rollouts-pod-template-hash": "h1"})
    kube.kubectl("wait", "--for=condition=Established", "crd/rollouts.argoproj.io")
    rollout = web | {"apiVersion": "argoproj.io/v1alpha1", "kind": "Rollout"}
    kube.kubectl("create", "-f", "-", input=json.dumps(rollout))
    wait_for(lambda: moorage.metric("moorage_cache_objects", kind="Rollout"))
    kube.create(web | {"kind": "ReplicaSet", "metadata": {"name": "web-h1"}}, shop)
    assert nodes_of(kube, shop, "web", 4) == {"steady": 2, "spot": 2}
    with kube.watch("Pod", shop, labels="app=web") as watch:
        interrupt(kube, "spot")
        settle(watch, ["steady"] * 4)
    assert all("rollouts-pod-template-hash" in p["metadata"]["labels"] for _, p in watch.events)


@pytest.mark.parametrize(
    ("spec", "path"),
    [
        ({"frequency": 7}, "spec.frequency"),
        ({"mode": "enforce"}, "spec.mode"),
        ({"kinds": ["DaemonSet"]}, "spec.kinds[0]"),
        ({"minOnDemand": "half"}, "spec.minOnDemand"),
        ({"namespaceSelector": {"env": "prod"}}, "spec.namespaceSelector.env"),
        ({"namespaces": ["prod"]}, "spec.namespaces"),
        ({"namespaceSelector": {"matchLabels": {"a": "b c"}}}, "spec.namespaceSelector.match"),
        (
            {"selector": {"matchExpressions": [{"key": "a", "operator": "In"}]}},
            "spec.selector.matchExpressions[0]",
        ),
    ],
)
def test_a_bad_selector_or_value_is_refused_with_its_path(kube, spec, path):
    with pytest.raises(ApiError) as refusal:
        kube.create(spot_policy(**spec))
    assert path in str(refusal.value)


def test_an_owner_that_cannot_be_withdrawn_is_named(kube, team):
    kube.create_all([machine("steady", spot=False), machine("spot", type="blocked")])
    rules = {"kinds": ["StatefulSet"], **team.selected}
    apply(kube, spot_policy(**rules))
    shop = team()
    kube.create(stateful_set("db", shop))
    assert nodes_of(kube, shop, "db") == {"spot": 1}
    (problem,) = apply(kube, spot_policy(**rules, mode="Withdraw"))["problems"]
    assert "must not run twice" in problem["message"]
    assert condition(kube.get("SpotPolicy", "all"), "Withdrawn")["reason"] == "Blocked"
    apply(kube, spot_policy(**rules, mode="Withdraw", repair="EvictFirst"))
    kube.kubectl("wait", "--for=condition=Withdrawn", "spotpolicy/all")
    assert list(map(node_of, kube.wait_ready(shop, 1))) == ["steady"]
