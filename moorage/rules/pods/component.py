"""What a spot policy writes into its pods."""

from moorage.apis import labels as label
from moorage.apis.base import Key
from moorage.apis.core import NAMESPACE
from moorage.apis.selectors import LabelSelector, PodAffinityTerm
from moorage.apis.spot import SPOT_WORKLOAD
from moorage.rules.owners import OWNER_KINDS
from moorage.rules.pods.draft import AdmissionDenied, Draft, Edit
from moorage.rules.pods.policies import Policies
from moorage.rules.pods.sizes import raise_requests
from moorage.rules.pods.spread import skip_released_pods, spread_over_all_nodes
from moorage.rules.policy.component import APP_LABEL, REVISION, Policy
from moorage.rules.policy.resolution import resolve_policy
from moorage.rules.policy.selection import DEFAULT_SCHEDULER, owner_object
from moorage.rules.spot.autoscaling.autoscaler import autoscaler_of
from moorage.rules.spot.autoscaling.terms import repeated_terms
from moorage.rules.state import ClusterState

# An autoscaler cannot sum bandwidth, and adds no node for a pod that only the filter refuses.
_ONE_NETWORK_POD_A_NODE = PodAffinityTerm(
    label_selector=LabelSelector(match_labels={label.USES_NETWORK: "true"}),
    namespace_selector=LabelSelector(),
    topology_key=label.HOSTNAME,
)


def apply_component(draft: Draft, policies: Policies) -> None:
    state = policies.state
    resolution = resolve_policy(draft.pod, state, draft.namespace)
    if not state.paused:
        _check_labels(draft, resolution.policy, policies)
    policy = resolution.enforced
    _note_unknown(draft, policy, state)
    if policy is None:
        return
    source = policy.source
    if policy.owner:
        draft.label(label.SPOT_POLICY, policy.origin.name)
    else:
        draft.label(label.SPOT_WORKLOAD, policy.origin.name)
        draft.label(label.COMPONENT, policy.name)
        draft.label(APP_LABEL, policy.app_label)
    draft.annotate(REVISION, policy.shared.revision)
    _choose_scheduler(draft, state.scheduler_name, source)
    for toleration in state.tolerations:
        draft.tolerate(toleration)
    raise_requests(draft, policy.size, policy.spec.container, source)
    # One pod has to match all affinity terms, so adding a second could make this unschedulable.
    if policy.affinity_term and not draft.pod.spec.affinity.pod_affinity.required:
        draft.join(policy.affinity_term)
    for term in policy.anti_affinity_terms:
        draft.avoid(term)
    # Components with affinity have to share nodes, so only the filter sums their bandwidth.
    if (
        policy.network_gbps
        and not (policy.affinity_targets or policy.companions)
        and autoscaler_of(state)
    ):
        draft.label(label.USES_NETWORK, "true")
        draft.avoid(_ONE_NETWORK_POD_A_NODE)
    skip_released_pods(draft, policy, state)
    draft.notes["spot"] = f"{source}: {policy.shared.summary}"


def apply_gate(draft: Draft, policies: Policies) -> None:
    """Hold a component's pod until the leader has given it a slot, which depends on a count."""
    has_slot = label.SLOT in draft.pod.annotations
    if "spot" in draft.notes and not has_slot and autoscaler_of(policies.state):
        draft.gate(label.SLOT)
        draft.replace_terms(repeated_terms(draft.terms))
        spread_over_all_nodes(draft)


def _note_unknown(draft: Draft, policy: Policy | None, state: ClusterState) -> None:
    """Note a namespace or owner that the cache still lacks, as its labels decide the policy."""
    namespace = Key("", draft.namespace)
    if policy and policy.owner and owner_object(policy, state) is None:
        draft.unknown.append((OWNER_KINDS[policy.owner[0]], policy.owner[1]))
    elif not policy and state.policies.spot_policies.sources and namespace not in state.namespaces:
        draft.unknown.append((NAMESPACE, namespace))


def _check_labels(draft: Draft, policy: Policy | None, policies: Policies) -> None:
    """Deny a pod whose labels ask for another component than the one that covers it."""
    labels, known = draft.pod.labels, policies.state.policies
    name, component = labels.get(label.SPOT_WORKLOAD), labels.get(label.COMPONENT)
    _, own_name, own_component = policy.ref if policy else (None, None, None)
    if name in (None, own_name) and component in (None, own_component):
        return
    if name is None or component is None:
        both = f"{label.SPOT_WORKLOAD} and {label.COMPONENT}"
        raise AdmissionDenied("spot", f"the labels {both} go together, and the pod has only one")
    key = Key(draft.namespace, name)
    if key not in known.workloads:
        raise policies.missing("spot", SPOT_WORKLOAD, key, f"the label {label.SPOT_WORKLOAD}")
    components = ", ".join(known.workloads[key].spec.components) or "none"
    message = f"SpotWorkload {name} has no component {component!r}; its components: {components}"
    raise AdmissionDenied("spot", message, reread=[(SPOT_WORKLOAD, key)])


def _choose_scheduler(draft: Draft, ours: str, source: str) -> None:
    chosen = draft.pod.spec.scheduler_name
    if chosen == ours:
        return
    if chosen in DEFAULT_SCHEDULER:
        draft.edits.append(Edit("set", ("spec", "schedulerName"), ours))
    else:
        draft.warnings.append(
            f"the pod keeps its scheduler {chosen!r}, so the node rules of {source} hold only "
            "if that scheduler calls Moorage's extender"
        )
