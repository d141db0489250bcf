"""Explains why a Job or a Workload is admitted or waiting, and predicts that for new ones."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from functools import partial

from moorage.apis.base import find_condition
from moorage.apis.batch import Job
from moorage.apis.kueue import EVICTED, QUEUE_NAME, Workload
from moorage.apis.quantity import format_quantity
from moorage.rules.explain.answers import Lack, QueueAnswer, QuotaHolder
from moorage.rules.jobs.batch import BatchJob
from moorage.rules.jobs.framework import GenericJob, decide, workload_for
from moorage.rules.queues.flavors import NoFit
from moorage.rules.queues.quota import FlavorResource
from moorage.rules.queues.reasons import INADMISSIBLE
from moorage.rules.queues.reports import describe_admission, why_no_fit, why_waiting
from moorage.rules.queues.scheduler import QueueScheduler
from moorage.rules.queues.view import QueueView


def explain_job(scheduler: QueueScheduler, job: Job, now: datetime) -> QueueAnswer:
    answer = partial(QueueAnswer, **job.key._asdict(), local_queue=job.queue_name or None)
    if not job.queue_name:
        return answer(state="NotQueued", message=f"it has no label or annotation {QUEUE_NAME}")
    if job.outcome:
        return answer(state="Finished", message=f"it is {job.outcome.type}, and uses no quota")
    return explain_queued(scheduler, scheduler.view.parent_of(job) or BatchJob(job), now)


def explain_queued(scheduler: QueueScheduler, job: GenericJob, now: datetime) -> QueueAnswer:
    if workload := scheduler.view.workload_of(job):
        return explain_workload(scheduler, workload)
    why = decide(job, None, now, name_taken=scheduler.view.is_name_taken(job)).why
    return QueueAnswer(
        **job.subject.key._asdict(),
        local_queue=job.queue_name,
        state="NotQueued",
        message=why or "it has no Workload yet; if none appears, run `moorage doctor`",
    )


def explain_workload(scheduler: QueueScheduler, workload: Workload) -> QueueAnswer:
    key, admission = workload.key, workload.spec.admission
    answer = partial(QueueAnswer, **key._asdict(), local_queue=workload.spec.queue_name or None)
    pending = scheduler.backlog.by_key.get(key)
    if admission is not None and not workload.finished:
        message, cause = (
            describe_admission(admission),
            find_condition(workload.status.conditions, EVICTED),
        )
        if workload.evicted and cause:
            message += f"; it is being evicted, as {cause.message}"
        return answer(state="Admitted", cluster_queue=admission.cluster_queue, message=message)
    if pending is None:
        return answer(state="Finished", message="it has finished or is being deleted")
    why, no_fit = why_waiting(scheduler, key), why_no_fit(scheduler, key)
    order = [entry.key for entry in scheduler.backlog.queues[pending.cluster_queue]]
    fits = "it fits now; if it is not admitted soon, run `moorage doctor`"
    return answer(
        state="Inadmissible" if why and why.reason == INADMISSIBLE else "Pending",
        message=why.message if why else fits,
        cluster_queue=pending.cluster_queue or None,
        place=order.index(key) + 1 if key in order else None,
        line_length=len(order) if key in order else None,
        lacks=tuple(_lacks(no_fit)) if no_fit else (),
        holders=tuple(_holders(scheduler, pending.cluster_queue, no_fit)) if no_fit else (),
    )


def workload_of(job: Job) -> Workload:
    """Return the Workload that the controller would create for this Job."""
    raw = job.model_dump(mode="json", exclude_unset=True)
    return Workload.model_validate(workload_for(BatchJob(job), raw))


def submit(view: QueueView, arrivals: Sequence[Workload], of: Sequence[Job] = ()) -> QueueScheduler:
    """Return a scheduler that has queued these Workloads in order and admitted all that fit.

    `of` has the Jobs that some of them are for.
    """
    added = {each.key: each for each in arrivals}
    workloads = {key: each for key, each in view.workloads.items() if key not in added} | added
    jobs = {uid: job for uid, job in view.jobs.items() if job.workload_key not in added}
    jobs |= {each.uid: BatchJob(each) for each in of}
    scheduler = QueueScheduler.of(replace(view, workloads=workloads, jobs=jobs))
    while scheduler.cohorts_to_try:
        if assumed := scheduler.reserve(next(iter(scheduler.cohorts_to_try))):
            spec = assumed.workload.spec.model_copy(update={"admission": assumed.admission})
            workloads[assumed.workload.key] = assumed.workload.model_copy(update={"spec": spec})
            # The Workload's own admission now counts its usage.
            scheduler.forget(assumed)
        scheduler.sync()
    return scheduler


def _holders(scheduler: QueueScheduler, name: str, no_fit: NoFit) -> Iterator[QuotaHolder]:
    """Yield those of the queue's own Workloads, and of borrowers', that use what is short."""
    quota, own = scheduler.quota, scheduler.quota.queues[name]
    short = [FlavorResource(s.resource, r.flavor) for r in no_fit.refusals for s in r.shortfalls]
    found = [
        (holder, uses)
        for queue in quota.members(own.cohort)
        for holder in scheduler.admitted.in_queue(queue.name)
        if (
            uses := {
                fr: holder.usage.amounts[fr]
                for fr in short
                if fr in holder.usage.amounts and (queue is own or quota.spare(queue, fr) < 0)
            }
        )
    ]
    for holder, uses in sorted(found, key=lambda each: (-max(each[1].values()), each[0].key)):
        yield QuotaHolder(
            **holder.key._asdict(),
            cluster_queue=holder.usage.queue,
            priority=holder.priority,
            uses={f"{r} on {flavor}": format_quantity(size) for (r, flavor), size in uses.items()},
        )


def _lacks(no_fit: NoFit) -> Iterator[Lack]:
    lack = partial(Lack, pod_set=no_fit.pod_set)
    for resource in no_fit.unlisted:
        yield lack(resource=resource, obstacle="the queue has no quota for it")
    for flavor, reason, shortfalls in no_fit.refusals:
        if reason:
            yield lack(flavor=flavor, obstacle=reason)
        for resource, asked, free, ceiling in shortfalls:
            amounts = {"asked": asked, "free": free, "short": asked - free, "ceiling": ceiling}
            formatted = {name: format_quantity(amount) for name, amount in amounts.items()}
            yield lack(flavor=flavor, resource=resource, **formatted)
