"""Builds the loops that find the machine's peak rates."""

import ctypes
import subprocess
from collections.abc import Callable
from functools import partial
from pathlib import Path

from bench import cache, cpu

SOURCE = Path(__file__).with_suffix(".c")


def _build(folder: Path) -> None:
    flags = ["-O2", "-march=native", "-shared", "-fPIC", "-pthread"]
    subprocess.run(["cc", *flags, SOURCE, "-o", folder / "ceiling.so"], check=True)


def get_loops(threads: int) -> dict[str, Callable[[], float]]:
    """Returns a loop for each precision, which returns its number of operations."""
    key = cache.digest(cache.digest_file(SOURCE), cpu.describe())
    folder = cache.get_folder("machine", "ceiling", key, _build)
    library = ctypes.CDLL(str(folder / "ceiling.so"))
    loops = {"f32": library.runF32Ceiling, "i16": library.runI16Ceiling}
    for loop in loops.values():
        loop.restype = ctypes.c_double
    return {precision: partial(loop, threads) for precision, loop in loops.items()}
