"""Follows a namespace's pods with a watch, and keeps each service's lowest count of Ready ones."""

import asyncio
import threading
from collections import Counter
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from moorage.apis.core import POD
from moorage.cluster.client import Client
from moorage.cluster.informer import Informer
from moorage.cluster.list_watch import ListWatch
from moorage.rules.pod_summary import PodSummary, summarize
from moorage_app.sandbox.control_plane import ControlPlane
from moorage_app.sandbox.installation import as_admin
from moorage_app.sandbox.waiting import wait_for


@contextmanager
def lowest_ready(plane: ControlPlane, namespace: str) -> Iterator[dict[str, int]]:
    """Yield the lowest counts so far, by the label `app`. An empty `namespace` means all."""
    lowest: dict[str, int] = {}
    stop = threading.Event()

    async def follow(client: Client) -> None:
        pods = Informer[PodSummary](client, ListWatch(POD, namespace), condense=summarize)

        def count(old: PodSummary | None, new: PodSummary | None) -> None:
            ready.update(_ready_apps([new]))
            for app in _ready_apps([old]):
                ready[app] -= 1
                lowest[app] = min(lowest.get(app, 0), ready[app])

        pods.start()
        await pods.listed.wait()
        ready = Counter(_ready_apps(pods.values()))
        lowest.update(ready)
        pods.on_change(count)
        await asyncio.to_thread(stop.wait)
        pods.stop()

    with ThreadPoolExecutor(1) as pool:
        following = pool.submit(as_admin, plane, follow)
        try:
            wait_for(lambda: lowest, what="a list of Ready pods")
            yield lowest
        finally:
            stop.set()
        following.result()


def _ready_apps(pods: Iterable[PodSummary | None]) -> list[str]:
    return [pod.labels["app"] for pod in pods if pod and pod.ready and not pod.terminating]
