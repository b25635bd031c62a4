"""Finds the precisions for which vitattn falls back on its i16 kernels."""

import tempfile
from pathlib import Path

import numpy as np
from attention_layer import AttentionLayer
from engine_vitattn import Vitattn
from layer_mlir import to_mlir
from workload import Array

PROBE = AttentionLayer(batch=1, tokens=64, width=256, heads=4)


def _run_probe(engine: Vitattn, precision: str) -> Array:
    with tempfile.TemporaryDirectory() as folder:
        (source := Path(folder, "probe.mlir")).write_text(to_mlir(PROBE))
        engine.compile(source, precision, Path(folder), [PROBE.x.shape])
        return np.array(engine.load(Path(folder), PROBE.x, 1)()[0])


def list_i16_fallbacks(engine: Vitattn) -> list[str]:
    """That depends on the CPU and on the flags, so this compares the results."""
    i16 = _run_probe(engine, "i16")
    return [p for p in ("bf16", "i8") if np.array_equal(_run_probe(engine, p), i16)]
