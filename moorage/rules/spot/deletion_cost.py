"""Keeps the floor through a scale-down: a ReplicaSet removes its cheapest pods first."""

from collections import defaultdict
from collections.abc import Hashable, Iterator

from moorage.apis.labels import DELETION_COST
from moorage.rules.pod_summary import PodSummary
from moorage.rules.spot.fleet import Fleet, group_of
from moorage.rules.spot.policy import ComponentPolicy

# Any other value is someone else's, and is left as it is.
FLOOR_COST = "1000000"


def cost_changes(policy: ComponentPolicy, fleet: Fleet) -> Iterator[tuple[PodSummary, str | None]]:
    """The pods whose deletion cost must be set, or with None removed."""
    groups: dict[Hashable, list[PodSummary]] = defaultdict(list)
    for pod in fleet.pods_of(policy):
        ours_to_set = pod.annotations.get(DELETION_COST, FLOOR_COST) == FLOOR_COST
        if pod.active and pod.owner and pod.owner.kind == "ReplicaSet" and ours_to_set:
            groups[group_of(pod)].append(pod)
    for pods in groups.values():
        steady = [
            p for p in pods if p.node_name in fleet.facts and not fleet.facts[p.node_name].spot
        ]
        steady.sort(key=lambda pod: (DELETION_COST not in pod.annotations, pod.created, pod.name))
        floor = {pod.uid for pod in steady[: policy.floor(fleet.desired(pods[0]))]}
        for pod in pods:
            if (pod.uid in floor) != (DELETION_COST in pod.annotations):
                yield pod, FLOOR_COST if pod.uid in floor else None
