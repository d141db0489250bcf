"""Pieces of text that the answers share."""

from collections.abc import Iterable

from moorage_app.terminal import say

UNKNOWN = "?"


def money(
    amount: float | None, digits: int, *, estimated: object = False, partial: object = False
) -> str:
    if amount is None:
        return UNKNOWN
    return f"{'~' * bool(estimated)}{amount:,.{digits}f}{'+?' * bool(partial)}"


def heading(text: str) -> None:
    say()
    say(text, style="bold")


def print_gaps(gaps: Iterable[str]) -> None:
    for gap in gaps:
        say(f"Note: {gap}.", style="yellow")
