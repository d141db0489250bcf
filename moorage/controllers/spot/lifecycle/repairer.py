"""Starts repairs, within their budget. The settler sees each to its end."""

from datetime import datetime, timedelta

from moorage.apis.apps import DEPLOYMENT
from moorage.apis.base import Key
from moorage.apis.core import Node
from moorage.controllers.loop import Controller
from moorage.controllers.spot.lifecycle.dry_runs import DryRun, DryRuns
from moorage.controllers.spot.lifecycle.shared import Lifecycle, owner_of, soonest
from moorage.rules.pod_summary import PodSummary
from moorage.rules.spot.groups import together_with
from moorage.rules.spot.lifecycle import orders
from moorage.rules.spot.lifecycle.needs import Need, repair_state
from moorage.rules.spot.lifecycle.records import Backoff, Order
from moorage.rules.spot.lifecycle.release import peers_among, release_of, releasing
from moorage.rules.spot.lifecycle.repair import (
    Plan,
    Planning,
    due_at,
    is_in_motion,
    is_in_one_pool,
    labels_of,
    leaders_first,
    penalties_end,
    startable,
    unlabelled,
)
from moorage.rules.spot.policy import ComponentPolicy

_BATCH_SECONDS = 0.25
# Keys that stand for every SpotWorkload that waits for room, and for a turn.
_ROOM, _TURN = Key("", "room"), Key("", "turn")
# Looking for room takes about a tenth of this for each node, so looking never fills the loop.
_SECONDS_PER_NODE, _LONGEST_WAIT_SECONDS = 0.0002, 300


class Repairer:
    """Reconciles a SpotWorkload. One worker, so that the budget is counted exactly."""

    def __init__(self, lifecycle: Lifecycle) -> None:
        self._lifecycle = lifecycle
        self._fleet = lifecycle.fleet
        self._writer = lifecycle.writer
        self._now = lifecycle.context.now
        self._dry_runs = DryRuns(lifecycle)
        self._waiting: dict[Key, dict[Key, None]] = {_ROOM: {}, _TURN: {}}
        self.controller = controller = Controller[Key]("repair", self._reconcile, workers=1)
        follower, after = lifecycle.follower, _BATCH_SECONDS
        controller.watch(lifecycle.cache.pods, self._keys_of_pod, after=after)
        controller.watch(lifecycle.cache.nodes, self._keys_of_node, changed=_differ, after=after)
        controller.watch(
            follower.workloads,
            lambda workload: (workload.key, _ROOM),
            changed=lambda old, new: old.metadata.generation != new.metadata.generation,
            after=after,
        )
        deployments = follower.controllers[DEPLOYMENT.name]
        controller.watch(deployments, lambda each: lifecycle.workloads_over(each.key), after=after)
        controller.watch(
            lifecycle.replica_sets,
            lambda each: lifecycle.workloads_over(owner_of(each)),
            changed=lambda old, new: old.annotations != new.annotations,
            after=after,
        )
        lifecycle.on_resume(controller, lambda: self._fleet.policies.workloads)
        follower.catalog.subscribe(self._look_at_all)

    def _keys_of_pod(self, pod: PodSummary) -> set[Key]:
        keys = self._lifecycle.workloads_of(pod)
        if pod.released:
            keys.add(_TURN)
        if pod.finished or pod.key not in self._lifecycle.cache.pods:
            keys.add(_ROOM)
        return keys

    def _keys_of_node(self, node: Node) -> set[Key]:
        return {_ROOM, *self._lifecycle.workloads_of(*self._lifecycle.pods_on(node.name))}

    def _look_at_all(self) -> None:
        for key in self._fleet.policies.workloads:
            self.controller.enqueue(key, after=_BATCH_SECONDS)

    async def _reconcile(self, key: Key) -> float | None:
        if key in self._waiting:
            self._wake(key)
            return None
        for waiting in self._waiting.values():
            waiting.pop(key, None)
        if self._fleet.paused:
            return None
        policies = self._lifecycle.components(key)
        for policy in policies.values():
            await self._label(policy)
        delays: list[float | None] = []
        ordered: set[str] = set()
        # One pod of a group moves at a time, or a follower could be sent after a leader that left.
        held = {n for p in policies.values() if self._is_in_motion(p) for n in _group_of(p)}
        for policy in leaders_first(policies):
            if policy.name not in held and self._may_repair(policy):
                plan, again_at = await self._plan(policy)
                if plan is not None:
                    held |= _group_of(policy)
                    ordered.add(plan.need.pod.uid)
                    again_at = await self._start(plan)
                delays.append(self._lifecycle.seconds_until(again_at))
        for policy in policies.values():
            delays.append(await self._tidy(policy, ordered))
        return soonest(delays)

    def _wake(self, which: Key) -> None:
        waiting = self._waiting[which]
        work = len(self._fleet.nodes) * _SECONDS_PER_NODE if which == _ROOM else 0
        for position, key in enumerate(waiting, 1):
            self.controller.enqueue(key, after=min(position * work, _LONGEST_WAIT_SECONDS))
        waiting.clear()

    def _may_repair(self, policy: ComponentPolicy) -> bool:
        """Not by the last valid version of a SpotWorkload, which its author no longer means."""
        return (
            self._lifecycle.max_repairs > 0
            and policy.workload.spec.mode == "Enforce"
            and policy.workload.key not in self._fleet.policies.invalid
        )

    def _is_in_motion(self, policy: ComponentPolicy) -> bool:
        return is_in_motion(policy, self._fleet, self._now())

    async def _plan(self, policy: ComponentPolicy) -> tuple[Plan | None, datetime | None]:
        """A repair that could start now, or else when to look again."""
        lifecycle, now = self._lifecycle, self._now()
        state = repair_state(policy, self._fleet)
        if state.backoff and state.backoff.until and now < state.backoff.until:
            return None, state.backoff.until
        if state.needs or is_in_one_pool(policy, self._fleet):
            self._waiting[_ROOM][policy.workload.key] = None
        if state.needs and lifecycle.follower.catalog.problem:
            return None, now + timedelta(seconds=30)
        times = [(need, due_at(need, policy, lifecycle.return_after)) for need in state.needs]
        later = [at for need, at in times if at > now and not need.obstacle]
        due = [need for need, at in times if at <= now]
        for key, needs in startable(due, policy, self._fleet, lifecycle.replica_sets).items():
            dry_run = await self._dry_runs.of(key, policy)
            if self._choose(dry_run, needs, policy):
                if self._repairs_under_way() >= lifecycle.max_repairs:
                    self._waiting[_TURN][policy.workload.key] = None
                    return None, None
                dry_run = await self._dry_runs.of(key, policy, fresh=True)
                if plan := self._choose(dry_run, needs, policy):
                    return plan, None
            await self._note(dry_run, needs[0].pod, state.backoff)
            if dry_run.failure:
                later.append(dry_run.retry_at)
        if due:
            later += penalties_end(self._fleet, now)
        return None, min(later, default=None)

    def _choose(self, dry_run: DryRun, needs: list[Need], policy: ComponentPolicy) -> Plan | None:
        """Judges anew, as the cluster may have changed during the dry run."""
        fleet, key = self._fleet, policy.workload.key
        if dry_run.pod is None or fleet.policies.components(key).get(policy.name) is not policy:
            return None
        if fleet.paused or self._is_in_motion(policy):
            return None
        wanted = {(need.pod.uid, need.cause) for need in needs}
        still = [n for n in repair_state(policy, fleet).needs if (n.pod.uid, n.cause) in wanted]
        at_rest = startable(still, policy, fleet, self._lifecycle.replica_sets)
        planning = Planning(dry_run.pod, policy, fleet, self._now())
        return planning.plan(need for each in at_rest.values() for need in each)

    def _repairs_under_way(self) -> int:
        releases = map(release_of, self._writer.staying(self._lifecycle.released))
        return sum(each.repairs for each in releases if each)

    async def _start(self, plan: Plan) -> datetime | None:
        pod, now = plan.need.pod, self._now()
        if plan.requires:
            order = Order.read(pod.annotations)
            if order is None or not orders.stands(order, plan.requires, now):
                order = Order(capacity_type=plan.requires, since=now)
                await self._writer.annotate(pod, order.written())
            if now < order.since + orders.LEAD_TIME:
                return order.since + orders.LEAD_TIME
        deployment = self._fleet.controller_of(pod)
        assert deployment is not None
        assert pod.owner is not None
        probation = timedelta(seconds=deployment.spec.min_ready_seconds)
        deadline = now + self._lifecycle.repair_timeout + probation
        peers = peers_among([pod, *self._writer.of_deployment(deployment.key)])
        patch = releasing(pod, deployment, peers, plan.need.cause, deadline)
        if not plan.requires:
            patch["annotations"][Order.annotation] = None
        await self._writer.patch(pod, patch)
        self._dry_runs.forget(Key(pod.namespace, pod.owner.name))
        self._writer.tell(pod, "Repairing", f"being replaced, as {plan.need.reason}")
        return None

    async def _note(self, dry_run: DryRun, pod: PodSummary, backoff: Backoff | None) -> None:
        """Stores why the dry run fails, for status to show, and only when that changes."""
        policy = dry_run.policy
        noted = backoff.cause if backoff and backoff.until is None else ""
        # Its first failure is often a webhook that is just starting.
        if dry_run.failure == noted or dry_run.failures == 1:
            return
        generation = policy.workload.metadata.generation
        failures = backoff.failures if backoff else 0
        holders = [p for p in self._fleet.pods_of(policy) if Backoff.annotation in p.annotations]
        for each in holders or [pod]:
            new = Backoff(cause=dry_run.failure, generation=generation, failures=failures)
            await self._writer.annotate(
                each, new.written() if dry_run.failure else {Backoff.annotation: None}
            )
        if dry_run.failure:
            self._writer.tell(pod, "RepairBlocked", dry_run.failure, warning=True)

    async def _label(self, policy: ComponentPolicy) -> None:
        for pod in unlabelled(policy, self._fleet):
            await self._writer.patch(pod, {"labels": labels_of(policy)})

    async def _tidy(self, policy: ComponentPolicy, ordered: set[str]) -> float | None:
        """Withdraws orders that no plan needs. Returns when a released pod stops mattering."""
        pods = list(self._fleet.pods_of(policy))
        for pod in pods:
            if pod.active and Order.annotation in pod.annotations and pod.uid not in ordered:
                await self._writer.annotate(pod, {Order.annotation: None})
        deadlines = (each.deadline for each in map(release_of, pods) if each)
        return soonest(self._lifecycle.seconds_until(at) for at in deadlines if at > self._now())


def _group_of(policy: ComponentPolicy) -> set[str]:
    return {policy.name, *together_with(policy.workload.spec.components, policy.name)}


def _differ(old: Node, new: Node) -> bool:
    """In more than a heartbeat."""

    def substance(node: Node) -> object:
        return node.labels, node.annotations, node.spec, node.status.allocatable, node.ready

    return substance(old) != substance(new)
