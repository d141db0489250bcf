"""Each question that `explain` and `report` answer: what it reads, and which rules it runs."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime

from moorage.apis.apps import DEPLOYMENT, ROLLOUT, STATEFUL_SET
from moorage.apis.base import Json, Key, Kind, Resource, key_of
from moorage.apis.batch import JOB, Job
from moorage.apis.core import EVENT, NAMESPACE, NODE, POD, Pod
from moorage.apis.jobset import JOB_SET
from moorage.apis.kueue import CLUSTER_QUEUE, LOCAL_QUEUE, MANAGED, WORKLOAD, Workload
from moorage.apis.spot import SPOT_WORKLOAD, SpotWorkload
from moorage.apis.spot_policy import SPOT_POLICY, SpotPolicy
from moorage.cluster.client import Client
from moorage.cluster.errors import ApiError
from moorage.cluster.openapi import read_openapi
from moorage.controllers.disruption.selectors import list_selectors
from moorage.errors import MoorageError
from moorage.rules.catalog.stored import HEAD
from moorage.rules.disruption.release import Selectors
from moorage.rules.explain.answers import Explanation, QueueAnswer
from moorage.rules.explain.coverage import coverage_of
from moorage.rules.explain.forecast import Forecast
from moorage.rules.explain.pod import explain_pod, policy_notes
from moorage.rules.explain.preview import ManifestPreview, affected_by
from moorage.rules.explain.queue_overview import QueueOverview, overview
from moorage.rules.explain.queueing import explain_job, explain_queued, explain_workload
from moorage.rules.explain.report import Report, policies_in, report
from moorage.rules.explain.spelling import Schemas
from moorage.rules.explain.subjects import CRON_JOB, FULL_REPLICA_SET, CronJob, Subject, subject_of
from moorage.rules.explain.world import World
from moorage.rules.jobs.pods import job_uid_of
from moorage.rules.owners import maker_of
from moorage.rules.policy.component import Policy
from moorage.rules.policy.exposure import exposure_warnings
from moorage.rules.policy.refs import owner_ref
from moorage.rules.queues.scheduler import QueueScheduler
from moorage.rules.scheduling.fit import NOT_MODELLED
from moorage.rules.spot.no_effect import no_effect_warnings
from moorage.rules.state import ClusterState
from moorage.rules.validation import is_dns_subdomain
from moorage_app.explain.manifests import Manifests
from moorage_app.explain.reading import ClusterSnapshot

_FOR_PLACING = (NODE, POD, SPOT_WORKLOAD)
_FOR_QUEUEING = (WORKLOAD, CLUSTER_QUEUE, LOCAL_QUEUE, NAMESPACE)
_TARGETS: dict[str, Kind[Resource]] = {
    spelling: kind
    for kind, short in (
        (POD, "po"),
        (JOB, "job"),
        (CRON_JOB, "cj"),
        (WORKLOAD, "wl"),
        (DEPLOYMENT, "deploy"),
        (STATEFUL_SET, "sts"),
        (FULL_REPLICA_SET, "rs"),
        (ROLLOUT, "ro"),
    )
    for spelling in (kind.name.lower(), kind.plural, short)
}


def parse_target(text: str) -> tuple[Kind[Resource], str]:
    """Parse NAME or KIND/NAME, with the kind spelled as kubectl takes or prints it."""
    spelling, slash, name = text.rpartition("/")
    kind = _TARGETS.get(spelling.lower().partition(".")[0]) if slash else POD
    if kind is None:
        known = ", ".join(dict.fromkeys(each.name.lower() for each in _TARGETS.values()))
        raise MoorageError(f"cannot explain a {spelling!r}, only: {known}. A namespace goes in -n")
    return kind, name


async def explain_object(client: Client, home: str, kind: Kind[Resource], key: Key) -> Explanation:
    """Explain an object that is in the cluster. `home` is Moorage's own namespace."""
    found = await _get(client, kind, key)
    if isinstance(found, CronJob) and (job := await _unfinished_job(client, found)):
        kind, key, found = JOB, job.key, job
    if isinstance(found, Workload):
        reading = await ClusterSnapshot.of(client, home)
        return Explanation(queue=_queue_answer(reading, found), gaps=tuple(reading.gaps()))
    is_queued_pod = isinstance(found, Pod) and MANAGED in found.labels
    is_job = is_queued_pod or isinstance(found, Job | CronJob)
    reading = await ClusterSnapshot.of(
        client, home, leaving_out=() if is_job else (JOB, JOB_SET, CLUSTER_QUEUE)
    )
    queue = _queue_answer(reading, found) if isinstance(found, Job) else None
    if isinstance(found, Job) and queue:
        queue = queue.model_copy(update={"pod_refusal": await _pod_refusal(client, found)})
    elif isinstance(found, Pod) and (group := reading.queues.view.jobs.get(job_uid_of(found))):
        queue = explain_queued(QueueScheduler.of(reading.queues.view), group, datetime.now(UTC))
    if queue is None:
        reading.snapshot.require(*_FOR_PLACING)
    world = reading.world()
    pod = found if isinstance(found, Pod) else await _pod_of(client, world, kind, key)
    gaps = tuple(reading.gaps())
    # A user who may not list nodes still gets the Job's place in its queue.
    if pod is not None and reading.snapshot.nodes.list_watch not in reading.snapshot.forbidden:
        answer = explain_pod(world, pod)
        return Explanation(queue=queue, pod=answer, gaps=gaps, not_modelled=NOT_MODELLED)
    if queue is not None:
        return Explanation(queue=queue, gaps=gaps)
    # It has no pod: it is a CronJob between runs, or perhaps the webhook refuses its pods.
    plans = ManifestPreview(world, [subject_of(kind.name, found)]).answers()
    return Explanation(plans=tuple(plans), gaps=gaps, not_modelled=NOT_MODELLED)


async def explain_manifests(
    client: Client, home: str, manifests: Manifests, only: str = ""
) -> Explanation:
    """Preview the manifests. `only` limits a SpotPolicy's preview to one namespace."""
    world, gaps = await _with_manifests(client, home, manifests)
    coverage = None
    if sources := _spot_sources(world.state, manifests):
        policies = _policies_from(sources, world.state, only)
        forecast = Forecast(world, policies, await _selectors(client, policies))
        coverage = tuple(coverage_of(each, world.state, forecast, only) for each in sources)
        gaps += tuple(forecast.caveats())
    plan = ManifestPreview(world, _subjects(world, manifests), list(manifests.workloads.values()))
    plans = tuple(plan.answers())
    return Explanation(plans=plans, coverage=coverage, gaps=gaps, not_modelled=NOT_MODELLED)


async def describe_queues(client: Client, home: str, most_waiting: int) -> QueueOverview:
    reading = await ClusterSnapshot.of(client, home)
    _require_queues(reading)
    answer = overview(QueueScheduler.of(reading.queues.view), most_waiting)
    return answer.model_copy(update={"gaps": tuple(reading.gaps())})


async def report_on(
    client: Client, home: str, only: str, manifests: Manifests | None, *, forecasts: bool = True
) -> Report:
    """Report costs now, or as if the manifests were applied. An empty `only` is all namespaces."""
    if manifests is None:
        unused = (JOB, JOB_SET, WORKLOAD, CLUSTER_QUEUE, LOCAL_QUEUE)
        reading = await ClusterSnapshot.of(client, home, leaving_out=unused)
        reading.snapshot.require(*_FOR_PLACING)
        return await _report(client, reading.world(), only, tuple(reading.gaps()), forecasts)
    world, gaps = await _with_manifests(client, home, manifests)
    today = report(world.state, only).total
    subjects = _subjects(world, manifests)
    gaps += tuple(note for each in subjects for note in policy_notes(world, each.pod))
    new = [each for each in subjects if _is_rolled_out(each, world, manifests)]
    gaps += tuple(ManifestPreview(world, new, list(manifests.workloads.values())).refusals())
    sources = _spot_sources(world.state, manifests)
    enforced = [each for each in _policies_from(sources, world.state, only) if each.moves_pods]
    moved = Forecast(world, enforced, await _selectors(client, enforced), restarts=False)
    gaps += tuple(moved.caveats())
    costs = await _report(client, moved.applied_to(world), only, gaps, forecasts)
    return costs.model_copy(update={"today": today})


async def _report(
    client: Client, world: World, only: str, gaps: tuple[str, ...], forecasts: bool
) -> Report:
    policies, forecast = policies_in(world.state, only), None
    if forecasts:
        forecast = Forecast(world, policies, await _selectors(client, policies))
        gaps = tuple(dict.fromkeys((*gaps, *forecast.caveats())))
    return report(world.state, only, forecast).model_copy(update={"gaps": gaps})


async def _selectors(client: Client, policies: list[Policy]) -> Selectors | None:
    """Return None if the user may not list Services or budgets."""
    try:
        return await list_selectors(client) if policies else {}
    except ApiError as error:
        if error.status != 403:
            raise
        return None


def _is_rolled_out(subject: Subject, world: World, manifests: Manifests) -> bool:
    """Return whether all of its pods count as new. A spot policy alone moves them by repair."""
    if subject.identity in manifests.subjects:
        return True
    mutation = world.admit(subject.pod)[1]
    if mutation.refusal or mutation.sources.keys() - {"spot"}:
        return True
    ref = owner_ref(subject.key.namespace, subject.kind, subject.key.name)
    return bool(mutation.sources) and ref not in world.state.pods.by_ref


def _spot_sources(state: ClusterState, manifests: Manifests) -> list[SpotWorkload | SpotPolicy]:
    """Return the SpotPolicies and SpotWorkloads of the files."""
    known = state.policies
    return [
        known.spot_policies.sources[key.name] if kind == SPOT_POLICY.name else known.workloads[key]
        for kind, key in manifests.objects
        if kind in (SPOT_POLICY.name, SPOT_WORKLOAD.name)
    ]


def _policies_from(
    sources: list[SpotWorkload | SpotPolicy], state: ClusterState, only: str
) -> list[Policy]:
    keys = {each.key for each in sources}
    own = (each for each in policies_in(state) if each.origin.key in keys)
    return [each for each in own if not each.owner or only in ("", each.ref.namespace)]


async def _get(client: Client, kind: Kind[Resource], key: Key) -> Resource:
    if raw := await client.get(kind, key):
        return kind.model.model_validate(raw)
    hint = await _hint(client, kind, key) if is_dns_subdomain(key.name) else ""
    raise MoorageError(f"no {kind.name} {key.name!r} in the namespace {key.namespace}{hint}")


async def _hint(client: Client, kind: Kind[Resource], key: Key) -> str:
    """Suggest an object of that name that has another kind or is in another namespace."""
    for other in dict.fromkeys(_TARGETS.values()):
        with suppress(ApiError):
            if other is not kind and await client.get(other, key):
                return f"; try {other.name.lower()}/{key.name}"
    with suppress(ApiError):
        if elsewhere := await client.list(kind, fields=f"metadata.name={key.name}"):
            return f"; try -n {key_of(elsewhere[0]).namespace}"
    return ""


def _queue_answer(reading: ClusterSnapshot, queued: Job | Workload) -> QueueAnswer:
    if isinstance(queued, Workload) or queued.queue_name:
        _require_queues(reading)
    scheduler = QueueScheduler.of(reading.queues.view)
    if isinstance(queued, Job):
        return explain_job(scheduler, queued, datetime.now(UTC))
    return explain_workload(scheduler, scheduler.view.workloads.get(queued.key, queued))


def _require_queues(reading: ClusterSnapshot) -> None:
    reading.snapshot.require(*_FOR_QUEUEING)
    if not reading.queues.workloads.running:
        raise MoorageError("Moorage's queues are not installed here; see `moorage doctor`")


async def _pod_refusal(client: Client, job: Job) -> str | None:
    """Return the last FailedCreate event's message, if the Job lacks pods."""
    if job.spec.suspend or job.outcome or job.status.active >= job.pod_count - job.reclaimable_pods:
        return None
    with suppress(ApiError):
        fields = f"involvedObject.uid={job.uid},reason=FailedCreate"
        events = await client.list(EVENT, job.namespace, fields=fields)
        if last := max(events, key=lambda each: each.get("lastTimestamp") or "", default=None):
            return str(last.get("message", "")).removeprefix("Error creating: ")
    return None


async def _unfinished_job(client: Client, cron_job: CronJob) -> Job | None:
    """Return the oldest of the CronJob's Jobs that has not ended, as it may hold up the others."""
    jobs = map(Job.model_validate, await client.list(JOB, cron_job.namespace))
    own = (
        job
        for job in jobs
        if job.outcome is None and (owner := job.metadata.controller) and owner.uid == cron_job.uid
    )
    return min(own, key=lambda job: (job.metadata.creation_timestamp, job.name), default=None)


async def _pod_of(client: Client, world: World, kind: Kind[Resource], key: Key) -> Pod | None:
    """Return one of the object's pods: an unbound one if there is any, else the oldest."""
    own = [
        pod
        for pod in world.state.pods
        if pod.active and pod.namespace == key.namespace
        if maker_of(pod) == (kind.name, key) or (pod.owner or ())[:2] == (kind.name, key.name)
    ]
    first = min(own, key=lambda pod: (bool(pod.node_name), pod.created, pod.name), default=None)
    raw = await client.get(POD, first.key) if first else None
    return Pod.model_validate(raw) if raw else None


async def _with_manifests(
    client: Client, home: str, manifests: Manifests
) -> tuple[World, tuple[str, ...]]:
    reading = await ClusterSnapshot.of(client, home, as_if_installed=True)
    reading.snapshot.require(*_FOR_PLACING)
    state = reading.syncer.state
    stored = state.policies.with_workload(*state.policies.workloads.values())
    left = reading.lay_over(manifests)
    warnings = await _warnings(client, manifests)
    for source in _spot_sources(reading.syncer.state, manifests):
        found = no_effect_warnings(source, reading.syncer.state)
        warnings += (f"{type(source).__name__} {source.name}: {each}" for each in found)
    warnings += exposure_warnings(stored, state.policies, state)
    return reading.world(), (*reading.gaps(), *warnings, *_unused(manifests, left, home))


async def _warnings(client: Client, manifests: Manifests) -> list[str]:
    try:
        documents = await read_openapi(client, manifests.api_versions)
    except ApiError as error:
        unread = Schemas({each.body["apiVersion"]: None for each in manifests.documents})
        return [f"the spelling of fields is not checked: {error}", *manifests.warnings(unread)]
    return list(manifests.warnings(Schemas(documents)))


def _unused(manifests: Manifests, left: list[Json], home: str) -> Iterator[str]:
    unused = manifests.unused + Counter(
        f"{each['apiVersion']} {each['kind']}"
        for each in left
        if (each["kind"], key_of(each)) not in manifests.subjects
    )
    if unused:
        yield f"left out: {', '.join(f'{count} {kind}' for kind, count in sorted(unused.items()))}"
    if any(key_of(each).name == HEAD for each in left):
        yield f"the catalog in the file is left out, as it is not in the namespace {home}"


def _subjects(world: World, manifests: Manifests) -> list[Subject]:
    """Return the file's objects that make pods, and the stored ones that its policies cover."""
    covered = affected_by(world, manifests.objects.keys())
    others = (each for each in covered if each.identity not in manifests.subjects)
    return [*manifests.subjects.values(), *others]
