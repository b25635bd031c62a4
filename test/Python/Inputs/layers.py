"""Compiles the benchmark's attention layers, which have a float64 reference."""

import unittest
from pathlib import Path

import vitattn

from bench.attention_layer import AttentionLayer
from bench.layer_mlir import to_mlir

TUTORIAL = AttentionLayer(4, 16, 96, 8, weights=True, qkv_bias=False)
raises = unittest.TestCase().assertRaisesRegex


def compile_layer(layer, element="f32", run_time_sizes=False, **options):
    Path("layer.mlir").write_text(to_mlir(layer, element, run_time_sizes))
    return vitattn.compile("layer.mlir", **options)
