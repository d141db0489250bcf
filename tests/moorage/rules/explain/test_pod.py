import pytest

from moorage.rules.explain.pod import explain_pod
from tests.builders import deployment, node, pod, spot_workload
from tests.moorage.rules.explain.worlds import created, world


def allowed(answer):
    return [each.node for each in answer.verdict.allowed]


def test_a_running_pod_does_not_count_against_itself():
    component = {"anti-affinity": ["web"], "network": 10, "minOnDemand": 1}
    nodes = [node("steady", spot=False, cpu=2, network=10), node("spot", network=10)]
    built = world(nodes, spot_workload(web=component), deployments=[deployment("web")])
    running = created(built, of="web", cpu=2, on="steady")
    assert allowed(explain_pod(built, running)) == ["steady", "spot"]
    assert allowed(explain_pod(built, created(built, of="web", cpu=2))) == ["spot"]


def test_nodes_are_grouped_by_rule_and_value_and_the_rest_ranked():
    nodes = [
        *(node(name, frequency=3) for name in ("b", "a")),
        node("c", frequency=4),
        node("full", cpu=1),
        node("dear", price=0.8),
        node("cheap", price=0.4),
        node("steady", spot=False, price=0.1),
    ]
    built = world(nodes, spot_workload(web={"frequency": 1}))
    answer = explain_pod(built, created(built, of="web", cpu=2))
    assert [(each.by, each.rule, each.nodes) for each in answer.verdict.refused] == [
        ("scheduler", "resources", ("full",)),
        ("moorage", "frequency", ("a", "b")),
        ("moorage", "frequency", ("c",)),
    ]
    ranking = [(each.node, each.hourly_cost, each.score) for each in answer.verdict.allowed]
    assert ranking == [("cheap", 0.1, 10), ("dear", 0.2, 9), ("steady", 0.025, None)]
    assert answer.added["spot"].startswith("SpotWorkload shop (component web)")
    assert not answer.today.patch


def test_a_pod_from_before_its_policy():
    built = world([node("risky", frequency=4)], spot_workload(web={}))
    answer = explain_pod(built, pod(of="web", nodeName="risky"))
    assert not answer.added
    assert {"op": "add", "path": "/spec/schedulerName", "value": "moorage"} in answer.today.patch
    assert not answer.verdict.ranked
    assert "does not allow the pod's node today: interruption frequency 4" in answer.notes[1]


@pytest.mark.parametrize(
    ("spec", "settings", "note"),
    [({"mode": "Observe"}, {}, "only observes"), ({}, {"paused": True}, "Moorage is paused")],
)
def test_rules_that_are_not_in_force_refuse_nothing(spec, settings, note):
    built = world([node("risky", frequency=4)], spot_workload(spec=spec, web={}), **settings)
    answer = explain_pod(built, pod(of="web", schedulerName="moorage"))
    assert allowed(answer) == ["risky"]
    assert note in answer.notes[0]


def test_a_record_that_someone_has_mangled_is_no_record():
    mangled = pod(metadata={"annotations": {"moorage.dev/placement": "[1"}})
    assert explain_pod(world([]), mangled).added == {}
