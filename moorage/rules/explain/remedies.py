"""The smallest changes that would place a Pending pod, each proved by running the rules again."""

from collections.abc import Iterator
from itertools import chain, islice, zip_longest

from moorage.apis.core import Pod
from moorage.rules.explain.answers import Remedy, SchedulingResult
from moorage.rules.explain.changes import add_node_like, propose
from moorage.rules.explain.trial import ProposedChange, Trial
from moorage.rules.explain.world import World
from moorage.rules.policy.resolution import resolve_policy
from moorage.rules.spot.equivalence import alike

MOST_CHANGES = 4
_MOST_NODES_TRIED = 100
_MOST_REMEDIES = 3


def remedies(
    world: World, source: Pod, verdict: SchedulingResult, stored: Pod | None
) -> list[Remedy]:
    """Return up to three ways to place a pod, the smallest first.

    `source` is the pod before the webhook, and `stored` the Pending pod, if one exists.
    """
    policy, known = resolve_policy(source, world.state).policy, world.state.policies
    if policy and policy.origin.key in known.invalid:
        policy = None
    found: list[Trial] = []
    for name in islice(_representatives(world, verdict), _MOST_NODES_TRIED):
        start = Trial(
            pod=source,
            node=world.state.nodes[name],
            workload=known.source_of(policy) if policy else None,
            component_name=policy.name if policy else "",
        )
        found += filter(None, (_pursue(world, start), _pursue(world, add_node_like(start, world))))
    proved = (_prove(world, trial, stored) for trial in _smallest(found))
    return list(islice(filter(None, proved), _MOST_REMEDIES))


def _representatives(world: World, verdict: SchedulingResult) -> Iterator[str]:
    """Yield the emptiest node of each group with equal facts, taking each refusal in turn."""
    by_reason = (
        [min(names, key=world.state.fullness) for names in groups.values()]
        for groups, _ in (alike(each.nodes, world.state.facts) for each in verdict.refused)
    )
    return filter(None, chain.from_iterable(zip_longest(*by_reason)))


def _pursue(world: World, start: Trial) -> Trial | None:
    """Add a change for each rule that refuses the trial's node, until the node is allowed."""
    trial: Trial | None = start
    while trial and len(trial.changes) <= MOST_CHANGES and (outcome := trial.run(world)):
        admitted, verdict = outcome
        if verdict.allowed:
            return trial
        trial = propose(trial, verdict.refused[0].rule, admitted, world)
        # The webhook has put back what the change took away.
        if trial and trial.changes[-1] in trial.changes[:-1]:
            return None
    return None


def _smallest(trials: list[Trial]) -> Iterator[Trial]:
    """Yield the trials with the fewest changes first, skipping any that includes an earlier one."""
    seen: list[set[str]] = []
    for trial in sorted(trials, key=lambda each: _size(each.changes)):
        kinds = {change.kind for change in trial.changes}
        if not any(earlier <= kinds for earlier in seen):
            seen.append(kinds)
            yield trial


def _size(changes: tuple[ProposedChange, ...]) -> tuple[int, float]:
    return len(changes), sum(change.size for change in changes)


def _prove(world: World, trial: Trial, stored: Pod | None) -> Remedy | None:
    outcome = trial.run(world, everywhere=True)
    if outcome is None or not outcome[1].allowed:
        return None
    admitted, verdict = outcome
    return Remedy(
        changes=tuple(change.text for change in trial.changes),
        node=verdict.allowed[0].node,
        needs_new_pod=stored is not None and admitted.spec != stored.spec,
    )
