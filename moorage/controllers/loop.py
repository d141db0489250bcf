"""The work queue and reconcile loop that every controller shares."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Hashable, Iterable
from contextlib import ExitStack
from typing import Any, Generic, TypeVar

from prometheus_client import Counter

from moorage.cluster.backoff import backoff_seconds
from moorage.cluster.errors import Conflict, NotFound, NotLeader
from moorage.cluster.informer import Informer, loaded
from moorage.cluster.store import T
from moorage.errors import MoorageError

log = logging.getLogger(__name__)

K = TypeVar("K", bound=Hashable)

RECONCILES = Counter("moorage_reconciles", "Reconciles, by outcome.", ["controller", "outcome"])
# For anything shorter uvloop gives a handle that is not a timer.
_SHORTEST_TIMER_SECONDS = 0.001


class Controller(Generic[K]):
    """Calls `reconcile(key)` after each change, never twice at once for one key.

    `reconcile` may return the seconds after which it wants to be called again. Whatever it
    raises is retried with backoff.
    """

    def __init__(
        self, name: str, reconcile: Callable[[K], Awaitable[float | None]], *, workers: int = 2
    ) -> None:
        self.name = name
        self._reconcile = reconcile
        self._workers = workers
        self._watches: list[tuple[Informer[Any], Callable[[Any, Any], None]]] = []
        self._queue: asyncio.Queue[K] | None = None
        self._waiting: set[K] = set()
        self._busy: set[K] = set()
        self._timers: dict[K, asyncio.TimerHandle] = {}
        self._failures: dict[K, int] = {}

    def watch(
        self,
        informer: Informer[T],
        keys_of: Callable[[T], Iterable[K]],
        *,
        changed: Callable[[T, T], bool] = lambda _old, _new: True,
        after: float = 0,
    ) -> None:
        """Queue the keys of an object's old and new versions. `after` batches a burst."""

        def handler(old: T | None, new: T | None) -> None:
            if old is None or new is None or changed(old, new):
                for key in {k for each in (old, new) if each is not None for k in keys_of(each)}:
                    self.enqueue(key, after=after)

        self._watches.append((informer, handler))

    def enqueue(self, key: K, *, after: float = 0) -> None:
        """Reconcile the key within `after` seconds. Does nothing unless the controller runs."""
        if self._queue is None:
            return
        if after > 0:
            self._set_timer(key, after)
        elif key not in self._waiting:
            self._waiting.add(key)
            if key not in self._busy:
                self._queue.put_nowait(key)

    async def run(self, initial: Iterable[K] = ()) -> None:
        """Start from everything in the cache. Can be cancelled and run again, for each term."""
        self._queue = queue = asyncio.Queue[K]()
        try:
            with ExitStack() as subscriptions:
                for informer, handler in self._watches:
                    subscriptions.callback(informer.on_change(handler))
                for informer, handler in self._watches:
                    await informer.replay(handler)
                for key in initial:
                    self.enqueue(key)
                async with asyncio.TaskGroup() as group:
                    for _ in range(self._workers):
                        group.create_task(self._work(queue))
        finally:
            self._queue = None
            for timer in self._timers.values():
                timer.cancel()
            for state in (self._waiting, self._busy, self._timers, self._failures):
                state.clear()

    def _set_timer(self, key: K, after: float) -> None:
        loop = asyncio.get_running_loop()
        if key in self._timers:
            if self._timers[key].when() <= loop.time() + after:
                return
            self._timers[key].cancel()
        self._timers[key] = loop.call_later(max(after, _SHORTEST_TIMER_SECONDS), self._fire, key)

    def _fire(self, key: K) -> None:
        del self._timers[key]
        self.enqueue(key)

    async def _work(self, queue: asyncio.Queue[K]) -> None:
        informers = [informer for informer, _ in self._watches]
        while True:
            key = await queue.get()
            # Most reconciles never wait, and a long queue of them must not hold up requests.
            await asyncio.sleep(0)
            await loaded(informers)
            self._waiting.discard(key)
            self._busy.add(key)
            again_in = await self._attempt(key)
            self._busy.discard(key)
            if key in self._waiting:
                queue.put_nowait(key)
            if again_in is not None:
                self.enqueue(key, after=again_in)

    async def _attempt(self, key: K) -> float | None:
        try:
            again_in = await self._reconcile(key)
        except (Conflict, NotFound, NotLeader):
            # The cache was behind, and is about to catch up.
            outcome = "stale"
        except MoorageError as error:
            outcome = "error"
            log.warning("%s cannot reconcile %s: %s", self.name, key, error)
        except Exception:
            outcome = "error"
            log.exception("%s cannot reconcile %s", self.name, key)
        else:
            RECONCILES.labels(self.name, "done").inc()
            self._failures.pop(key, None)
            return again_in
        RECONCILES.labels(self.name, outcome).inc()
        self._failures[key] = self._failures.get(key, 0) + 1
        return backoff_seconds(self._failures[key], first=0.05, longest=30)
