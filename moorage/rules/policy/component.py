"""A policy: the spot rules for one component, worked out once when its source changes."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import cached_property

from moorage.apis import labels as label
from moorage.apis.base import Key, Kind, Resource
from moorage.apis.quantity import GIB, format_resources
from moorage.apis.selectors import LabelSelector, PodAffinityTerm
from moorage.apis.spot import SPOT_WORKLOAD, Component, SpotWorkload
from moorage.apis.spot_policy import SPOT_POLICY, SpotPolicy
from moorage.rules.catalog.cells import BUCKETS
from moorage.rules.digest import digest
from moorage.rules.policy.affinity import affinity_targets_of, reachable, reversed_graph
from moorage.rules.policy.refs import ComponentRef, owner_ref
from moorage.rules.requests import Requests
from moorage.rules.scheduling.matching import absent, none_of, one_of, present
from moorage.rules.spot.facts import behavior_name
from moorage.rules.validation import is_label_value

APP_LABEL = "moorage.dev/app"
# On a pod: the `revision` that it was made under.
REVISION = "moorage.dev/spot-revision"
_NETWORK_VOLUMES = frozenset({"ebs", "gp2", "gp3", "io1", "io2", "sc1", "st1", "standard"})


@dataclass(frozen=True, eq=False, kw_only=True)
class Policy:
    """The rules for one component's pods. It does not depend on which kind of object set them."""

    # The object that the policy comes from, with its metadata only.
    origin: Resource
    origin_kind: Kind[Resource] = SPOT_WORKLOAD
    name: str
    spec: Component
    # The specs of all components from that object, this one included.
    components: Mapping[str, Component]
    app: str
    mode: str = "Enforce"
    share: bool = True
    # The components whose node each pod must join, and those whose pods must join this one's.
    affinity_targets: tuple[str, ...] = ()
    dependents: tuple[str, ...] = ()
    # The other affinity targets of those dependents, which must share some node with this one.
    partners: tuple[str, ...] = ()
    # Why the object is invalid. Its pods then stay off spot.
    invalid: str = ""
    # Under a SpotPolicy: the kind and key of the owner, and the rules that all its owners share.
    owner: tuple[str, Key] | None = None
    template: "Policy | None" = None

    @property
    def source(self) -> str:
        if self.origin_kind is SPOT_POLICY:
            return f"{SPOT_POLICY.name} {self.origin.name}"
        return f"{self.origin_kind.name} {self.origin.name} (component {self.name})"

    @cached_property
    def ref(self) -> ComponentRef:
        if self.owner:
            origin = f"{SPOT_POLICY.name}/{self.origin.name}"
            return ComponentRef(self.owner[1].namespace, origin, self.name)
        return ComponentRef(self.origin.namespace, self.origin.name, self.name)

    @cached_property
    def owner_ref(self) -> ComponentRef:
        """The reference that its pods make through their owner's name."""
        if self.owner:
            kind, (namespace, name) = self.owner
            return owner_ref(namespace, kind, name)
        return self.ref._replace(workload="")

    @cached_property
    def key(self) -> Key:
        """What the controllers reconcile as one: a SpotWorkload, or one owner of a SpotPolicy."""
        namespace, workload, component = self.ref
        return Key(namespace, f"{workload}/{component}" if self.owner else workload)

    @property
    def shared(self) -> "Policy":
        """The policy by which to cache what depends on the rules alone, and not on the owner."""
        return self.template or self

    def for_owner(self, kind: str, key: Key) -> "Policy":
        name = f"{kind}/{key.name}"
        own = {name: self.spec}
        return replace(self, name=name, components=own, owner=(kind, key), template=self)

    @property
    def companions(self) -> tuple[str, ...]:
        """The components that need room on this one's nodes."""
        return (*self.dependents, *self.partners)

    @property
    def observes(self) -> bool:
        return self.mode == "Observe"

    @property
    def withdraws(self) -> bool:
        return self.mode == "Withdraw"

    @property
    def moves_pods(self) -> bool:
        """Whether the mode lets repair replace a running pod."""
        return self.mode in ("Enforce", "Withdraw")

    @property
    def network_gbps(self) -> int:
        # Most small machines have a baseline below 1 Gbps, so 1 cannot mean a requirement.
        return self.spec.network if self.spec.network > 1 else 0

    @property
    def reserves_bandwidth(self) -> bool:
        return bool(self.network_gbps) and not self.observes

    @property
    def behavior(self) -> str:
        return behavior_name(self.spec.behavior) or "terminate"

    @property
    def local_storage(self) -> str:
        """The storage that the node must have. Empty for a network volume, which any node takes."""
        wanted = self.spec.storage_type.lower()
        return "" if wanted in _NETWORK_VOLUMES else wanted

    @property
    def waits(self) -> bool:
        return self.spec.fallback == "Wait" and not self.withdraws

    @cached_property
    def has_floor(self) -> bool:
        return self.floor(1) > 0

    def floor(self, desired: int) -> int:
        """Return how many of `desired` replicas are kept on on-demand nodes."""
        if self.withdraws:
            return desired
        amount = str(self.spec.min_on_demand)
        if amount.endswith("%"):
            return -(-desired * int(amount[:-1]) // 100)
        return min(int(amount), desired)

    @cached_property
    def size(self) -> Requests:
        amounts = {"cpu": Decimal(self.spec.vcpus), "memory": self.spec.memory * GIB}
        return {name: amount for name, amount in amounts.items() if amount}

    @cached_property
    def app_label(self) -> str:
        return self.app if is_label_value(self.app) else digest(self.app)

    @cached_property
    def apart_from(self) -> tuple[str, ...]:
        """The components that this one has anti-affinity with, whichever side states it."""
        others = {name for name, each in self.components.items() if self.name in each.anti_affinity}
        return tuple(sorted(others.union(self.spec.anti_affinity)))

    @cached_property
    def affinity_term(self) -> PodAffinityTerm | None:
        if not self.affinity_targets:
            return None
        selector = LabelSelector(
            match_labels={
                label.SPOT_WORKLOAD: self.origin.name,
                label.COMPONENT: self.affinity_targets[0],
            },
            match_expressions=(absent(label.RELEASED),),
        )
        return _on_one_node(selector)

    @cached_property
    def anti_affinity_terms(self) -> tuple[PodAffinityTerm, ...]:
        terms = []
        if self.apart_from:
            rivals = LabelSelector(
                match_labels={label.SPOT_WORKLOAD: self.origin.name},
                match_expressions=(one_of(label.COMPONENT, *self.apart_from),),
            )
            terms.append(_on_one_node(rivals))
        if not self.share:
            any_app, other_app = present(APP_LABEL), none_of(APP_LABEL, self.app_label)
            # Without Exists, kube-scheduler 1.34 also matches the pod's own namespace.
            elsewhere = (
                present(label.NAMESPACE_NAME),
                none_of(label.NAMESPACE_NAME, self.origin.namespace),
            )
            terms += [
                _on_one_node(LabelSelector(match_expressions=(any_app, other_app))),
                _on_one_node(
                    LabelSelector(match_expressions=(any_app,)),
                    LabelSelector(match_expressions=elsewhere),
                ),
            ]
        return tuple(terms)

    @cached_property
    def revision(self) -> str:
        """A digest of what the webhook writes into a pod. A pod with an older one is outdated."""
        size = (self.spec.vcpus, self.spec.memory, self.spec.container)
        return digest(self.app_label, size, self.affinity_term, self.anti_affinity_terms)

    @cached_property
    def summary(self) -> str:
        if self.invalid:
            return "on-demand nodes only, as the SpotWorkload is invalid"
        if self.withdraws:
            return "on-demand nodes first, as the mode is Withdraw"
        spec = self.spec
        parts = {
            f"spot up to frequency {spec.frequency} ({BUCKETS[spec.frequency]})": True,
            "waits for spot" if self.waits else "else on-demand": True,
            f"minOnDemand {spec.min_on_demand}": self.has_floor,
            f"at least {format_resources(self.size)}": self.size,
            f"{spec.network} Gbps": self.network_gbps,
            f"{self.local_storage} storage": self.local_storage,
            f"behavior {self.behavior}": self.behavior != "terminate",
            f"with {' and '.join(self.affinity_targets)}": self.affinity_targets,
            f"apart from {' and '.join(self.apart_from)}": self.apart_from,
            "no node shared with another app": not self.share,
        }
        return ", ".join(text for text, applies in parts.items() if applies)


def component_policies(workload: SpotWorkload, *, invalid: str = "") -> dict[str, Policy]:
    """Return the policy of each component of a valid SpotWorkload."""
    components = workload.spec.components
    affinity_targets = affinity_targets_of(components)
    joined_by = reversed_graph(affinity_targets)
    policies = {}
    for name, spec in components.items():
        dependents = reachable(joined_by, name) - {name}
        joined = {each for dependent in dependents for each in affinity_targets[dependent]}
        policies[name] = Policy(
            origin=Resource(metadata=workload.metadata),
            name=name,
            spec=spec,
            components=components,
            app=workload.app,
            mode=spec.mode or workload.spec.mode,
            share=workload.spec.share,
            affinity_targets=affinity_targets[name],
            dependents=tuple(sorted(dependents)),
            partners=tuple(sorted(joined - dependents - reachable(affinity_targets, name))),
            invalid=invalid,
        )
    return policies


def policy_template(source: SpotPolicy) -> Policy:
    """Return a valid SpotPolicy's rules, from which `for_owner` makes each owner's policy."""
    spec = source.spec.component
    return Policy(
        origin=Resource(metadata=source.metadata),
        origin_kind=SPOT_POLICY,
        name="",
        spec=spec,
        components={"": spec},
        app="",
        mode=source.spec.mode,
    )


def stated_policies(source: SpotWorkload | SpotPolicy) -> list[Policy]:
    """Return a policy for each set of rules in a valid object. A SpotPolicy's has no name."""
    if isinstance(source, SpotPolicy):
        return [policy_template(source)]
    return list(component_policies(source).values())


def _on_one_node(pods: LabelSelector, namespaces: LabelSelector | None = None) -> PodAffinityTerm:
    return PodAffinityTerm(
        label_selector=pods, namespace_selector=namespaces, topology_key=label.HOSTNAME
    )
