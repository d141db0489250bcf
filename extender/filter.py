"""`/filter`: the nodes that the pod may go to, or else why each may not take it."""

from collections.abc import Collection

from extender.view import Clock, ClusterView, nodes_of, policy_for
from extender.wire import Args
from moorage.apis.base import Json
from moorage.apis.core import Node, Pod
from moorage.errors import MoorageError
from moorage.rules.spot.in_flight import Placement
from moorage.rules.spot.placement import Placing
from moorage.rules.spot.selection import Selection
from moorage.serving import REFUSALS

# A binding shows within milliseconds. The scheduler places no other pod while we wait.
_BINDING_SECONDS = 1.0


async def filter_nodes(view: ClusterView, now: Clock, body: bytes) -> tuple[str, Json]:
    args = Args.model_validate_json(body)
    names, given = nodes_of(args)
    try:
        await view.catch_up(args.pod)
        selection = await _select(view, now, args.pod, names, given)
    except MoorageError as error:
        return "deferred", _reply(args, names, ()) | {"Error": str(error)}
    if selection is None:
        return "ignored", _reply(args, names, names)
    if selection.nodes:
        return "passed", _reply(args, names, selection.names)
    if selection.unknown:
        # An error is retried with backoff, where a refusal would put the pod to sleep.
        error_text = f"Moorage does not know the node {selection.unknown[0]} yet"
        return "deferred", _reply(args, names, ()) | {"Error": error_text}
    refused = selection.refused
    for rule in {objection.rule for objection in refused}:
        REFUSALS.labels(rule).inc()
    reasons = {name: why.reason for why, nodes in refused.items() for name in nodes}
    return "refused", _reply(args, names, ()) | {"FailedAndUnresolvableNodes": reasons}


async def _select(
    view: ClusterView, now: Clock, pod: Pod, names: list[str], given: list[Node]
) -> Selection | None:
    in_flight = view.fleet.in_flight
    view.fleet.forget_verdict(pod.uid)
    fetched = waited = False
    while True:
        in_flight.expire(now())
        fleet = view.fleet.with_nodes(given) if given else view.fleet
        policy = policy_for(pod, fleet)
        if policy is None:
            return None
        placing = Placing(pod, policy, fleet, now())
        selection = placing.choose(names)
        earlier = [] if waited else [each for each in selection.depends_on if not each.awaited]
        if selection.unknown and not fetched:
            fetched = True
            await view.fetch_nodes(selection.unknown)
        elif earlier:
            waited = True
            await _await_bindings(view, earlier)
        else:
            if selection.nodes and pod.uid:
                in_flight.add(placing.in_flight(selection))
            elif not selection.unknown and fleet.knows(placing.pod):
                fleet.refused[pod.uid] = policy.claim
            return selection


async def _await_bindings(view: ClusterView, placements: list[Placement]) -> None:
    for placement in placements:
        placement.awaited = True
    in_flight = view.fleet.in_flight
    await view.until(
        lambda: all(each.uid not in in_flight for each in placements), _BINDING_SECONDS
    )


def _reply(args: Args, names: list[str], passed: Collection[str]) -> Json:
    """In the form of list that the request used."""
    reply: Json = {"Nodes": None, "NodeNames": None, "FailedAndUnresolvableNodes": {}, "Error": ""}
    if args.node_names is not None:
        return reply | {"NodeNames": passed}
    items, wanted = (args.nodes and args.nodes.items) or [], set(passed)
    kept = [raw for name, raw in zip(names, items, strict=True) if name in wanted]
    return reply | {"Nodes": {"items": kept}}
