"""Draws every speed-up, with a row for each workload."""

from pathlib import Path

import matplotlib
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter

from bench.markdown import format_threads
from bench.records import OURS, RIVALS, Results
from bench.report import name_entry

# These colours stay distinct to colour-blind readers.
STYLES = {
    "f32": ("o", "#0072b2"),
    "i16": ("s", "#d55e00"),
    "bf16": ("^", "#009e73"),
    "i8": ("D", "#cc79a7"),
    "i7": ("v", "#56b4e9"),
}


def save(figure: Figure, path: Path) -> None:
    # The same results then give the same small file.
    with matplotlib.rc_context({"svg.hashsalt": "", "svg.fonttype": "none"}):
        figure.savefig(path, metadata={"Date": None})


def draw_speedups(results: Results, path: Path) -> None:
    contests = results.list_synthetic()
    rows = list(dict.fromkeys((c.section, c.name) for c in contests))
    counts = sorted({contest.threads for contest in contests})
    figure = Figure((10, 1.8 + 0.3 * len(rows)), layout="constrained")
    (panels,) = figure.subplots(1, len(counts), sharex=True, sharey=True, squeeze=False)
    legend = {}
    for panel, threads in zip(panels, counts, strict=True):
        for index, (precision, (marker, color)) in enumerate(STYLES.items()):
            # Equal speed-ups would hide each other.
            offset = 0.12 * (index - 1.5)
            points = [
                (ratio, rows.index((c.section, c.name)) + offset)
                for c in contests
                if c.threads == threads and (ratio := c.get_speedup(precision))
            ]
            if points:
                ours = name_entry(results, OURS, precision)
                legend[f"{ours} vs {RIVALS[precision]} peer"] = panel.scatter(
                    *zip(*points, strict=True), marker=marker, color=color, zorder=3
                )
        panel.axvline(1, color="black", linewidth=1)
        panel.set_xscale("log")
        panel.xaxis.set_major_locator(LogLocator(base=2, subs=(1, 1.5)))
        panel.xaxis.set_major_formatter("{x:g}x")
        panel.xaxis.set_minor_formatter(NullFormatter())
        panel.tick_params(which="both", length=0)
        panel.grid(color="0.9")
        panel.spines[:].set_visible(False)
        panel.set_title(format_threads(threads))
        panel.set_xlabel("Speed-up over the fastest peer")
    names = [f"{section[:-1].capitalize()}: {name}" for section, name in rows]
    panels[0].set_yticks(range(len(rows)), names)
    panels[0].set_ylim(len(rows) - 0.5, -0.5)
    figure.suptitle(results.machine)
    figure.legend(
        legend.values(), legend, loc="outside lower center", ncols=2, frameon=False
    )
    save(figure, path)
