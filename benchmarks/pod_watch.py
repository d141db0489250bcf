"""Follows pods with a watch, in a thread of its own."""

import asyncio
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from moorage.apis.core import POD
from moorage.cluster.client import Client
from moorage.cluster.informer import Informer
from moorage.cluster.list_watch import ListWatch
from moorage.cluster.store import Handler
from moorage.rules.pod_summary import PodSummary, summarize
from moorage_app.sandbox.control_plane import ControlPlane
from moorage_app.sandbox.installation import as_admin
from moorage_app.sandbox.waiting import wait_for


@contextmanager
def following_pods(
    plane: ControlPlane, namespace: str, handler: Handler[PodSummary]
) -> Iterator[None]:
    """Call the handler for each existing pod, and within the block for each change.

    An empty `namespace` means all.
    """
    listed, stop = threading.Event(), threading.Event()

    async def follow(client: Client) -> None:
        pods = Informer[PodSummary](client, ListWatch(POD, namespace), condense=summarize)
        pods.subscribe(handler)
        pods.start()
        await pods.listed.wait()
        listed.set()
        await asyncio.to_thread(stop.wait)
        pods.stop()

    with ThreadPoolExecutor(1) as pool:
        following = pool.submit(as_admin, plane, follow)
        try:
            wait_for(listed.is_set, what="a list of pods")
            yield
        finally:
            stop.set()
        following.result()
