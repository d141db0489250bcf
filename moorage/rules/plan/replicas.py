"""The pods that a fleet has to run, as the webhook would leave them, and those of every node."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime

from moorage.apis import labels as label
from moorage.apis.apps import Replicated
from moorage.apis.base import Key, ObjectMeta, OwnerReference
from moorage.apis.core import Pod, ResourceRequirements
from moorage.apis.selectors import NodeAffinity
from moorage.errors import MoorageError
from moorage.rules.explain.preview import MOST_REPLICAS
from moorage.rules.explain.subjects import Subject, subject_of
from moorage.rules.explain.world import World, with_spec
from moorage.rules.owners import belongs_to_node, maker_of
from moorage.rules.pod_summary import PodSummary, summarize
from moorage.rules.policy.component import Policy
from moorage.rules.policy.resolution import resolve_policy
from moorage.rules.policy.selection import has_capacity_key
from moorage.rules.requests import pod_requests, raise_to
from moorage.rules.scheduling.matching import selected_keys
from moorage.rules.scheduling.volumes import claims_of_replica

_NEVER = datetime.max.replace(tzinfo=UTC)


@dataclass(frozen=True, eq=False)
class Replicas:
    """Unbound pods of one owner that differ at most in their volume claims."""

    kind: str
    key: Key
    pods: Sequence[PodSummary]
    policy: Policy | None
    # Why the webhook would refuse them. They are then planned as they are.
    refusal: str | None = None

    @property
    def sample(self) -> PodSummary:
        return self.pods[0]

    def __str__(self) -> str:
        return f"{self.kind} {self.key}"


def replicas_in(
    world: World, running: Sequence[PodSummary], stated: Iterable[Subject]
) -> list[Replicas]:
    """Return the pods of the controllers, the other running pods, and those that files state.

    Where pods run, their largest requests count, as they include what other webhooks injected.
    """
    by_maker: dict[tuple[str, Key], list[PodSummary]] = defaultdict(list)
    for pod in sorted(running, key=lambda each: each.key):
        if pod.active and not belongs_to_node(pod):
            by_maker[maker_of(pod)].append(pod)
    owners = {(pod.owner.kind, Key(pod.namespace, pod.owner.name)) for pod in running if pod.owner}
    subjects = {each.identity: each for each in stated if each.identity not in {*by_maker, *owners}}
    for kind, controllers in world.state.controllers.items():
        for key in controllers:
            # A Rollout with a workloadRef has no template of its own.
            if (subject := subject_of(kind, controllers[key])).pod.spec.containers:
                subjects[kind, key] = _as_it_runs(subject, by_maker.pop((kind, key), []))
    others = [pods for own in by_maker.values() for pods in _alike(own)]
    if sum(each.replicas for each in subjects.values()) + sum(map(len, others)) > MOST_REPLICAS:
        raise MoorageError(f"cannot plan for more than {MOST_REPLICAS:,} replicas")
    found = [_of_subject(world, each) for each in subjects.values() if each.replicas > 0]
    found += (_of_pods(world, pods) for pods in others)
    return sorted(found, key=lambda each: (each.key, each.kind))


def daemons_in(
    world: World, running: Sequence[PodSummary], sets: Iterable[Replicated]
) -> list[PodSummary]:
    """Return one pod of each DaemonSet, and of each static pod that most nodes have."""
    found: dict[Key, PodSummary] = {}
    static = Counter[Key]()
    for pod in sorted(filter(belongs_to_node, running), key=lambda each: each.key):
        if pod.owner and label.MIRROR_POD not in pod.annotations:
            found[Key(pod.namespace, pod.owner.name)] = pod
            continue
        static[key := Key(pod.namespace, pod.name.removesuffix(f"-{pod.node_name}"))] += 1
        if static[key] * 2 > len(world.state.nodes):
            found[key] = pod
    for each in sets:
        template = world.defaulted(subject_of("DaemonSet", each).pod)
        stated = summarize(template)
        # A summary leaves out a daemon's node affinity, which in a running one names its node.
        spec = stated.spec.model_copy(update={"affinity": template.spec.affinity})
        found[each.key] = replace(stated, spec=spec, requests=found.get(each.key, stated).requests)
    return [replace(pod, key=key) for key, pod in sorted(found.items())]


def _as_it_runs(subject: Subject, pods: Sequence[PodSummary]) -> Subject:
    if not pods:
        return subject
    newest, spec = max(pods, key=lambda pod: pod.created), subject.pod.spec
    # Moorage's webhook will add its own selectors again, under the policies that are planned for.
    selector = {} if label.PLACEMENT in newest.annotations else newest.spec.node_selector
    # The pods that are still to come will have the template's requests.
    requests = pod_requests(spec) if len(pods) < subject.replicas else {}
    for each in pods:
        raise_to(requests, each.requests)
    pod = with_spec(
        subject.pod,
        resources=ResourceRequirements(requests=requests),
        overhead={},
        runtime_class_name=None,
        node_selector=spec.node_selector | selector,
        tolerations=(*spec.tolerations, *newest.spec.tolerations),
    )
    return replace(subject, pod=pod)


def _alike(pods: Sequence[PodSummary]) -> Iterator[list[PodSummary]]:
    by_rules: dict[object, list[PodSummary]] = defaultdict(list)
    for pod in pods:
        # The slots of one owner's pods differ, and are left out of the plan.
        rules = tuple(pod.requests.items()) if label.SLOT in pod.annotations else id(pod.spec)
        by_rules[pod.owner, rules, pod.host_ports].append(pod)
    yield from by_rules.values()


def _of_subject(world: World, subject: Subject) -> Replicas:
    sample, refusal = _admitted(world, world.defaulted(subject.pod))
    pods = []
    for number in range(subject.replicas):
        own = subject.stateful_set and claims_of_replica(subject.stateful_set, number)
        name, claims = f"{sample.uid}#{number}", (*sample.claims, *(own or ()))
        pods.append(replace(sample, key=Key(sample.namespace, name), uid=name, claims=claims))
    policy = resolve_policy(sample, world.state).enforced
    return Replicas(subject.kind, subject.key, pods, policy, refusal)


def _of_pods(world: World, running: Sequence[PodSummary]) -> Replicas:
    first = running[0]
    owners = [OwnerReference(**first.owner._asdict(), controller=True)] if first.owner else []
    metadata = ObjectMeta(
        **first.key._asdict(), labels=dict(first.labels), owner_references=tuple(owners)
    )
    pod = with_spec(Pod(metadata=metadata, spec=first.spec), scheduler_name=first.scheduler_name)
    if label.SLOT in first.annotations:
        affinity = pod.spec.affinity.model_copy(update={"node_affinity": NodeAffinity()})
        pod = with_spec(pod, affinity=affinity)
    sample, refusal = _admitted(world, pod)
    pods = [
        replace(
            sample, key=each.key, uid=str(each.key), claims=each.claims, host_ports=each.host_ports
        )
        for each in running
    ]
    return Replicas(*maker_of(first), pods, resolve_policy(sample, world.state).enforced, refusal)


def _admitted(world: World, pod: Pod) -> tuple[PodSummary, str | None]:
    # Whichever flavor a queue would give the pod, it needs a node.
    labels = {key: value for key, value in pod.labels.items() if key != label.WORKLOAD}
    pod = pod.model_copy(update={"metadata": pod.metadata.model_copy(update={"labels": labels})})
    admitted, mutation = world.admit(with_spec(pod, node_name="", scheduling_gates=()))
    if has_capacity_key(selected_keys(admitted.spec), world.state):
        tolerations = (*admitted.spec.tolerations, *world.state.tolerations)
        admitted = with_spec(admitted, tolerations=tolerations)
    return replace(summarize(admitted), created=_NEVER), mutation.refusal
