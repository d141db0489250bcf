"""moorage.dev/v1alpha1: SpotPolicy."""

from typing import Literal

from pydantic import AwareDatetime

from moorage.apis.base import Column, Condition, CustomKind, Documented, Extensible, Int32, Resource
from moorage.apis.selectors import LabelSelector
from moorage.apis.spot import Component, Mode, SpotRules

OwnerKind = Literal["Deployment", "StatefulSet", "Job", "Rollout"]


# The API server would drop a misspelt selector, and the empty one that is left selects everything.
class PolicySelector(LabelSelector, Extensible):
    pass


class SpotPolicySpec(SpotRules, Extensible):
    mode: Mode = "Observe"
    """Observe only reports, NewPods only places new pods, Enforce also replaces misplaced ones.

    Withdraw moves the pods back to on-demand nodes.
    """
    priority: Int32 = 0
    """Of the SpotPolicies that select a pod, the highest wins, and among equals the oldest."""
    namespace_selector: PolicySelector = PolicySelector()
    """Selects namespaces by their labels. Left out or empty, all but the exempt ones."""
    selector: PolicySelector = PolicySelector()
    """Selects pods by their labels. Left out or empty, all."""
    kinds: tuple[OwnerKind, ...] = ("Deployment",)
    """The kinds of owner whose pods are covered, by default Deployment. Job includes CronJobs."""

    @property
    def component(self) -> Component:
        """The rules that each covered owner gets."""
        return Component(**{name: getattr(self, name) for name in SpotRules.model_fields})


class LeftAlone(Documented):
    opted_out: int = 0
    """Owners whose pod template, own labels or namespace have moorage.dev/spot=false."""
    own_capacity_type: int = 0
    """Owners whose pods select spot or on-demand nodes themselves."""
    other_scheduler: int = 0
    """Owners whose pods name another scheduler."""
    overruled: int = 0
    """Owners that a SpotWorkload or another SpotPolicy covers."""


class OwnerProblem(Documented):
    namespace: str = ""
    kind: str = ""
    name: str = ""
    type: str = ""
    """The condition that this owner makes True."""
    message: str = ""


class SpotPolicyStatus(Documented):
    owners: int = 0
    """Covered owners that have pods."""
    spot: int = 0
    """Their replicas on spot nodes."""
    on_demand: int = 0
    """Their replicas on on-demand nodes."""
    pending: int = 0
    """Their replicas that have no node."""
    ready: int = 0
    """Their replicas that are Ready."""
    need_repair: int = 0
    """Misplaced replicas. The condition RepairNeeded says how many of them cannot be replaced."""
    hourly_cost: float = 0
    """The price of the pods' shares of their nodes, where it is known."""
    hourly_savings: float = 0
    """How much more those shares cost on demand."""
    unpriced: int = 0
    """Pods on nodes whose price is unknown."""
    left_alone: LeftAlone = LeftAlone()
    """The owners that the policy selects and does not cover."""
    problems: tuple[OwnerProblem, ...] = ()
    """The first 10 owners that have a problem, the gravest first."""
    conditions: tuple[Condition, ...] = ()
    """Ready; the faults Invalid, SpotUnavailable, FloorUnmet, SpreadUnmet, RepairNeeded,
    RepairBackoff and Paused; and in mode Withdraw, Withdrawn."""
    observed_generation: int = 0
    observed_at: AwareDatetime | None = None
    """When that generation was first seen."""


class SpotPolicy(Resource):
    """Says which workloads of the whole cluster may run on spot nodes, and on which nodes."""

    spec: SpotPolicySpec = SpotPolicySpec()
    status: SpotPolicyStatus = SpotPolicyStatus()


SPOT_POLICY = CustomKind(
    "moorage.dev/v1alpha1",
    "SpotPolicy",
    "spotpolicies",
    SpotPolicy,
    namespaced=False,
    feature="spot",
    columns=(
        Column("Mode", "string", ".spec.mode"),
        Column("Owners", "integer", ".status.owners"),
        Column("Spot", "integer", ".status.spot"),
        Column("On-Demand", "integer", ".status.onDemand"),
        Column("Pending", "integer", ".status.pending"),
        Column("Need-Repair", "integer", ".status.needRepair"),
        Column("Cost/h", "number", ".status.hourlyCost", wide=True),
        Column("Saved/h", "number", ".status.hourlySavings", wide=True),
    ),
)
