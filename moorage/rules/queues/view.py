"""The objects that queueing decides on: the server's informers, or plain dictionaries."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Protocol

from moorage.apis.base import Json, Key, Resource
from moorage.apis.batch import Job
from moorage.apis.flavor import ResourceFlavor
from moorage.apis.kueue import ClusterQueue, LocalQueue, Workload
from moorage.rules.queues.demand import PodDefaults


class Unreadable(Protocol):
    """A stored object that fails its model."""

    @property
    def raw(self) -> Json: ...
    @property
    def cause(self) -> str: ...


@dataclass(frozen=True, kw_only=True)
class QueueView:
    cluster_queues: Mapping[Key, ClusterQueue] = field(default_factory=dict)
    local_queues: Mapping[Key, LocalQueue] = field(default_factory=dict)
    flavors: Mapping[Key, ResourceFlavor] = field(default_factory=dict)
    namespaces: Mapping[Key, Resource] = field(default_factory=dict)
    workloads: Mapping[Key, Workload] = field(default_factory=dict)
    jobs: Mapping[Key, Job] = field(default_factory=dict)
    defaults: PodDefaults = field(default_factory=PodDefaults)
    unreadable_queues: Mapping[Key, Unreadable] = field(default_factory=dict)
    unreadable_workloads: Mapping[Key, Unreadable] = field(default_factory=dict)
