"""Which pods on spot nodes a change of policies would leave unprotected."""

import copy
from collections import Counter
from collections.abc import Iterator

from moorage.apis.base import Key
from moorage.rules.owners import maker_of
from moorage.rules.pod_summary import PodSummary
from moorage.rules.policy.index import PolicyIndex
from moorage.rules.state import ClusterState
from moorage.rules.wording import count, some_of


def exposed_by(
    before: PolicyIndex, after: PolicyIndex, state: ClusterState
) -> Counter[tuple[str, Key]]:
    """Count, by owner, the pods on spot that only the policies `before` evacuate."""
    old, new = copy.copy(state), copy.copy(state)
    old.policies, new.policies = before, after
    exposed, known = Counter[tuple[str, Key]](), dict[object, bool]()
    for pod in (p for n, facts in state.facts.items() if facts.spot for p in state.pods_on(n)):
        likeness = pod.owner, pod.namespace, id(pod.labels), id(pod.spec)
        if likeness not in known:
            known[likeness] = _is_protected(pod, old) and not _is_protected(pod, new)
        if known[likeness] and not pod.terminating:
            exposed[maker_of(pod)] += 1
    return exposed


def exposure_warnings(
    before: PolicyIndex, after: PolicyIndex, state: ClusterState
) -> Iterator[str]:
    if exposed := exposed_by(before, after, state):
        owners = some_of(sorted(f"{kind} {key}" for kind, key in exposed))
        yield (
            f"this leaves {count(exposed.total(), 'pod')} on spot nodes unprotected ({owners}); "
            "mode: Withdraw moves pods back to on-demand nodes"
        )


def _is_protected(pod: PodSummary, state: ClusterState) -> bool:
    policy = state.policy_of(pod)
    return policy is not None and not policy.observes
