import json

from moorage.apis.base import Key, find_condition
from moorage.apis.spot_policy import SpotPolicy
from moorage.rules.policy.selection import Exclusion
from moorage.rules.spot.cost import Costing
from moorage.rules.spot.policy_status import MOST_PROBLEMS, policy_status
from moorage.rules.spot.status import ComponentSample, component_report
from tests.builders import NOW, cluster_state, deployment, node, pod, spot_policy

NODES = [node("spot", price=1), node("steady", spot=False, price=4)]


def status_of(pods, left_alone=(), invalid="", **spec):
    names = {each.metadata.controller.name.removesuffix("-h1") for each in pods}
    owners = [deployment(name, replicas=2) for name in names]
    state = cluster_state(NODES, [spot_policy(**spec)], pods=pods, deployments=owners)
    outcomes = {
        policy.owner: ComponentSample(
            component_report(policy.origin, policy, state, NOW),
            Costing(state).bill(state.pods_of(policy)),
        )
        for policy in state.selected_policies()
    }
    outcomes |= {("Job", Key("shop", str(n))): each for n, each in enumerate(left_alone)}
    return policy_status(SpotPolicy.model_validate(spot_policy(**spec)), outcomes, invalid, NOW)


def replicas(name, *nodes):
    return [pod(of=name, nodeName=on, cpu=2) for on in nodes]


def test_the_counts_add_up_over_the_owners():
    pods = [*replicas("web", "spot", "steady"), *replicas("api", "spot", "")]
    left_alone = [Exclusion.POD, Exclusion.NAMESPACE, Exclusion.OTHER_SCHEDULER]
    status = status_of(pods, left_alone)
    assert (status.owners, status.spot, status.on_demand, status.pending) == (2, 2, 1, 1)
    # Each has a quarter of its node.
    assert status.hourly_cost == 0.25 + 0.25 + 1
    assert (status.left_alone.opted_out, status.left_alone.other_scheduler) == (2, 1)


def test_the_size_is_bounded_with_long_names_and_a_problem_in_every_owner():
    pods = [each for n in range(300) for each in replicas(f"{n:x>240}", "spot", "spot")]
    status = status_of(pods, invalid="cause " * 10_000, minOnDemand=1)
    assert [each.type for each in status.problems] == ["FloorUnmet"] * MOST_PROBLEMS
    assert find_condition(status.conditions, "FloorUnmet").message.startswith("300 owners")
    assert len(json.dumps(status.to_json())) < 16_000


def test_withdrawn_holds_once_no_pod_is_on_spot():
    def withdrawn(*nodes, mode="Withdraw"):
        return find_condition(status_of(replicas("web", *nodes), mode=mode).conditions, "Withdrawn")

    assert withdrawn("spot", "steady").message.startswith("1 pod not on demand yet")
    assert [withdrawn(on, "steady").status for on in ("spot", "", "steady")] == [
        "False",
        "False",
        "True",
    ]
    assert withdrawn("steady", "steady", mode="Enforce") is None


def test_a_released_pod_on_spot_is_not_withdrawn_though_its_replacement_has_a_node():
    owner = {"kind": "Deployment", "name": "web", "uid": "web", "controller": True}
    metadata, labels = {"ownerReferences": [owner]}, {"moorage.dev/released": "true"}
    pods = [
        pod(metadata=metadata, labels=labels, nodeName="spot"),
        *replicas("web", "steady", "steady"),
    ]
    assert (
        find_condition(status_of(pods, mode="Withdraw").conditions, "Withdrawn").status == "False"
    )


def test_pods_that_all_missed_the_webhook_count_from_when_the_spec_came_into_force():
    late = pod(of="web", nodeName="spot", metadata={"creationTimestamp": "2029-06-01T00:00:00Z"})
    state = cluster_state(NODES, [spot_policy()], pods=[late])
    (policy,) = state.selected_policies()
    times = NOW.replace(year=2028), NOW, None
    assert [component_report(policy.origin, policy, state, NOW, t).unmutated for t in times] == [
        1,
        0,
        0,
    ]
