"""What the covered pods cost and risk, by component, by namespace and in all."""

from collections import Counter
from collections.abc import Collection, Iterator
from functools import cache, partial
from itertools import chain, groupby

from moorage.apis.base import Model
from moorage.rules.explain.forecast import Forecast
from moorage.rules.owners import belongs_to_node, maker_of
from moorage.rules.pod_summary import PodSummary
from moorage.rules.policy.component import Policy
from moorage.rules.policy.selection import has_capacity_key, stated_keys
from moorage.rules.spot.cost import HOURS_A_MONTH, Bill, Costing
from moorage.rules.spot.facts import CapacityPool
from moorage.rules.state import ClusterState

_DIGITS = 6


class ForecastRow(Model):
    """Where some pods would be once Moorage has made every move that mode Enforce calls for."""

    moves: int
    spot: int
    on_demand: int
    monthly_cost: float | None
    monthly_savings: float | None
    savings_percent: float | None
    estimated: int
    # The pods that would move only if their users restarted them, and the savings in all then.
    needs_restart: int
    monthly_savings_after_restart: float | None


class ReportRow(Model):
    """The figures for some pods. A sum skips pods with no price, and is None if all lack one."""

    namespace: str | None = None
    spot_workload: str | None = None
    # Under a SpotPolicy, `kind` and `component` name the owner.
    spot_policy: str | None = None
    kind: str | None = None
    component: str | None = None
    mode: str | None = None
    spot: int
    on_demand: int
    pending: int
    hourly_cost: float | None
    monthly_cost: float | None
    monthly_savings: float | None
    savings_percent: float | None
    monthly_interruptions: float
    # The pool that holds most of the replicas, and how many that is.
    worst_pool: str | None
    worst_pool_loss: int
    # The same for a node and for a zone, whatever the capacity type.
    worst_node: str | None = None
    worst_node_loss: int = 0
    worst_zone: str | None = None
    worst_zone_loss: int = 0
    # How many replicas have an estimated cost, no price, no on-demand price, no frequency.
    estimated: int
    unpriced: int
    uncompared: int
    unrated: int
    forecast: ForecastRow | None = None


class Uncovered(Model):
    """An owner's pods that are on spot nodes, with no policy to protect them."""

    namespace: str
    kind: str
    name: str
    pods: int


class Nodes(Model):
    """The cost of all of the cluster's nodes, their unused room included."""

    count: int
    hourly_cost: float | None
    estimated: int
    unpriced: int


class Report(Model):
    components: tuple[ReportRow, ...]
    namespaces: tuple[ReportRow, ...]
    total: ReportRow
    nodes: Nodes
    uncovered: tuple[Uncovered, ...] = ()
    # With -f: the total of the same components where they run now.
    today: ReportRow | None = None
    paused: bool = False
    gaps: tuple[str, ...] = ()


def report(state: ClusterState, namespace: str = "", forecast: Forecast | None = None) -> Report:
    """Report on one namespace, or with an empty `namespace` on all."""
    costing, outlook = Costing(state), _Outlook(forecast) if forecast else None
    bills = {each: costing.bill(state.pods_of(each)) for each in policies_in(state, namespace)}

    def row(policies: Collection[Policy], **names: str | None) -> ReportRow:
        own = _row(sum(map(bills.__getitem__, policies), Bill()), **names)
        return own.model_copy(update={"forecast": outlook.of(policies)}) if outlook else own

    by_namespace = groupby(bills, key=lambda policy: policy.ref.namespace)
    return Report(
        components=tuple(row([policy], **_names_of(policy)) for policy in bills),
        namespaces=tuple(row(list(policies), namespace=name) for name, policies in by_namespace),
        total=row(bills),
        nodes=_nodes(state),
        uncovered=tuple(_uncovered(state, namespace)),
        paused=state.paused,
    )


def policies_in(state: ClusterState, namespace: str = "") -> list[Policy]:
    """Return every component, and every owner that has pods under a SpotPolicy, in order."""
    named = (state.policies.components(key).values() for key in state.policies.workloads)
    found = (*chain.from_iterable(named), *state.selected_policies())
    return sorted((p for p in found if namespace in ("", p.ref.namespace)), key=lambda p: p.ref)


class _Outlook:
    """Prices a forecast's two clusters, once for each policy."""

    def __init__(self, forecast: Forecast) -> None:
        self._forecast = forecast
        self._repaired = cache(partial(_bill_in, forecast.repaired, Costing(forecast.repaired)))
        self._restarted = cache(partial(_bill_in, forecast.restarted, Costing(forecast.restarted)))

    def of(self, policies: Collection[Policy]) -> ForecastRow:
        moves = [self._forecast.moves_under(each) for each in policies]
        repaired = _row(sum(map(self._repaired, policies), Bill()))
        restarted = _row(sum(map(self._restarted, policies), Bill()))
        return ForecastRow(
            moves=sum(each.replaced for each in moves),
            spot=repaired.spot,
            on_demand=repaired.on_demand,
            monthly_cost=repaired.monthly_cost,
            monthly_savings=repaired.monthly_savings,
            savings_percent=repaired.savings_percent,
            estimated=restarted.estimated,
            needs_restart=sum(each.needs_restart for each in moves),
            monthly_savings_after_restart=restarted.monthly_savings,
        )


def _bill_in(state: ClusterState, costing: Costing, policy: Policy) -> Bill:
    own = state.policies.get(policy.ref)
    return costing.bill(state.pods_of(own) if own else ())


def _names_of(policy: Policy) -> dict[str, str | None]:
    names: dict[str, str | None] = {"namespace": policy.ref.namespace, "mode": policy.mode}
    if policy.owner:
        kind, key = policy.owner
        return names | {"spot_policy": policy.origin.name, "kind": kind, "component": key.name}
    return names | {"spot_workload": policy.origin.name, "component": policy.name}


def _uncovered(state: ClusterState, namespace: str) -> Iterator[Uncovered]:
    on_spot = (
        pod for name, node in state.facts.items() if node.spot for pod in state.pods_on(name)
    )
    own = (pod for pod in on_spot if pod.active and namespace in ("", pod.namespace))
    found = Counter(maker_of(pod) for pod in own if is_unprotected(pod, state))
    for (kind, key), pods in sorted(found.items(), key=lambda each: each[0][::-1]):
        yield Uncovered(**key._asdict(), kind=kind, pods=pods)


def is_unprotected(pod: PodSummary, state: ClusterState) -> bool:
    """Return whether no policy covers a pod that did not ask for a capacity type or a node."""
    if belongs_to_node(pod) or state.policy_of(pod):
        return False
    return not has_capacity_key(stated_keys(pod, state.controller_of(pod)), state)


def _row(bill: Bill, **names: str | None) -> ReportRow:
    placed = bill.spot + bill.on_demand
    priced = not placed or bill.unpriced < placed
    compared = not placed or bill.unpriced + bill.uncompared < placed
    (pool, loss), node, zone = _worst(bill.pools), _worst(bill.nodes), _worst(bill.zones)
    saved = bill.hourly_savings / bill.on_demand_hourly if bill.on_demand_hourly else None
    return ReportRow(
        **names,
        spot=bill.spot,
        on_demand=bill.on_demand,
        pending=bill.pending,
        hourly_cost=round(bill.hourly, _DIGITS) if priced else None,
        monthly_cost=round(bill.hourly * HOURS_A_MONTH, _DIGITS) if priced else None,
        monthly_savings=round(bill.hourly_savings * HOURS_A_MONTH, _DIGITS) if compared else None,
        savings_percent=None if saved is None else round(saved * 100, _DIGITS),
        monthly_interruptions=round(bill.interruptions, _DIGITS),
        worst_pool=pool,
        worst_pool_loss=loss,
        worst_node=node[0],
        worst_node_loss=node[1],
        worst_zone=zone[0],
        worst_zone_loss=zone[1],
        estimated=bill.estimated,
        unpriced=bill.unpriced,
        uncompared=bill.uncompared,
        unrated=bill.unrated,
    )


def _worst(replicas: Counter[str] | Counter[CapacityPool]) -> tuple[str | None, int]:
    """Return the place that holds the most replicas, and how many."""
    most = max(replicas.values(), default=0)
    return min((str(place) for place, n in replicas.items() if n == most), default=None), most


def _nodes(state: ClusterState) -> Nodes:
    nodes = state.facts.values()
    prices = [node.price for node in nodes if node.price is not None]
    return Nodes(
        count=len(nodes),
        hourly_cost=float(sum(prices)) if prices else None,
        estimated=sum(node.price_estimated for node in nodes),
        unpriced=len(nodes) - len(prices),
    )
