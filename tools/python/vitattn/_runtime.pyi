from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy.typing as npt

from ._files import MemoryFile

# A constant, and the numbers of the run-time sizes that multiply it.
_Extent: TypeAlias = tuple[int, Sequence[int]]
# The element type, the shape as text, and the extents.
_Description: TypeAlias = tuple[str, str, Sequence[_Extent]]

version: str

class Executable:
    def __init__(
        self,
        code: MemoryFile,
        weights: MemoryFile,
        inputs: Sequence[_Description],
        outputs: Sequence[_Description],
        size_names: Sequence[str],
        threads: int,
        device: int,
        /,
    ) -> None: ...
    def call(
        self, inputs: tuple[object, ...], out: tuple[object, ...] | None
    ) -> tuple[npt.NDArray[Any], ...]: ...
