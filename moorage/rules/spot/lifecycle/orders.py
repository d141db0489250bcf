"""How a repair asks an autoscaler for a node: through the node affinity of the replacement.

The ReplicaSet creates that milliseconds after the release, through any replica's webhook, so the
order is written first. One that arrives late all the same costs an undone repair, and no replica.
"""

from collections.abc import Sequence
from datetime import datetime, timedelta

from moorage.rules.pod_summary import PodSummary
from moorage.rules.spot.lifecycle.records import REQUIRES, Order
from moorage.rules.spot.lifecycle.release import release_of

LEAD_TIME = timedelta(seconds=1)
# An order that no release followed, as when its leader died, lapses.
_LIFETIME = timedelta(seconds=20)


def stands(order: Order, capacity_type: str, now: datetime) -> bool:
    """Whether a release may follow it, with time to spare for clocks that differ."""
    return order.capacity_type == capacity_type and now - order.since < _LIFETIME / 2


def required_capacity(pods: Sequence[PodSummary], now: datetime) -> str:
    """For the next pod of the ReplicaSet that these are of. An order is for one pod only."""
    required = [pod for pod in pods if pod.active and REQUIRES in pod.annotations]
    for pod in pods:
        order, release = Order.read(pod.annotations), release_of(pod)
        if order is None or pod.terminating:
            continue
        if release is None:
            if now - order.since < _LIFETIME:
                return order.capacity_type
        elif all(map(release.peers.include, required)):
            return order.capacity_type
    return ""
