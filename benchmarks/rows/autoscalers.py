"""The bill beside a real autoscaler: alone, with Deployments split by hand, and with Moorage."""

from concurrent.futures import ThreadPoolExecutor
from itertools import product

from benchmarks.autoscalers.cluster_autoscaler import ClusterAutoscaler
from benchmarks.autoscalers.karpenter import Karpenter
from benchmarks.autoscalers.mixes import MIXES
from benchmarks.autoscalers.peer import Peer
from benchmarks.autoscalers.trial import Setup, Trial
from benchmarks.results import Options, Reading, Result, Target
from moorage_app.terminal import say

_PEERS: tuple[type[Peer], ...] = (Karpenter, ClusterAutoscaler)
# A trial mostly waits, and what it measures is no speed. Each holds a control plane.
_AT_ONCE = 3


def measure(options: Options) -> Result:
    for peer in _PEERS:
        peer.executable()
    mixes, result = list(MIXES)[: 1 if options.quick else None], Result()
    trials = list(product(mixes, range(options.rounds), _PEERS, Setup))
    with ThreadPoolExecutor(_AT_ONCE) as pool:
        runs = [pool.submit(_run, peer, setup, mix, options) for mix, _, peer, setup in trials]
        try:
            for (*_, setup), run in zip(trials, runs, strict=True):
                result.record(setup, run.result())
        finally:
            pool.shutdown(cancel_futures=True)
    for peer, mix in product(_PEERS, mixes):
        result.charted.append(bill := _bill(peer, mix))
        against_hand = result.ratio(bill, Setup.BY_HAND)
        what = f"{peer.title}, {mix}: bill against the split by hand"
        result.targets.append(Target(what, against_hand, at_most=1.05))
    return result


def _run(peer: type[Peer], setup: Setup, mix: str, options: Options) -> Reading:
    with Trial(peer, setup, options.data) as trial:
        if setup == Setup.WITH_MOORAGE:
            trial.cover(MIXES[mix])
        trial.deploy(MIXES[mix])
        trial.settle()
        audit = trial.audit()
        if setup == Setup.WITH_MOORAGE:
            audit.require_sound()
        broken = len(audit.broken_rules())
        say(f"{peer.title}, {mix}, {setup}: {trial.bill():.3f}")
        return {_bill(peer, mix): trial.bill(), f"{peer.title}, {mix}: rules broken": broken}


def _bill(peer: type[Peer], mix: str) -> str:
    return f"{peer.title}, {mix}: USD an hour (estimate)"
