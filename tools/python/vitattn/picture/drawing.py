"""Lays attention maps over the image that a model saw."""

import math
from typing import IO

import numpy as np
from matplotlib.figure import Figure

from .maps import Maps
from .models import Floats

COLUMNS = 6
# The width of a head's panel and the height of a label, in inches.
PANEL, LABEL = 1.5, 0.2
# A few patches can hold most of a map's weight, and would leave the rest dark.
BRIGHTEST_PERCENTILE = 98


def draw(title: str, image: Floats, maps: Maps, file: IO[bytes]) -> None:
    height, width = image.shape[:2]
    rows = 2 + math.ceil(len(maps.heads) / COLUMNS)
    inches = COLUMNS * PANEL, rows * (PANEL * height / width + LABEL) + LABEL
    figure = Figure(inches, layout="constrained")
    figure.suptitle(title, parse_math=False)
    cells = figure.add_gridspec(rows, COLUMNS)
    overviews = {
        "what the model sees": None,
        f"{maps.viewer}, block {maps.block}": maps.heads.mean(0),
        f"{maps.viewer}, rollout": maps.rollout,
    }
    panels = [
        (cells[:2, 2 * index : 2 * index + 2], label, weights)
        for index, (label, weights) in enumerate(overviews.items())
    ]
    panels += [
        (cells[2 * COLUMNS + head], f"head {head}", weights)
        for head, weights in enumerate(maps.heads)
    ]
    for cell, label, weights in panels:
        axes = figure.add_subplot(cell)
        axes.set_axis_off()
        axes.set_title(label, fontsize=10)
        extent = (0, width, height, 0)
        if weights is None:
            axes.imshow(image, extent=extent)
            continue
        axes.imshow(image.mean(2), "gray", vmin=0, vmax=1, extent=extent)
        axes.imshow(
            weights,
            "inferno",
            vmax=float(np.percentile(weights, BRIGHTEST_PERCENTILE)),
            alpha=0.65,
            interpolation="bicubic",
            extent=extent,
        )
    figure.savefig(file, format="png", dpi=100)
