"""Checks vitattn's kernels on this machine's GPU, and times them beside PyTorch."""

import argparse
import os
import sys
import tempfile
import time
from pathlib import Path

from bench.pack import machine
from bench.pack.cases import PACK, select
from bench.pack.manifest import FILE_NAME, Manifest
from bench.pack.stages import Run
from bench.pack.summary import to_markdown

# When each stage must have ended, as a share of the run. Spare time passes on.
_ENDS = {"check": 0.42, "time": 0.74, "sanitize": 0.92, "profile": 0.98}


def parse_options(manifest: Manifest) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--output", type=Path, default=Path("results"), help="the folder for results")
    add(
        "--only",
        nargs="+",
        choices=manifest.builds,
        metavar="CASE",
        help="of: %(choices)s",
    )
    add("--skip", nargs="+", choices=["time", "sanitize", "profile"], default=[])
    add("--minutes", type=float, default=8, help="the limit of the whole run")
    add("--jobs", type=int, default=len(os.sched_getaffinity(0)))
    add(
        "--emulate",
        type=Path,
        metavar="LIBCUDA",
        help="rehearse on the emulator; large cases run only if --only names them",
    )
    return parser.parse_args()


def configure_children(scratch: str) -> None:
    os.environ.update(
        PYTHONPATH=os.pathsep.join([str(PACK), *sys.path]),
        # Timing reuses the machine code that the checks had the driver make.
        CUDA_CACHE_DISABLE="0",
        CUDA_CACHE_PATH=f"{scratch}/cuda",
        CUDA_CACHE_MAXSIZE=str(1 << 31),
        TORCHINDUCTOR_CACHE_DIR=f"{scratch}/inductor",
        # There is already a process for each core.
        TORCHINDUCTOR_COMPILE_THREADS="1",
        OMP_NUM_THREADS="1",
        OPENBLAS_NUM_THREADS="1",
        PYTHONUNBUFFERED="1",
    )


def run_stages(run: Run, options: argparse.Namespace, names: list[str]) -> None:
    start = time.monotonic()
    ends = {stage: start + end * options.minutes * 60 for stage, end in _ENDS.items()}
    if not run.open_device(ends["check"]):
        return

    cases, notes = select(options.only or names), run.results.notes
    large = [case.name for case in cases if case.is_large]
    if run.results.is_emulated and large and not options.only:
        cases = [case for case in cases if not case.is_large]
        notes.append(f"Too large for the emulator: {', '.join(large)}.")
    if options.skip:
        notes.append(f"Skipped on request: {', '.join(options.skip)}.")
    is_timed = "time" not in options.skip and any(case.target for case in cases)
    if is_timed and not machine.get_version("torch"):
        notes.append("NOT TIMED: PyTorch is not installed.")
        is_timed = False

    run.check(cases, is_timed, ends["check" if is_timed else "time"])
    if is_timed:
        run.time(cases, ends["time"])
    if "sanitize" not in options.skip:
        run.sanitize(cases, ends["sanitize"])
    if "profile" not in options.skip:
        run.profile(ends["profile"])


def main() -> int:
    if not (PACK / FILE_NAME).exists():
        sys.exit("error: run the copy of this script that tools/dev pack makes")
    manifest = Manifest.load(PACK)
    if not manifest.builds:
        sys.exit("error: this pack was never finished; run tools/dev pack again")
    options = parse_options(manifest)
    options.output.mkdir(parents=True, exist_ok=True)
    driver = str(options.emulate.resolve()) if options.emulate else "libcuda.so.1"
    run = Run(manifest, driver, options.output, options.jobs)
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        configure_children(scratch)
        run_stages(run, options, list(manifest.builds))
    run.results.is_finished = True
    run.save()
    print(f"\n{to_markdown(run.results)}")
    return 0 if run.results.has_passed else 1


if __name__ == "__main__":
    sys.exit(main())
