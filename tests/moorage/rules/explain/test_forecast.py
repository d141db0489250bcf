"""What `Enforce` would move and save, as `report` and `explain -f` forecast it."""

import pytest

from moorage.apis.core import Pod
from moorage.apis.karpenter import NodePool
from moorage.apis.selectors import LabelSelector
from moorage.rules.disruption.command import Candidate
from moorage.rules.disruption.drift import repair_state
from moorage.rules.disruption.records import DisruptionReason
from moorage.rules.disruption.repair_planner import RepairPlanner
from moorage.rules.doctor.unprotected import check_unprotected
from moorage.rules.explain import forecast as forecasting
from moorage.rules.explain.coverage import coverage_of
from moorage.rules.explain.forecast import Forecast
from moorage.rules.explain.report import policies_in, report
from moorage.rules.explain.subjects import subject_of
from moorage.rules.pod_summary import summarize
from moorage.rules.spot.autoscaling.pinning import is_pinned_off_spot
from moorage_app.explain.report_text import print_report
from tests.builders import NOW, catalog, deployment, node, raw_pod, spot_policy, spot_workload
from tests.moorage.rules.explain.worlds import world

PRICES = catalog("instance_type,on_demand_price,spot_price,frequency", "m,0.8,0.2,0")
STEADY, SPOT = node("steady", spot=False, type="m"), node("spot", type="m")
READY = {"status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}}
HELD = {"annotations": {"moorage.dev/do-not-disrupt": "true"}}


def running(name, replicas, on="steady", **arguments):
    """A Deployment at rest, and its pods of one core each."""
    owner = deployment(
        name, replicas=replicas, cpu=1, nodeSelector=arguments.get("nodeSelector", {})
    )
    counts = dict.fromkeys(("replicas", "updated_replicas", "ready_replicas"), replicas)
    status = owner.status.model_copy(update={"observed_generation": 1, **counts})
    pods = [raw_pod(of=name, nodeName=on, cpu=1, **arguments) | READY for _ in range(replicas)]
    return owner.model_copy(update={"status": status}), list(map(Pod.model_validate, pods))


def cluster(source, *owners, nodes=(STEADY, SPOT), **settings):
    pods = [each for _, own in owners for each in own]
    controllers = [owner for owner, _ in owners]
    return world(nodes, source, pods=pods, deployments=controllers, catalog=PRICES, **settings)


def forecast_of(given):
    return report(given.state, forecast=Forecast(given, policies_in(given.state)))


@pytest.mark.parametrize(
    "source",
    [
        spot_policy(mode="Observe", minOnDemand="25%"),
        spot_workload(spec={"mode": "Observe"}, web={"minOnDemand": "25%"}),
        spot_workload(web={"minOnDemand": "25%", "mode": "Observe"}),
    ],
)
def test_observe_forecasts_the_saving_and_changes_nothing(source):
    given = cluster(source, running("web", 4))
    before = list(given.state.pods)
    total = forecast_of(given).total
    # All four predate the rules. Three eighths of a node go from 0.8 to 0.2, for 730 hours.
    assert (total.spot, total.monthly_savings) == (0, 0)
    assert (total.forecast.moves, total.forecast.spot, total.forecast.on_demand) == (4, 3, 1)
    assert total.forecast.monthly_savings == pytest.approx(3 / 8 * 0.6 * 730)
    assert list(given.state.pods) == before


def test_no_more_pods_go_to_spot_than_it_has_room_for():
    small = node("spot", type="m", cpu=3)
    owners = running("web", 2), running("api", 2)
    given = cluster(spot_policy(mode="Observe"), *owners, nodes=(STEADY, small))
    assert forecast_of(given).total.forecast.spot == 3


def test_a_pod_that_moorage_may_not_move_is_counted_apart(capsys):
    given = cluster(spot_policy(mode="Observe"), running("web", 2), running("db", 1, metadata=HELD))
    costs = forecast_of(given)
    after = costs.total.forecast
    assert (after.moves, after.spot, after.needs_restart) == (2, 2, 1)
    assert after.monthly_savings_after_restart == pytest.approx(after.monthly_savings * 1.5)
    print_report(costs, by_namespace=True)
    assert "Deployment web" not in capsys.readouterr().out


def test_an_owner_that_repair_cannot_start_on_is_left_out_and_named():
    stuck, pods = running("stuck", 1)
    pods.append(Pod.model_validate(raw_pod(of="stuck", hash="h2", nodeName="steady")))
    hashed = running("hashed", 2, labels={"app": "hashed"})
    given = cluster(spot_policy(), running("web", 2), (stuck, pods), hashed)
    service = LabelSelector(match_labels={"app": "hashed", "pod-template-hash": "h1"})
    forecast = Forecast(given, policies_in(given.state), {"shop": {"Service hashed": service}})
    assert report(given.state, forecast=forecast).total.forecast.moves == 2
    (caveat,) = forecast.caveats()
    assert "shop/hashed (Service hashed selects" in caveat and "shop/stuck (it is rolling" in caveat


def beside_an_autoscaler(mode, *owners, pools=(), **labels):
    capacity = "karpenter.sh/capacity-type"
    steady = node("steady", spot=False, type="m", labels={capacity: "on-demand", **labels})
    nodes = steady, node("spot", type="m", labels={capacity: "spot"})
    by_key = {each.key: each for each in pools}
    return cluster(spot_policy(mode=mode), *owners, nodes=nodes, autoscaled=True, node_pools=by_key)


@pytest.mark.parametrize("mode", ["Observe", "Enforce"])
def test_pods_stay_on_a_node_that_is_paid_for_anyway_in_the_forecast_and_the_status(mode):
    def moves(*owners):
        given = beside_an_autoscaler(mode, running("web", 6), *owners)
        (policy,) = policies_in(given.state)
        return forecast_of(given).total.forecast.spot, len(
            repair_state(policy, given.state).candidates
        )

    kept = {"annotations": {"cluster-autoscaler.kubernetes.io/safe-to-evict": "false"}}
    assert moves() == (6, 6)
    assert moves(running("db", 1, labels={"moorage.dev/spot": "false"}, metadata=kept)) == (0, 0)


def pool(name, **labels):
    return NodePool(metadata={"name": name}, spec={"template": {"metadata": {"labels": labels}}})


@pytest.mark.parametrize(
    ("selector", "pools", "is_pinned"),
    [
        ({"eks.amazonaws.com/nodegroup": "system"}, [], True),
        ({"team": "a"}, [], False),
        ({"team": "a"}, [pool("general")], True),
        ({"team": "a"}, [pool("general", team="b")], True),
        ({"team": "a"}, [pool("general"), pool("own", team="a")], False),
        (
            {"team": "a"},
            [pool("own", **{"team": "a", "karpenter.sh/capacity-type": "on-demand"})],
            True,
        ),
        ({"karpenter.sh/nodepool": "general"}, [pool("general")], False),
        ({"kubernetes.io/arch": "arm64"}, [pool("general")], False),
    ],
)
def test_a_pod_that_its_selector_ties_to_on_demand_nodes_is_not_moved(selector, pools, is_pinned):
    owner, pods = running("web", 2, nodeSelector=selector)
    given = beside_an_autoscaler("Enforce", (owner, pods), pools=pools, **selector)
    assert is_pinned_off_spot(pods[0].spec, given.state) == is_pinned
    (policy,) = policies_in(given.state)
    candidates = [Candidate(summarize(pods[0]), DisruptionReason.FALLBACK, "")]
    new, _ = given.admit(subject_of("Deployment", owner).pod)
    assert (RepairPlanner(new, policy, given.state, NOW).plan(candidates) is None) == is_pinned
    assert not is_pinned or forecast_of(given).total.forecast.moves == 0


def test_withdraw_forecasts_the_way_back():
    given = cluster(spot_policy(mode="Withdraw"), running("web", 3, "spot"), running("api", 1))
    after = forecast_of(given).total.forecast
    assert (after.moves, after.spot, after.on_demand) == (3, 0, 4)


def test_a_forecast_that_is_cut_short_says_so(monkeypatch):
    monkeypatch.setattr(forecasting, "MOST_MOVES_TIMES_NODES", 200)
    given = cluster(spot_policy(mode="Observe"), running("web", 4))
    forecast = Forecast(given, policies_in(given.state))
    assert sum(each.replaced for each in forecast.moves.values()) == 2
    assert "cut short" in next(forecast.caveats())


def test_a_preview_says_whom_it_covers_and_whom_not():
    opted_out = running("kept", 1, labels={"moorage.dev/spot": "false"})
    given = cluster(spot_policy(), running("web", 2), running("idle", 0), opted_out)
    source = given.state.policies.spot_policies.sources["all"]
    owners = coverage_of(source, given.state, Forecast(given, policies_in(given.state))).owners
    assert [(each.name, each.pods, each.moves, each.not_covered) for each in owners] == [
        ("idle", 0, 0, None),
        ("kept", 1, 0, "its pods have the label moorage.dev/spot=false"),
        ("web", 2, 2, None),
    ]


def test_pods_on_spot_that_nothing_covers_are_listed_and_warned_of():
    chosen = running("chosen", 1, "spot", nodeSelector={"moorage.dev/capacity-type": "spot"})
    owners = running("web", 1, "spot"), running("stray", 2, "spot"), chosen
    state = cluster(spot_workload(web={}), *owners).state
    assert [(each.name, each.pods) for each in report(state).uncovered] == [("stray", 2)]
    subjects = [subject_of("Deployment", owner) for owner, _ in owners[:2]]
    (warning,) = check_unprotected(state, subjects)
    assert "no policy covers Deployment shop/stray," in warning.problem
    state.put_node(node("spot", taints=["moorage.dev/capacity-type"]))
    assert not list(check_unprotected(state, subjects))
