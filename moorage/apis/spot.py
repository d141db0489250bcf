"""golem.spot-os.io/v1alpha1: SpotWorkload."""

from typing import Literal

from pydantic import Field

from moorage.apis.base import Column, CustomKind, Documented, IntOrString, Resource
from moorage.apis.spot_status import SpotWorkloadStatus

Mode = Literal["Enforce", "NewPods", "Observe", "Withdraw"]


class SpotRules(Documented):
    """The fields that a SpotWorkload's component and a SpotPolicy have in common."""

    frequency: int = 0
    """Highest interruption bucket allowed on spot, 0 to 4: <5%, 5-10, 10-15, 15-20, >20%."""
    min_on_demand: IntOrString = 0
    """Replicas kept on on-demand nodes: a count, or a percentage such as 20%, rounded up."""
    fallback: Literal["OnDemand", "Wait"] = "OnDemand"
    """When no allowed spot node has room: use an on-demand node, or stay Pending."""
    network: int = 0
    """Baseline bandwidth in Gbps, summed over a node's components. 0 and 1 ask for nothing."""
    behavior: Literal["", "terminate", "stop", "hibernation", "hibernate"] = "terminate"
    """What the node must do when interrupted. Spot nodes that cannot are not used."""
    storage_type: str = ""
    """Storage that the node must offer: ssd, nvme, hdd or the value of its storage label."""
    architecture: Literal["Keep", "Any"] = "Keep"
    """Keep moves a pod only to nodes of the CPU architecture that it ran on. Any lifts that."""
    drain: Literal["ReplaceFirst", "Evict"] = "ReplaceFirst"
    """Whether an eviction, as by a drain, waits for the pod's replacement to be Ready."""
    repair: Literal["ReplaceFirst", "EvictFirst"] = "ReplaceFirst"
    """EvictFirst also repairs pods that cannot be replaced first, by evicting one at a time."""


class Component(SpotRules):
    vcpus: int = Field(default=0, alias="vCPUs")
    """The pod requests at least this many cores. 0 keeps the pod's own request."""
    memory: int = 0
    """The pod requests at least this many GiB. 0 keeps the pod's own request."""
    container: str = ""
    """The container whose requests are raised. By default the pod's main container."""
    affinity: tuple[str, ...] = ()
    """Each pod runs on a node with a pod of each of these components."""
    anti_affinity: tuple[str, ...] = Field(default=(), alias="anti-affinity")
    """Components never to share a node with. Listing its own name allows one replica per node."""
    mode: Mode | None = None
    """This component's own mode. By default the SpotWorkload's."""


class SpotWorkloadSpec(Documented):
    app: str = ""
    """The application's name. By default the SpotWorkload's own."""
    share: bool = True
    """When false, no node is shared with the SpotWorkload pods of another application."""
    mode: Mode = "Enforce"
    """Enforce also replaces misplaced pods, NewPods only places new ones, Observe only reports.

    Withdraw moves the pods back to on-demand nodes.
    """
    components: dict[str, Component] = Field(default_factory=dict)
    """Each key is the name of a Deployment, StatefulSet or Rollout in this namespace."""


class SpotWorkload(Resource):
    """Says which components of an application may run on spot nodes, and on which nodes."""

    spec: SpotWorkloadSpec = SpotWorkloadSpec()
    status: SpotWorkloadStatus = SpotWorkloadStatus()

    @property
    def app(self) -> str:
        return self.spec.app or self.name


SPOT_WORKLOAD = CustomKind(
    "golem.spot-os.io/v1alpha1",
    "SpotWorkload",
    "spotworkloads",
    SpotWorkload,
    feature="spot",
    columns=(
        Column("App", "string", ".spec.app"),
        Column("Mode", "string", ".spec.mode"),
        Column("Stage", "string", ".status.stage"),
        Column("Spot", "integer", ".status.spot"),
        Column("On-Demand", "integer", ".status.onDemand"),
        Column("Pending", "integer", ".status.pending"),
    ),
)
