"""Stores the records that outlast pods: a component's evacuation, and its last repair."""

from moorage.apis.base import Key, ObjectMeta, Resource
from moorage.apis.spot import SPOT_WORKLOAD
from moorage.cluster.client import Client
from moorage.cluster.state_syncer import StateSyncer
from moorage.rules.disruption.records import Evacuations, RepairAttempts
from moorage.rules.policy.selection import owner_object
from moorage.rules.state import ClusterState


async def store_record(
    client: Client, syncer: StateSyncer, key: Key, record: Evacuations | RepairAttempts
) -> None:
    """Store a record for the policies with this key, or remove it if it has no components."""
    written = record.written() if record.components else {record.annotation: None}
    if key in syncer.workloads:
        patch = {"metadata": {"annotations": written}}
        syncer.workloads.observe(await client.merge_patch(SPOT_WORKLOAD, key, patch))
        return
    records = syncer.owner_records
    annotations = {**records.pop(key, Resource()).annotations, **written}
    if kept := {name: text for name, text in annotations.items() if text}:
        records[key] = Resource(metadata=ObjectMeta(**key._asdict(), annotations=kept))
    for gone in [each for each in records if not _has_owner(each, syncer.state)]:
        del records[gone]


def _has_owner(key: Key, state: ClusterState) -> bool:
    return any(owner_object(policy, state) for policy in state.policies.components(key).values())
