"""One scheduling cycle: the scheduler's filters, then the extender's filter and its scores."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Literal

from moorage.apis.core import Pod
from moorage.rules.explain.answers import Candidate, Refused, Verdict
from moorage.rules.explain.world import World
from moorage.rules.requests import add_to, pod_requests
from moorage.rules.spot.alike import alike
from moorage.rules.spot.node_rules import Objection
from moorage.rules.spot.placement import Placing
from moorage.rules.spot.ranking import Ranking, share_of

Objections = Mapping[Objection, Sequence[str]]


def judge(world: World, pod: Pod, among: Iterable[str] | None = None) -> Verdict:
    """For a pod without a node. The first of `allowed` is where it would go."""
    fleet = world.fleet
    fitting, unfit = filter_as_scheduler(world, pod, fleet.nodes if among is None else among)
    refused = _groups("scheduler", unfit)
    policy = world.enforced_on(pod)
    if policy is None:
        ranking = Ranking(pod.spec, fleet, world.now)
        allowed = [
            _candidate(world, ranking, name) for name in _emptiest_first(world, pod, fitting)
        ]
        return Verdict(ranked=False, refused=tuple(refused), allowed=tuple(allowed))
    placing = Placing(pod, policy, fleet, world.now)
    selection, ranking = placing.choose(fitting), placing.ranking
    scores = ranking.scores(selection.nodes)
    why = {name: each.reason for each, names in selection.passed_over.items() for name in names}
    others, _ = alike(why, fleet.facts)
    return Verdict(
        ranked=True,
        refused=(*refused, *_groups("moorage", selection.refused)),
        allowed=tuple(
            _candidate(world, ranking, name, scores.get(name), why.get(name))
            for name in (*ranking.best_first(selection.nodes), *ranking.best_first(others))
        ),
    )


def best_of(world: World, pod: Pod, fitting: Sequence[str]) -> str | None:
    """The node that `judge` puts first, of those that pass the scheduler's filters."""
    policy = world.enforced_on(pod)
    if policy is None:
        return next(iter(_emptiest_first(world, pod, fitting)), None)
    placing = Placing(pod, policy, world.fleet, world.now)
    offered = placing.choose(fitting).nodes
    return placing.ranking.best(offered) if offered else None


def filter_as_scheduler(
    world: World, pod: Pod, names: Iterable[str]
) -> tuple[list[str], Objections]:
    checks, fleet = world.checks_for(pod), world.fleet
    fitting: list[str] = []
    unfit: dict[Objection, list[str]] = {}
    for name in names:
        objection = checks.objection(fleet.nodes[name], fleet.used(name))
        (unfit.setdefault(objection, []) if objection else fitting).append(name)
    return fitting, unfit


def _emptiest_first(world: World, pod: Pod, names: Iterable[str]) -> list[str]:
    """Stands in for the default scheduler's scores, which spread pods out."""
    requests = pod_requests(pod.spec)

    def fullness(name: str) -> tuple[float, str]:
        used = dict(world.fleet.used(name))
        add_to(used, requests)
        amounts = {resource: float(amount) for resource, amount in used.items()}
        return share_of(world.fleet.facts[name], amounts), name

    return sorted(names, key=fullness)


def _groups(by: Literal["scheduler", "moorage"], objections: Objections) -> list[Refused]:
    return [
        Refused(by=by, rule=rule, reason=reason, nodes=tuple(sorted(names)))
        for (rule, reason), names in sorted(objections.items())
    ]


def _candidate(
    world: World,
    ranking: Ranking,
    name: str,
    score: int | None = None,
    passed_over: str | None = None,
) -> Candidate:
    facts = world.fleet.facts[name]
    rank = ranking.rank(facts)
    return Candidate(
        node=name,
        capacity_type=facts.capacity_type,
        instance_type=facts.pool.instance_type,
        zone=facts.pool.zone,
        frequency=facts.frequency if facts.spot and facts.frequency_known else None,
        hourly_cost=rank.cost if math.isfinite(rank.cost) else None,
        estimated=facts.price_estimated,
        last_resort=rank.last_resort,
        score=score,
        passed_over=passed_over,
    )
