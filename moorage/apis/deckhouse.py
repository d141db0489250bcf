"""deckhouse.io/v1: NodeGroup."""

from typing import Literal

from pydantic import ConfigDict, Field

from moorage.apis.base import Column, CustomKind, Documented, Int32, IntOrString, Resource
from moorage.apis.deckhouse_status import NodeGroupStatus
from moorage.apis.quantity import ZERO, Quantity
from moorage.apis.selectors import Taint


class Extensible(Documented):
    """A block to which newer Deckhouse releases may have added fields, which are kept."""

    model_config = ConfigDict(extra="allow", validate_by_name=False)


class Containerd(Extensible):
    max_concurrent_downloads: Int32 = 3
    """How many layers one image pull fetches at once."""


class Docker(Extensible):
    max_concurrent_downloads: Int32 = 3
    """How many layers one image pull fetches at once."""
    manage: bool = True
    """When false, Docker's settings are left alone."""


class NotManaged(Extensible):
    cri_socket_path: str = ""
    """Where the kubelet finds the runtime's socket."""


class Cri(Extensible):
    type: Literal["", "Containerd", "Docker", "NotManaged"] = ""
    """The container runtime. By default Containerd."""
    containerd: Containerd | None = None
    """Only with the type Containerd."""
    docker: Docker | None = None
    """Only with the type Docker."""
    not_managed: NotManaged | None = None
    """Only with the type NotManaged."""


class Kubelet(Extensible):
    max_pods: Int32 = 110
    """The most pods that a node runs."""
    root_dir: str = ""
    """Where the kubelet keeps its files. By default /var/lib/kubelet."""


class OperatingSystem(Extensible):
    manage_kernel: bool = True
    """Tells the agent's apply command whether it may maintain the kernel."""


class ClassReference(Extensible):
    kind: str = ""
    """A machine template's kind in infrastructure.cluster.x-k8s.io, such as AWSMachineTemplate."""
    name: str = ""
    """That template's name."""


class NotHeldResources(Extensible):
    cpu: Quantity = ZERO
    """The cores that a standby pod leaves free."""
    memory: Quantity = ZERO
    """The memory that a standby pod leaves free."""


class StandbyHolder(Extensible):
    not_held_resources: NotHeldResources = NotHeldResources()
    """The room on a standby node that stays free for other pods."""


class CloudInstances(Extensible):
    zones: tuple[str, ...] = ()
    """Where machines are made. By default, every zone in which the cluster has a node."""
    min_per_zone: Int32 | None = None
    """The fewest machines in each zone. Required."""
    max_per_zone: Int32 | None = None
    """The most machines in each zone. Required."""
    max_unavailable_per_zone: Int32 = 0
    """How many of a zone's machines may be missing while they are replaced."""
    max_surge_per_zone: Int32 = 1
    """How many extra machines a zone may have while they are replaced."""
    standby: IntOrString = 0
    """Nodes kept empty and warm: a count, or a percentage of the group's greatest size."""
    standby_holder: StandbyHolder = StandbyHolder()
    """The size of the pods that hold those nodes."""
    class_reference: ClassReference = ClassReference()
    """The Cluster API template that machines are made from. Required."""


class NodeTemplate(Extensible):
    annotations: dict[str, str] = Field(default_factory=dict)
    """Kept on every member."""
    labels: dict[str, str] = Field(default_factory=dict)
    """Kept on every member."""
    taints: tuple[Taint, ...] = ()
    """Kept on every member. No two may have the same key and effect."""


class Chaos(Extensible):
    mode: Literal["", "Disabled", "DrainAndDelete"] = "Disabled"
    """DrainAndDelete now and then drains a random member and deletes its Machine."""
    period: str = ""
    """The average time between two deletions, such as 90m. By default 6h."""


class Window(Extensible):
    start: str = Field(alias="from")
    """When the window opens: H:MM in UTC."""
    end: str = Field(alias="to")
    """When it closes: H:MM in UTC. A time before `from` is on the next day."""
    days: tuple[str, ...] = ()
    """The days on which it opens, Mon to Sun. By default all."""


class AutomaticDisruptions(Extensible):
    drain_before_approval: bool = True
    """Whether a node's pods are evicted before it is disrupted."""
    windows: tuple[Window, ...] = ()
    """When nodes may be drained and disrupted. By default always."""


class Disruptions(Extensible):
    approval_mode: Literal["", "Automatic", "Manual"] = "Automatic"
    """Who allows an update to disrupt a node: Moorage, or a person."""
    automatic: AutomaticDisruptions = AutomaticDisruptions()
    """Read in Automatic mode only."""


class Update(Extensible):
    max_concurrent: IntOrString = 1
    """How many members update at once: a count, or a percentage, rounded down to at least 1."""


class NodeGroupSpec(Extensible):
    node_type: Literal["CloudEphemeral", "CloudPermanent", "CloudStatic", "Static"]
    """Machines are made for CloudEphemeral groups only. Cannot be changed."""
    cri: Cri = Cri()
    """Container runtime settings, which the node agent applies."""
    cloud_instances: CloudInstances | None = None
    """The machines of a CloudEphemeral group, which Cluster API makes."""
    node_template: NodeTemplate = NodeTemplate()
    """What every member carries."""
    chaos: Chaos = Chaos()
    """Rehearses the loss of a node."""
    operating_system: OperatingSystem = OperatingSystem()
    """Operating system settings, which the node agent applies."""
    disruptions: Disruptions = Disruptions()
    """When an update may disrupt a node."""
    update: Update = Update()
    """How fast an update rolls through the group."""
    kubelet: Kubelet = Kubelet()
    """Kubelet settings, which the node agent applies."""


class NodeGroup(Resource):
    """The nodes labelled node.deckhouse.io/group=NAME: what they carry and how they update."""

    spec: NodeGroupSpec
    status: NodeGroupStatus = NodeGroupStatus()

    @property
    def cloud(self) -> CloudInstances | None:
        """The machine settings, where the group's type gives them a meaning."""
        return self.spec.cloud_instances if self.spec.node_type == "CloudEphemeral" else None


NODE_GROUP = CustomKind(
    "deckhouse.io/v1",
    "NodeGroup",
    "nodegroups",
    NodeGroup,
    namespaced=False,
    feature="nodes",
    short_names=("ng",),
    columns=(
        Column("Type", "string", ".spec.nodeType"),
        Column("Ready", "integer", ".status.ready"),
        Column("Nodes", "integer", ".status.nodes"),
        Column("UpToDate", "integer", ".status.upToDate"),
        Column("Instances", "integer", ".status.instances", wide=True),
        Column("Desired", "integer", ".status.desired", wide=True),
        Column("Min", "integer", ".status.min", wide=True),
        Column("Max", "integer", ".status.max", wide=True),
        Column("Standby", "integer", ".status.standby", wide=True),
        Column("Status", "string", ".status.conditionSummary.statusMessage"),
    ),
)
