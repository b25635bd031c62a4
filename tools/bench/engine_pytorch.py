"""PyTorch in eager mode."""

import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from bench.engine import Engine, Setting, as_sequence
from bench.workload import Array, Call, Workload


def bind(function: Any, x: Array, dtype: Any, threads: int) -> Call:
    """The outputs are left in the type that they come in."""
    import torch

    torch.set_num_threads(threads)
    tensor, converts = torch.from_numpy(x), dtype != torch.float32

    def call() -> Sequence[Any]:
        with torch.inference_mode():
            return as_sequence(function(tensor.to(dtype) if converts else tensor))

    return call


def get_dtype(precision: str) -> Any:
    import torch

    return torch.bfloat16 if precision == "bf16" else torch.float32


def load_module(folder: Path) -> Any:
    """Returns a built module and the type of its input."""
    import torch

    # Quantised tensors are deprecated, but are still its fastest eager int8.
    with warnings.catch_warnings(action="ignore"):
        return torch.load(folder / "model.pt", weights_only=False)


class PyTorch(Engine):
    name = "PyTorch"
    packages: tuple[str, ...] = ("torch",)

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
        module, dtype = load_module(folder)
        return bind(module, x, dtype, threads)
