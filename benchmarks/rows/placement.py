"""What a production trace's pods cost and risk, beside the default scheduler and a lower bound."""

from contextlib import nullcontext
from datetime import UTC, datetime
from functools import partial

from benchmarks import scenario
from benchmarks.quality.bound import least_cost
from benchmarks.results import MOORAGE, Options, Reading, Result, Target, require
from benchmarks.stage import Stage, serving
from benchmarks.trace import Problem, read_problem
from moorage.apis.base import Json
from moorage.apis.selectors import PREFERRED
from moorage.cluster.catalog_import import import_rows
from moorage_app.options import DEFAULT_NAMESPACE
from moorage_app.sandbox.installation import as_admin
from moorage_app.scheduler_config import DEFAULT_SCHEDULER_NAME, scheduler_config

_COST = "Nodes in use, USD an hour (estimate)"
_INTERRUPTIONS = "Pods interrupted a month (estimate)"
_SHARE = "Most of a service in one spot pool, %"
_BROKEN = "Rules broken"
_UNSHORTENED, _BOUND = f"{MOORAGE}, no shortlist", "Lower bound"
_DEFAULT, _PACKING = "Default scheduler", "Prefers spot, MostAllocated"
# A pod with a preference gets no shortlist, even where no node meets it.
_PREFERRED_TYPES = {_PACKING: "spot", _UNSHORTENED: "neither"}
# Any one pool holds all of a service that has one replica.
_LEAST_REPLICAS = 10


def measure(options: Options) -> Result:
    problem, result = read_problem(options.data, every=4 if options.quick else 1), Result()
    with Stage() as stage:
        contest = _Contest(stage, problem)
        names = (MOORAGE, _UNSHORTENED, _DEFAULT, _PACKING)
        result.interleave({name: partial(contest.run, name) for name in names}, options.rounds)
    result.record(_BOUND, {_COST: least_cost(problem.nodes.values(), problem.services)})
    above_bound = result.ratio(_COST, _BOUND)
    require(above_bound >= 1, "the bound is above the cost of a sound placement")
    result.targets += [
        Target("Cost against the default scheduler", result.ratio(_COST, _DEFAULT), at_most=0.7),
        Target("Cost against the bound", above_bound, at_most=1.15),
        Target("Cost against no shortlist", result.ratio(_COST, _UNSHORTENED), at_most=1),
    ]
    return result


class _Contest:
    """Each trial places the same pods, in the trace's order, on the same empty nodes."""

    def __init__(self, stage: Stage, problem: Problem) -> None:
        self._stage = stage
        self._problem = problem
        rows, now = problem.catalog.rows, datetime.now(UTC).replace(microsecond=0)
        as_admin(stage, lambda client: import_rows(client, DEFAULT_NAMESPACE, rows, now))
        nodes = problem.nodes.items()
        stage.create(scenario.node_object(*each, labelled_facts=False) for each in nodes)
        self._shop = scenario.Shop(stage, problem.services)

    def run(self, contender: str) -> Reading:
        stage, replica, ours = self._stage, self._stage.replica(), contender.startswith(MOORAGE)
        # The baselines' pods have the same tolerations, and nothing else of the webhook's matters.
        pods = self._shop.pods(self._problem.arrivals)
        config = scheduler_config(extender_url=replica.extender_url)
        if not ours:
            config = _stock_config(config, packs=contender == _PACKING)
        if contender in _PREFERRED_TYPES:
            for pod in pods:
                affinity = pod["spec"].setdefault("affinity", {})
                affinity |= _preference_for(_PREFERRED_TYPES[contender])
        stage.create(pods)
        with serving(replica) if ours else nullcontext():
            stage.schedule(config, len(pods))
        audit = self._shop.audit(self._problem.nodes)
        if ours:
            audit.require_sound()
        stage.delete_pods(pods)
        return {
            _COST: audit.hourly_cost,
            _INTERRUPTIONS: audit.monthly_interruptions,
            _SHARE: audit.largest_pool_share(_LEAST_REPLICAS) * 100,
            _BROKEN: len(audit.broken_rules()),
        }


def _stock_config(ours: Json, *, packs: bool) -> Json:
    packing = {"name": "NodeResourcesFit", "args": {"scoringStrategy": {"type": "MostAllocated"}}}
    profile = {"schedulerName": DEFAULT_SCHEDULER_NAME, "pluginConfig": [packing] * packs}
    return {"apiVersion": ours["apiVersion"], "kind": ours["kind"], "profiles": [profile]}


def _preference_for(capacity_type: str) -> Json:
    wish = {"key": scenario.CAPACITY_TYPE, "operator": "In", "values": [capacity_type]}
    return {
        "nodeAffinity": {PREFERRED: [{"weight": 100, "preference": {"matchExpressions": [wish]}}]}
    }
