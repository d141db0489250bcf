"""Writes a plan as Karpenter's NodePools, or as node groups for Cluster Autoscaler."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence

import yaml

from moorage.apis import labels as label
from moorage.apis.base import Json, Key
from moorage.apis.core import CONFIG_MAP
from moorage.apis.karpenter import CAPACITY_TYPE, NODE_POOL, NODE_POOL_LABEL
from moorage.apis.selectors import Taint
from moorage.rules.digest import digest
from moorage.rules.plan.answer import Plan, PlannedEntry
from moorage.rules.plan.offerings import SPOT_TAINT
from moorage.rules.scheduling.matching import one_of
from moorage.rules.spot.signals import CAPACITY_LABEL, ON_DEMAND, SPOT
from moorage_app.plan.wording import caveats
from moorage_app.terminal import say

_EXPANDER = Key("kube-system", "cluster-autoscaler-priority-expander")
_RESERVED = re.compile(r"[^/]*karpenter\.sh/")
_PRIORITIES = {SPOT: 20, ON_DEMAND: 10}


def print_yaml(plan: Plan, documents: Iterable[Json]) -> None:
    print(yaml.safe_dump_all(documents, sort_keys=False), end="")
    for caveat in caveats(plan):
        _note(caveat)


def _note(text: str) -> None:
    say(f"Note: {text}.", style="yellow", stderr=True)


def node_pools(plan: Plan, zones: Sequence[str], node_class: Json | None) -> list[Json]:
    """Return a spot and an on-demand NodePool for each group. The second is a fallback too."""
    groups: dict[str, list[PlannedEntry]] = defaultdict(list)
    for entry in (*plan.fleet, *plan.spare_nodes):
        groups[_group_suffix(entry)].append(entry)
    pools = []
    for suffix, entries in groups.items():
        sample, reference = entries[0], node_class or _usual_node_class(entries[0].instance_type)
        types = {
            capacity: {
                n
                for e in entries
                if e.capacity_type == capacity
                for n in (e.instance_type, *e.alternatives)
            }
            for capacity in (SPOT, ON_DEMAND)
        }
        types[ON_DEMAND].update(name for each in entries for name in each.fallbacks)
        types = {capacity: names for capacity, names in types.items() if names}
        parts = {f"{capacity}{suffix}": {capacity: names} for capacity, names in types.items()}
        # Karpenter sets that label to the NodePool's name, so one pool has to serve both.
        if name := sample.labels.get(NODE_POOL_LABEL):
            parts = {name: types}
            if len(types) > 1:
                _note(
                    f"pods select the NodePool {name}, so it has spot nodes with no taint; "
                    "give its uncovered pods a selector for on-demand nodes"
                )
        for name, own in parts.items():
            requirements = [
                one_of(CAPACITY_TYPE, *own),
                one_of(label.INSTANCE_TYPE, *sorted(set[str]().union(*own.values()))),
                *([one_of(label.ZONE, *zones)] if zones else []),
            ]
            taints = [*_group_taints(sample), *[SPOT_TAINT] * (ON_DEMAND not in own)]
            nodes: Json = {
                "nodeClassRef": dict(reference),
                "requirements": [e.to_json() for e in requirements],
            }
            nodes |= {"taints": [each.to_json() for each in taints]} if taints else {}
            labels = {k: v for k, v in sample.labels.items() if not _RESERVED.match(k)}
            for key in sorted(sample.labels.keys() - {*labels, NODE_POOL_LABEL}):
                _note(f"pods select the label {key}, which a NodePool may not set")
            template = ({"metadata": {"labels": labels}} if labels else {}) | {"spec": nodes}
            disruption = {
                "consolidationPolicy": "WhenEmptyOrUnderutilized",
                "consolidateAfter": "1m",
            }
            # Karpenter tries pools by weight, and only then compares prices within one.
            weight = _PRIORITIES[next(iter(own))] - 5 * bool(sample.labels)
            spec = {"weight": weight, "template": template, "disruption": disruption}
            pools.append(NODE_POOL.stub(Key("", name)) | {"spec": spec})
    return pools


def node_groups(plan: Plan) -> list[Json]:
    """Return the node groups to create with the cloud's own tools, and the expander's ConfigMap."""
    groups: dict[str, Json] = {}

    def group(entry: PlannedEntry, instance_type: str, capacity_type: str) -> Json:
        words = re.sub(r"[^a-z0-9]+", "-", f"{capacity_type} {instance_type} {entry.zone}".lower())
        name = f"{words}{_group_suffix(entry)}"
        taints = [*_group_taints(entry), *[SPOT_TAINT] * (capacity_type == SPOT)]
        new = {
            "name": name,
            "instanceType": instance_type,
            "zone": entry.zone,
            "capacityType": capacity_type,
            "minSize": 0,
            "desiredSize": 0,
            "maxSize": 0,
            "labels": {**entry.labels, CAPACITY_LABEL: capacity_type},
            "taints": [each.to_json() for each in taints],
        }
        return groups.setdefault(name, new)

    for entries, are_bought in ((plan.fleet, True), (plan.spare_nodes, False)):
        for entry in entries:
            own = group(entry, entry.instance_type, entry.capacity_type)
            own["desiredSize"] += entry.count * are_bought
            # Room for a rollout, and for the pods of another pool that is reclaimed.
            own["maxSize"] += 2 * entry.count
            for instance_type in entry.fallbacks[:1]:
                group(entry, instance_type, ON_DEMAND)["maxSize"] += entry.count
    used = {each["capacityType"] for each in groups.values()}
    # Providers put their own prefixes and suffixes around a group's name.
    priorities = {rank: [f".*{name}-.*"] for name, rank in _PRIORITIES.items() if name in used}
    expander = CONFIG_MAP.stub(_EXPANDER) | {"data": {"priorities": yaml.safe_dump(priorities)}}
    return [{"nodeGroups": [groups[name] for name in sorted(groups)]}, expander]


def _group_taints(entry: PlannedEntry) -> list[Taint]:
    return [each for each in entry.taints if each != SPOT_TAINT]


def _group_suffix(entry: PlannedEntry) -> str:
    taints = list(map(str, _group_taints(entry)))
    return f"-{digest(sorted(entry.labels.items()), taints)[:6]}" if entry.labels or taints else ""


def _usual_node_class(instance_type: str) -> Json:
    """Tell the provider from the shape of a type's name."""
    group, kind = "karpenter.k8s.aws", "EC2NodeClass"
    if instance_type.lower().startswith("standard_"):
        group, kind = "karpenter.azure.com", "AKSNodeClass"
    elif "." not in instance_type:
        group, kind = "karpenter.k8s.gcp", "GCENodeClass"
    return {"group": group, "kind": kind, "name": "default"}
