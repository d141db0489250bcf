"""A chart of one benchmark: a panel for each measure, a bar for each median, a dot a round."""

from pathlib import Path
from statistics import median

import matplotlib
from matplotlib.figure import Figure

from benchmarks.results import MOORAGE, Result, figure

_OURS, _OTHERS = "#3b8fd0", "#b4bcc4"
# Text stays text, which keeps a file small, and the same figures give the same file.
_STYLE = {"svg.fonttype": "none", "svg.hashsalt": "moorage", "font.size": 9}


def draw(result: Result, path: Path) -> None:
    panels = {measure: result.samples[measure] for measure in result.charted or result.samples}
    heights = [len(bars) + 1.5 for bars in panels.values()]
    with matplotlib.rc_context(_STYLE):
        chart = Figure(figsize=(7.5, 0.24 * sum(heights)), layout="constrained")
        grid = chart.subplots(
            len(panels), squeeze=False, height_ratios=list(map(len, panels.values()))
        )
        for (axes,), (measure, bars) in zip(grid, panels.items(), strict=True):
            for name, values in bars.items():
                ours = name.startswith(MOORAGE) or not any(MOORAGE in each for each in bars)
                axes.barh(name, median(values), color=_OURS if ours else _OTHERS)
                axes.plot(values, [name] * len(values), ".", color="black", markersize=3)
                label, end = figure(median(values)), (max(values), name)
                axes.annotate(label, end, xytext=(5, 0), textcoords="offset points", va="center")
            axes.set_title(measure, loc="left", fontsize=10, fontweight="bold")
            axes.set_xlim(0, 1.12 * max(map(max, bars.values())) or 1)
            axes.set_xticks([])
            axes.invert_yaxis()
            axes.spines[["top", "right", "bottom"]].set_visible(False)
        path.parent.mkdir(parents=True, exist_ok=True)
        chart.savefig(path, metadata={"Date": None, "Creator": None})
