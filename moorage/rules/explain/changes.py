"""Proposes, for each rule, the smallest change that would let one node pass it."""

from collections.abc import Callable

from moorage.apis.core import Pod, ResourceRequirements
from moorage.apis.quantity import GIB, ZERO, format_quantity
from moorage.apis.selectors import NodeAffinity, PodAffinity, Toleration
from moorage.rules.explain.new_nodes import empty_node_like
from moorage.rules.explain.trial import ProposedChange, Trial
from moorage.rules.explain.world import World, with_spec
from moorage.rules.requests import pod_requests
from moorage.rules.scheduling.fit import lacking
from moorage.rules.scheduling.matching import CORDON, untolerated
from moorage.rules.spot.facts import NodeFacts

NEW_NODE = "(new node)"

# From the smallest concession to the largest.
_FREQUENCY, _FALLBACK, _UNCORDON, _NODE_RULE, _TOLERATE, _ADD_NODE, _SHRINK, _DROP = range(1, 9)
# Taints that say how a node is doing, and those that no pod should be told to tolerate.
_RESERVED_TAINTS = ("node.kubernetes.io/", "node-role.kubernetes.io/", "CriticalAddonsOnly")
_MIB = GIB / 1024

# Takes the trial, the pod as the webhook left it, and the world.
Proposer = Callable[[Trial, Pod, World], Trial | None]


def propose(trial: Trial, rule: str, admitted: Pod, world: World) -> Trial | None:
    if proposer := _FOR_SCHEDULER.get(rule):
        return proposer(trial, admitted, world)
    if trial.component is None:
        return None
    return _relax_component(trial, rule, world.state.facts_of(trial.node))


def add_node_like(trial: Trial, world: World) -> Trial:
    """Propose a new node like the trial's, which is empty except for DaemonSets' pods."""
    model, facts = trial.node, world.state.facts[trial.node.name]
    node = empty_node_like(model, NEW_NODE, world.state)
    kind = " ".join(filter(None, (facts.capacity_type, facts.pool.instance_type)))
    by_price = 0.99 if facts.price is None else float(facts.price / (facts.price + 1))
    change = ProposedChange(f"add a node like {model.name} ({kind})", "node", _ADD_NODE + by_price)
    return trial.after(change, node=node)


def _relax_component(trial: Trial, rule: str, node: NodeFacts) -> Trial | None:
    assert trial.component is not None
    edit = trial.after_editing_component
    match rule:
        case "frequency":
            # One or two buckets more are a smaller step than falling back, and three a larger.
            size = _FREQUENCY + (node.frequency - trial.component.frequency) * 0.4
            return edit(f"set frequency: {node.frequency}", size, frequency=node.frequency)
        case "fallback":
            return edit("set fallback: OnDemand", _FALLBACK, fallback="OnDemand")
        case "behavior":
            behavior = node.behavior or "terminate"
            return edit(f"set behavior: {behavior}", _NODE_RULE, behavior=behavior)
        case "storageType":
            return edit("remove storageType", _NODE_RULE, storage_type="")
        case "network":
            offered = int(node.network_gbps or 0)
            gbps = offered if offered < trial.component.network else 0
            return edit(f"set network: {gbps}", _NODE_RULE + 1 / (gbps + 2), network=gbps)
        case "architecture":
            return edit("set architecture: Any", _DROP, architecture="Any")
        case "affinity" if trial.component.affinity:
            return edit("remove affinity", _DROP, affinity=())
    return None


def _uncordon(trial: Trial, _pod: Pod, _world: World) -> Trial:
    node = trial.node
    taints = tuple(t for t in node.spec.taints if t.key != CORDON.key)
    spec = node.spec.model_copy(update={"unschedulable": False, "taints": taints})
    change = ProposedChange(f"uncordon {node.name}", "cordon", _UNCORDON)
    return trial.after(change, node=node.model_copy(update={"spec": spec}))


def _tolerate(trial: Trial, pod: Pod, world: World) -> Trial | None:
    taint = untolerated(trial.node.spec.taints, pod.spec.tolerations)[0]
    facts = world.state.facts.get(trial.node.name)
    is_going = facts is not None and taint.key in (facts.interrupted, facts.leaving)
    if is_going or taint.key.startswith(_RESERVED_TAINTS):
        return None
    toleration = Toleration(key=taint.key, operator="Equal", value=taint.value, effect=taint.effect)
    tolerant = with_spec(trial.pod, tolerations=(*trial.pod.spec.tolerations, toleration))
    change = ProposedChange(f"have the pod tolerate {taint}", "taint", _TOLERATE)
    return trial.after(change, pod=tolerant)


def _drop_selector(trial: Trial, pod: Pod, _world: World) -> Trial | None:
    labels, own = trial.node.labels, trial.pod.spec.node_selector
    key, value = next(each for each in pod.spec.node_selector.items() if each not in labels.items())
    if key not in own:
        return None
    kept = {other: wanted for other, wanted in own.items() if other != key}
    text = f"remove {key}={value} from the pod's nodeSelector"
    change = ProposedChange(text, "nodeSelector", _DROP)
    return trial.after(change, pod=with_spec(trial.pod, node_selector=kept))


def _shrink(trial: Trial, pod: Pod, world: World) -> Trial | None:
    requests, used = pod_requests(pod.spec), world.state.used(trial.node.name)
    name = next(iter(lacking(requests, trial.node, used)), None)
    if name is None:
        return None
    free = trial.node.status.allocatable.get(name, ZERO) - used.get(name, ZERO)
    free -= free % _MIB if free > _MIB else 0
    own = free - pod.spec.overhead.get(name, ZERO)
    if own <= 0:
        return None
    size = _SHRINK + float(1 - free / requests[name])
    component = trial.component
    if component and name == "cpu" and component.vcpus > free:
        return trial.after_editing_component(f"set vCPUs: {int(free)}", size, vcpus=int(free))
    if component and name == "memory" and component.memory * GIB > free:
        gib = int(free / GIB)
        return trial.after_editing_component(f"set memory: {gib}", size, memory=gib)
    # A pod-level request overrides the containers', whichever of them the user would lower.
    whole = trial.pod.spec.resources or ResourceRequirements()
    whole = whole.model_copy(update={"requests": whole.requests | {name: own}})
    before, after = format_quantity(requests[name]), format_quantity(free)
    change = ProposedChange(f"lower the pod's {name} request from {before} to {after}", name, size)
    return trial.after(change, pod=with_spec(trial.pod, resources=whole))


def _drop_affinity(trial: Trial, field: str, name: str) -> Trial | None:
    affinity = trial.pod.spec.affinity
    part: NodeAffinity | PodAffinity = getattr(affinity, field)
    if not part.required:
        return None
    lifted = part.model_copy(update={"required": None if field == "node_affinity" else ()})
    pod = with_spec(trial.pod, affinity=affinity.model_copy(update={field: lifted}))
    return trial.after(ProposedChange(f"remove the pod's required {name}", name, _DROP), pod=pod)


def _drop_pod_affinity(trial: Trial, _pod: Pod, _world: World) -> Trial | None:
    own = _drop_affinity(trial, "pod_affinity", "podAffinity")
    if own is None and trial.component and trial.component.affinity:
        return trial.after_editing_component("remove affinity", _DROP, affinity=())
    return own


def _drop_anti_affinity(trial: Trial, _pod: Pod, _world: World) -> Trial | None:
    own = _drop_affinity(trial, "pod_anti_affinity", "podAntiAffinity")
    if own is None and trial.component and trial.component.anti_affinity:
        return trial.after_editing_component("remove anti-affinity", _DROP, anti_affinity=())
    return own


def _soften_spread(trial: Trial, _pod: Pod, _world: World) -> Trial:
    soft = tuple(
        each.model_copy(update={"when_unsatisfiable": "ScheduleAnyway"})
        for each in trial.pod.spec.topology_spread_constraints
    )
    text = "set whenUnsatisfiable: ScheduleAnyway in the pod's topologySpreadConstraints"
    pod = with_spec(trial.pod, topology_spread_constraints=soft)
    return trial.after(ProposedChange(text, "spread", _DROP), pod=pod)


_FOR_SCHEDULER: dict[str, Proposer] = {
    "cordon": _uncordon,
    "taint": _tolerate,
    "nodeSelector": _drop_selector,
    "nodeAffinity": lambda trial, *_: _drop_affinity(trial, "node_affinity", "nodeAffinity"),
    "resources": _shrink,
    "topologySpread": _soften_spread,
    "podAffinity": _drop_pod_affinity,
    "podAntiAffinity": _drop_anti_affinity,
}
