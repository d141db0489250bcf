"""deckhouse.io/v1: NodeGroup."""

from typing import Literal

from pydantic import Field

from moorage.apis.base import (
    Column,
    CustomKind,
    Extensible,
    Int32,
    IntOrString,
    Resource,
)
from moorage.apis.deckhouse_status import NodeGroupStatus
from moorage.apis.quantity import ZERO, Quantity
from moorage.apis.selectors import Taint


class Containerd(Extensible):
    max_concurrent_downloads: Int32 = 3
    """How many layers one image pull fetches at once."""


class Docker(Extensible):
    max_concurrent_downloads: Int32 = 3
    """How many layers one image pull fetches at once."""
    manage: bool = True
    """Whether the node agent changes Docker's settings."""


class NotManaged(Extensible):
    cri_socket_path: str = ""
    """Path of the container runtime's socket, for the kubelet."""


class Cri(Extensible):
    type: Literal["", "Containerd", "ContainerdV2", "Docker", "NotManaged"] = ""
    """The container runtime. By default Containerd."""
    containerd: Containerd | None = None
    """Settings for containerd. Allowed only when type is Containerd or ContainerdV2."""
    containerd_v2: Containerd | None = None
    """Settings for containerd 2. Used only when type is ContainerdV2."""
    docker: Docker | None = None
    """Settings for Docker. Allowed only when type is Docker."""
    not_managed: NotManaged | None = None
    """Settings for a runtime that you configure. Allowed only when type is NotManaged."""


class Kubelet(Extensible):
    max_pods: Int32 = 110
    """The maximum number of pods on a node."""
    root_dir: str = ""
    """Where the kubelet keeps its files. By default /var/lib/kubelet."""


class OperatingSystem(Extensible):
    manage_kernel: bool = True
    """Whether the node agent's apply command may update the kernel."""


class ClassReference(Extensible):
    kind: str = ""
    """A machine template's kind in infrastructure.cluster.x-k8s.io, such as AWSMachineTemplate."""
    name: str = ""
    """The machine template's name."""


class NotHeldResources(Extensible):
    cpu: Quantity = ZERO
    """The cores that a standby pod leaves free."""
    memory: Quantity = ZERO
    """The memory that a standby pod leaves free."""


class StandbyHolder(Extensible):
    not_held_resources: NotHeldResources = NotHeldResources()
    """Resources of a standby node that its placeholder pod does not request."""


class CloudInstances(Extensible):
    zones: tuple[str, ...] = ()
    """Zones to create machines in. By default, every zone in which the cluster has a node."""
    min_per_zone: Int32 | None = None
    """The minimum number of machines in each zone. Required."""
    max_per_zone: Int32 | None = None
    """The maximum number of machines in each zone. Required."""
    max_unavailable_per_zone: Int32 = 0
    """How many of a zone's machines may be missing while they are replaced."""
    max_surge_per_zone: Int32 = 1
    """How many extra machines a zone may have while they are replaced."""
    standby: IntOrString = 0
    """Spare nodes to keep running: a count, or a percentage of the group's maximum size."""
    standby_holder: StandbyHolder = StandbyHolder()
    """The size of the placeholder pods that keep the standby nodes from being scaled down."""
    class_reference: ClassReference = ClassReference()
    """The Cluster API template that machines are made from. Required."""


class NodeTemplate(Extensible):
    annotations: dict[str, str] = Field(default_factory=dict)
    """Annotations to set on every node of the group."""
    labels: dict[str, str] = Field(default_factory=dict)
    """Labels to set on every node of the group."""
    taints: tuple[Taint, ...] = ()
    """Taints to set on every node of the group. No two may have the same key and effect."""


class Chaos(Extensible):
    mode: Literal["", "Disabled", "DrainAndDelete"] = "Disabled"
    """DrainAndDelete drains a random node at random times and deletes its Machine."""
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
    """Who approves disrupting a node for an update: Moorage (Automatic) or a person (Manual)."""
    automatic: AutomaticDisruptions = AutomaticDisruptions()
    """Used only when approvalMode is Automatic."""


class Update(Extensible):
    max_concurrent: IntOrString = 1
    """How many nodes update at once: a count, or a percentage, rounded down to at least 1."""


class NodeGroupSpec(Extensible):
    node_type: Literal["CloudEphemeral", "CloudPermanent", "CloudStatic", "Static"]
    """Moorage creates machines only for CloudEphemeral groups. Cannot be changed."""
    cri: Cri = Cri()
    """Container runtime settings, which the node agent applies."""
    cloud_instances: CloudInstances | None = None
    """The machines of a CloudEphemeral group, which are created through Cluster API."""
    node_template: NodeTemplate = NodeTemplate()
    """The labels, annotations and taints of the group's nodes."""
    chaos: Chaos = Chaos()
    """Deletes random nodes, to test that workloads survive the loss of one."""
    operating_system: OperatingSystem = OperatingSystem()
    """Operating system settings, which the node agent applies."""
    disruptions: Disruptions = Disruptions()
    """When an update may disrupt a node."""
    update: Update = Update()
    """How many nodes may update at once."""
    kubelet: Kubelet = Kubelet()
    """Kubelet settings, which the node agent applies."""


class NodeGroup(Resource):
    """Configures and updates the nodes that have the label node.deckhouse.io/group=NAME."""

    spec: NodeGroupSpec
    status: NodeGroupStatus = NodeGroupStatus()

    @property
    def cloud(self) -> CloudInstances | None:
        """`spec.cloudInstances` of a CloudEphemeral group, and None for any other type."""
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
