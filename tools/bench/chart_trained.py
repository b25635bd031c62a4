"""Plots time against error, with a panel for each trained model."""

import math
from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from bench.chart import STYLES, save
from bench.markdown import format_error, format_threads
from bench.records import OURS, Results

# A point's colour is its engine, and its shape is its precision.
COLORS = {
    OURS: "#d55e00",
    "PyTorch": "#999999",
    "ONNX Runtime": "#0072b2",
    "OpenVINO": "#009e73",
    "OpenVINO calibrated": "#000000",
    "torch.compile": "#cc79a7",
    "zentorch": "#56b4e9",
    "IREE": "#e6c300",
}
# PyTorch's own error may be 0, which has no place on a logarithmic axis.
LEAST_ERROR = 1e-6


def format_tick(error: float) -> str:
    return "≤" * math.isclose(error, LEAST_ERROR) + format_error(error)


def draw_time_against_error(results: Results, path: Path) -> None:
    contests = results.get_section("trained")
    figure = Figure((10, 4.2), layout="constrained")
    (panels,) = figure.subplots(1, len(contests), sharex=True, squeeze=False)
    for panel, contest in zip(panels, contests, strict=True):
        ours = []
        for entry, accuracy in contest.list_judged():
            point = (max(accuracy.error, LEAST_ERROR), entry.seconds * 1e3)
            color, is_ours = COLORS[entry.engine], entry.engine == OURS
            # Hollow points show through one another.
            panel.scatter(
                *point,
                s=45,
                marker=STYLES[entry.precision][0],
                edgecolor=color,
                facecolor=color if is_ours else "none",
                linewidth=1.5,
                zorder=3,
            )
            if is_ours:
                ours.append(point)
                panel.annotate(
                    entry.precision,
                    point,
                    (6, -10) if entry.precision == "i7" else (-2, -14),
                    textcoords="offset points",
                    # i7 lies close beside i8.
                    ha="left" if entry.precision == "i7" else "right",
                    color=color,
                )
        panel.plot(*zip(*sorted(ours), strict=True), color=COLORS[OURS], linewidth=1)
        panel.set(title=contest.name, xscale="log", xmargin=0.08)
        panel.set_xlabel("Error against PyTorch's f32")
        panel.xaxis.set_major_formatter(lambda error, _: format_tick(error))
        panel.set_ylim(0, 1.05 * panel.get_ylim()[1])
        panel.tick_params(which="both", length=0)
        panel.grid(color="0.9")
        panel.spines[["top", "right"]].set_visible(False)
    panels[0].set_ylabel("Time, ms")

    entries = [entry for c in contests for entry, _ in c.list_judged()]
    engines = [
        Line2D([], [], color=color, linewidth=5, label=engine)
        for engine, color in COLORS.items()
        if any(entry.engine == engine for entry in entries)
    ]
    precisions = [
        Line2D([], [], color="0.3", marker=marker, mfc="none", ls="", label=precision)
        for precision, (marker, _) in STYLES.items()
        if any(entry.precision == precision for entry in entries)
    ]
    figure.legend(
        handles=engines + precisions,
        loc="outside lower center",
        ncols=8,
        frameon=False,
        handlelength=1,
        columnspacing=1.5,
    )
    threads = format_threads(contests[0].threads)
    figure.suptitle(f"{results.machine}, {threads}\nLower and further left is better")
    save(figure, path)
