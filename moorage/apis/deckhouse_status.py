"""deckhouse.io/v1: the status of a NodeGroup."""

from pydantic import Field

from moorage.apis.base import Documented


class MachineOperation(Documented):
    description: str = ""
    """What went wrong."""
    last_update_time: str = ""
    """When."""
    state: str = ""
    """Failed."""
    type: str = ""
    """Create, HealthCheck or Delete."""


class MachineFailure(Documented):
    name: str = ""
    """The Machine."""
    provider_id: str = Field(default="", alias="providerID")
    """Its instance at the provider."""
    owner_ref: str = ""
    """The MachineSet that owns it."""
    last_operation: MachineOperation = MachineOperation()
    """The operation that failed."""


class ConditionSummary(Documented):
    status_message: str = ""
    """What is wrong, or else what an update is waiting for."""
    ready: str = ""
    """False while there is an error or a machine failure."""


class NodeGroupStatus(Documented):
    ready: int | None = None
    """Members that are Ready."""
    nodes: int | None = None
    """Members."""
    instances: int | None = None
    """Machines, in any state."""
    desired: int | None = None
    """The replicas of the group's MachineDeployments."""
    min: int | None = None
    """minPerZone times the number of zones."""
    max: int | None = None
    """maxPerZone times the number of zones."""
    up_to_date: int | None = None
    """Members on which the node agent has applied the current settings."""
    standby: int | None = None
    """Nodes that a standby pod holds."""
    error: str | None = None
    """Why part of the group's spec is not in effect."""
    last_machine_failures: tuple[MachineFailure, ...] | None = None
    """Machines that have failed."""
    condition_summary: ConditionSummary = ConditionSummary()
    """The group's health in a line."""
