"""The objects of one kind, with indexes and subscribers."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Callable, Hashable, Iterable, Iterator, Mapping
from typing import Generic, Protocol, TypeVar

from moorage.apis.base import Key

log = logging.getLogger(__name__)

# Time between yields to the event loop. It is short because all controllers replay at once.
_REPLAY_TURN_SECONDS = 0.001


class Stored(Protocol):
    @property
    def key(self) -> Key: ...
    @property
    def uid(self) -> str: ...
    @property
    def resource_version(self) -> str: ...


T = TypeVar("T", bound=Stored)
_Item = TypeVar("_Item")
Handler = Callable[[T | None, T | None], None]


class Index(Generic[T]):
    """Looks objects up by a derived value, such as a pod's node."""

    def __init__(self, terms_of: Callable[[T], Iterable[Hashable]]) -> None:
        self._terms_of = terms_of
        self._buckets: dict[Hashable, dict[Key, T]] = {}

    def __getitem__(self, term: Hashable) -> list[T]:
        return list(self._buckets.get(term, {}).values())

    def update(self, old: T | None, new: T | None) -> None:
        if old is not None:
            for term in set(self._terms_of(old)):
                del self._buckets[term][old.key]
                if not self._buckets[term]:
                    del self._buckets[term]
        if new is not None:
            for term in self._terms_of(new):
                self._buckets.setdefault(term, {})[new.key] = new


class Store(Mapping[Key, T]):
    """Objects by key. It can change at any await, so copy it before a loop that awaits."""

    def __init__(self) -> None:
        self._objects: dict[Key, T] = {}
        self._indexes: list[Index[T]] = []
        self._handlers: list[Handler[T]] = []

    def __getitem__(self, key: Key) -> T:
        return self._objects[key]

    def __iter__(self) -> Iterator[Key]:
        return iter(self._objects)

    def __len__(self) -> int:
        return len(self._objects)

    def index(self, terms_of: Callable[[T], Iterable[Hashable]]) -> Index[T]:
        index = Index(terms_of)
        for each in self._objects.values():
            index.update(None, each)
        self._indexes.append(index)
        return index

    def subscribe(self, handler: Handler[T]) -> Callable[[], None]:
        """Call `handler(old, new)` for existing objects and changes. Returns an unsubscriber."""
        for each in list(self._objects.values()):
            _call(handler, None, each)
        return self.on_change(handler)

    def on_change(self, handler: Handler[T]) -> Callable[[], None]:
        self._handlers.append(handler)
        return lambda: self._handlers.remove(handler)

    async def replay(self, handler: Handler[T]) -> None:
        """Call `handler(None, each)` for existing objects, yielding to the event loop often."""
        async for each in _in_turns(list(self._objects.values())):
            _call(handler, None, each)

    async def resync(self, keys: Iterable[Key]) -> None:
        """Report these objects as changed to themselves, since what they depend on has changed."""
        async for key in _in_turns(list(keys)):
            if each := self._objects.get(key):
                for handler in tuple(self._handlers):
                    _call(handler, each, each)

    def put(self, new: T) -> None:
        old = self._objects.get(new.key)
        if old is not None and old.uid != new.uid:
            # Same name, new UID: report a deletion and a creation, even if the watch missed one.
            self.remove(old.key)
            old = None
        if old is None or old.resource_version != new.resource_version:
            self._objects[new.key] = new
            self._notify(old, new)

    def remove(self, key: Key) -> None:
        if key in self._objects:
            self._notify(self._objects.pop(key), None)

    def _notify(self, old: T | None, new: T | None) -> None:
        for index in self._indexes:
            index.update(old, new)
        for handler in tuple(self._handlers):
            _call(handler, old, new)


async def _in_turns(items: Iterable[_Item]) -> AsyncIterator[_Item]:
    resumed = time.monotonic()
    for each in items:
        yield each
        if time.monotonic() - resumed > _REPLAY_TURN_SECONDS:
            await asyncio.sleep(0)
            resumed = time.monotonic()


def _call(handler: Handler[T], old: T | None, new: T | None) -> None:
    try:
        handler(old, new)
    except Exception:
        log.exception("a cache subscriber failed")
