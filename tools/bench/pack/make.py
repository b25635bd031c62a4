"""Makes the hardware pack: a folder that checks and times vitattn on a GPU."""

import argparse
import hashlib
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from bench.layer_mlir import to_mlir
from bench.pack import probes
from bench.pack.cases import CASES, PRECISIONS, TIMED_PRECISION, Case, ModelCase, select
from bench.pack.manifest import FILE_NAME, Build, Manifest

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[2]
MODELS = ROOT / "test/Import/Inputs/models"
BENCH_MODULES = ("__init__", "attention_layer", "layer_torch", "timing", "workload")
COMPILER = "vitattn-compile"
MAX_MEGABYTES = 60

GPUS = ("sm_90a", "sm_80")
KERNEL_KINDS = {
    "attention",
    "layer",
    "layer_norm",
    "map",
    "matmul",
    "reduce",
    "softmax",
}
MATMUL_TILES = ("64,64,4", "64,96,3", "64,128,4", "128,96,3", "128,128,3", "128,192,4")
MATMUL_TILES_FOR_WIDE_LAYERS = ("128,128,6", "128,256,4")
ATTENTION_TILES = (
    "64,64,2",
    "64,112,2",
    "64,208,1",
    "128,64,3",
    "128,112,2",
    "128,176,2",
)


def list_tunings(case: Case) -> list[list[str]]:
    """Varies one kind of kernel at a time, since their times add up."""
    if case.target is None:
        return []
    wide_tiles = MATMUL_TILES_FOR_WIDE_LAYERS * (case.layer.width >= 384)
    tiles = [f"--matmul-tile={tile}" for tile in MATMUL_TILES + wide_tiles]
    tiles += [f"--attention-tile={tile}" for tile in ATTENTION_TILES]
    return [["--no-fuse-layers"], *([tile] for tile in tiles)]


def store(path: Path, pack: Path) -> str:
    """Names a file by its contents, so that the pack holds equal files once."""
    digest = hashlib.sha256(path.read_bytes()).hexdigest()[:16]
    name = f"objects/{digest}{path.suffix}"
    shutil.move(path, pack / name)
    return name


def compile_model(
    model: Path, pack: Path, gpu: str, precision: str, tuning_flags: list[str]
) -> Build:
    flags = ["--target=cuda", f"--gpu={gpu}", f"--precision={precision}", *tuning_flags]
    with tempfile.TemporaryDirectory(dir=pack) as folder:
        library = Path(folder, "model.so")
        outputs = ["-o", str(library), "--external-weights", "--report=json"]
        command = [COMPILER, str(model), *flags, *outputs]
        result = subprocess.run(command, capture_output=True, text=True, check=False)
        if result.returncode != 0:
            sys.exit(f"{result.stderr}error: {model} failed with {' '.join(flags)}")
        kernels = re.findall(rb"\.entry (\w+)", library.read_bytes())
        return Build(
            gpu,
            precision,
            tuning_flags,
            store(library, pack),
            store(library.with_suffix(".weights"), pack),
            [kernel.decode() for kernel in kernels],
            json.loads(result.stdout),
        )


def compile_case(case: Case, pack: Path, tuned_gpu: str) -> list[Build]:
    if isinstance(case, ModelCase):
        without_model = shutil.ignore_patterns("*.onnx*")
        data = pack / "models" / case.name
        shutil.copytree(MODELS / case.name, data, ignore=without_model)

    builds: dict[str, Build] = {}
    with tempfile.TemporaryDirectory() as folder:
        for precision in [TIMED_PRECISION] if case.target else PRECISIONS:
            if isinstance(case, ModelCase):
                model = MODELS / case.name / "model.onnx"
            else:
                model = Path(folder, f"{case.name}.mlir")
                model.write_text(to_mlir(case.layer, precision, case.run_time_sizes))
            choices: list[tuple[str, list[str]]] = [(gpu, []) for gpu in GPUS]
            choices += [(tuned_gpu, flags) for flags in list_tunings(case)]
            for gpu, flags in choices:
                build = compile_model(model, pack, gpu, precision, flags)
                # A tile that does not fit, or is the default, repeats a library.
                builds.setdefault(build.library, build)
    print(f"{case.name}: {len(builds)} builds", flush=True)
    return list(builds.values())


def start_pack(pack: Path) -> None:
    """Replaces any earlier pack with one that holds only the scripts and probes."""
    if (pack / FILE_NAME).exists():
        shutil.rmtree(pack)
    if pack.exists() and (not pack.is_dir() or any(pack.iterdir())):
        sys.exit(f"error: {pack} is neither a pack nor an empty folder")
    (pack / "objects").mkdir(parents=True)
    # This marks even an unfinished pack as one that may be replaced.
    Manifest("", {}).save(pack)
    shutil.copytree(
        HERE, pack / "bench/pack", ignore=shutil.ignore_patterns("__pycache__")
    )
    for module in BENCH_MODULES:
        shutil.copy(HERE.parent / f"{module}.py", pack / "bench")
    shutil.move(pack / "bench/pack/run.py", pack)
    shutil.copytree(probes.KERNELS, pack / "probes")


def find_missing_kinds(builds: Sequence[Build]) -> set[str]:
    kinds = {re.sub(r"_\d+$", "", name) for build in builds for name in build.kernels}
    return KERNEL_KINDS - kinds


def main() -> None:
    parser = argparse.ArgumentParser(prog="tools/dev pack", description=__doc__)
    parser.add_argument("folder", type=Path, nargs="?", default=ROOT / "build/pack")
    parser.add_argument(
        "--only", nargs="+", choices=CASES, metavar="CASE", help="of: %(choices)s"
    )
    parser.add_argument("--tune-for", choices=GPUS, default=GPUS[0])
    parser.add_argument("--jobs", type=int, default=len(os.sched_getaffinity(0)))
    options = parser.parse_args()

    pack, cases = options.folder, select(options.only or list(CASES))
    start_pack(pack)
    add_case = partial(compile_case, pack=pack, tuned_gpu=options.tune_for)
    with ThreadPoolExecutor(options.jobs) as pool:
        names = [case.name for case in cases]
        builds = dict(zip(names, pool.map(add_case, cases), strict=True))
    version = subprocess.check_output([COMPILER, "--version"], text=True).strip()
    Manifest(version, builds).save(pack)

    all_builds = [build for group in builds.values() for build in group]
    if not options.only and (missing := find_missing_kinds(all_builds)):
        sys.exit(f"error: no case has a kernel of kind {', '.join(sorted(missing))}")
    megabytes = sum(path.stat().st_size for path in pack.rglob("*")) / 1e6
    print(f"{pack}: {len(all_builds)} builds, {megabytes:.1f} MB")
    if megabytes > MAX_MEGABYTES:
        sys.exit(f"error: the pack is over {MAX_MEGABYTES} MB; drop cases or tiles")


if __name__ == "__main__":
    main()
