from datetime import timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from moorage.apis.labels import SAFE_TO_EVICT
from moorage.rules.disruption.consolidation import Consolidation
from moorage.rules.disruption.drift import repair_state
from moorage.rules.disruption.improvement import why_no_better
from moorage.rules.disruption.records import DisruptionReason, ReplacementRequest
from moorage.rules.spot.autoscaling.autoscaler import autoscaler_of
from moorage.rules.state import group_of
from tests.builders import NOW
from tests.moorage.rules.spot.autoscaling.autoscaled import Autoscaled, bought, node_pool
from tests.moorage.rules.spot.scheduling import cycle


def moves(scene, after=timedelta(minutes=5), **spec):
    """Those off the first node that can be emptied."""
    plan = Consolidation(scene.state, autoscaler_of(scene.state), NOW, after)
    replacements = {group_of(pod): scene.next_pod(**spec) for pod in scene.pods.values()}
    return next(filter(None, (plan.moves_off(n, replacements) for n in plan.candidates())), [])


def route(scene, **arguments):
    return [f"{move.pod.node_name}>{move.to}" for move in moves(scene, **arguments)]


def three_zones(**arguments):
    return Autoscaled(*(bought(zone, zone, cpu=2) for zone in "abc"), **arguments)


def test_a_node_is_emptied_across_zones_as_far_as_the_spread_allows():
    scene = three_zones()
    scene.run("a", "b", "c")
    assert route(scene) == ["a>b"]
    scene = three_zones()
    scene.run("a", "b")
    assert route(scene) == []


@pytest.mark.parametrize(("floor", "expected"), [(2, ["a>steady"]), (1, [])])
def test_spot_pods_fill_on_demand_room_only_if_that_stays_paid_for(floor, expected):
    scene = Autoscaled(bought("a"), bought("steady", spot=False, cpu=3), web={"minOnDemand": floor})
    scene.run(*["steady"] * floor, "a", floor=floor)
    assert route(scene) == expected


def test_the_floor_never_goes_to_spot():
    nodes = bought("a"), bought("steady", spot=False, cpu=1)
    scene = Autoscaled(*nodes, web={"minOnDemand": 1})
    scene.run("steady", "a", floor=1)
    assert route(scene) == []


@pytest.mark.parametrize(
    ("settings", "arguments"),
    [
        ({"mode": "NewPods"}, {}),
        ({"pool": node_pool(consolidationPolicy="WhenEmpty")}, {}),
        ({"pool": node_pool(budgets=[{"nodes": "0", "schedule": "0 9 * * 1-5"}])}, {}),
        ({}, {"after": timedelta(days=1)}),
        ({}, {"nodeSelector": {"disk": "fast"}}),
        ({}, {"topologySpreadConstraints": [{"topologyKey": "topology.kubernetes.io/zone"}]}),
    ],
)
def test_nothing_moves_that_its_owner_has_not_allowed_to(settings, arguments):
    scene = three_zones(**settings)
    scene.run("a", "b", "c")
    assert route(scene, **arguments) == []


def test_one_pod_that_must_stay_keeps_its_node():
    scene = three_zones()
    pod, *_ = scene.run("a", "b", "c")
    scene.change(pod, annotations={**pod.annotations, SAFE_TO_EVICT: "false"})
    assert route(scene) == ["b>a"]


def test_a_spot_slot_that_makes_up_the_floor_stays_on_demand():
    scene = Autoscaled(bought("a"), bought("steady", spot=False, cpu=1), web={"minOnDemand": 1})
    scene.run("steady", "a")
    assert route(scene) == []


def test_a_failed_consolidation_holds_back_its_node_and_no_other_repair():
    scene = three_zones()
    pod, *_ = scene.run("a", "b", "c")
    released = scene.release(pod, DisruptionReason.CONSOLIDATION)
    settling = scene.settling()
    backoff = settling.backoff(next(settling.steps()), timedelta(minutes=5))
    back = {"labels": pod.labels, "owner": pod.owner}
    scene.change(released, annotations=pod.annotations | backoff.written(), **back)
    assert route(scene) == ["b>a"]
    scene.state.put_node(bought("c", "c", type="wild"))
    state = repair_state(scene.policy(), scene.state)
    assert (len(state.candidates), state.backoff) == (1, None)


def test_the_replacement_is_sent_to_the_planned_node():
    scene = three_zones()
    pod = scene.release(scene.run("a", "b", "c")[0], DisruptionReason.CONSOLIDATION)
    order = ReplacementRequest(capacity_type="spot", since=NOW, node="c").written()
    scene.change(pod, annotations=pod.annotations | order)
    assert scene.slots() == ["spot capacity in c"]
    (new,) = scene.created
    assert cycle(scene.state, new).choose(scene.state.nodes).names == ["c"]
    for node, is_better in (("c", True), ("a", False)):
        landed = scene.change(scene.pods[new.uid], node_name=node)
        why = why_no_better(landed, DisruptionReason.CONSOLIDATION, scene.policy(), scene.state)
        assert (why is None) == is_better


@given(
    st.lists(st.tuples(st.integers(1, 3), st.integers(0, 4)), min_size=2, max_size=7), st.booleans()
)
def test_consolidation_ends_with_fewer_nodes_and_breaks_no_rule(machines, karpenter):
    """Each machine is a number of pods, and the cores that they leave free."""
    nodes = [
        bought(f"n{number}", "abc"[number % 3], spot=number > 0, cpu=pods + free)
        for number, (pods, free) in enumerate(machines)
    ]
    floor = machines[0][0]
    scene = Autoscaled(*nodes, karpenter=karpenter, web={"minOnDemand": floor})
    scene.run(
        *(n.name for n, (pods, _) in zip(nodes, machines, strict=True) for _ in range(pods)),
        floor=floor,
    )
    was_sound = not scene.needs()
    for _ in nodes:
        in_use, planned = len(scene.state.node_infos), moves(scene)
        for move in planned:
            scene.change(move.pod, node_name=move.to)
        assert len(scene.state.node_infos) == in_use - bool(planned)
        assert not (was_sound and scene.needs())
    assert not planned
    for name, usage in scene.state.node_infos.items():
        assert usage.requests["cpu"] <= scene.state.nodes[name].status.allocatable["cpu"]


@pytest.mark.parametrize("cores", range(3, 9))
def test_repair_does_not_undo_a_move_into_on_demand_room(cores):
    scene = Autoscaled(bought("a"), bought("steady", spot=False, cpu=cores), web={"minOnDemand": 2})
    *_, last = scene.run("steady", "steady", "a", floor=1)
    assert route(scene) == ["a>steady"] * (cores <= 4)
    scene.change(last, node_name="steady")
    assert len(scene.needs()) == (cores > 4)
