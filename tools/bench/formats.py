"""What the compiler reports of each precision: its formats and its error bound."""

import functools
import json
import tempfile
from pathlib import Path
from typing import Any

from bench.attention_layer import AttentionLayer
from bench.engine_vitattn import Vitattn, run_compiler
from bench.layer_mlir import to_mlir

PROBE = AttentionLayer(batch=1, tokens=64, width=256, heads=4)


@functools.cache
def _get_report(precision: str, *flags: str) -> Any:
    with tempfile.TemporaryDirectory() as folder:
        (source := Path(folder, "probe.mlir")).write_text(to_mlir(PROBE))
        output = source.with_suffix(".o")
        report = run_compiler(source, output, precision, [*flags, "--report=json"])
    return json.loads(report)


def get_error_bound(precision: str) -> float:
    """Returns the largest relative L2 error that one layer may have."""
    return float(_get_report(precision)["error_bound"])


def find_twins(engine: Vitattn) -> dict[str, str]:
    """Maps each precision that only repeats an earlier one's kernels to that one."""
    first: dict[tuple[str, ...], str] = {}
    twins = {}
    for precision in engine.precisions:
        products = _get_report(precision, *engine.flags)["products"]
        formats = tuple(product["format"] for product in products)
        if first.setdefault(formats, precision) != precision:
            twins[precision] = first[formats]
    return twins
