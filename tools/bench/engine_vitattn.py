"""vitattn, called through the C entry point of a shared library."""

import ctypes
import json
import shutil
import subprocess
import weakref
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bench import cache
from bench.engine import Engine, Setting
from bench.workload import Array, Call, Workload

COMPILER = "vitattn-compile"


def run_compiler(
    source: Path, output: Path, precision: str, flags: Sequence[str]
) -> str:
    """Returns what it printed."""
    command = [
        COMPILER,
        str(source),
        f"--precision={precision}",
        *flags,
        f"-o={output}",
    ]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        raise RuntimeError(result.stderr)
    return result.stdout


class _Library:
    def __init__(self, folder: Path, x: Array, threads: int) -> None:
        self.library = ctypes.CDLL(str(folder / "m.so"))
        self.library.m_status_text.restype = ctypes.c_char_p
        context = ctypes.c_void_p()
        self.check(self.library.m_create(threads, ctypes.byref(context)))
        weakref.finalize(self, self.library.m_destroy, context)

        output_shapes, sizes = json.loads((folder / "signature.json").read_text())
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


@dataclass
class Vitattn(Engine):
    # Further flags for the compiler.
    flags: Sequence[str] = ()

    name = "vitattn"
    precisions = ("f32", "i16", "bf16", "i8", "i7")

    def get_version(self) -> str:
        return subprocess.check_output([COMPILER, "--version"], text=True).split()[1]

    def get_key(self, workload: Workload) -> str:
        compiler = cache.digest_file(Path(shutil.which(COMPILER) or COMPILER))
        code = cache.digest_code("engine_vitattn", "layer_mlir")
        return cache.digest(compiler, code, list(self.flags))

    def list_settings(
        self, workload: Workload, precision: str, threads: int
    ) -> list[Setting]:
        return [Setting(precision, "run-time sizes" if workload.run_time_sizes else "")]

    def build(self, workload: Workload, setting: Setting, folder: Path) -> None:
        from bench.derived import get_reference

        shapes = [output.shape for output in get_reference(workload)]
        run_compiler(
            workload.get_source(), folder / "m.so", setting.precision, self.flags
        )
        signature = [shapes, workload.run_time_sizes]
        (folder / "signature.json").write_text(json.dumps(signature))

    def load(self, folder: Path, x: Array, threads: int) -> Call:
        return _Library(folder, x, threads)
