"""Reads what `kubectl apply -f` takes: YAML or JSON, from files, folders or standard input."""

import json
import re
import sys
from codecs import BOM_UTF8
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from moorage.apis.base import Json
from moorage.errors import MoorageError
from moorage.kubectl_yaml import Loader

MOST_BYTES = 16 * 2**20
_MOST_VALUES = 1_000_000
_DEEPEST = 100
_SUFFIXES = (".yaml", ".yml", ".json")
_STANDARD_INPUT = Path("-")
_NOT_SPACE = re.compile(r"\S")


class Document(NamedTuple):
    source: str
    body: Json


class _Loader(Loader):
    def construct_document(self, node: yaml.Node) -> Any:
        # Of a repeated key the last counts, so two objects with no `---` would read as one.
        keys = [key for key, _ in node.value] if isinstance(node, yaml.MappingNode) else []
        for key in [key for key in keys if key.value == "kind"][1:]:
            raise _error(key, "the key 'kind' is given twice; put --- between two objects")
        return super().construct_document(node)


def read_documents(
    paths: Sequence[Path], *, keep_nulls: bool = False, most_bytes: int = MOST_BYTES
) -> list[Document]:
    """Return every object, with Lists taken apart and, by default, null fields left out."""
    documents: list[Document] = []
    room = most_bytes
    for path in (file for each in paths for file in _files_at(each)):
        source = "standard input" if path == _STANDARD_INPUT else str(path)
        content = _read(path, room + 1)
        room -= len(content)
        if room < 0:
            raise MoorageError(f"{source}: the files may take {most_bytes // 2**20} MiB in all")
        try:
            values = [as_json(each, keep_nulls=keep_nulls) for each in _parse(content)]
            documents += (Document(source, each) for each in _objects(values))
        except json.JSONDecodeError as error:
            raise MoorageError(f"{source}: line {error.lineno}: {error.msg}") from None
        except yaml.MarkedYAMLError as error:
            line = f"line {error.problem_mark.line + 1}: " if error.problem_mark else ""
            hint = " (a tab, ` or @)" * ("cannot start any token" in str(error.problem))
            raise MoorageError(f"{source}: {line}{error.problem}{hint}") from None
        except (yaml.YAMLError, ValueError) as error:
            raise MoorageError(f"{source}: {str(error).splitlines()[0]}") from None
    if not documents:
        raise MoorageError(f"{', '.join(map(str, paths))}: no Kubernetes object is there")
    return documents


def _files_at(path: Path) -> list[Path]:
    try:
        if path == _STANDARD_INPUT or not path.is_dir():
            return [path]
        named = (each for each in path.iterdir() if each.suffix.lower() in _SUFFIXES)
        return sorted(filter(Path.is_file, named))
    except OSError as error:
        raise MoorageError(f"{path}: {error.strerror}") from None


def _read(path: Path, most: int) -> bytes:
    if path == _STANDARD_INPUT:
        return sys.stdin.buffer.read(most)
    try:
        with path.open("rb") as file:
            return file.read(most)
    except OSError as error:
        raise MoorageError(f"{path}: {error.strerror}") from None


def _parse(content: bytes) -> list[Any]:
    # Joining files leaves each one's byte order mark at the start of a line.
    content = content.removeprefix(BOM_UTF8).replace(b"\n" + BOM_UTF8, b"\n")
    # Not all JSON is YAML: neither objects in a row, nor an emoji written as a surrogate pair.
    if values := _json_values(content):
        return values
    _check_bounds(content)
    return list(yaml.load_all(content, _Loader))


def _json_values(content: bytes) -> list[Any]:
    """Return the JSON values that follow one another, or nothing if this may be YAML."""
    values: list[Any] = []
    decoder, end = json.JSONDecoder(), 0
    try:
        text = content.decode(json.detect_encoding(content))
        while start := _NOT_SPACE.search(text, end):
            value, end = decoder.raw_decode(text, start.start())
            values.append(value)
    except json.JSONDecodeError:
        if values and start and start[0] == "{":
            raise
        return []
    except (UnicodeDecodeError, RecursionError):
        return []
    return values


def _check_bounds(content: bytes) -> None:
    """Refuse YAML that is too deep or too large before loading it, with its aliases expanded."""
    values = 0
    opened: list[tuple[str | None, int]] = []
    sizes: dict[str | None, int] = {}
    for event in yaml.parse(content, yaml.CSafeLoader):
        if isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, values))
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, start = opened.pop()
            sizes[anchor] = values - start
        values += sizes.get(event.anchor, 1) if isinstance(event, yaml.AliasEvent) else 1
        if len(opened) > _DEEPEST:
            raise _error(event, f"nested more than {_DEEPEST} levels deep")
        if values > _MOST_VALUES:
            raise _error(event, f"more than {_MOST_VALUES:,} values")


def as_json(value: Any, *, keep_nulls: bool = False, depth: int = 0) -> Any:
    """Return a parsed value as kubectl would apply it: with text keys, and no null fields."""
    if depth > _DEEPEST:
        raise ValueError(f"nested more than {_DEEPEST} levels deep")
    if not isinstance(value, dict | list):
        return value
    inner = partial(as_json, keep_nulls=keep_nulls, depth=depth + 1)
    if isinstance(value, dict):
        return {
            json.dumps(key) if isinstance(key, bool) else str(key): inner(each)
            for key, each in value.items()
            if keep_nulls or each is not None
        }
    return list(map(inner, value))


def _objects(values: list[Any], what: str = "document") -> Iterator[Json]:
    for number, value in enumerate(values, 1):
        if value is None:
            continue
        if not isinstance(value, dict):
            raise ValueError(f"{what} {number} is not a Kubernetes object")
        for name in ("apiVersion", "kind"):
            if not (value.get(name) and isinstance(value[name], str)):
                raise ValueError(f"{what} {number} has no {name}")
        items = value.get("items") or []
        if value["kind"].endswith("List") and isinstance(items, list):
            # The API server's own lists name the kind once, for all their items.
            own = {"apiVersion": value["apiVersion"], "kind": value["kind"].removesuffix("List")}
            typed = [own | each if isinstance(each, dict) else each for each in items]
            yield from _objects(typed, f"{what} {number}, item")
        else:
            yield value


def _error(where: yaml.Node | yaml.Event, problem: str) -> ValueError:
    line = where.start_mark.line + 1 if where.start_mark else 1
    return ValueError(f"line {line}: {problem}")
