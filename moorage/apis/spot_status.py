"""golem.spot-os.io/v1alpha1: the status of a SpotWorkload."""

from typing import Literal

from pydantic import Field

from moorage.apis.base import Condition, Documented

Stage = Literal["pending", "scheduled", "deployed", "evacuated"]


class Progress(Documented):
    stage: Stage | None = None
    """pending until every pod has a node, then scheduled, then deployed once all are Ready.

    It is evacuated from an interruption until the replacements are Ready.
    """
    spot: int = 0
    """Replicas on spot nodes."""
    on_demand: int = 0
    """Replicas on on-demand nodes."""
    pending: int = 0
    """Replicas that have no node."""
    ready: int = 0
    """Replicas that are Ready."""


class ComponentStatus(Progress):
    instance_name: str = Field(default="", alias="instance-name")
    """The node of the oldest replica."""
    floor: int = 0
    """How many replicas minOnDemand keeps on on-demand nodes."""
    need_repair: int = 0
    """Misplaced replicas that Moorage would replace. The condition RepairNeeded says why."""


class SpotWorkloadStatus(Progress):
    components: dict[str, ComponentStatus] = Field(default_factory=dict)
    conditions: tuple[Condition, ...] = ()
    """Ready; the faults Invalid, NameConflict, SpotUnavailable, FloorUnmet, SpreadUnmet,
    RepairNeeded, RepairBackoff and Paused; and in mode Withdraw, Withdrawn."""
    observed_generation: int = 0
