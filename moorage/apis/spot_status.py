"""golem.spot-os.io/v1alpha1: the status of a SpotWorkload."""

from typing import Literal

from pydantic import Field

from moorage.apis.base import Condition, Documented

Stage = Literal["pending", "scheduled", "deployed", "evacuated"]


class ComponentStatus(Documented):
    stage: Stage | None = None
    """Where the component is in its lifecycle."""
    instance_name: str = Field(default="", alias="instance-name")
    """The node of the oldest replica."""


class SpotWorkloadStatus(Documented):
    components: dict[str, ComponentStatus] = Field(default_factory=dict)
    conditions: tuple[Condition, ...] = ()
