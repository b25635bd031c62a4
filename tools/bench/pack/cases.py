"""What the pack checks, and what it times."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bench.attention_layer import AttentionLayer as Layer
from bench.pack.driver import Array
from bench.pack.storage import to_float, to_storage

# In a finished pack, the package lies beside the data.
PACK = Path(__file__).resolve().parents[2]
PRECISIONS = ("bf16", "f32", "f16")


@dataclass(frozen=True)
class LayerCase:
    """A seeded layer, whose tensors have the type that it is compiled for."""

    name: str
    layer: Layer
    run_time_sizes: bool = False
    is_misaligned: bool = False
    is_sanitized: bool = False
    # The speed-up over PyTorch to aim for. A case that has one is timed.
    target: float | None = None

    error_allowance = 1

    @property
    def is_large(self) -> bool:
        """Whether the emulator would take long."""
        return self.layer.flops > 4e8 or self.layer.batch > 64

    @property
    def returns_weights(self) -> bool:
        return self.layer.weights

    def get_inputs(self, precision: str) -> list[Array]:
        x = to_storage(self.layer.x, precision)
        return [x, self.layer.is_key] if self.layer.masked else [x]

    def get_expected(self, precision: str) -> list[Array]:
        return self.layer.evaluate(to_float(self.get_inputs(precision)[0]))


@dataclass(frozen=True)
class ModelCase:
    """One of the importer's test models, with its framework's float64 results."""

    name: str
    is_sanitized: bool = False
    is_misaligned = is_large = returns_weights = False
    target = None
    # A multiple of the error bound of one layer.
    error_allowance = 5

    def get_inputs(self, precision: str) -> list[Array]:
        return self._load("input")

    def get_expected(self, precision: str) -> list[Array]:
        return self._load("expected")

    def _load(self, stem: str) -> list[Array]:
        paths = (PACK / "models" / self.name).glob(f"{stem}_*.npy")
        return [np.load(path) for path in sorted(paths)]


Case = LayerCase | ModelCase

# The most valuable come first. A layer starts with its batch, tokens, width and heads.
_CASES: list[Case] = [
    LayerCase(
        "tutorial", Layer(4, 16, 96, 8, weights=True, qkv_bias=False), is_sanitized=True
    ),
    LayerCase("vit", Layer(2, 197, 192, 3), is_sanitized=True),
    LayerCase("many-keys", Layer(1, 577, 128, 2, weights=True), is_sanitized=True),
    LayerCase("windows", Layer(5, 49, 96, 3, score_bias=True), is_sanitized=True),
    LayerCase("odd-sizes", Layer(3, 37, 95, 7, weights=True), is_sanitized=True),
    LayerCase("head-size-72", Layer(2, 257, 144, 2)),
    LayerCase(
        "bias-and-mask",
        Layer(3, 301, 80, 2, weights=True, score_bias=True, masked=True),
    ),
    LayerCase(
        "run-time-sizes",
        Layer(3, 211, 100, 5, weights=True, masked=True),
        run_time_sizes=True,
        is_sanitized=True,
    ),
    LayerCase("misaligned", Layer(2, 33, 64, 2, weights=True), is_misaligned=True),
    # One more than a grid has in y or z.
    LayerCase("batch-65536", Layer(65536, 3, 16, 1, weights=True), run_time_sizes=True),
    ModelCase("hf_vit_maps"),
    ModelCase("swin_script"),
    ModelCase("cait", is_sanitized=True),
    ModelCase("mha_padded"),
    LayerCase("dinov2-s-weights-b8", Layer(8, 1370, 384, 6, weights=True), target=2.5),
    LayerCase("swin-b4096", Layer(4096, 49, 96, 3, score_bias=True), target=2),
    LayerCase("vit-s-weights-b64", Layer(64, 197, 384, 6, weights=True), target=1.5),
    LayerCase("vit-ti-b64", Layer(64, 197, 192, 3), target=1.5),
    LayerCase("vit-b-b1", Layer(1, 197, 768, 12), target=1.5),
    LayerCase("vit-b-b64", Layer(64, 197, 768, 12), target=1),
    LayerCase("vit-s-b64", Layer(64, 197, 384, 6), target=1),
    LayerCase("vit-l-b64", Layer(64, 197, 1024, 16), target=1),
    LayerCase("dinov2-s-weights-b1", Layer(1, 1370, 384, 6, weights=True), target=2.5),
    LayerCase("swin-b64", Layer(64, 49, 96, 3, score_bias=True), target=2),
    LayerCase("vit-s-weights-b1", Layer(1, 197, 384, 6, weights=True), target=1.5),
    LayerCase("vit-ti-b1", Layer(1, 197, 192, 3), target=1.5),
]
CASES = {case.name: case for case in _CASES}
TIMED_CASES = {c.name: c for c in _CASES if isinstance(c, LayerCase) and c.target}
TIMED_PRECISION = "bf16"


def select(names: Sequence[str]) -> list[Case]:
    return [case for case in _CASES if case.name in names]
