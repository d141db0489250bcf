"""The lowest share of a Deployment's replicas that is Ready during a drain."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import product

from benchmarks.autoscalers.cluster_autoscaler import ClusterAutoscaler
from benchmarks.autoscalers.karpenter import Karpenter
from benchmarks.autoscalers.peer import Peer
from benchmarks.autoscalers.trial import Setup
from benchmarks.drains.scenarios import Shares, drift, kubectl_drain, scale_down, services
from benchmarks.results import MOORAGE, Options, Result, Skipped, Target, require
from moorage_app.terminal import say

_WITHOUT = "Without Moorage"
_LONE = "kubectl, one replica"
# A trial mostly waits, and what it measures is no speed. Each holds a control plane.
_AT_ONCE = 3
# Takes whether Moorage covers the services.
Scenario = Callable[[bool], Shares]


def measure(options: Options) -> Result:
    scenarios, result = _scenarios(options), Result()
    trials = list(product(range(options.rounds), scenarios, (False, True)))
    with ThreadPoolExecutor(_AT_ONCE) as pool:
        runs = [pool.submit(scenarios[name], covered) for _, name, covered in trials]
        try:
            for (_, name, covered), run in zip(trials, runs, strict=True):
                shares = run.result()
                require(shares or not covered, f"{name}: the drain did not finish")
                reading = {f"{name}: drains finished": float(bool(shares))}
                if shares:
                    reading[_lowest(name)] = 100 * min(shares.values())
                    reading[f"{name}: Deployments short"] = sum(s < 1 for s in shares.values())
                result.record(MOORAGE if covered else _WITHOUT, reading)
        finally:
            pool.shutdown(cancel_futures=True)
    unaided = result.median(_lowest(_LONE), _WITHOUT)
    require(unaided == 0, "the watch missed the gap that a plain drain of one replica leaves")
    for name in scenarios:
        result.charted.append(_lowest(name))
        worst = min(result.samples[_lowest(name)][MOORAGE])
        result.targets.append(Target(f"{name}: lowest Ready in any round, %", worst, at_least=100))
    return result


def _scenarios(options: Options) -> dict[str, Scenario]:
    def by_kubectl(replicas: list[int], budgets: bool, covered: bool) -> Shares:
        return kubectl_drain(services(*replicas), covered=covered, budgets=budgets)

    def by_peer(run: Callable[..., Shares], peer: type[Peer], covered: bool) -> Shares:
        return run(peer, Setup.WITH_MOORAGE if covered else Setup.ALONE, options.data)

    scenarios: dict[str, Scenario] = {_LONE: partial(by_kubectl, [1], False)}
    if options.quick:
        return scenarios
    scenarios["kubectl, one replica with a budget"] = partial(by_kubectl, [1], True)
    scenarios["kubectl, 20 Deployments"] = partial(by_kubectl, [1, 2, 3, 2] * 5, False)
    for name, run, peer in (
        ("consolidation", scale_down, Karpenter),
        ("drift", drift, Karpenter),
        ("scale-down", scale_down, ClusterAutoscaler),
    ):
        try:
            peer.executable()
            scenarios[f"{peer.title}, {name}"] = partial(by_peer, run, peer)
        except Skipped as cause:
            say(f"Skipped {peer.title}'s {name}: {cause}")
    return scenarios


def _lowest(name: str) -> str:
    return f"{name}: lowest Ready, % of replicas"
