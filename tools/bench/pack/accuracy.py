"""Compares outputs with their float64 results."""

from collections.abc import Sequence

import numpy as np

from bench.pack.driver import Array

# What each figure may reach, as a multiple of the tolerance.
_LIMITS = {"error": 1, "worst_row_error": 10, "row_sum_error": 0.5}


def measure_errors(
    outputs: Sequence[Array], expected: Sequence[Array], returns_weights: bool
) -> dict[str, float]:
    """Each figure is the largest over the outputs, and NaN if they hold one."""
    errors, row_errors = [], []
    for output, wanted in zip(outputs, expected, strict=True):
        differences = _sum_row_squares(output - wanted)
        norms = _sum_row_squares(wanted)
        errors.append(differences.sum() / norms.sum())
        # One wrong row among thousands hardly moves the error of the whole.
        row_errors.append(np.max(differences / np.maximum(norms, norms.mean())))
    figures = {
        "error": float(np.sqrt(np.max(errors))),
        "worst_row_error": float(np.sqrt(np.max(row_errors))),
    }
    if returns_weights:
        sums = outputs[-1].sum(-1, dtype=float)
        figures["row_sum_error"] = float(np.max(np.abs(sums - 1)))
    return figures


def describe_excess(figures: dict[str, float], tolerance: float) -> str:
    """Names the figures that are past their limits, if any are."""
    return "; ".join(
        f"{name} is {value:.1e}, past {limit:.1e}"
        for name, value in figures.items()
        if not value <= (limit := _LIMITS[name] * tolerance)
    )


def _sum_row_squares(array: Array) -> Array:
    return np.asarray(np.einsum("...i,...i->...", array, array))
