"""What a Workload within its queue's `min` keeps others from borrowing."""

from collections.abc import Callable, Collection, Iterator, Sequence
from typing import NamedTuple

from moorage.apis.base import Key
from moorage.rules.queues.admitted import AdmittedIndex
from moorage.rules.queues.flavors import Assignment, Choice, NoFit, PodSetRequest, ruling_out
from moorage.rules.queues.quota import FlavorResource, Queue, QuotaCache


class Claim(NamedTuple):
    workload: Key
    quota: set[FlavorResource]


def claimable(
    requests: Sequence[PodSetRequest],
    assign: Callable[[Sequence[PodSetRequest]], Assignment | NoFit],
) -> set[FlavorResource]:
    """Return the quota of every flavor that `assign` could give, as any may be free first."""
    first = assign(requests)
    if isinstance(first, NoFit):
        return set()
    found = set(first.usage.amounts)
    for index, request in enumerate(requests):
        for name, mismatch in request.mismatches.items():
            if mismatch or all(FlavorResource(each, name) in found for each in request.amounts):
                continue
            pinned = ruling_out(request, request.mismatches.keys() - {name})
            outcome = assign((*requests[:index], pinned, *requests[index + 1 :]))
            if isinstance(outcome, Assignment):
                found.update(outcome.usage.amounts)
    return found


def quota_of(requests: Sequence[PodSetRequest], choice: Choice) -> frozenset[FlavorResource]:
    """Return the quota that the requests use with those flavors."""
    return frozenset(
        FlavorResource(resource, flavor.name)
        for request in requests
        for flavor in choice.get(request.pod_set, ())
        if flavor.name in request.mismatches
        for resource in request.amounts
    )


def borrowers(
    wanted: Collection[FlavorResource], owner: Queue, quota: QuotaCache, admitted: AdmittedIndex
) -> Iterator[Key]:
    """Yield the Workloads without which no other queue of the cohort borrows what is wanted.

    They are taken as victims are: the lowest priority first, and then the latest.
    """
    for queue in quota.members(owner.cohort):
        over = {fr: -spare for fr in wanted if (spare := quota.spare(queue, fr)) < 0}
        if queue is owner or not over:
            continue
        latest_first = [*admitted.in_queue(queue.name)][::-1]
        for holder in sorted(latest_first, key=lambda each: each.priority):
            if any(over.get(fr, 0) > 0 for fr in holder.usage.amounts):
                over = {fr: size - holder.usage.amounts.get(fr, 0) for fr, size in over.items()}
                yield holder.key
