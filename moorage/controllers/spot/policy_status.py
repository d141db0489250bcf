"""Keeps each SpotPolicy's status and events, and the gauges of its owners."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import partial

from moorage.apis.base import Key, Resource
from moorage.apis.spot_policy import SPOT_POLICY
from moorage.cluster.state_syncer import StateSyncer
from moorage.controllers.context import Context
from moorage.controllers.loop import Controller, spec_changed
from moorage.controllers.spot.gauges import ComponentGauges
from moorage.controllers.spot.status import announce, watch_node_facts
from moorage.rules.owners import maker_of, selectable_owner
from moorage.rules.pod_summary import PodSummary, distinct
from moorage.rules.policy.component import Policy
from moorage.rules.policy.refs import owner_ref
from moorage.rules.policy.selection import exclusion_of, selecting
from moorage.rules.spot.cost import Costing
from moorage.rules.spot.policy_status import OwnerOutcome, in_force_since, policy_status
from moorage.rules.spot.status import ComponentSample, component_report, new_faults

_BATCH_SECONDS = 0.2
# The next pass over an owner, a policy or all owners waits this many times as long as the last.
_THROTTLE_FACTOR = 50
_ALL_THROTTLE_FACTOR = 10
_ALL = ""

Owner = tuple[str, Key]


class PolicyStatusController:
    """Reconciles one owner, or adds up the owners of the SpotPolicy with this name.

    So a change to one Deployment costs a look at its own pods only.
    """

    def __init__(self, context: Context, syncer: StateSyncer, gauges: ComponentGauges) -> None:
        self._context = context
        self._state = syncer.state
        self._sources = syncer.spot_policies
        self._gauges = gauges
        self._outcomes: dict[str, dict[Owner, OwnerOutcome]] = defaultdict(dict)
        # For each owner, the policies that select it and how long the last look at it took.
        self._owners: dict[Owner, tuple[list[Policy], float]] = {}
        # For each SpotPolicy, the generation under which all of its owners have been looked at.
        self._complete: dict[str, tuple[str, int]] = {}
        self._controller = Controller[Owner | str]("spot-policy-status", self._reconcile, workers=1)
        watch = self._controller.watch
        watch(self._sources, lambda each: [each.name], changed=spec_changed)
        watch(context.cache.pods, self._of_pod, after=_BATCH_SECONDS)
        for kind, informer in syncer.controllers.items():
            watch(
                informer, partial(self._if_known, kind), changed=spec_changed, after=_BATCH_SECONDS
            )
        watch_node_facts(self._controller, syncer, _ALL)

    async def run(self) -> None:
        try:
            await self._controller.run()
        finally:
            for known in (self._outcomes, self._owners, self._complete):
                known.clear()

    def _of_pod(self, pod: PodSummary) -> Iterable[Owner]:
        is_any = self._sources or self._owners
        return [maker_of(pod)] if is_any and selectable_owner(pod.labels, pod.owner) else []

    def _if_known(self, kind: str, controller: Resource) -> Iterable[Owner]:
        return [(kind, controller.key)] if (kind, controller.key) in self._owners else []

    async def _reconcile(self, key: Owner | str) -> None:
        if isinstance(key, tuple):
            self._sample(key)
        elif key == _ALL:
            for owner in self._owners:
                self._controller.enqueue(owner)
            for source in self._sources:
                self._controller.enqueue(source.name)
            busy = sum(seconds for _, seconds in self._owners.values())
            self._controller.throttle(_ALL, busy * _ALL_THROTTLE_FACTOR)
        else:
            await self._publish(key)

    def _sample(self, owner: Owner) -> None:
        started = time.thread_time()
        before, outcomes = self._owners.pop(owner, ([], 0))[0], dict(self._outcomes_of(owner))
        for policy in before:
            self._outcomes[policy.origin.name].pop(owner, None)
            gauged = self._gauges.samples.get(Key(*policy.ref[:2]), {})
            if gauged.pop(policy.name, None) and not gauged:
                del self._gauges.samples[Key(*policy.ref[:2])]
        for policy, outcome in outcomes.items():
            self._outcomes[policy.origin.name][owner] = outcome
            if isinstance(outcome, ComponentSample):
                self._gauges.samples.setdefault(Key(*policy.ref[:2]), {})[policy.name] = outcome
        took = time.thread_time() - started
        if outcomes:
            self._owners[owner] = list(outcomes), took
            self._controller.throttle(owner, took * _THROTTLE_FACTOR)
        for policy in (*before, *outcomes):
            self._controller.enqueue(policy.origin.name, after=_BATCH_SECONDS)

    def _outcomes_of(self, owner: Owner) -> Iterator[tuple[Policy, OwnerOutcome]]:
        """Yield each policy that selects a pod of the owner. One that covers a pod comes last."""
        state, (kind, key) = self._state, owner
        named = state.pods.by_ref.get(owner_ref(key.namespace, kind, key.name), {}).values()
        covering = set[Policy]()
        for pod in distinct(each for each in named if maker_of(each) == owner):
            winner = state.policy_of(pod)
            for policy in selecting(pod, key.namespace, state):
                if policy is winner:
                    covering.add(policy)
                elif obstacle := winner or exclusion_of(pod, policy, state):
                    yield policy, obstacle
        for policy in covering:
            records = state.workloads.get(policy.key, policy.origin)
            source = self._sources.get(policy.origin.key)
            since = in_force_since(source) if source else None
            report = component_report(records, policy, state, self._context.now(), since)
            yield policy, ComponentSample(report, Costing(state).bill(state.pods_of(policy)))

    async def _publish(self, name: str) -> None:
        key, context = Key("", name), self._context
        if (source := self._sources.get(key)) is None:
            self._outcomes.pop(name, None)
            self._complete.pop(name, None)
            return
        if self._complete.get(name) != _version_of(source):
            # A status of only some owners could say Withdrawn before any pod has moved.
            versions = {each.name: _version_of(each) for each in self._sources.values()}
            await self._sample_all()
            self._complete = versions
        started = time.thread_time()
        invalid = self._state.policies.invalid.get(key, "")
        status = policy_status(
            source, self._outcomes[name], invalid, context.now(), paused=self._state.paused
        )
        self._controller.throttle(name, (time.thread_time() - started) * _THROTTLE_FACTOR)
        # An object that fails its model is stale here, and the cache has reported it.
        if status == source.status or key in self._sources.invalid:
            return
        written = await context.client.set_status(
            SPOT_POLICY, key, status.to_json(), if_version=source.resource_version
        )
        self._sources.observe(written)
        announce(context, SPOT_POLICY, source, new_faults(source.status, status))

    async def _sample_all(self) -> None:
        owners = set(self._owners)
        for key in list(self._context.cache.namespaces):
            await asyncio.sleep(0)
            owners.update(
                o
                for pod in distinct(self._state.pods.in_namespace(key.name))
                for o in self._of_pod(pod)
            )
        for owner in owners:
            await asyncio.sleep(0)
            self._sample(owner)


def _version_of(source: Resource) -> tuple[str, int]:
    return source.uid, source.metadata.generation
