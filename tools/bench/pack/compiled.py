"""A compiled model with its tensors on the device, called through its C interface."""

import ctypes
import math
import os
from collections.abc import Sequence
from typing import Any

import numpy as np

from bench.pack.cases import PACK
from bench.pack.driver import Array, Buffer, Driver, Handle
from bench.pack.manifest import Build
from bench.pack.storage import STORAGE

# Bytes of all ones are NaN in every float type.
_FILL = 0xFF
_GUARD_BYTES = 256


class ModelError(RuntimeError):
    """The model returned an error, or wrote outside an output."""


class CompiledModel:
    """Lasts until the end of the driver's `with` statement."""

    def __init__(
        self,
        driver: Driver,
        build: Build,
        inputs: Sequence[Array],
        is_misaligned: bool = False,
    ) -> None:
        self._driver = driver
        self._is_misaligned = is_misaligned
        self._library = ctypes.CDLL(str(PACK / build.library))
        self._library.model_status_text.restype = ctypes.c_char_p
        self._context = Handle()
        weights = os.fsencode(PACK / build.weights)
        self._call("create_from_file", 0, weights, ctypes.byref(self._context))
        driver.defer(lambda: self._library.model_destroy(self._context))

        sizes = {
            name: size
            for tensor, array in zip(build.report["inputs"], inputs, strict=True)
            for name, size in zip(tensor["shape"], array.shape, strict=True)
            if isinstance(name, str)
        }
        self._sizes = (ctypes.c_int64 * len(sizes))(
            *(sizes[name] for name in build.report["sizes"])
        )
        tensors = [self._upload(array) for array in inputs]
        self._outputs = [
            self._allocate(
                [sizes.get(size, size) for size in tensor["shape"]],
                np.dtype(STORAGE[tensor["type"]]),
                _GUARD_BYTES,
            )
            for tensor in build.report["outputs"]
        ]
        tensors += [output for _, output in self._outputs]
        self._tensors = (Handle * len(tensors))(*(tensor.address for tensor in tensors))
        self.clear_outputs()

    def _call(self, function: str, *arguments: object) -> None:
        if status := getattr(self._library, f"model_{function}")(*arguments):
            text = self._library.model_status_text(status).decode()
            raise ModelError(f"{function} returned {status}: {text}")

    def _allocate(
        self, shape: Sequence[int], dtype: np.dtype[Any], guard_bytes: int
    ) -> tuple[Buffer, Buffer]:
        """Returns the bytes of a tensor and its guards, and the tensor alone."""
        start = guard_bytes + dtype.itemsize * self._is_misaligned
        size = start + math.prod(shape) * dtype.itemsize + guard_bytes
        whole = self._driver.allocate([size], np.uint8)
        return whole, Buffer(whole.address + start, tuple(shape), dtype)

    def _upload(self, array: Array) -> Buffer:
        # A guard would hide stray reads from compute-sanitizer.
        _, tensor = self._allocate(array.shape, array.dtype, guard_bytes=0)
        self._driver.write(tensor, array)
        return tensor

    def clear_outputs(self) -> None:
        """Fills the outputs and their guards with NaN."""
        for whole, _ in self._outputs:
            self._driver.write(whole, np.full(whole.shape, _FILL, np.uint8))

    def run(self, stream: Handle) -> None:
        self._call("run_array", self._context, self._tensors, self._sizes, stream)

    def read_outputs(self) -> list[Array]:
        """Waits for the device, and returns the outputs as they are stored."""
        arrays = []
        for index, (whole, output) in enumerate(self._outputs):
            bounds = [output.address - whole.address, -_GUARD_BYTES]
            before, data, after = np.split(self._driver.download(whole), bounds)
            if np.any(before != _FILL) or np.any(after != _FILL):
                raise ModelError(f"the model wrote outside output {index}")
            arrays.append(data.view(output.dtype).reshape(output.shape))
        return arrays
