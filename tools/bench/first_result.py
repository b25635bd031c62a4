"""Runs one build once in this fresh process, and prints what that cost."""

import json
import re
import sys
import time
from pathlib import Path

import numpy as np

from bench.engines import list_engines

# PyPI's PyTorch loads its GPU libraries, which a CPU deployment would leave out.
GPU_LIBRARY = re.compile(r"nvidia|cuda|nvshmem|triton")


def list_libraries() -> set[str]:
    """Returns the loaded shared libraries that came from Python packages."""
    maps = Path("/proc/self/maps").read_text()
    paths = re.findall(r" (/.*site-packages/(.*\.so[.\d]*))$", maps, re.MULTILINE)
    return {path for path, name in paths if not GPU_LIBRARY.search(name)}


def main() -> None:
    name, folder, input_path, threads = sys.argv[1:]
    (engine,) = (engine for engine in list_engines() if engine.name == name)
    common = list_libraries()
    call = engine.load(Path(folder), np.load(input_path), int(threads))
    call()
    finished = time.monotonic()
    status = Path("/proc/self/status").read_text()
    peak = 1024 * int(re.findall(r"VmHWM:\s*(\d+)", status)[0])
    runtime = sum(Path(path).stat().st_size for path in list_libraries() - common)
    print(json.dumps([finished, peak, runtime]))


if __name__ == "__main__":
    main()
