"""What `moorage explain` finds. `-o json` prints these as they are."""

from typing import Literal

from moorage.apis.base import Json, Model
from moorage.apis.selectors import NodeSelectorTerm


class Mutation(Model):
    """What the pod webhook does with a pod."""

    # For each rule that applies, the object behind it and what it asks for.
    sources: dict[str, str]
    patch: tuple[Json, ...] = ()
    warnings: tuple[str, ...] = ()
    refusal: str | None = None


class Refused(Model):
    """The nodes that one rule refuses for one reason."""

    by: Literal["scheduler", "moorage"]
    rule: str
    reason: str
    nodes: tuple[str, ...]


class RankedNode(Model):
    """An allowed node. The extender either offers it with a score or passes it over."""

    node: str
    capacity_type: str
    instance_type: str
    zone: str
    frequency: int | None = None
    # Of the share of the node that the pod takes.
    hourly_cost: float | None = None
    estimated: bool = False
    last_resort: bool = False
    score: int | None = None
    passed_over: str | None = None


class SchedulingResult(Model):
    """What each node is to one pod. Unless the extender `ranked` them, the order is an estimate."""

    ranked: bool
    refused: tuple[Refused, ...]
    allowed: tuple[RankedNode, ...]


class Remedy(Model):
    """Changes that would place a Pending pod, and the node that it would then get."""

    changes: tuple[str, ...]
    node: str
    needs_new_pod: bool = False


class NodeRequest(Model):
    """What a pod with no node asks the autoscaler for."""

    autoscaler: str
    slot: str
    # Its required node affinity, in the order in which Karpenter tries it.
    terms: tuple[NodeSelectorTerm, ...]


class PodAnswer(Model):
    namespace: str
    name: str
    phase: str
    node: str | None = None
    scheduler: str
    scheduler_message: str | None = None
    # The spot policy that covers it. The notes name any that lost.
    policy: str | None = None
    # The webhook's own record in the pod, and what it would do with the same pod today.
    added: dict[str, str]
    today: Mutation
    verdict: SchedulingResult
    asks_for: NodeRequest | None = None
    remedies: tuple[Remedy, ...] = ()
    notes: tuple[str, ...] = ()


class Lack(Model):
    """Why a pod set cannot use one flavor: a mismatch, or too little quota for a resource."""

    pod_set: str
    flavor: str | None = None
    obstacle: str | None = None
    resource: str | None = None
    asked: str | None = None
    free: str | None = None
    short: str | None = None
    # What would be free with nothing admitted.
    ceiling: str | None = None


class QuotaHolder(Model):
    """An admitted Workload that uses quota which a pending one is short of."""

    namespace: str
    name: str
    cluster_queue: str
    priority: int
    # By "RESOURCE on FLAVOR".
    uses: dict[str, str]


class QueueAnswer(Model):
    namespace: str
    name: str
    state: Literal["NotQueued", "Inadmissible", "Pending", "Admitted", "Finished"]
    message: str
    local_queue: str | None = None
    cluster_queue: str | None = None
    place: int | None = None
    line_length: int | None = None
    lacks: tuple[Lack, ...] = ()
    # The largest first.
    holders: tuple[QuotaHolder, ...] = ()
    # What the API server last told the Job's controller, while pods are missing.
    pod_refusal: str | None = None


class PlanAnswer(Model):
    """Where an object's pods would go, if it or a policy that covers it were applied."""

    kind: str
    namespace: str
    name: str
    replicas: int
    policy: str | None = None
    queue: QueueAnswer | None = None
    mutation: Mutation | None = None
    # How many replicas each node gets.
    placed: dict[str, int]
    pending: int = 0
    # For the first replica that stays Pending, or else for the first of all.
    verdict: SchedulingResult | None = None
    remedies: tuple[Remedy, ...] = ()
    notes: tuple[str, ...] = ()


class OwnerAnswer(Model):
    """An owner that a policy selects: what would move under Enforce, or why it is not covered."""

    kind: str
    namespace: str
    name: str
    pods: int
    not_covered: str | None = None
    # The pods that Moorage would replace, and those that would move only on a restart, and why.
    moves: int = 0
    needs_restart: int = 0
    why_restart: str | None = None
    # Why repair cannot start on it now. Its pods then count as staying.
    why_held: str | None = None


class CoverageAnswer(Model):
    """Whom a SpotPolicy or SpotWorkload in a file would cover."""

    kind: str
    namespace: str | None = None
    name: str
    mode: str
    owners: tuple[OwnerAnswer, ...]


class Explanation(Model):
    queue: QueueAnswer | None = None
    pod: PodAnswer | None = None
    plans: tuple[PlanAnswer, ...] | None = None
    coverage: tuple[CoverageAnswer, ...] | None = None
    # What could not be read, and what was assumed in its place.
    gaps: tuple[str, ...] = ()
    not_modelled: str | None = None
