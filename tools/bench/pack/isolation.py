"""Runs steps in child processes, since a fault or a hang ruins a CUDA context."""

import contextlib
import os
import pickle
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from bench.pack.steps import Outcome, Status, Step

_WORKER = (sys.executable, "-m", "bench.pack.worker")
_POLL_SECONDS = 0.05
_LOG_CHARACTERS = 3000


@dataclass(frozen=True)
class Job:
    """Steps that share a process for as long as they pass."""

    steps: Sequence[Step]
    step_seconds: float
    # A command that the process runs under. Its verdict falls on the last step.
    wrapper: Sequence[str] = ()


@dataclass(frozen=True)
class Order:
    """What a child is told, in a folder where it also leaves its outcomes."""

    steps: Sequence[Step]
    driver: str


def send(value: Order | Outcome, path: Path) -> None:
    """Writes a file that is never seen half written."""
    draft = path.with_suffix(".draft")
    draft.write_bytes(pickle.dumps(value))
    draft.rename(path)


def run_job(job: Job, driver: str, deadline: float) -> Iterator[Outcome]:
    """Yields each step's outcome. After a failure, a new child takes the rest."""
    steps = list(job.steps)
    while steps and time.monotonic() < deadline:
        for outcome in _run_child(replace(job, steps=tuple(steps)), driver, deadline):
            del steps[0]
            yield outcome
    for step in steps:
        yield Outcome(step, Status.NOT_RUN, "the time ran out")


def _run_child(job: Job, driver: str, deadline: float) -> Iterator[Outcome]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        send(Order(job.steps, driver), folder / "order")
        with _start([*job.wrapper, *_WORKER, name], folder) as child:
            for index, step in enumerate(job.steps):
                path = folder / str(index)
                limit = min(time.monotonic() + job.step_seconds, deadline)
                awaits_exit = bool(job.wrapper) and index == len(job.steps) - 1
                while (code := child.poll()) is None and time.monotonic() < limit:
                    if path.exists() and not awaits_exit:
                        break
                    time.sleep(_POLL_SECONDS)

                outcome = pickle.loads(path.read_bytes()) if path.exists() else None
                if not outcome or (awaits_exit and outcome.has_passed and code != 0):
                    outcome = _explain_end(step, code, is_at_deadline=limit == deadline)
                if not outcome.has_passed:
                    yield _add_log(outcome, folder)
                    return
                yield outcome


@contextlib.contextmanager
def _start(command: Sequence[str], folder: Path) -> Iterator[subprocess.Popen[bytes]]:
    with (folder / "log").open("wb") as log:
        child = subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, process_group=0
        )
    try:
        yield child
    finally:
        # The group includes what a wrapper or a compiler has started.
        with contextlib.suppress(ProcessLookupError):
            os.killpg(child.pid, signal.SIGKILL)
        # A process that is stuck in the driver cannot always be ended.
        with contextlib.suppress(subprocess.TimeoutExpired):
            child.wait(5)


def _explain_end(step: Step, code: int | None, is_at_deadline: bool) -> Outcome:
    if code == -signal.SIGALRM:
        return Outcome(step, Status.FAILED, "a kernel hung")
    if code is not None:
        return Outcome(step, Status.FAILED, f"the process ended with status {code}")
    if is_at_deadline:
        return Outcome(step, Status.NOT_RUN, "the time ran out")
    return Outcome(step, Status.FAILED, "it passed its time limit")


def _add_log(outcome: Outcome, folder: Path) -> Outcome:
    log = (folder / "log").read_text(errors="replace")
    # A sanitizer's first finding is at the start, and an exception at the end.
    if len(log) > 2 * _LOG_CHARACTERS:
        log = f"{log[:_LOG_CHARACTERS]}\n...\n{log[-_LOG_CHARACTERS:]}"
    return replace(outcome, message=f"{outcome.message}\n{log}".strip())
