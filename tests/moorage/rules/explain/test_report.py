"""The expected figures are worked out in the comments, not by the code."""

from decimal import Decimal

import pytest

from moorage.rules.catalog import Catalog
from moorage.rules.catalog.rows import Place, Row
from moorage.rules.explain.report import report
from moorage.rules.topology import group_prices
from moorage_app.explain.report_text import print_report
from tests.builders import catalog, cluster_state, container, node, pod, spot_workload
from tests.moorage.rules.pods.mutating import group, topology

PRICES = catalog(
    "instance_type,on_demand_price,spot_price,frequency",
    "large,0.40,0.12,1",
    "small,0.10,0.04,3",
)


def replica(of, on, cpu, memory, namespace="shop"):
    sized = [container(cpu=cpu, memory=f"{memory}Gi")]
    return pod(of=of, namespace=namespace, nodeName=on, containers=sized)


def figures(line):
    names = {"namespace", "spot_workload", "spot_policy", "kind", "component", "mode"}
    return line.model_dump(by_alias=False, exclude={*names, "forecast"})


def test_a_small_clusters_bill():
    nodes = [
        node("large-a", type="large", zone="a", frequency=None),
        node("large-b", type="large", zone="b", frequency=None),
        node("small", type="small", cpu=2, memory="8Gi", frequency=None),
        node("steady", type="large", spot=False),
    ]
    pods = [
        *(replica("web", on, 2, 4) for on in ("large-a", "large-a", "large-b", "steady", "")),
        replica("db", "large-b", 1, 16),
        replica("batch", "small", 1, 1, namespace="lab"),
        replica("uncovered", "steady", 4, 4),
    ]
    workloads = [spot_workload(web={}, db={}), spot_workload("jobs", "lab", batch={})]
    bill = report(cluster_state(nodes, workloads, pods=pods, catalog=PRICES))
    batch, db, web = bill.components
    # web: 2 of 8 cores is a quarter. Three at 0.12/4 and one at 0.40/4 make 0.19 an hour, and
    # 138.70 in 730 hours. On demand all four cost 0.40, so 0.21 is saved. Three risks of 7.5%.
    assert figures(web) == pytest.approx(
        {"spot": 3, "on_demand": 1, "pending": 1, "hourly_cost": 0.19, "monthly_cost": 138.7}
        | {"monthly_savings": 153.3, "savings_percent": 52.5, "monthly_interruptions": 0.225}
        | {"worst_pool": "large in a", "worst_pool_loss": 2}
        | {"worst_node": "large-a", "worst_node_loss": 2, "worst_zone": "a", "worst_zone_loss": 3}
        | {"estimated": 0, "unpriced": 0, "uncompared": 0, "unrated": 0}
    )
    # db: 16 of 32 GiB is a half, of 0.12 in place of 0.40.
    assert (db.hourly_cost, db.monthly_savings) == (0.06, 102.2)
    # batch: 1 of 2 cores, of 0.04 in place of 0.10, at a risk of 17.5%.
    assert (batch.hourly_cost, batch.monthly_savings, batch.monthly_interruptions) == (
        0.02,
        21.9,
        0.175,
    )
    assert [(each.namespace, each.hourly_cost) for each in bill.namespaces] == [
        ("lab", 0.02),
        ("shop", 0.25),
    ]
    # 0.27 an hour against 0.40 + 0.20 + 0.05.
    total = bill.total
    assert (total.monthly_cost, total.monthly_savings, total.monthly_interruptions) == (
        197.1,
        277.4,
        0.475,
    )
    assert total.savings_percent == pytest.approx(100 * 0.38 / 0.65)
    assert bill.nodes.hourly_cost == 0.68
    assert (
        report(cluster_state(nodes, workloads, pods=pods, catalog=PRICES), "lab").total.hourly_cost
        == 0.02
    )


def test_pods_never_pay_more_than_their_node_costs():
    # Three quarters of the cores and three quarters of the memory: half the node each.
    pods = [replica("web", "n", 6, 1), replica("db", "n", 1, 24)]
    bill = report(cluster_state([node("n", price=1)], [spot_workload(web={}, db={})], pods=pods))
    assert [each.hourly_cost for each in bill.components] == [0.5, 0.5]


def test_the_cost_of_a_pod_that_requests_nothing_is_an_estimate():
    pods = [pod(of="web", nodeName="a"), replica("db", "a", 1, 1)]
    built = cluster_state([node("a", price=1)], [spot_workload(web={}, db={})], pods=pods)
    assert [line.estimated for line in report(built).components] == [0, 1]


def test_estimates_and_unknown_prices_are_marked_and_never_zero(capsys):
    guessed = Row(on_demand_price=Decimal("0.40"), spot_savings=Decimal(75))
    nodes = [node("guess", type="m", frequency=None), node("own", price=0.2), node("blank")]
    pods = [replica(name, name, 4, 1) for name in ("guess", "own", "blank")]
    shop = spot_workload(guess={}, own={}, blank={})
    bill = report(cluster_state(nodes, [shop], pods=pods, catalog=Catalog({Place("m"): guessed})))
    blank, guess, own = bill.components
    assert (blank.hourly_cost, blank.monthly_savings, blank.unpriced) == (None, None, 1)
    assert (guess.hourly_cost, guess.estimated, guess.unrated) == (0.05, 1, 1)
    assert (own.hourly_cost, own.monthly_savings, own.uncompared) == (0.1, None, 1)
    print_report(bill)
    rows = {line.split()[1]: line.split() for line in capsys.readouterr().out.splitlines()[2:6]}
    assert rows["shop/blank"][5:8] == ["?", "?", "?"]
    assert rows["shop/guess"][5:8] == ["~0.0500", "~36.50", "~109.50"]
    assert rows["3"][4:7] == ["~0.1500+?", "~109.50+?", "~109.50+?"]


POOL = {"labels": {"pool": "a"}}


@pytest.mark.parametrize(
    ("facts", "cost", "savings"),
    [
        (POOL, 73, 0),
        ({"taints": [{"key": "pool", "value": "a", "effect": "NoSchedule"}]}, 73, 0),
        ({"labels": {"pool": "free"}}, 0, 0),
        ({"labels": {"pool": "unpriced"}}, None, None),
        (POOL | {"price": 1}, 730, 0),
        (POOL | {"type": "large"}, 292, 0),
        (POOL | {"spot": True}, None, None),
        (POOL | {"spot": True, "price": 0.04}, 29.2, 43.8),
    ],
)
def test_a_topologys_cost_is_the_on_demand_price_of_a_node_with_no_other(facts, cost, savings):
    nodes, pods = [node("n", **{"spot": False} | facts)], [replica("web", "n", 8, 1)]
    state = cluster_state(nodes, [spot_workload(web={})], pods=pods, catalog=PRICES)
    sizes = topology(group("a", cost=73), group("free", cost="0"), group("unpriced"))
    state.set_group_prices(group_prices([sizes]))
    total = report(state).total
    assert (total.monthly_cost, total.monthly_savings) == (cost, savings)


def test_an_invalid_topology_gives_no_price():
    assert group_prices([topology(group("a", cost="much"))]) == []
