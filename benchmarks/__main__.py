"""`python -m benchmarks [ROW]... [--quick]`."""

import importlib
import time
from enum import StrEnum
from pathlib import Path
from statistics import median
from typing import Annotated

import typer

from benchmarks.charts import draw
from benchmarks.results import Options, Result, Skipped, figure
from moorage.errors import MoorageError
from moorage_app.terminal import print_table, say

_ROOT = Path(__file__).parents[1]


class Row(StrEnum):
    FILTER = "filter"
    SCHEDULING = "scheduling"
    ADMISSION = "admission"
    QUEUEING = "queueing"
    BATCH = "batch"
    CACHE = "cache"
    PLACEMENT = "placement"
    PLAN = "plan"
    POLICIES = "policies"
    AUTOSCALERS = "autoscalers"
    DRAINS = "drains"


def main(
    rows: Annotated[list[Row] | None, typer.Argument(help="By default, all of them.")] = None,
    quick: Annotated[bool, typer.Option("--quick", help="Small sizes, and one round.")] = False,
    rounds: Annotated[int | None, typer.Option(min=1, help="By default 3.")] = None,
    data: Annotated[Path, typer.Option(help="The folder with aws/, crds/ and trace/.")] = (
        _ROOT.parent / "shared" / "data"
    ),
    charts: Annotated[
        Path | None, typer.Option(help="By default docs/charts; with --quick, dist/charts.")
    ] = None,
) -> None:
    """Measure Moorage beside its baselines. A wrong answer fails; a missed target is reported."""
    options = Options(quick=quick, rounds=rounds or (1 if quick else 3), data=data)
    folder = charts or _ROOT / ("dist" if quick else "docs") / "charts"
    passed = [_run(row, options, folder) for row in rows or Row]
    if quick:
        say("The targets are meant for the full sizes.")
    raise typer.Exit(0 if all(passed) else 1)


def _run(row: Row, options: Options, folder: Path) -> bool:
    module = importlib.import_module(f"benchmarks.rows.{row}")
    say(f"{row}: {str(module.__doc__).splitlines()[0]}", style="bold")
    started, chart = time.monotonic(), folder / f"{row}.svg"
    try:
        result = module.measure(options)
    except Skipped as cause:
        say(f"Skipped: {cause}\n")
        return True
    except MoorageError as cause:
        say(f"{row} failed: {cause}\n", style="red", stderr=True)
        return False
    _print(result)
    draw(result, chart)
    say(f"Took {time.monotonic() - started:.0f} s, and drew {chart}\n")
    return True


def _print(result: Result) -> None:
    print_table(
        ("Measure", "Of", "Median", "Rounds"),
        (
            (measure, name, figure(median(values)), "  ".join(map(figure, values)))
            for measure, contenders in result.samples.items()
            for name, values in contenders.items()
        ),
    )
    say()
    print_table(
        ("Target", "Wanted", "Reached", ""),
        (
            (each.what, each.wanted, figure(each.reached), "met" if each.met else "MISSED")
            for each in result.targets
        ),
    )


if __name__ == "__main__":
    app = typer.Typer(add_completion=False, pretty_exceptions_enable=False)
    app.command()(main)
    app()
