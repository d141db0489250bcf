"""Tells the pod webhook, on any replica, which capacity type a replacement must require."""

from collections.abc import Callable, Iterable
from datetime import datetime

from moorage.cluster.cache import Cache
from moorage.rules.pod_summary import PodSummary
from moorage.rules.spot.lifecycle.orders import required_capacity
from moorage.rules.spot.lifecycle.records import REQUIRES, Order
from moorage.rules.spot.lifecycle.release import release_of


def follow_orders(cache: Cache, now: Callable[[], datetime]) -> Callable[[str], str]:
    """From a ReplicaSet's UID to what its next pod must require, if anything."""
    concerned = cache.pods.index(_replica_sets_of)
    return lambda replica_set: required_capacity(concerned[replica_set], now())


def _replica_sets_of(pod: PodSummary) -> Iterable[str]:
    if Order.annotation not in pod.annotations and REQUIRES not in pod.annotations:
        return ()
    if release := release_of(pod):
        return (release.replica_set_uid,)
    return (pod.owner.uid,) if pod.owner else ()
