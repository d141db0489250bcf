"""What a reader of a plan has to know before acting on it."""

import re
from collections.abc import Iterator, Sequence

from moorage.rules.plan.answer import PlannedEntry
from moorage.rules.plan.demands import Demands
from moorage.rules.plan.machines import GPU, is_group_label
from moorage.rules.plan.offerings import SPOT_TAINT, Offerings
from moorage.rules.pod_summary import PodSummary
from moorage.rules.scheduling.matching import required_terms, untolerated
from moorage.rules.spot.signals import SPOT
from moorage.rules.wording import count, some_of

NOT_MODELLED = (
    "whether spot capacity is to be had, discounts and commitments, the price of disks, traffic "
    "and the control plane, changes in replicas, room for rollouts, preferred affinity and spread, "
    "Windows, ephemeral storage, unbound volumes, limits on attached volumes and resource claims"
)
_BURSTABLE = re.compile(
    r"t\d[a-z]*\..*|(e2|f1|g1)-(micro|small|medium)|standard_b\d.*", re.IGNORECASE
)


def notes_on(
    demands: Demands,
    daemons: Sequence[PodSummary],
    fleet: Sequence[PlannedEntry],
    offerings: Offerings,
) -> Iterator[str]:
    owners = [each.replicas for each in demands]
    uncovered = [each for each in demands if not each.policy]
    selecting_spot = [each for each in uncovered if (each.allowed & offerings.spot).any()]
    for each in owners:
        if each.refusal:
            yield f"{each} is planned as it is, as the webhook would refuse it: {each.refusal}"
    if not any(each.policy for each in owners):
        yield "no policy covers a pod, so all stay on demand; try --frequency 2 --min-on-demand 25%"
    elif others := [each.replicas for each in uncovered if each not in selecting_spot]:
        pods = count(sum(len(each.pods) for each in others), "pod")
        yield f"on demand for want of a policy: {pods} of {some_of(list(map(str, others)))}"
    if unsized := [str(e) for e in owners if not {"cpu", "memory"} <= e.sample.requests.keys()]:
        yield f"these request no cpu or no memory, and will need some: {some_of(unsized)}"
    if jobs := [str(each) for each in owners if each.kind in ("Job", "CronJob")]:
        yield f"jobs count as if they ran all the time: {some_of(jobs)}"
    if demands.is_narrowed:
        yield "affinity, spread or volumes were met in one fixed way; the bound allows any way"
    yield from _on_types(fleet, offerings)
    if with_gpus := [str(each) for each in owners if GPU in each.sample.requests]:
        yield f"any model of GPU counts, unless the pod selects one: {some_of(with_gpus)}"
    if picky := [str(p.key) for p in daemons if _selects_group(p)]:
        yield f"these DaemonSets select node groups, so check where they will run: {some_of(picky)}"
    if any(each.capacity_type == SPOT for each in fleet):
        shut_out = [
            f"DaemonSet {p.key}" for p in daemons if untolerated([SPOT_TAINT], p.spec.tolerations)
        ]
        shut_out += (str(each.replicas) for each in selecting_spot)
        if shut_out:
            yield f"tolerate the spot nodes' taint {SPOT_TAINT} in {some_of(shut_out)}"


def _selects_group(daemon: PodSummary) -> bool:
    """Return whether it asks for a label of a node group. Most only keep off some nodes."""
    wanted = (each for term in required_terms(daemon.spec) for each in term.match_expressions)
    keys = {*daemon.spec.node_selector, *(r.key for r in wanted if r.operator in ("In", "Exists"))}
    return any(is_group_label(key, None) for key in keys)


def _on_types(fleet: Sequence[PlannedEntry], offerings: Offerings) -> Iterator[str]:
    if burstable := sorted(
        {e.instance_type for e in fleet if _BURSTABLE.fullmatch(e.instance_type)}
    ):
        yield (
            f"burstable types cannot use all their cpu for long, or cost more if they do: "
            f"{some_of(burstable)}; --exclude-type leaves them out"
        )
    spot = [each.facts for each in offerings if each.facts.spot]
    if not spot:
        yield "the catalog has no spot price for any of the types"
    elif not any(each.frequency_known for each in spot):
        assumed = spot[0].frequency
        yield (
            f"the catalog has no interruption rates, so every spot node counts as "
            f"frequency {assumed}; --default-frequency changes that"
        )
    if offerings.choices.zones_assumed:
        yield f"the zones are taken to be {', '.join(offerings.choices.zones)}; --zone names yours"
    yield from offerings.notes
