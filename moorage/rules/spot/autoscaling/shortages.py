"""Which capacity a component recently asked for in vain, and what to do for the pod that waits."""

from datetime import datetime, timedelta

from moorage.rules.disruption.records import REQUIRES
from moorage.rules.owners import has_replicator
from moorage.rules.pod_summary import PodSummary
from moorage.rules.policy.component import Policy
from moorage.rules.policy.refs import ComponentRef, ref_of_pod
from moorage.rules.spot.autoscaling.slot import Slot, other_than, slot_in
from moorage.rules.spot.signals import ON_DEMAND

# As long as Karpenter's AWS provider avoids an offering that had no capacity.
_REMEMBERED = timedelta(minutes=3)


class Shortages:
    """Remembers the capacity that each component could not get, so that new slots avoid it.

    It is in the leader's memory only. A new leader learns each again from the next pod.
    """

    def __init__(self) -> None:
        self._until: dict[tuple[ComponentRef, str, str], datetime] = {}

    def add(self, ref: ComponentRef, capacity_type: str, zone: str, now: datetime) -> None:
        """Record a shortage in one zone, or with an empty `zone` in all.

        The other zones' shortages are renewed, or the zones would be tried in turn for ever.
        """
        self._until = {key: until for key, until in self._until.items() if until > now}
        others = [key for key in self._until if key[:2] == (ref, capacity_type)]
        for key in (*others, (ref, capacity_type, zone)):
            self._until[key] = now + _REMEMBERED

    def end_if_served(self, pod: PodSummary, ref: ComponentRef | None = None) -> None:
        """Forget a component's shortages once a repair's replacement without a zone is bound.

        Its next replacements then get zones again. Without one, nothing keeps an autoscaler from
        merging them into one pool.
        """
        slot = slot_in(pod.annotations)
        if slot and not slot.zone and REQUIRES in pod.annotations:
            served = ref or ref_of_pod(pod), slot.capacity_type
            self._until = {key: until for key, until in self._until.items() if key[:2] != served}

    def has(self, ref: ComponentRef, capacity_type: str, zone: str, *, now: datetime) -> bool:
        return any(self._until.get((ref, capacity_type, each), now) > now for each in (zone, ""))


def may_fall_back(capacity_type: str, policy: Policy) -> bool:
    """Return whether a pod that cannot get this capacity type may take the other."""
    return capacity_type == ON_DEMAND or not policy.waits


def why_replace(pod: PodSummary, slot: Slot, policy: Policy, types: str) -> str | None:
    """Return how a new pod could ask for more than this one, which found no node, or None.

    A pod's affinity cannot change once its gate is lifted. `types` is today's digest.
    """
    if not (has_replicator(pod) and slot.capacity_type):
        return None
    may_widen = REQUIRES not in pod.annotations and may_fall_back(slot.capacity_type, policy)
    if slot.zone:
        return "may run elsewhere"
    if may_widen and not slot.fallback:
        return f"may run on {other_than(slot.capacity_type)} capacity"
    return "asks for the instance types that are allowed now" if slot.types != types else None
