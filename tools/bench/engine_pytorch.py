"""PyTorch in eager mode."""

import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from bench.engine import Engine, Setting, as_sequence
from bench.workload import Array, Call, Workload


def bind(function: Any, x: Array, dtype: Any, threads: int) -> Call:
    """The input is converted beforehand, and the outputs are left as they come."""
    import torch

    torch.set_num_threads(threads)
    tensor = torch.from_numpy(x).to(dtype)

    def call() -> Sequence[Any]:
        with torch.inference_mode():
            return as_sequence(function(tensor))

    return call


def get_dtype(precision: str) -> Any:
    import torch

    return torch.bfloat16 if precision == "bf16" else torch.float32


class PyTorch(Engine):
    name = "PyTorch"
    packages = ("torch",)

    def list_settings(
        self, workload: Workload, precision: str, threads: int
    ) -> list[Setting]:
        return [Setting(precision, form) for form in workload.attentions]

    def build(self, workload: Workload, setting: Setting, folder: Path) -> None:
        import torch
        from torch.ao import quantization

        dtype = get_dtype(setting.precision)
        module = workload.make_module(setting.form).to(dtype)
        if setting.precision == "i8":
            linears = {torch.nn.Linear: quantization.per_channel_dynamic_qconfig}
            module = quantization.quantize_dynamic(module, linears)
        torch.save((module, dtype), folder / "model.pt")

    def load(self, folder: Path, x: Array, threads: int) -> Call:
        import torch

        # Quantised tensors are deprecated, but are still its fastest eager int8.
        with warnings.catch_warnings(action="ignore"):
            module, dtype = torch.load(folder / "model.pt", weights_only=False)
        return bind(module, x, dtype, threads)
