"""Measures each engine's memory, start-up time and size, in fresh processes."""

import json
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence

import numpy as np

from bench import derived
from bench.contender import Contender
from bench.records import OURS, Contest, Footprint
from bench.workload import Workload

COMMAND = (sys.executable, "-m", "bench.first_result")


def measure_footprints(
    workload: Workload, contenders: Sequence[Contender], contest: Contest
) -> Iterator[Footprint]:
    """Takes each of vitattn's precisions, and each peer's fastest f32 setting."""
    x = derived.get_file(workload, "x.npy", lambda path: np.save(path, workload.x))
    for contender in contenders:
        name, precision = contender.engine.name, contender.setting.precision
        best = contest.get_best(precision, name)
        is_best = best and best.form == contender.setting.form
        if not is_best or (name != OURS and precision != "f32"):
            continue
        if not contender.engine.runs_in_this_process:
            continue
        arguments = map(str, [name, contender.folder, x, contest.threads])
        start = time.monotonic()
        try:
            output = subprocess.check_output([*COMMAND, *arguments], text=True)
        except subprocess.CalledProcessError:
            print(f"warning: {contender.label} failed to start", file=sys.stderr)
            continue
        finished, peak, runtime = json.loads(output.splitlines()[-1])
        size = sum(path.stat().st_size for path in contender.folder.iterdir())
        seconds = finished - start
        yield Footprint(workload.name, name, precision, peak, seconds, size, runtime)
