"""A whole model from timm, with seeded random weights."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import timm
import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

from bench import cache, derived
from bench.workload import Array, draw_noise_like


@dataclass(frozen=True)
class Model:
    name: str
    timm_name: str
    resolution: int = 224
    batch: int = 1
    # Give vitattn the batch only when it runs. The peers always know it.
    run_time_batch: bool = False
    footprint: bool = False

    error_allowance = 5.0
    attentions = ("timm",)

    @property
    def subject(self) -> str:
        return f"{self.timm_name} {self.resolution} {self.batch}"

    @property
    def key(self) -> str:
        versions = cache.get_versions("numpy", "timm")
        return cache.digest(cache.digest_code("model"), versions)

    @property
    def run_time_sizes(self) -> list[int]:
        return [self.batch] * self.run_time_batch

    @cached_property
    def x(self) -> Array:
        shape = (self.batch, 3, self.resolution, self.resolution)
        return np.random.default_rng(0).standard_normal(shape, np.float32)

    def count_flops(self) -> int:
        module = self.make_module()
        # The counter cannot see into the CPU's fused attention.
        with sdpa_kernel(SDPBackend.MATH), FlopCounterMode(display=False) as counter:
            module(torch.from_numpy(self.x))
        return int(counter.get_total_flops())

    def draw_samples(self) -> list[Array]:
        return draw_noise_like(self.x)

    def get_expected(self) -> list[Array]:
        return [self.make_module().double()(torch.from_numpy(self.x).double()).numpy()]

    def make_module(self, attention: str = "timm") -> torch.nn.Module:
        torch.manual_seed(0)
        module = timm.create_model(self.timm_name, img_size=self.resolution)
        module.eval().requires_grad_(False)
        # Fresh biases are 0 and gains 1, and an engine could skip those.
        for parameter in module.parameters():
            if parameter.ndim == 1:
                parameter.add_(torch.randn_like(parameter), alpha=0.05)
        return module

    def get_source(self) -> Path:
        form = "run-time batch" if self.run_time_batch else "plain"
        return derived.get_onnx(self, form)
