from dataclasses import replace
from itertools import product

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.quality.audit import Audit
from benchmarks.quality.bound import least_cost
from benchmarks.quality.problem import Machine, Service
from benchmarks.results import WrongAnswer


def machine(price=1, *, type="m", zone="a", spot=True, frequency=0, cores=4, gib=4, **facts):
    size = {"millicores": cores * 1000, "mebibytes": gib * 1024}
    return Machine(
        instance_type=type, zone=zone, spot=spot, frequency=frequency, price=price, **size, **facts
    )


def service(replicas, *, name="web", cores=1, gib=1, **rules):
    size = {"millicores": cores * 1000, "mebibytes": gib * 1024}
    return Service(name=name, replicas=replicas, **size, **rules)


SPOT = [machine(zone=zone) for zone in "ab"] * 4
ON_DEMAND = [machine(10, spot=False)] * 4


@pytest.mark.parametrize(
    ("nodes", "services", "cost"),
    [
        (SPOT, [service(8)], 2),
        (SPOT, [service(4, cores=3)], 4),
        (SPOT, [service(4, gib=3)], 4),
        (SPOT, [service(4, cores=3), service(4, name="small")], 4),
        (SPOT + ON_DEMAND, [service(8, on_demand_percent=50)], 11),
        ([machine(frequency=3)] * 4 + ON_DEMAND, [service(4, frequency=2)], 10),
        ([machine()] * 4 + [machine(3, type="dear")] * 4, [service(8)], 4),
        (SPOT[:2] + ON_DEMAND, [service(12)], 12),
    ],
    ids=["full", "cpu", "memory", "mixed", "floor", "frequency", "spread", "stock"],
)
def test_the_bound_is_the_least_cost_where_whole_nodes_reach_it(nodes, services, cost):
    assert least_cost(nodes, services) == pytest.approx(cost)


def test_there_is_no_bound_where_the_pods_do_not_fit():
    with pytest.raises(WrongAnswer, match="do not fit"):
        least_cost(SPOT, [service(1, cores=5)])


sizes = st.integers(1, 4)
machines = st.builds(
    machine, sizes, type=st.sampled_from("mc"), zone=st.sampled_from("ab"), spot=st.booleans()
)
services = st.builds(
    service, st.integers(1, 2), cores=sizes, gib=sizes, on_demand_percent=st.sampled_from([0, 50])
)


@settings(max_examples=30)
@given(st.lists(machines, min_size=4, max_size=4), services, services)
def test_no_sound_placement_costs_less_than_the_bound(machines, web, other):
    nodes, both = dict(enumerate(machines)), [web, replace(other, name="other")]
    pods = [each for each in both for _ in range(each.replicas)]
    placements = product(nodes, repeat=len(pods))
    audits = (Audit(nodes, zip(pods, homes, strict=True)) for homes in placements)
    if costs := [each.hourly_cost for each in audits if not each.broken_rules()]:
        assert least_cost(machines, both) <= min(costs) + 1e-6


NODES = {"a": machine(1), "b": machine(2, zone="b", frequency=1), "c": machine(4, spot=False)}


@pytest.mark.parametrize(
    ("web", "homes", "broken"),
    [
        (service(3, on_demand_percent=20), "abc", None),
        (service(2, cores=3), "cc", "c has too few millicores"),
        (service(2, gib=3), "cc", "c has too few mebibytes"),
        (service(1, frequency=0), "b", "web may not use b"),
        (service(1, ssd=True), "a", "web may not use a"),
        (service(2, one_a_node=True), "cc", "web has 2 replicas on c"),
        (service(3), "ab", "web has 2 of 3 replicas"),
        (service(2, on_demand_percent=1), "ab", "fewer than 1 replicas on demand"),
        (service(4), "aaab", "more than half"),
    ],
)
def test_the_audit_finds_each_broken_rule(web, homes, broken):
    found = Audit(NODES, [(web, node) for node in homes]).broken_rules()
    assert [broken in each for each in found] == ([True] if broken else [])


def test_the_audit_pays_for_whole_nodes_and_counts_risk_on_spot():
    audit = Audit(NODES, [(service(4), node) for node in "aabc"])
    assert audit.hourly_cost == 7
    assert audit.monthly_interruptions == pytest.approx(2 * 0.025 + 0.075)
    assert (audit.largest_pool_share(4), audit.largest_pool_share(5)) == (0.5, 0)
