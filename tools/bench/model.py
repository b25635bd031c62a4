"""A whole model from timm, with seeded random weights."""

import copy
import json
import subprocess
import warnings
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import timm
import torch
from runners import TOOLS, Vitattn, onnx_runtime
from workload import Array, Call


@dataclass(frozen=True)
class Model:
    name: str
    timm_name: str
    resolution: int = 224
    batch: int = 1
    # Export with a symbolic batch, which each engine is given only when it runs.
    run_time_batch: bool = False
    tolerance: float = 5e-5

    @cached_property
    def module(self) -> torch.nn.Module:
        torch.manual_seed(0)
        module = timm.create_model(self.timm_name, img_size=self.resolution)
        module.eval().requires_grad_(False)
        # Fresh biases are 0 and gains 1, and an engine could skip those.
        for parameter in module.parameters():
            if parameter.ndim == 1:
                parameter.add_(torch.randn_like(parameter), alpha=0.05)
        return module

    @cached_property
    def x(self) -> Array:
        shape = (self.batch, 3, self.resolution, self.resolution)
        return np.random.default_rng(0).standard_normal(shape, np.float32)

    def get_expected(self) -> list[Array]:
        exact = copy.deepcopy(self.module).double()
        return [exact(torch.from_numpy(self.x).double()).numpy()]

    def export(self, folder: Path) -> Path:
        path = folder / "model.onnx"
        if not path.exists():
            axes = {"x": {0: "batch"}} if self.run_time_batch else None
            with warnings.catch_warnings(action="ignore"):
                torch.onnx.export(
                    self.module,
                    (torch.from_numpy(self.x),),
                    path,
                    input_names=["x"],
                    dynamic_axes=axes,
                    dynamo=False,
                )
        return path

    def count_flops(self, folder: Path) -> int:
        flags = ["--report=json", *[f"--dim=batch={self.batch}"] * self.run_time_batch]
        report = subprocess.check_output(
            [TOOLS / "vitattn-compile", self.export(folder), *flags]
        )
        return int(json.loads(report)["flops"])

    def get_contenders(self, threads: int, folder: Path) -> dict[str, Call]:
        path, x = self.export(folder), torch.from_numpy(self.x)
        sizes = [self.batch] * self.run_time_batch
        return {
            "vitattn": Vitattn(path, threads, self.x, [self.module(x).shape], sizes),
            "PyTorch": lambda: [self.module(x)],
            "ONNX Runtime": onnx_runtime(path, threads, self.x),
        }
