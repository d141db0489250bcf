"""Tells the QueueScheduler when the room on the nodes changes."""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from moorage.apis.core import Node
from moorage.cluster.state_syncer import StateSyncer
from moorage.rules.pod_summary import PodSummary
from moorage.rules.queues.scheduler import QueueScheduler
from moorage.rules.spot.notices import signals_differ

# The queues that check nodes are tried once for all the changes within this time.
_BATCH_SECONDS = 0.25


@contextmanager
def track_room(
    scheduler: QueueScheduler, syncer: StateSyncer, wake: Callable[[], None]
) -> Iterator[None]:
    timer: asyncio.TimerHandle | None = None

    def try_again() -> None:
        nonlocal timer
        timer = None
        if scheduler.mark_nodes_changed():
            wake()

    def wake_soon() -> None:
        nonlocal timer
        timer = timer or asyncio.get_running_loop().call_later(_BATCH_SECONDS, try_again)

    def changed(forget: Callable[[], None]) -> None:
        forget()
        wake_soon()

    def on_node(old: Node | None, new: Node | None) -> None:
        before, after = (n and (n.labels, n.spec, n.status.allocatable) for n in (old, new))
        if before != after or (old and new and signals_differ(old, new)):
            changed(scheduler.capacity.forget_nodes)

    def on_pod(old: PodSummary | None, new: PodSummary | None) -> None:
        before, after = (pod.node_name if pod and not pod.finished else "" for pod in (old, new))
        if before and (before != after or (old and new and _takes(old) != _takes(new))):
            changed(scheduler.capacity.forget_refusals)
        elif new and before != after and scheduler.capacity.note_bound(new):
            wake_soon()

    with ExitStack() as stack:
        stack.callback(syncer.cache.nodes.on_change(on_node))
        stack.callback(syncer.cache.pods.on_change(on_pod))
        stack.callback(
            syncer.notices.on_change(lambda *_: changed(scheduler.capacity.forget_nodes))
        )
        yield


def _takes(pod: PodSummary) -> object:
    """Return what can change in a bound pod, and decides which others fit beside it."""
    return pod.requests, pod.labels
