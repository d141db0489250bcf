"""Places the replicas of objects that are not applied yet, one after another."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace

from moorage.apis import labels as label
from moorage.apis.base import Key
from moorage.apis.core import POD
from moorage.apis.flavor import RESOURCE_FLAVOR
from moorage.apis.kueue import WORKLOAD, Workload
from moorage.apis.spot import SPOT_WORKLOAD
from moorage.apis.topology import NODE_TOPOLOGY
from moorage.errors import MoorageError
from moorage.rules.explain.answers import Mutation, PlanAnswer, QueueAnswer, SchedulingResult
from moorage.rules.explain.pod import policy_notes, source_of
from moorage.rules.explain.queueing import explain_workload, submit, workload_of
from moorage.rules.explain.remedies import remedies
from moorage.rules.explain.subjects import Subject, subject_of
from moorage.rules.explain.verdict import explain_nodes
from moorage.rules.explain.world import World, with_claims
from moorage.rules.owners import maker_of
from moorage.rules.pod_summary import PodSummary, summarize
from moorage.rules.policy.resolution import resolve_policy
from moorage.rules.scheduling.simulate import simulate
from moorage.rules.scheduling.volumes import claims_of_replica
from moorage.rules.spot.autoscaling.autoscaler import autoscaler_of

# As many as Kubernetes supports in one cluster.
MOST_REPLICAS = 150_000


@dataclass
class _Progress:
    subject: Subject
    queue: QueueAnswer | None
    mutation: Mutation | None = None
    waiting: list[PodSummary] = field(default_factory=list)
    placed: Counter[str] = field(default_factory=Counter)
    first_verdict: SchedulingResult | None = None


def affected_by(world: World, policies: Collection[tuple[str, Key]]) -> Iterator[Subject]:
    """Yield the stored controllers that these SpotWorkloads, flavors and topologies cover."""
    for kind, controllers in world.state.controllers.items():
        for key in sorted(controllers):
            subject = subject_of(kind, controllers[key])
            # A Rollout with a workloadRef has no template of its own.
            if not subject.pod.spec.containers:
                continue
            labels, component = subject.pod.labels, resolve_policy(subject.pod, world.state).policy
            named = {
                (SPOT_WORKLOAD.name, component.key if component else None),
                (RESOURCE_FLAVOR.name, Key("", labels.get(label.FLAVOR, ""))),
                (NODE_TOPOLOGY.name, Key("", labels.get(label.TOPOLOGY, ""))),
            }
            if not named.isdisjoint(policies):
                yield subject


class ManifestPreview:
    """Admits and schedules the subjects' pods, and leaves `world` as it is after their rollouts."""

    def __init__(
        self, world: World, subjects: Sequence[Subject], workloads: Sequence[Workload] = ()
    ) -> None:
        if sum(max(each.replicas, 0) for each in subjects) > MOST_REPLICAS:
            raise MoorageError(f"cannot plan for more than {MOST_REPLICAS:,} replicas")
        self._world = world
        self._workloads = workloads
        self._queued = self._queue(subjects)
        replaced = {each.identity for each in subjects}
        for pod in list(world.state.pods):
            if maker_of(pod) in replaced or (POD.name, pod.key) in replaced:
                world.state.remove_pod(pod.key)
        self._progress = [self._create(each) for each in subjects]
        # A pod that comes before its affinity target gets another try, as from the scheduler.
        while sum(map(self._place, self._progress)):
            pass

    def answers(self) -> list[PlanAnswer]:
        bare = [
            PlanAnswer(
                kind=WORKLOAD.name,
                **each.key._asdict(),
                replicas=sum(pod_set.count for pod_set in each.spec.pod_sets),
                queue=self._queued[each.key],
                placed={},
            )
            for each in self._workloads
        ]
        return [*map(self._answer, self._progress), *bare]

    def refusals(self) -> Iterator[str]:
        for each in self._progress:
            if each.mutation and each.mutation.refusal:
                subject = f"{each.subject.kind} {each.subject.key}"
                yield f"the webhook would refuse the pods of {subject}: {each.mutation.refusal}"

    def _queue(self, subjects: Sequence[Subject]) -> dict[Key, QueueAnswer]:
        jobs = [each.job for each in subjects if each.job and each.job.queue_name]
        arrivals = [*map(workload_of, jobs), *self._workloads]
        if not arrivals:
            return {}
        scheduler = submit(self._world.queues, arrivals, jobs)
        workloads = scheduler.view.workloads
        self._world.policies = replace(self._world.policies, workloads=workloads)
        return {each.key: explain_workload(scheduler, workloads[each.key]) for each in arrivals}

    def _create(self, subject: Subject) -> _Progress:
        queued = subject.job and subject.job.queue_name
        progress = _Progress(subject, self._queued[subject.key] if queued else None)
        if progress.queue and progress.queue.state != "Admitted":
            return progress
        pod, progress.mutation = self._world.admit(self._world.defaulted(subject.pod))
        if progress.mutation.refusal is None:
            replica = summarize(pod)
            for number in range(1, subject.replicas + 1):
                # No real pod has such a name.
                name = f"{pod.uid}#{number}"
                own = subject.stateful_set and claims_of_replica(subject.stateful_set, number - 1)
                key, claims = Key(pod.namespace, name), (*replica.claims, *(own or ()))
                progress.waiting.append(replace(replica, key=key, uid=name, claims=claims))
                self._world.state.put_pod(progress.waiting[-1])
        return progress

    def _place(self, progress: _Progress) -> int:
        """Schedule as many of the subject's replicas as fit, and return how many that is."""
        world, waiting = self._world, progress.waiting
        if not waiting:
            return 0
        result = simulate(world.state, waiting, world.now)
        if result.bindings and not (progress.placed or waiting[0].node_name):
            progress.first_verdict = explain_nodes(waiting[0], world.state, world.now)
        progress.placed.update(result.bindings.values())
        progress.waiting, world.policies.state = result.unschedulable, result.state
        return len(result.bindings)

    def _answer(self, progress: _Progress) -> PlanAnswer:
        world, subject, verdict = self._world, progress.subject, progress.first_verdict
        ways_out = []
        if progress.waiting:
            verdict = explain_nodes(progress.waiting[0], world.state, world.now)
            source = with_claims(world.defaulted(subject.pod), progress.waiting[0].claims)
            ways_out = remedies(world, source, verdict, None)
        notes = list(policy_notes(world, subject.pod))
        autoscaler = autoscaler_of(world.state)
        if autoscaler and progress.waiting and progress.waiting[0].gated:
            notes.append(
                f"only today's nodes count here; {autoscaler.name} would be asked for more"
            )
        return PlanAnswer(
            kind=subject.kind,
            **subject.key._asdict(),
            replicas=subject.replicas,
            policy=source_of(world, subject.pod),
            queue=progress.queue,
            mutation=progress.mutation,
            placed=dict(progress.placed),
            pending=len(progress.waiting),
            verdict=verdict,
            remedies=tuple(ways_out),
            notes=tuple(notes),
        )
