"""The SpotWorkloads and SpotPolicies that are in force, and their policies by reference."""

import copy
from collections.abc import Iterable
from datetime import UTC, datetime

from moorage.apis.base import Key, ObjectMeta
from moorage.apis.spot import Component, SpotWorkload, SpotWorkloadSpec
from moorage.apis.spot_policy import SPOT_POLICY, SpotPolicy
from moorage.rules.policy.component import Policy, component_policies
from moorage.rules.policy.refs import ComponentRef
from moorage.rules.policy.spot_policies import SpotPolicyIndex
from moorage.rules.spot.validation import validate_spot_policy, validate_spot_workload
from moorage.rules.validation import describe, is_label_value

_NOT_YET_CREATED = datetime.max.replace(tzinfo=UTC)
_SELECTED = f"{SPOT_POLICY.name}/"


class PolicyIndex:
    """Finds the policy for a ComponentRef.

    An invalid object never loosens a rule. Its last valid version stays in force. If it never had
    one, a SpotWorkload's pods stay on on-demand nodes, and a SpotPolicy selects nothing.
    """

    def __init__(self, workloads: Iterable[SpotWorkload | SpotPolicy] = ()) -> None:
        # The version of each that is in force.
        self.workloads: dict[Key, SpotWorkload] = {}
        self.spot_policies = SpotPolicyIndex()
        # A SpotPolicy's key has no namespace.
        self.invalid: dict[Key, str] = {}
        # The SpotWorkloads' policies whose pods reserve network bandwidth.
        self.networked: set[Policy] = set()
        self._by_namespace: dict[str, dict[str, dict[str, Policy]]] = {}
        self._by_ref: dict[ComponentRef, Policy] = {}
        for workload in workloads:
            self.put(workload)

    def get(self, ref: ComponentRef | None) -> Policy | None:
        if ref and ref.workload.startswith(_SELECTED):
            own = self.components(Key(ref.namespace, f"{ref.workload}/{ref.component}"))
            return own.get(ref.component)
        return self._by_ref.get(ref) if ref else None

    def first_of(self, refs: Iterable[ComponentRef]) -> Policy | None:
        return next(filter(None, map(self._by_ref.get, refs)), None)

    def components(self, key: Key) -> dict[str, Policy]:
        """Return the policies that have this `key`, by name."""
        if not key.name.startswith(_SELECTED):
            return self._by_namespace.get(key.namespace, {}).get(key.name, {})
        _, source, kind, name = key.name.split("/")
        if template := self.spot_policies.templates.get(source):
            policy = self.spot_policies.for_owner(template, kind, Key(key.namespace, name))
            return {policy.name: policy}
        return {}

    def source_of(self, policy: Policy) -> SpotWorkload | SpotPolicy:
        if policy.origin_kind is SPOT_POLICY:
            return self.spot_policies.sources[policy.origin.name]
        return self.workloads[policy.origin.key]

    def in_namespace(self, namespace: str) -> list[Key]:
        return [Key(namespace, name) for name in self._by_namespace.get(namespace, ())]

    def sibling(self, policy: Policy, name: str) -> Policy:
        return self.components(policy.key)[name]

    def name_holder(self, policy: Policy) -> Policy:
        """Return the policy that covers the Deployment of this name: the oldest SpotWorkload's."""
        return policy if policy.owner else self._by_ref[policy.owner_ref]

    def with_workload(self, *workloads: SpotWorkload | SpotPolicy) -> "PolicyIndex":
        """Return a copy in which these versions of the objects are in force."""
        changed = PolicyIndex()
        vars(changed).update({name: copy.copy(each) for name, each in vars(self).items()})
        for namespace in self._by_namespace.keys() & {each.namespace for each in workloads}:
            changed._by_namespace[namespace] = self._by_namespace[namespace].copy()
        for workload in workloads:
            changed.put(workload)
        return changed

    def without(self, key: Key) -> "PolicyIndex":
        """Return a copy from which this object is removed."""
        changed = self.with_workload(*filter(None, [self.workloads.get(key)]))
        changed.remove(key)
        return changed

    def put(self, workload: SpotWorkload | SpotPolicy) -> None:
        if isinstance(workload, SpotPolicy):
            self._put_spot_policy(workload)
            return
        if cause := describe(validate_spot_workload(workload)):
            self.put_invalid(workload.metadata, workload.spec.components, cause)
            return
        self.invalid.pop(workload.key, None)
        self.workloads[workload.key] = workload
        self._replace(workload.key, component_policies(workload))

    def put_invalid(self, metadata: ObjectMeta, components: Iterable[str], cause: str) -> None:
        key = Key(metadata.namespace, metadata.name)
        self.invalid[key] = cause
        had_valid_version = any(not each.invalid for each in self.components(key).values())
        if key.namespace and not had_valid_version and is_label_value(key.name):
            plain = {name: Component() for name in components if name and is_label_value(name)}
            stand_in = SpotWorkload(metadata=metadata, spec=SpotWorkloadSpec(components=plain))
            self.workloads[key] = stand_in
            self._replace(key, component_policies(stand_in, invalid=cause))

    def remove(self, key: Key) -> None:
        self.workloads.pop(key, None)
        self.invalid.pop(key, None)
        self._replace(key, {})
        if not key.namespace:
            others = {n: each for n, each in self.spot_policies.sources.items() if n != key.name}
            self.spot_policies = SpotPolicyIndex(others, self.spot_policies)

    def _put_spot_policy(self, source: SpotPolicy) -> None:
        if cause := describe(validate_spot_policy(source)):
            self.invalid[source.key] = cause
            return
        self.invalid.pop(source.key, None)
        sources = self.spot_policies.sources | {source.name: source}
        self.spot_policies = SpotPolicyIndex(sources, self.spot_policies)

    def _replace(self, key: Key, components: dict[str, Policy]) -> None:
        namespace = self._by_namespace.setdefault(key.namespace, {})
        previous = namespace.pop(key.name, {})
        self.networked -= set(previous.values())
        for name in previous:
            del self._by_ref[ComponentRef(*key, name)]
        if components:
            namespace[key.name] = components
        for name, policy in components.items():
            self._by_ref[ComponentRef(*key, name)] = policy
            if policy.reserves_bandwidth:
                self.networked.add(policy)
        for name in previous.keys() | components.keys():
            self._by_ref.pop(ComponentRef(key.namespace, "", name), None)
            if rivals := [each[name] for each in namespace.values() if name in each]:
                self._by_ref[ComponentRef(key.namespace, "", name)] = min(rivals, key=_seniority)
        if not namespace:
            del self._by_namespace[key.namespace]


def _seniority(policy: Policy) -> tuple[datetime, str]:
    return policy.origin.metadata.creation_timestamp or _NOT_YET_CREATED, policy.origin.name
