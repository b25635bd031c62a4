"""Builds an engine's setting and tries it once, in a process that may crash."""

import json
import multiprocessing
import os
import signal
import time
import traceback
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

from bench import cache, cpu, derived
from bench.engine import Engine, Setting, Unsupported
from bench.records import OURS
from bench.workload import Workload

# A peer's trial is cut short at this rate, in FLOP/s, after the seconds of grace.
_HOPELESS_RATE, _GRACE_SECONDS = 1e10, 2

_PROCESSES = multiprocessing.get_context("forkserver")
_PROCESSES.set_forkserver_preload(["torch", "timm", "onnx"])


@dataclass(frozen=True)
class Contender:
    engine: Engine
    setting: Setting
    folder: Path
    # Why it cannot run, if it cannot.
    obstacle: str = ""
    # The CPU time of one call, which depends little on how busy the machine was.
    trial_seconds: float = 0

    @property
    def label(self) -> str:
        return get_label(self.engine, self.setting)


def get_label(engine: Engine, setting: Setting) -> str:
    return f"{engine.name} {setting.precision} {setting.form}".strip()


def summarize(error: Exception) -> str:
    if isinstance(error, Unsupported):
        return str(error)
    first_line = str(error).strip().partition("\n")[0].rpartition("error: ")[2]
    return f"failed: {first_line[:100] or type(error).__name__}"


def prepare(workload: Workload, engine: Engine, setting: Setting) -> Contender:
    def fill(folder: Path) -> None:
        print(f"building {workload.name}: {item}", flush=True)
        arguments = (workload, engine, setting, folder)
        process = _PROCESSES.Process(target=_build_and_try, args=arguments)
        # Threads that spin while they wait would add to a trial's CPU time.
        with mock.patch.dict(os.environ, OMP_WAIT_POLICY="PASSIVE"):
            process.start()
        process.join()
        code = process.exitcode or 0
        if -code in (signal.SIGINT, signal.SIGTERM):
            raise KeyboardInterrupt
        if code not in (0, -signal.SIGPROF):
            _record(folder, obstacle=f"failed: its process ended with {code}")

    item = get_label(engine, setting) + f" for {setting.threads}" * bool(
        setting.threads
    )
    key = cache.digest(
        workload.key, derived.get_export_key(), engine.get_key(workload), cpu.describe()
    )
    folder = cache.get_folder(workload.subject, item, key, fill)
    verdict = json.loads((folder / "verdict.json").read_text())
    return Contender(engine, setting, folder / "deployed", **verdict)


def _record(folder: Path, **verdict: object) -> None:
    (folder / "verdict.json").write_text(json.dumps(verdict))


def _build_and_try(
    workload: Workload, engine: Engine, setting: Setting, folder: Path
) -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    with (folder / "build.log").open("w") as log:
        for stream in (1, 2):
            os.dup2(log.fileno(), stream)
    (deployed := folder / "deployed").mkdir()
    try:
        engine.build(workload, setting, deployed)
        call = engine.load(deployed, workload.x, setting.threads or 1)
        if engine.name != OURS:
            limit = _GRACE_SECONDS + derived.get_flops(workload) / _HOPELESS_RATE
            _record(folder, trial_seconds=limit)
            signal.setitimer(signal.ITIMER_PROF, limit)
        # The first call may pack weights.
        call()
        signal.setitimer(signal.ITIMER_PROF, 0)
        start = time.process_time()
        call()
        _record(folder, trial_seconds=time.process_time() - start)
    except Exception as error:
        traceback.print_exc()
        _record(folder, obstacle=summarize(error))
