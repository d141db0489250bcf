"""Assigns flavors to a Workload's pod sets: the first that matches the pods and has quota left."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from decimal import Decimal
from functools import partial
from itertools import groupby
from types import MappingProxyType
from typing import NamedTuple

from moorage.apis.core import PodSpec
from moorage.apis.kueue import Admission, PodSetFlavors, Workload
from moorage.apis.labels import FLAVOR
from moorage.apis.quantity import ZERO, format_quantity
from moorage.rules.queues.demand import PodDefaults, times
from moorage.rules.queues.quota import Flavor, FlavorResource, Queue, QuotaCache, WorkloadUsage
from moorage.rules.requests import Requests, pod_requests
from moorage.rules.scheduling.matching import required_terms, requirement_holds, untolerated

# How much of a flavor's resource a Workload may take.
Free = Callable[[FlavorResource], Decimal]
# Flavors by pod set.
Choice = Mapping[str, Sequence[Flavor]]
# Returns why the nodes cannot hold those pod sets on those flavors, or None if they can.
NodeCheck = Callable[[Choice], str | None]

# Sixteen resources with sixteen flavors each have too many combinations to try them all.
_MOST_TRIES, _MOST_REASONS = 1000, 16


class PodSetRequest(NamedTuple):
    """What one pod set requests from one resource group."""

    pod_set: str
    amounts: Requests
    # The group's flavors in order. Empty if the ClusterQueue does not list these resources.
    flavors: tuple[Flavor, ...]
    # Why the pods cannot run on a flavor whatever its quota, by the flavor's name.
    mismatches: Mapping[str, str | None]


class Assignment(NamedTuple):
    usage: WorkloadUsage
    # The flavor's name, by pod set and then by resource.
    flavors: Mapping[str, Mapping[str, str]]
    borrows: bool
    choice: Choice = MappingProxyType({})


class Shortfall(NamedTuple):
    resource: str
    asked: Decimal
    free: Decimal
    # What would be free if nothing were admitted.
    ceiling: Decimal

    def __str__(self) -> str:
        asked, free, ceiling, short = map(format_quantity, (*self[1:], self.asked - self.free))
        never = f", at most {ceiling} with nothing running: request less or raise the quota"
        remedy = never if self.asked > self.ceiling else " until other Workloads finish"
        return f"{self.resource} is short by {short} ({asked} requested, {free} available{remedy})"


class FlavorMismatch(NamedTuple):
    """Why a flavor was rejected: the `reason` that the pods cannot use it, or too little quota."""

    flavor: str
    reason: str | None = None
    shortfalls: tuple[Shortfall, ...] = ()

    def __str__(self) -> str:
        return f"flavor {self.flavor}: {self.reason or ', '.join(map(str, self.shortfalls))}"


class NoFit(NamedTuple):
    """The first pod set that got no flavor, and why."""

    pod_set: str
    # Resources that the ClusterQueue does not list.
    unlisted: tuple[str, ...]
    refusals: tuple[FlavorMismatch, ...]

    def __str__(self) -> str:
        unlisted = [f"the queue has no quota for {r} (see spec.resources)" for r in self.unlisted]
        return f"pod set {self.pod_set}: {'; '.join([*unlisted, *map(str, self.refusals)])}"


class PodShape(NamedTuple):
    """One pod of a pod set as it will be created: its requests, selectors and tolerations."""

    requests: Requests
    spec: PodSpec


def stated_shapes(workload: Workload, defaults: PodDefaults) -> dict[str, PodShape]:
    """Return each pod set's pod with the API server's defaults, and no webhook's edits."""
    return {
        each.name: PodShape(
            defaults.requests(each.spec, workload.namespace), defaults.with_runtime_class(each.spec)
        )
        for each in workload.spec.pod_sets
    }


def requests_of(
    workload: Workload,
    queue: Queue,
    defaults: PodDefaults,
    named: Flavor | None = None,
    shapes: Mapping[str, PodShape] | None = None,
) -> Iterator[PodSetRequest]:
    """Split each pod set's requests by resource group. Usage plays no part, so they can be kept.

    `named` is the flavor that the pods ask for by label. Flavors that have failed come last.
    """
    shapes = shapes or stated_shapes(workload, defaults)
    failed = workload.status.requeue_state.flavors if workload.status.requeue_state else ()
    for pod_set in workload.spec.pod_sets:
        (each_pod, spec), count = shapes[pod_set.name], workload.pods_needed(pod_set)
        asked = times(each_pod, count) if count else {}
        for resources, flavors in queue.groups:
            if amounts := {name: asked.pop(name) for name in resources if name in asked}:
                mismatches = {
                    f.name: _excluded(f, flavors, named) or _mismatch(spec, f) for f in flavors
                }
                yield PodSetRequest(pod_set.name, amounts, last(failed, flavors), mismatches)
        if asked:
            yield PodSetRequest(pod_set.name, dict(sorted(asked.items())), (), {})


def last(names: Sequence[str], flavors: tuple[Flavor, ...]) -> tuple[Flavor, ...]:
    """Return the flavors with those of these names at the end, in the order of the names."""
    if not names:
        return flavors
    return tuple(sorted(flavors, key=lambda f: names.index(f.name) if f.name in names else -1))


def ruling_out(request: PodSetRequest, names: Iterable[str]) -> PodSetRequest:
    """Return the request with those flavors closed to it, to find what else it could get."""
    return request._replace(mismatches={**request.mismatches, **dict.fromkeys(names, "ruled out")})


def flavor_given(request: PodSetRequest, assignment: Assignment) -> str:
    return assignment.flavors[request.pod_set][next(iter(request.amounts))]


def assign(
    requests: Sequence[PodSetRequest],
    queue: Queue,
    quota: QuotaCache,
    free: Free | None = None,
    nodes: NodeCheck | None = None,
) -> Assignment | NoFit:
    """Give each pod set in turn the first combination of flavors that agree and have room.

    `free` is what the Workload may take, by default all that is available to its queue.
    """
    available = free or partial(quota.available, queue)
    taken: dict[FlavorResource, Decimal] = {}
    flavors: dict[str, dict[str, str]] = {}
    choice: dict[str, Sequence[Flavor]] = {}

    def refusal(request: PodSetRequest, flavor: Flavor) -> FlavorMismatch | None:
        if reason := request.mismatches[flavor.name]:
            return FlavorMismatch(flavor.name, reason)
        short: tuple[Shortfall, ...] = ()
        for resource, asked in request.amounts.items():
            fr = FlavorResource(resource, flavor.name)
            earlier = taken.get(fr, ZERO)
            if asked > (left := available(fr) - earlier):
                ceiling = quota.ceiling(queue, fr) - earlier
                short += (Shortfall(resource, asked, max(left, ZERO), ceiling),)
        return FlavorMismatch(flavor.name, None, short) if short else None

    for pod_set, grouped in groupby(requests, key=lambda request: request.pod_set):
        own = list(grouped)
        refusals = [[refusal(request, f) for f in request.flavors] for request in own]
        options = [
            [flavor for flavor, why in zip(request.flavors, refused, strict=True) if not why]
            for request, refused in zip(own, refusals, strict=True)
        ]
        if not all(options):
            unlisted = tuple(name for each in own if not each.flavors for name in each.amounts)
            unmet = (why for refused in refusals if all(refused) for why in refused if why)
            return NoFit(pod_set, unlisted, tuple(unmet))
        rejected: list[FlavorMismatch] = []
        for given in _agreeing(options, rejected):
            choice[pod_set] = given
            if not (why := nodes and nodes(choice)):
                break
            rejected.append(FlavorMismatch(" with ".join(each.name for each in given), why))
        else:
            unmet = (why for refused in refusals for why in refused if why)
            return NoFit(pod_set, (), (*unmet, *list(dict.fromkeys(rejected))[:_MOST_REASONS]))
        for request, flavor in zip(own, given, strict=True):
            for resource, amount in request.amounts.items():
                fr = FlavorResource(resource, flavor.name)
                taken[fr] = taken.get(fr, ZERO) + amount
                flavors.setdefault(pod_set, {})[resource] = flavor.name
    borrows = any(amount > quota.spare(queue, fr) for fr, amount in taken.items())
    return Assignment(WorkloadUsage(queue.name, taken), flavors, borrows, choice)


def admission_of(
    workload: Workload,
    assignment: Assignment,
    defaults: PodDefaults,
    shapes: Mapping[str, PodShape] | None = None,
) -> Admission:
    """Return the `spec.admission` to write. It has `podRequests` only if those were raised."""
    entries, shapes = [], shapes or stated_shapes(workload, defaults)
    for pod_set in workload.spec.pod_sets:
        counted = dict(shapes[pod_set.name].requests)
        recorded = None if counted == pod_requests(pod_set.spec) else counted
        flavors = dict(assignment.flavors.get(pod_set.name, {}))
        entries.append(PodSetFlavors(name=pod_set.name, flavors=flavors, pod_requests=recorded))
    return Admission(cluster_queue=assignment.usage.queue, pod_set_flavors=tuple(entries))


def _agreeing(
    options: Sequence[Sequence[Flavor]],
    rejected: list[FlavorMismatch],
    given: tuple[Flavor, ...] = (),
) -> Iterator[tuple[Flavor, ...]]:
    """Yield each way to take one flavor of every list, in order. Conflicts go to `rejected`."""
    if len(given) == len(options):
        yield given
        return
    for flavor in options[len(given)]:
        if len(rejected) >= _MOST_TRIES:
            return
        if why := _conflict(flavor, given):
            rejected.append(FlavorMismatch(flavor.name, why))
        else:
            yield from _agreeing(options, rejected, (*given, flavor))


def _excluded(flavor: Flavor, group: Sequence[Flavor], named: Flavor | None) -> str | None:
    """Return why pods that ask for `named` cannot have this flavor of a resource group."""
    if named is None or named.name == flavor.name:
        return None
    if any(each.name == named.name for each in group):
        return f"the label {FLAVOR} asks for flavor {named.name}"
    return _conflict(flavor, [named])


def _mismatch(spec: PodSpec, flavor: Flavor) -> str | None:
    """Return why the pod cannot run on the flavor. kube-scheduler checks the keys that it lacks."""
    if taints := untolerated(flavor.taints, spec.tolerations):
        return f"its taint {', '.join(map(str, taints))} is not tolerated"
    for key, value in spec.node_selector.items():
        if (own := flavor.labels.get(key, value)) != value:
            return f"it has {key}={own}, but the pod's node selector requires {key}={value}"
    keys = flavor.labels
    terms = ([r for r in each.match_expressions if r.key in keys] for each in required_terms(spec))
    unmet = [[r for r in each if not requirement_holds(r, flavor.labels)] for each in terms]
    if unmet and all(unmet):
        wanted = " or ".join(" and ".join(map(str, each)) for each in unmet)
        return f"its labels do not match the pod's required node affinity {wanted}"
    return None


def _conflict(flavor: Flavor, given: Sequence[Flavor]) -> str | None:
    """Return why no node can have both this flavor and those that the pod set already has."""
    for other in given:
        for key, value in flavor.labels.items():
            if other.labels.get(key, value) != value:
                theirs = f"{key}={other.labels[key]} of flavor {other.name}"
                return f"its label {key}={value} conflicts with {theirs}, which the pods also need"
    return None
