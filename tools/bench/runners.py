"""Each engine's calling convention, as a plain callable."""

import ctypes
import subprocess
import weakref
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnxruntime
from workload import Array, Call

TOOLS = Path(__file__).resolve().parents[2] / "build" / "bin"


class Vitattn:
    """A compiled model, called through its C entry point."""

    def __init__(
        self,
        model: Path,
        threads: int,
        x: Array,
        output_shapes: Sequence[Sequence[int]],
        sizes: Sequence[int] = (),
    ) -> None:
        # The loader would return an earlier library that had the same path.
        path = model.with_name(f"{model.stem}_{threads}.so")
        command: list[str | Path] = [
            TOOLS / "vitattn-compile",
            model,
            "--name=m",
            "-o",
            path,
        ]
        subprocess.run(command, check=True)
        self.library = ctypes.CDLL(str(path))
        self.library.m_status_text.restype = ctypes.c_char_p
        context = ctypes.c_void_p()
        self.check(self.library.m_create(threads, ctypes.byref(context)))
        weakref.finalize(self, self.library.m_destroy, context)

        self.x = x
        self.outputs = [np.full(shape, np.nan, np.float32) for shape in output_shapes]
        self.arguments = [
            context,
            *(ctypes.c_void_p(array.ctypes.data) for array in [x, *self.outputs]),
            *map(ctypes.c_int64, sizes),
        ]

    def check(self, status: int) -> None:
        if status != 0:
            raise RuntimeError(self.library.m_status_text(status).decode())

    def __call__(self) -> Sequence[Array]:
        self.check(self.library.m_run(*self.arguments))
        return self.outputs


def onnx_runtime(model: bytes | Path, threads: int, x: Array) -> Call:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
    feed = {session.get_inputs()[0].name: x}
    return lambda: list(session.run(None, feed))
