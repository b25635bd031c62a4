"""An attention layer as a workload."""

from dataclasses import dataclass, field
from pathlib import Path

import torch

from bench import cache, derived
from bench.attention_layer import AttentionLayer
from bench.layer_mlir import to_mlir
from bench.layer_torch import TorchLayer, attend_sdpa, attend_unfused
from bench.workload import Array, draw_noise_like


@dataclass(frozen=True, kw_only=True)
class Layer(AttentionLayer):
    name: str
    footprint: bool = False
    # Not every contender has these, so a shapes file cannot ask for them.
    score_bias: bool = field(default=False, init=False)
    masked: bool = field(default=False, init=False)

    error_allowance = 1.0
    run_time_sizes = ()

    @property
    def subject(self) -> str:
        options = " weights" * self.weights + " unbiased" * (not self.qkv_bias)
        return f"layer {self.batch} {self.tokens} {self.width} {self.heads}{options}"

    @property
    def key(self) -> str:
        return cache.digest_code("attention_layer", "layer", "layer_torch")

    @property
    def attentions(self) -> list[str]:
        # No fused attention can return the weights.
        return ["plain"] if self.weights else ["plain", "SDPA"]

    def count_flops(self) -> int:
        return self.flops

    def draw_samples(self) -> list[Array]:
        return draw_noise_like(self.x)

    def get_expected(self) -> list[Array]:
        return self.evaluate(self.x)

    def make_module(self, attention: str) -> torch.nn.Module:
        attend = attend_sdpa if attention == "SDPA" else attend_unfused
        return TorchLayer(self, attend, torch.from_numpy(self.x))

    def get_source(self) -> Path:
        def write(path: Path) -> None:
            path.write_text(to_mlir(self))

        version = cache.digest_code("layer_mlir")
        return derived.get_file(self, "layer.mlir", write, version)
