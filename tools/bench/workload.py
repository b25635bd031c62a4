"""What the benchmark needs to know about anything that it times."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import numpy.typing as npt

Array = npt.NDArray[np.floating[Any]]

# Runs the workload once and returns its outputs, as arrays or tensors.
Call = Callable[[], Sequence[Any]]


class Workload(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def tolerance(self) -> float:
        """The largest relative L2 error that counts as a right result."""

    def count_flops(self, folder: Path) -> int:
        """Returns the operations in the matrix products."""

    def get_expected(self) -> Sequence[Array]:
        """Returns the outputs in float64."""

    def get_contenders(self, threads: int, folder: Path) -> dict[str, Call]:
        """Returns each way to run the workload; ours start with "vitattn"."""
