"""Every kind whose CRD Moorage installs."""

from moorage.apis.base import CustomKind, Resource
from moorage.apis.deckhouse import NODE_GROUP
from moorage.apis.flavor import RESOURCE_FLAVOR
from moorage.apis.infra import INFRA_SCHEDULER, MACHINE_SET_MANAGED
from moorage.apis.kueue import CLUSTER_QUEUE, LOCAL_QUEUE, WORKLOAD, WORKLOAD_PRIORITY_CLASS
from moorage.apis.spot import SPOT_WORKLOAD
from moorage.apis.spot_policy import SPOT_POLICY
from moorage.apis.topology import NODE_TOPOLOGY

CUSTOM_KINDS: tuple[CustomKind[Resource], ...] = (
    SPOT_WORKLOAD,
    SPOT_POLICY,
    RESOURCE_FLAVOR,
    NODE_TOPOLOGY,
    CLUSTER_QUEUE,
    LOCAL_QUEUE,
    WORKLOAD,
    WORKLOAD_PRIORITY_CLASS,
    NODE_GROUP,
    INFRA_SCHEDULER,
    MACHINE_SET_MANAGED,
)
