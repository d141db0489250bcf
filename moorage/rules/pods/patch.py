"""Builds JSON patches, escaping keys and creating missing parents."""

from collections.abc import Iterable
from functools import lru_cache
from typing import Any

from moorage.apis.base import Json
from moorage.rules.pods.draft import Edit, Path


class Patch:
    """Records operations and applies them to `document`, so that each sees the earlier ones."""

    def __init__(self, document: Json) -> None:
        self.operations: list[Json] = []
        self._document = document

    def set(self, path: Path, value: object) -> None:
        parent, depth = self._deepest_parent(path)
        if depth == len(path) - 1 and _child(parent, path[-1]) == value:
            return
        for step in reversed(path[depth + 1 :]):
            value = {step: value}
        operation = "replace" if isinstance(parent, list) else "add"
        self._record(operation, path[: depth + 1], value)
        parent[path[depth]] = _copy(value)

    def append(self, path: Path, value: object) -> None:
        parent, depth = self._deepest_parent(path)
        items = _child(parent, path[-1]) if depth == len(path) - 1 else None
        if isinstance(items, list):
            self._record("add", (*path, "-"), value)
            items.append(_copy(value))
        else:
            self.set(path, [value])

    def remove(self, path: Path) -> None:
        parent, _ = self._deepest_parent(path)
        del parent[path[-1]]
        self.operations.append({"op": "remove", "path": _pointer(path)})

    def _deepest_parent(self, path: Path) -> tuple[Any, int]:
        parent: Any = self._document
        for depth, step in enumerate(path[:-1]):
            child = _child(parent, step)
            if child is None:
                return parent, depth
            parent = child
        return parent, len(path) - 1

    def _record(self, operation: str, path: Path, value: object) -> None:
        self.operations.append({"op": operation, "path": _pointer(path), "value": value})


def patch_for(pod: Json, edits: Iterable[Edit]) -> list[Json]:
    """Return the JSON Patch operations for these edits, and apply them to `pod` in place."""
    patch = Patch(pod)
    for action, path, value in edits:
        if action == "set":
            patch.set(path, value)
        elif action == "append":
            patch.append(path, value)
        else:
            patch.remove(path)
    return patch.operations


@lru_cache(maxsize=1024)
def _pointer(path: Path) -> str:
    return "".join("/" + str(step).replace("~", "~0").replace("/", "~1") for step in path)


def _child(parent: Any, step: str | int) -> Any:
    return parent[step] if isinstance(parent, list) else parent.get(step)  # type: ignore[index]


def _copy(value: object) -> object:
    """Deep-copy JSON, so that later edits cannot alter an operation already recorded."""
    if isinstance(value, dict):
        return {key: _copy(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_copy(each) for each in value]
    return value
