"""Explains a pod that exists."""

from collections.abc import Iterator

from pydantic import TypeAdapter, ValidationError

from moorage.apis import labels as label
from moorage.apis.base import find_condition
from moorage.apis.core import Container, Pod
from moorage.apis.selectors import Affinity
from moorage.rules.explain.answers import Mutation, NodeRequest, PodAnswer, SchedulingResult
from moorage.rules.explain.coverage import why_not_applied
from moorage.rules.explain.remedies import remedies
from moorage.rules.explain.verdict import explain_nodes
from moorage.rules.explain.world import World, with_spec
from moorage.rules.pod_summary import is_gated, summarize
from moorage.rules.policy.component import Policy
from moorage.rules.policy.resolution import NotEnforced, resolve_policy
from moorage.rules.policy.selection import selecting
from moorage.rules.requests import own_requests
from moorage.rules.scheduling.matching import required_terms
from moorage.rules.spot.autoscaling.autoscaler import autoscaler_of
from moorage.rules.spot.autoscaling.slot import slot_in
from moorage.rules.spot.node_rules import filter_failure

_RECORD = TypeAdapter(dict[str, str])


def explain_pod(world: World, pod: Pod) -> PodAnswer:
    """Explain a pod's admission and scheduling. A bound pod is treated as if scheduled again."""
    node, scheduled = pod.spec.node_name, find_condition(pod.status.conditions, "PodScheduled")
    unbound, fork = with_spec(pod, node_name=""), world.with_state(world.state.fork())
    fork.state.put_pod(summarize(unbound))
    verdict = explain_nodes(summarize(unbound), fork.state, world.now)
    _, today = fork.admit(unbound)
    stuck = not (node or verdict.allowed)
    ways_out = remedies(fork, _before_webhook(world, unbound), verdict, unbound) if stuck else ()
    return PodAnswer(
        namespace=pod.namespace,
        name=pod.name,
        phase=pod.status.phase or "Pending",
        node=node or None,
        scheduler=pod.spec.scheduler_name,
        scheduler_message=scheduled.message or None if scheduled else None,
        policy=source_of(world, pod),
        added=_record_in(pod),
        today=today,
        verdict=verdict,
        asks_for=_node_request(world, pod),
        remedies=tuple(ways_out),
        notes=(*policy_notes(world, pod), *_notes(world, pod, today, verdict)),
    )


def source_of(world: World, pod: Pod) -> str | None:
    policy = world.state.policy_of(pod)
    return policy.source if policy else None


def policy_notes(world: World, pod: Pod) -> Iterator[str]:
    """Yield why a policy that selects or covers the pod is not applied as it is written."""
    policy, not_enforced, _ = resolve_policy(pod, world.state)
    for other in selecting(pod, pod.namespace, world.state):
        if why := why_not_applied(other, pod, world.state):
            yield f"{other.source} does not apply, as {why}"
    if policy is None:
        return
    if not_enforced == NotEnforced.EXEMPT_NAMESPACE:
        yield f"the webhook leaves the namespace {pod.namespace} alone"
    elif not_enforced == NotEnforced.PAUSED:
        yield f"Moorage is paused, so {policy.source} does not apply; `moorage resume` ends that"
    elif not_enforced == NotEnforced.OBSERVE:
        yield f"{policy.source} only observes; `moorage report` shows what Enforce would do"
    if cause := world.state.policies.invalid.get(policy.origin.key):
        yield f"{policy.origin_kind.name} {policy.origin.name} is invalid: {cause}"


def _node_request(world: World, pod: Pod) -> NodeRequest | None:
    autoscaler, slot = autoscaler_of(world.state), slot_in(pod.annotations)
    if autoscaler is None or slot is None or pod.spec.node_name:
        return None
    return NodeRequest(autoscaler=autoscaler.name, slot=str(slot), terms=required_terms(pod.spec))


def _notes(world: World, pod: Pod, today: Mutation, verdict: SchedulingResult) -> Iterator[str]:
    policy = resolve_policy(pod, world.state).enforced
    facts = world.state.facts.get(pod.spec.node_name)
    if policy and not verdict.ranked:
        yield f"{pod.spec.scheduler_name} does not ask Moorage about the rules of {policy.source}"
    if policy and facts and (failure := filter_failure(facts, policy)):
        yield f"{policy.source} does not allow the pod's node today: {failure.reason}"
    if today.patch:
        yield "the pod was made before its policy or a change to it, or while Moorage was down"
    if label.RELEASED in pod.labels:
        yield "the pod is released from its ReplicaSet, and goes once its replacement is Ready"
    if is_gated(pod):
        yield (
            f"the pod waits at the scheduling gate {label.SLOT} for Moorage's leader to give it a "
            "slot; its events or `moorage doctor` say why, and `moorage pause` lifts the gate"
        )
    elif not pod.spec.node_name and verdict.allowed:
        yield (
            f"these rules allow {verdict.allowed[0].node}; if the pod stays Pending, the cause is "
            "one that is not modelled, or its scheduler is down (see `moorage doctor`)"
        )


def _record_in(pod: Pod) -> dict[str, str]:
    try:
        return _RECORD.validate_json(pod.annotations.get(label.PLACEMENT, "{}"))
    except ValidationError:
        return {}


def _before_webhook(world: World, pod: Pod) -> Pod:
    """Return the pod without the affinity and requests that its policy wrote into it.

    The template alone would not do: it lacks the sidecars that other webhooks inject.
    """
    policy = resolve_policy(pod, world.state).policy
    if policy is None:
        return pod
    controller = world.state.controller_of(summarize(pod))
    if controller is None:
        return with_spec(pod, affinity=_without_terms_of(policy, pod.spec.affinity))
    template = controller.spec.template.spec
    stated = {each.name: each for each in template.containers or ()}
    containers = tuple(
        _with_stated_sizes(each, stated.get(each.name), policy)
        for each in pod.spec.containers or ()
    )
    return with_spec(pod, affinity=template.affinity, containers=containers)


def _with_stated_sizes(now: Container, stated: Container | None, policy: Policy) -> Container:
    if stated is None:
        return now
    requests = {n: size for n, size in now.resources.requests.items() if n not in policy.size}
    own = own_requests(stated.resources)
    requests |= {name: own[name] for name in policy.size if name in own}
    resources = now.resources.model_copy(update={"requests": requests})
    return now.model_copy(update={"resources": resources})


def _without_terms_of(policy: Policy, affinity: Affinity) -> Affinity:
    ours = (policy.affinity_term, *policy.anti_affinity_terms)
    parts = {"pod_affinity": affinity.pod_affinity, "pod_anti_affinity": affinity.pod_anti_affinity}
    own = {
        name: part.model_copy(update={"required": tuple(t for t in part.required if t not in ours)})
        for name, part in parts.items()
    }
    return affinity.model_copy(update=own)
