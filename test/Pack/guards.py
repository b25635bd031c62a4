# REQUIRES: python-packages
# RUN: env PYTHONPATH=%source/tools %python %s

"""The pack notices small errors, and outlasts processes that crash or hang."""

import math
import time

import numpy as np

from bench.pack.accuracy import describe_excess, measure_errors
from bench.pack.isolation import Job, run_job
from bench.pack.steps import Status, Step, Task
from bench.pack.storage import to_float, to_storage

weights = np.full((10000, 50), 1 / 50)


def judge(change):
    output = to_float(to_storage(weights, "bf16"))
    output[7] = change(output[7])
    return describe_excess(measure_errors([output], [weights], True), tolerance=1.5e-2)


assert not judge(lambda row: row)
assert judge(lambda row: row * np.nan).startswith("error is nan")
assert judge(lambda row: row * np.tile([0, 2], 25)).startswith("worst_row_error")
assert judge(lambda row: row * 0.98).startswith("row_sum_error")


def run(script, step_seconds=math.inf, total_seconds=math.inf):
    """Gives two steps to a process that runs `script` instead."""
    job = Job([Step(Task.OPEN)] * 2, step_seconds, ["sh", "-c", script])
    outcomes = run_job(job, "", time.monotonic() + total_seconds)
    return [(outcome.status, outcome.message) for outcome in outcomes]


crash = (Status.FAILED, "the process ended with status 3\nlast words")
assert run("echo last words; exit 3") == [crash] * 2
assert run("kill -ALRM $$") == [(Status.FAILED, "a kernel hung")] * 2
assert run("sleep 60", 0.1) == [(Status.FAILED, "it passed its time limit")] * 2
assert run("sleep 60", total_seconds=0.1) == [(Status.NOT_RUN, "the time ran out")] * 2
