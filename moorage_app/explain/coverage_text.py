"""Prints whom a policy in a file would cover."""

from collections.abc import Iterable, Sequence

from moorage.rules.explain.answers import CoverageAnswer, OwnerAnswer
from moorage.rules.wording import count
from moorage_app.explain.words import heading
from moorage_app.terminal import print_table, say

_MOST_LISTED = 50


def print_coverage(answer: CoverageAnswer) -> None:
    covered = [each for each in answer.owners if not each.not_covered]
    others = [each for each in answer.owners if each.not_covered]
    pods = count(sum(each.pods for each in covered), "pod")
    subject = f"{answer.kind} {answer.name} ({answer.mode})"
    say(f"{subject} would cover {count(len(covered), 'owner')}, with {pods}.", style="bold")
    if covered:
        mode = "Withdraw" if answer.mode == "Withdraw" else "Enforce"
        moves = count(sum(each.moves for each in covered), "pod")
        restarts = sum(each.needs_restart for each in covered)
        more = f", and {restarts:,} more would move if you restart them" if restarts else ""
        say(f"In mode {mode}, Moorage would replace {moves}{more}.")
        say()
        _print_owners(
            ("Pods", "Would move", "Need a restart", "Because"),
            (
                (e, (e.pods, e.moves, e.needs_restart, e.why_held or e.why_restart or ""))
                for e in covered
            ),
        )
    if others:
        heading(f"Selected, and not covered: {count(len(others), 'owner')}")
        _print_owners(("Why",), ((each, (each.not_covered,)) for each in others))


def _print_owners(
    headers: Sequence[str], rows: Iterable[tuple[OwnerAnswer, Sequence[object]]]
) -> None:
    cells = [(owner.namespace, f"{owner.kind} {owner.name}", *more) for owner, more in rows]
    print_table(("Namespace", "Owner", *headers), cells[:_MOST_LISTED])
    if len(cells) > _MOST_LISTED:
        say(f"and {len(cells) - _MOST_LISTED:,} more; -o json lists all.")
