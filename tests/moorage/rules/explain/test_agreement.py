"""On random clusters, `explain` agrees with the handlers, the simulation and repair."""

import base64
import copy
import json
import random
from collections import Counter

import jsonpatch
import pytest
from aiohttp import web

from extender.routes import add_extender_routes
from moorage.apis.base import Resource
from moorage.apis.core import Pod
from moorage.rules.disruption.records import DisruptionReason
from moorage.rules.explain.pod import explain_pod
from moorage.rules.explain.verdict import explain_nodes
from moorage.rules.pod_summary import summarize
from moorage.rules.scheduling.simulate import simulate
from tests.builders import NOW, node, pod, raw_pod
from tests.moorage.rules.disruption.scenes import Scene, steady
from tests.moorage.rules.explain.random_clusters import (
    random_constraints,
    random_machine,
    random_pod,
    random_world,
)
from webhooks.pods import add_pod_route

CLUSTERS = 150
PODS_IN_EACH = 6


class Server:
    """The real handlers, over policies and a state that `explain` never touches."""

    policies = None

    @property
    def state(self):
        return self.policies.state

    async def catch_up(self, _about): ...

    async def reread(self, _objects): ...

    async def until(self, _condition, _seconds): ...

    async def post(self, path, **body):
        response = await self.client.post(path, json=body)
        assert response.status == 200, await response.text()
        return await response.json()

    async def review(self, raw):
        request = {"uid": "1", "namespace": raw["metadata"]["namespace"], "object": raw}
        return (await self.post("/mutate/pods", request=request))["response"]


@pytest.fixture
async def server(aiohttp_client):
    server, app = Server(), web.Application()
    add_pod_route(app, server)
    add_extender_routes(app, server, lambda: NOW)
    server.client = await aiohttp_client(app)
    return server


async def agreed_mutation(server, world, raw, seen):
    """The pod after the webhook, or None if that refuses it."""
    _, mutation = world.admit(Pod.model_validate(raw))
    response = await server.review(raw)
    patch = json.loads(base64.b64decode(response["patch"])) if "patch" in response else []
    assert mutation.to_json()["patch"] == patch
    assert mutation.refusal == response.get("status", {}).get("message")
    assert list(mutation.warnings) == response.get("warnings", [])
    seen.update(["refusal"] if mutation.refusal else list(mutation.sources))
    return None if mutation.refusal else jsonpatch.apply_patch(raw, copy.deepcopy(patch))


async def check_verdict(server, raw, verdict, seen):
    refused = {n: each for each in verdict.refused if each.by == "moorage" for n in each.nodes}
    sent = sorted([*refused, *(each.node for each in verdict.allowed)])
    reply = await server.post("/filter", Pod=raw, NodeNames=sent)
    offered = {each.node: each.score for each in verdict.allowed if not each.passed_over}
    assert not reply["Error"]
    assert sorted(reply["NodeNames"]) == sorted(offered)
    if offered and verdict.ranked:
        scores = await server.post("/prioritize", Pod=raw, NodeNames=reply["NodeNames"])
        assert {each["Host"]: each["Score"] for each in scores} == offered
        assert verdict.allowed[0].score == max(offered.values())
    # The filter gives its reasons only when no node passes.
    alone = await server.post("/filter", Pod=raw, NodeNames=sorted(refused))
    assert alone["FailedAndUnresolvableNodes"] == {n: each.reason for n, each in refused.items()}
    seen.update(each.rule for each in refused.values())
    seen.update(each.passed_over for each in verdict.allowed if each.passed_over)


@pytest.mark.slow
async def test_explain_agrees_with_the_handlers(server):
    seen = Counter()
    for seed in range(CLUSTERS):
        world, server.policies = random_world(seed), random_world(seed).policies
        dice = random.Random(seed)
        for _ in range(PODS_IN_EACH):
            raw = await agreed_mutation(server, world, raw_pod(**random_pod(dice)), seen)
            if raw is None:
                continue
            waiting = Pod.model_validate(raw)
            world.state.put_pod(summarize(waiting))
            server.state.update_pod(None, summarize(waiting))
            verdict = explain_pod(world, waiting).verdict
            judged = [n for each in verdict.refused for n in each.nodes]
            assert sorted(judged + [c.node for c in verdict.allowed]) == sorted(world.state.nodes)
            await check_verdict(server, raw, verdict, seen)
            simulated = simulate(world.state, [summarize(waiting)], NOW).bindings
            assert list(simulated.values()) == [each.node for each in verdict.allowed[:1]]
            if verdict.allowed:
                raw["spec"]["nodeName"] = verdict.allowed[0].node
                bound = Pod.model_validate(raw)
                world.state.put_pod(summarize(bound))
                server.state.update_pod(summarize(waiting), summarize(bound))
                # Once it runs, it does not count against itself.
                assert explain_pod(world, bound).verdict == verdict
    rules = ("frequency", "network", "behavior", "storageType", "fallback", "affinity")
    mutations = ("spot", "flavor", "topology", "workload", "infra", "refusal")
    reached = (*rules, "interrupted", "leaving", *mutations)
    assert min(seen[each] for each in reached) >= 5, seen
    assert all(any(word in each for each in seen) for word in ("short of", "half of")), seen


def test_repair_moves_a_pod_to_spot_exactly_where_explain_would_place_its_replacement_there():
    moves = Counter()
    for seed in range(300):
        dice = random.Random(seed)
        nodes = [node(f"n{n}", **random_machine(dice)) for n in range(dice.randint(1, 4))]
        scene = Scene(steady(), *nodes, web={"frequency": dice.randint(0, 4)})
        shop = Resource(metadata={"name": "shop", "labels": {"team": dice.choice("ab")}})
        scene.state.namespaces = {shop.key: shop}
        for _ in range(dice.randint(0, 4)):
            where = {"namespace": dice.choice(["shop", "lab"]), "nodeName": dice.choice(nodes).name}
            labels = {"app": dice.choice(["web", "db"])}
            other = pod(cpu=1, labels=labels, **where, **random_constraints(dice))
            scene.state.put_pod(summarize(other))
        (old,) = scene.deploy("steady")
        spec = {"schedulerName": "moorage", **random_constraints(dice)}
        new = scene.next_pod(labels={"app": "web"}, **spec)
        command = scene.plan(labels={"app": "web"}, **spec)
        scene.release(old, DisruptionReason.FALLBACK)
        best = explain_nodes(summarize(new), scene.state, NOW).allowed[:1]
        assert (command is not None) == any(each.capacity_type == "spot" for each in best), seed
        moves[command is not None] += 1
    assert min(moves[True], moves[False]) >= 50
