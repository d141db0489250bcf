"""Everything but the pod itself that decides what a pod gets."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from moorage.apis.base import Key, Kind, Resource
from moorage.apis.flavor import AnyFlavor
from moorage.apis.kueue import Workload
from moorage.apis.topology import NodeTopology
from moorage.rules.nodes.reservations import Reservations
from moorage.rules.pods.draft import AdmissionDenied
from moorage.rules.queues.demand import PodDefaults
from moorage.rules.state import ClusterState


@dataclass(kw_only=True)
class Policies:
    """The objects that the pod webhook reads, as live views of the cache."""

    flavors: Mapping[Key, AnyFlavor] = field(default_factory=dict)
    topologies: Mapping[Key, NodeTopology] = field(default_factory=dict)
    workloads: Mapping[Key, Workload] = field(default_factory=dict)
    pod_defaults: PodDefaults = field(default_factory=PodDefaults)
    reservations: Reservations = field(default_factory=Reservations)
    state: ClusterState = field(default_factory=ClusterState)
    # Returns why a stored object fails its model. Empty if it does not.
    unreadable: Callable[[Kind[Resource], Key], str] = lambda _kind, _key: ""

    def missing(self, rule: str, kind: Kind[Resource], key: Key, named_by: str) -> AdmissionDenied:
        """Return the denial for a pod that names an object which is missing or invalid."""
        cause = self.unreadable(kind, key)
        problem = f"is invalid: {cause}" if cause else "does not exist"
        message = f"{named_by} names the {kind.name} {str(key)!r}, which {problem}"
        return AdmissionDenied(rule, message, reread=[(kind, key)], is_missing=True)
