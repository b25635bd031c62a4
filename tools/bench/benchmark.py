"""Times vitattn beside PyTorch and ONNX Runtime, and checks every result."""

import argparse
import ctypes
import subprocess
import sys
import tempfile
import tomllib
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import torch
from layer import Layer
from model import Model
from report import Result, replace_section, to_markdown
from timing import measure
from workload import Array, Call, Workload

HERE = Path(__file__).resolve().parent
PAGE = HERE.parents[1] / "docs" / "performance.md"


def build_ceiling(folder: Path) -> Callable[[int], float]:
    library = folder / "ceiling.so"
    flags = ["-O2", "-march=native", "-shared", "-fPIC", "-pthread"]
    subprocess.run(["cc", *flags, HERE / "ceiling.c", "-o", library], check=True)
    function = ctypes.CDLL(str(library)).runCeiling
    function.restype = ctypes.c_double
    return function


def get_error(call: Call, expected: Sequence[Array]) -> float:
    errors = [
        np.linalg.norm(np.asarray(output) - wanted) / np.linalg.norm(wanted)
        for output, wanted in zip(call(), expected, strict=True)
    ]
    return float(np.max(errors))


def run(workload: Workload, threads: Sequence[int], rounds: int) -> Iterator[Result]:
    expected = workload.get_expected()
    with tempfile.TemporaryDirectory() as folder:
        run_ceiling = build_ceiling(Path(folder))
        flops = workload.count_flops(Path(folder))
        for count in threads:
            torch.set_num_threads(count)
            calls = workload.get_contenders(count, Path(folder))
            errors = {name: get_error(call, expected) for name, call in calls.items()}
            for name, error in errors.items():
                if not error <= workload.tolerance:
                    sys.exit(f"error: {name} is {error:.1e} off on {workload.name}")

            times = measure({**calls, "ceiling": partial(run_ceiling, count)}, rounds)
            ceiling = run_ceiling(count) / times.pop("ceiling")
            result = Result(
                workload.name, count, flops, times, errors["vitattn"], ceiling
            )
            print(f"| {count} {result.to_row()}", file=sys.stderr)
            yield result


def main() -> None:
    parser = argparse.ArgumentParser(prog="tools/dev bench", description=__doc__)
    parser.add_argument("--shapes", type=Path, default=HERE / "shapes.toml")
    parser.add_argument("--only", default="", help="time names that hold this text")
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--rounds", type=int, default=7, help="turns for each engine")
    parser.add_argument("--write", action="store_true", help=f"update {PAGE.name}")
    options = parser.parse_args()

    shapes = tomllib.loads(options.shapes.read_text(encoding="utf-8-sig"))
    sections: dict[str, list[Workload]] = {
        "layers": [Layer(**fields) for fields in shapes.get("layers", [])],
        "models": [Model(**fields) for fields in shapes.get("models", [])],
    }
    for section, workloads in sections.items():
        results = [
            result
            for workload in workloads
            if options.only.lower() in f"{section} {workload.name}".lower()
            for result in run(workload, options.threads, options.rounds)
        ]
        if not results:
            continue
        print(table := to_markdown(results))
        if options.write:
            replace_section(PAGE, section, table)


if __name__ == "__main__":
    with torch.no_grad():
        main()
