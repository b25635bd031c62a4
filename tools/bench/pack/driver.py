"""The CUDA driver through ctypes: a GPU's, or the emulator's."""

import contextlib
import ctypes
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import numpy.typing as npt

Array = npt.NDArray[Any]
Handle = ctypes.c_void_p

_COMPUTE_CAPABILITY = (75, 76)
_MAX_DYNAMIC_SHARED_BYTES = 8
_NON_BLOCKING = 1
_TENSOR_MAP_TYPES = {1: 0, 2: 1, 4: 2, 8: 4}
_TENSOR_MAP_SWIZZLES = {0: 0, 32: 1, 64: 2, 128: 3}
_TENSOR_MAP_BYTES = 128


class DriverError(RuntimeError):
    """A driver function did not return CUDA_SUCCESS."""


@dataclass(frozen=True)
class Buffer:
    """An array in device memory."""

    address: int
    shape: tuple[int, ...]
    dtype: np.dtype[Any]

    @property
    def pointer(self) -> ctypes.c_uint64:
        return ctypes.c_uint64(self.address)


class Driver:
    """Keeps device 0's primary context current, inside a `with` statement.

    Everything that its methods create lasts until the end of that statement.
    """

    def __init__(self, path: str = "libcuda.so.1") -> None:
        self._library = ctypes.CDLL(path)
        self._cleanup = contextlib.ExitStack()

    def __enter__(self) -> Self:
        self.call("cuInit", 0)
        context = Handle()
        self.call("cuDevicePrimaryCtxRetain", ctypes.byref(context), 0)
        self._cleanup.callback(self.call, "cuDevicePrimaryCtxRelease_v2", 0)
        self.call("cuCtxPushCurrent_v2", context)
        self._cleanup.callback(self.call, "cuCtxPopCurrent_v2", ctypes.byref(context))
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def call(self, name: str, *arguments: object) -> None:
        """Calls any driver function. A plain integer is passed as a C `int`."""
        status = getattr(self._library, name)(*arguments)
        if status != 0:
            text = ctypes.c_char_p()
            self._library.cuGetErrorName(status, ctypes.byref(text))
            raise DriverError(f"{name}: {(text.value or b'error').decode()} ({status})")

    def defer(self, cleanup: Callable[[], object]) -> None:
        """Calls `cleanup` at the end, while the context is still current."""
        self._cleanup.callback(cleanup)

    def _create(self, create: str, destroy: str, *arguments: object) -> Handle:
        handle = Handle()
        self.call(create, ctypes.byref(handle), *arguments)
        self._cleanup.callback(self.call, destroy, handle)
        return handle

    @property
    def is_emulated(self) -> bool:
        return hasattr(self._library, "cuEmulatorLiveObjects")

    @property
    def capability(self) -> int:
        """The compute capability, as in 90 for 9.0."""
        major, minor = digits = ctypes.c_int(), ctypes.c_int()
        for digit, attribute in zip(digits, _COMPUTE_CAPABILITY, strict=True):
            self.call("cuDeviceGetAttribute", ctypes.byref(digit), attribute, 0)
        return 10 * major.value + minor.value

    def allocate(self, shape: Sequence[int], dtype: npt.DTypeLike) -> Buffer:
        size = ctypes.c_size_t(math.prod(shape) * np.dtype(dtype).itemsize)
        address = self._create("cuMemAlloc_v2", "cuMemFree_v2", size)
        return Buffer(address.value or 0, tuple(shape), np.dtype(dtype))

    def upload(self, array: Array) -> Buffer:
        """Returns a new buffer that holds `array`."""
        buffer = self.allocate(array.shape, array.dtype)
        self.write(buffer, array)
        return buffer

    def write(self, buffer: Buffer, array: Array) -> None:
        """Waits for all streams, and returns once `buffer` holds `array`."""
        array = np.ascontiguousarray(array)
        size = ctypes.c_size_t(array.nbytes)
        self.call("cuCtxSynchronize")
        self.call("cuMemcpyHtoD_v2", buffer.pointer, array.ctypes, size)
        # The copy may still be on its way, and other streams would not wait for it.
        self.synchronize()

    def download(self, buffer: Buffer) -> Array:
        """Waits for all streams, and returns what `buffer` then holds."""
        self.call("cuCtxSynchronize")
        array = np.empty(buffer.shape, buffer.dtype)
        size = ctypes.c_size_t(array.nbytes)
        self.call("cuMemcpyDtoH_v2", array.ctypes, buffer.pointer, size)
        return array

    def create_stream(self) -> Handle:
        return self._create("cuStreamCreate", "cuStreamDestroy_v2", _NON_BLOCKING)

    def synchronize(self, stream: Handle | None = None) -> None:
        self.call("cuStreamSynchronize", stream)

    def capture(self, stream: Handle, work: Callable[[], object]) -> Callable[[], None]:
        """Makes a graph of what `work` puts in `stream`, and returns its launcher."""
        with self._capturing(stream) as graph:
            work()
        self._cleanup.callback(self.call, "cuGraphDestroy", graph)
        executable = self._create(
            "cuGraphInstantiateWithFlags",
            "cuGraphExecDestroy",
            graph,
            ctypes.c_uint64(0),
        )
        return lambda: self.call("cuGraphLaunch", executable, stream)

    @contextlib.contextmanager
    def _capturing(self, stream: Handle) -> Iterator[Handle]:
        graph = Handle()
        self.call("cuStreamBeginCapture_v2", stream, 0)
        try:
            yield graph
        finally:
            self.call("cuStreamEndCapture", stream, ctypes.byref(graph))

    def load_kernel(self, ptx: str, name: str, shared_bytes: int = 0) -> Handle:
        """Loads a kernel that may have `shared_bytes` of dynamic shared memory."""
        module = self._create("cuModuleLoadData", "cuModuleUnload", ptx.encode())
        kernel = Handle()
        self.call("cuModuleGetFunction", ctypes.byref(kernel), module, name.encode())
        self.call("cuFuncSetAttribute", kernel, _MAX_DYNAMIC_SHARED_BYTES, shared_bytes)
        return kernel

    def launch(
        self,
        kernel: Handle,
        grid: Sequence[int],
        threads: int,
        arguments: Sequence[Any],
        shared_bytes: int = 0,
        stream: Handle | None = None,
    ) -> None:
        """Launches `kernel` with buffers and ctypes values as its arguments."""
        values = [a.pointer if isinstance(a, Buffer) else a for a in arguments]
        pointers = (Handle * len(values))(*map(ctypes.addressof, values))
        sizes = (*[*grid, 1, 1][:3], threads, 1, 1, shared_bytes)
        self.call("cuLaunchKernel", kernel, *sizes, stream, pointers, None)

    def encode_tensor_map(
        self, buffer: Buffer, box: Sequence[int], swizzle_bytes: int = 0
    ) -> ctypes.Array[ctypes.c_char]:
        """Returns a tensor map of `buffer`. `box` is outermost first, like a shape."""
        rank, item = len(buffer.shape), buffer.dtype.itemsize
        sizes = buffer.shape[::-1]
        strides = [item * math.prod(sizes[:axis]) for axis in range(1, rank)]
        storage = ctypes.create_string_buffer(2 * _TENSOR_MAP_BYTES)
        padding = -ctypes.addressof(storage) % _TENSOR_MAP_BYTES
        tensor_map = (ctypes.c_char * _TENSOR_MAP_BYTES).from_buffer(storage, padding)
        self.call(
            "cuTensorMapEncodeTiled",
            tensor_map,
            _TENSOR_MAP_TYPES[item],
            rank,
            buffer.pointer,
            (ctypes.c_uint64 * rank)(*sizes),
            (ctypes.c_uint64 * rank)(*strides),
            (ctypes.c_uint32 * rank)(*reversed(box)),
            (ctypes.c_uint32 * rank)(*[1] * rank),
            0,
            _TENSOR_MAP_SWIZZLES[swizzle_bytes],
            0,
            0,
        )
        return tensor_map
