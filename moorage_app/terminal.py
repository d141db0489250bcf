"""Prints text and tables, escaping any markup and control characters in users' text."""

import json
import os
import signal
import textwrap
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import zip_longest

import typer
from pydantic import BaseModel
from rich.console import Console
from rich.text import Text

_GAP = " " * 3
_SECONDS_BETWEEN_LINES = 5
# When set, tables wrap at this width, in a pipe as well as in a wider terminal.
MAX_TABLE_WIDTH: ContextVar[int | None] = ContextVar("max_table_width", default=None)

Row = Sequence[str]


def printable(text: str) -> str:
    return "".join(c if c.isprintable() or c == "\n" else repr(c)[1:-1] for c in text)


def say(text: str = "", *, style: str = "", stderr: bool = False) -> None:
    Console(stderr=stderr).print(Text(printable(text), style=style), soft_wrap=True)


@contextmanager
def progress_line() -> Iterator[Callable[[str], None]]:
    """Yield a function that shows what is going on, on standard error.

    A terminal gets one line that is rewritten. A log gets a line every few seconds.
    """
    console, shown = Console(stderr=True), time.monotonic()
    if console.is_terminal:
        with console.status("") as status:
            yield lambda text: status.update(Text(text))
        return

    def show(text: str) -> None:
        nonlocal shown
        if time.monotonic() - shown > _SECONDS_BETWEEN_LINES:
            say(text, stderr=True)
            shown = time.monotonic()

    yield show


def can_ask() -> bool:
    """Return whether a person would see a question on standard error, and could answer it."""
    return os.isatty(0) and os.isatty(2)


def confirm(question: str) -> None:
    """Ask, and end the command unless the answer is yes."""
    # asyncio's handler would only cancel the task, and leave the question waiting after Ctrl-C.
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        typer.confirm(question, abort=True, err=True)
    finally:
        signal.signal(signal.SIGINT, previous)


def print_table(headers: Row, rows: Iterable[Sequence[object]]) -> None:
    console = Console()
    texts = [[printable(str(cell)).replace("\n", " ") for cell in row] for row in rows]
    # By default, each row stays on one line in a pipe or a file.
    limits = (console.width if console.is_terminal else None, MAX_TABLE_WIDTH.get())
    rule = "-" if console.options.ascii_only else "─"
    print(*table_lines(headers, texts, min(filter(None, limits), default=None), rule), sep="\n")


def table_lines(
    headers: Row, rows: Sequence[Row], room: int | None, rule: str = "─"
) -> Iterator[str]:
    """Yield a table at most `room` wide. Rich's tables split words and take 1 ms per row."""
    widths = _widths(list(zip(headers, *rows, strict=True)), room)
    if widths is None:
        yield from _as_records(headers, rows)
        return
    yield from _wrapped(headers, widths)
    yield rule * (sum(widths) + len(_GAP) * (len(widths) - 1))
    for row in rows:
        yield from _wrapped(row, widths)


def _widths(columns: Sequence[Row], room: int | None) -> list[int] | None:
    """Shrink the widest columns to fit `room`. Return None if that would split a word."""
    widths = [max(map(len, column)) for column in columns]
    if room is None:
        return widths
    least = [max(map(len, " ".join(column).split()), default=0) for column in columns]
    room -= len(_GAP) * (len(columns) - 1)
    if sum(least) > room:
        return None
    while sum(widths) > room:
        slack = (at for at, width in enumerate(widths) if width > least[at])
        widths[max(slack, key=widths.__getitem__)] -= 1
    return widths


def _wrapped(row: Row, widths: Sequence[int]) -> Iterator[str]:
    cells = (
        [cell] if len(cell) <= width else textwrap.wrap(cell, width, break_on_hyphens=False)
        for cell, width in zip(row, widths, strict=True)
    )
    for line in zip_longest(*cells, fillvalue=""):
        yield _GAP.join(map(str.ljust, line, widths)).rstrip()


def _as_records(headers: Row, rows: Sequence[Row]) -> Iterator[str]:
    width = max(map(len, headers))
    for number, row in enumerate(rows):
        if number:
            yield ""
        for header, cell in zip(headers, row, strict=True):
            if cell:
                yield f"{header:{width}}{_GAP}{cell}"


def print_json(answer: BaseModel) -> None:
    print(json.dumps(answer.model_dump(mode="json"), indent=2))
