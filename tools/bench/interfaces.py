"""Times the smallest and the largest layer through C, vitattn-run and Python."""

import argparse
import re
import statistics
import subprocess
import tempfile
import time
import tomllib
from collections.abc import Callable
from pathlib import Path

import numpy as np
import vitattn

from bench.attention_layer import AttentionLayer
from bench.layer_mlir import to_mlir

HERE = Path(__file__).parent
ROUNDS, MIN_CALLS = 3, 5
# Python's time for this, less C's, is the overhead of a call.
EMPTY = AttentionLayer(batch=1, tokens=1, width=1, heads=1, weights=True)


def select_layers() -> dict[str, AttentionLayer]:
    layers = {}
    for fields in tomllib.loads((HERE / "shapes.toml").read_text())["layers"]:
        name, _ = fields.pop("name"), fields.pop("footprint", None)
        layers[name] = AttentionLayer(**fields)
    smallest, *_, largest = sorted(layers, key=lambda name: layers[name].flops)
    return {"One number": EMPTY, smallest: layers[smallest], largest: layers[largest]}


def time_calls(call: Callable[[], object]) -> float:
    """Returns the median of a second of calls, as the other two find it."""
    times: list[float] = []
    end = time.perf_counter() + 1
    while (start := time.perf_counter()) < end or len(times) < MIN_CALLS:
        call()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def measure(layer: AttentionLayer, threads: int, folder: Path) -> dict[str, float]:
    def run(*command: object, stdin: bytes = b"") -> bytes:
        return subprocess.check_output(list(map(str, command)), input=stdin, cwd=folder)

    (folder / "layer.mlir").write_text(to_mlir(layer))
    np.save(folder / "x.npy", x := layer.x)
    model = vitattn.compile(folder / "layer.mlir", threads=threads)
    out = model(x)
    run("vitattn-compile", "layer.mlir", "-o", "layer.o")
    flags = ["-O2", "-I.", f"-DTHREADS={threads}", "-lm", "-pthread", "-o", "caller"]
    run("cc", HERE / "interfaces.c", "layer.o", *flags)
    sizes = [array.nbytes for array in (x, *out)]
    tool = ["vitattn-run", "layer.mlir", "--input=x.npy", f"--threads={threads}"]

    def time_tool() -> float:
        return float(re.findall(rb"median (\S+) ms", run(*tool, "--bench"))[0]) / 1e3

    ways: dict[str, Callable[[], float]] = {
        "C": lambda: float(run("./caller", *sizes, stdin=x.tobytes())),
        "`vitattn-run --bench`": time_tool,
        "Python": lambda: time_calls(lambda: model(x)),
        "Python with `out`": lambda: time_calls(lambda: model(x, out=out)),
    }
    rounds = [{name: way() for name, way in ways.items()} for _ in range(ROUNDS)]
    return {name: statistics.median(r[name] for r in rounds) for name in ways}


def main() -> None:
    parser = argparse.ArgumentParser(prog="tools/dev interfaces", description=__doc__)
    parser.add_argument("--threads", type=int, default=1)
    threads = parser.parse_args().threads
    for index, (name, layer) in enumerate(select_layers().items()):
        with tempfile.TemporaryDirectory() as folder:
            times = measure(layer, threads, Path(folder))
        if index == 0:
            print("| Layer |", " | ".join(times), "|\n|---|" + "--:|" * len(times))
        unit, scale = ("ms", 1e3) if times["C"] > 1e-3 else ("µs", 1e6)
        cells = (f"{seconds * scale:.1f} {unit}" for seconds in times.values())
        print(f"| {name} |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
