"""What the benchmark needs to know about anything that it times."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np
import numpy.typing as npt

if TYPE_CHECKING:
    import torch

Array = npt.NDArray[np.floating[Any]]

# Runs the workload on what its input now holds, and returns arrays or tensors.
Call = Callable[[], Sequence[Any]]


def to_arrays(outputs: Sequence[Any]) -> list[Array]:
    # NumPy cannot read a tensor of bf16.
    return [np.asarray(o.float() if hasattr(o, "float") else o) for o in outputs]


def get_relative_error(actual: Array, expected: Array) -> float:
    return float(np.linalg.norm(actual - expected) / np.linalg.norm(expected))


def draw_noise_like(x: Array) -> list[Array]:
    """Returns other inputs for a workload whose own is standard normal noise."""
    return list(np.random.default_rng(1).standard_normal((4, *x.shape), np.float32))


class Workload(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def footprint(self) -> bool:
        """Whether to measure memory, start-up time and size as well."""

    @property
    def subject(self) -> str:
        """Names the computation in the cache."""

    @property
    def key(self) -> str:
        """Changes with the code and the packages that define the computation."""

    @property
    def error_allowance(self) -> float:
        """The error allowed, as a multiple of one layer's."""

    @property
    def x(self) -> Array: ...

    @property
    def run_time_sizes(self) -> Sequence[int]:
        """The sizes that vitattn learns only when it runs."""

    @property
    def attentions(self) -> Sequence[str]:
        """The ways in which a module can attend, with the most fused one last."""

    def count_flops(self) -> int:
        """Returns the operations in the products, as the definition has them."""

    def draw_samples(self) -> Sequence[Array]:
        """Returns inputs to calibrate on, none of which it is judged on."""

    def get_expected(self) -> Sequence[Array]:
        """Returns the outputs in float64."""

    def make_module(self, attention: str) -> "torch.nn.Module": ...

    def get_source(self) -> Path:
        """Returns the file that vitattn compiles."""
