"""Terminal output in which users' text stays text: no markup, no control characters."""

import json
from collections.abc import Iterable, Sequence

from pydantic import BaseModel
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

# Wide enough that a table sent to a pipe or a file keeps each row on one line.
_PIPE_WIDTH = 10_000
# Rich takes about a millisecond to lay out a row, so a longer table is only padded.
_MOST_FOLDED_ROWS = 300


def printable(text: str) -> str:
    return "".join(c if c.isprintable() or c == "\n" else repr(c)[1:-1] for c in text)


def say(text: str = "", *, style: str = "", stderr: bool = False) -> None:
    Console(stderr=stderr).print(Text(printable(text), style=style), soft_wrap=True)


def print_table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    texts = [[printable(str(cell)) for cell in row] for row in rows]
    if len(texts) > _MOST_FOLDED_ROWS:
        _print_padded([headers, *texts])
        return
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for header in headers:
        table.add_column(Text(header), overflow="fold")
    for row in texts:
        table.add_row(*map(Text, row))
    Console(width=None if Console().is_terminal else _PIPE_WIDTH).print(table)


def _print_padded(rows: Sequence[Sequence[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    header, *lines = ("   ".join(map(str.ljust, row, widths)) for row in rows)
    print(header, "─" * len(header), *lines, sep="\n")


def print_json(answer: BaseModel) -> None:
    print(json.dumps(answer.model_dump(mode="json"), indent=2))
