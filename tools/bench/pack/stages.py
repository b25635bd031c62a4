"""The stages of a run: which jobs each has, and in what order."""

import threading
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

from bench.pack import machine, probes
from bench.pack.cases import TIMED_CASES, Case
from bench.pack.isolation import Job, run_job
from bench.pack.manifest import Build, Manifest
from bench.pack.results import Results
from bench.pack.steps import Outcome, Status, Step, Task
from bench.pack.summary import to_markdown
from bench.pack.variants import list_variants

SANITIZER_TOOLS = ("memcheck", "racecheck", "synccheck")
# f16 has the same accesses and barriers as bf16.
_SANITIZED_PRECISIONS = ("bf16", "f32")
# The limits of single steps. Those with PyTorch may have to load it and compile.
_CHECK_SECONDS = 60
_TORCH_SECONDS = 100


class Run:
    def __init__(
        self, manifest: Manifest, driver: str, output: Path, jobs: int
    ) -> None:
        self._manifest = manifest
        self._driver = driver
        self._output = output
        self._jobs = jobs
        self._capability = 0
        self._start = time.monotonic()
        self._lock = threading.Lock()
        self.results = Results(
            {"Compiler": manifest.compiler, "Software": machine.describe_software()}
        )

    def open_device(self, deadline: float) -> bool:
        self._run([Job([Step(Task.OPEN)], _CHECK_SECONDS)], deadline)
        if not (outcome := self.results.outcomes[0]).has_passed:
            return False
        self._capability = int(outcome.figures["capability"])
        self.results.is_emulated = outcome.figures["is_emulated"]
        gpu = "emulated" if self.results.is_emulated else machine.describe_gpus()
        self.results.machine["GPU"] = f"{gpu} (sm_{self._capability})"
        if self._capability < 80:
            self._add(
                Outcome(outcome.step, Status.FAILED, "vitattn needs sm_80 or later")
            )
        return self._capability >= 80

    def check(self, cases: Sequence[Case], with_peers: bool, deadline: float) -> None:
        """Records the probes, and checks every build and variant, all side by side."""
        names = [p.name for p in probes.make_probes() if p.runs_on(self._capability)]
        jobs = [Job([Step(Task.PROBE, name) for name in names], _CHECK_SECONDS)]
        for case in cases:
            builds = [build.name for build in self._list_builds(case)]
            self.results.defaults[case.name] = builds[0]
            steps = [Step(Task.CHECK, case.name, [name]) for name in builds]
            jobs.append(Job(steps, self._stretch(_CHECK_SECONDS)))
            if with_peers and case.name in TIMED_CASES:
                variants = list_variants(TIMED_CASES[case.name].layer)
                steps = [Step(Task.PEER, case.name, peers=[name]) for name in variants]
                jobs.append(Job(steps, _TORCH_SECONDS))
        self._run(jobs, deadline)
        records = [o.figures for o in self.results.list_passed(Task.PROBE)]
        probes.save(records, self.results.is_emulated, self._output / "probes.npz")

    def time(self, cases: Sequence[Case], deadline: float) -> None:
        """Times whatever passed its check, with the GPU to itself."""
        steps = []
        for case in cases:
            checks = self.results.list_passed(Task.CHECK, case.name)
            peers = self.results.list_passed(Task.PEER, case.name)
            if case.target and checks:
                builds = [o.step.builds[0] for o in checks]
                variants = [o.step.peers[0] for o in peers]
                steps.append(Step(Task.TIME, case.name, builds, variants))
        self._run([Job(steps, self._stretch(_TORCH_SECONDS))], deadline)
        for timed in self.results.list_passed(Task.TIME):
            self._check_replays(timed)

    def sanitize(self, cases: Sequence[Case], deadline: float) -> None:
        if not (sanitizer := machine.find_sanitizer()):
            self.results.notes.append("NOT SANITIZED: compute-sanitizer was not found.")
            return

        def make_job(step: Step) -> Job:
            wrapper = [sanitizer, "--tool", step.tool, "--error-exitcode", "99"]
            return Job([step], self._stretch(_CHECK_SECONDS), wrapper)

        trial_job = make_job(Step(Task.OPEN, tool=SANITIZER_TOOLS[0]))
        [trial] = run_job(trial_job, self._driver, deadline)
        if trial.status == Status.FAILED:
            reason = " ".join(trial.message.split())[:400]
            note = f"NOT SANITIZED: compute-sanitizer does not work here: {reason}"
            self.results.notes.append(note)
            return
        jobs = [
            make_job(Step(Task.SANITIZE, case.name, [build.name], tool=tool))
            for precision in _SANITIZED_PRECISIONS
            for tool in SANITIZER_TOOLS
            for case in cases
            for build in self._list_builds(case)
            if case.is_sanitized and build.precision == precision
        ]
        self._run(jobs, deadline)

    def profile(self, deadline: float) -> None:
        """This has its own process, since a profiler slows what comes after it."""
        timed = [outcome.step for outcome in self.results.list_passed(Task.TIME)]
        steps = [
            replace(step, task=Task.PROFILE, peers=[c.peer[0]] if step.peers else [])
            for step, c in zip(timed, self.results.compare(), strict=True)
        ]
        self._run([Job(steps, self._stretch(_TORCH_SECONDS))], deadline)

    def save(self) -> None:
        texts = {"json": self.results.to_json(), "md": to_markdown(self.results)}
        for suffix, text in texts.items():
            draft = self._output / "results.draft"
            draft.write_text(text, encoding="utf-8")
            draft.replace(self._output / f"results.{suffix}")

    def _check_replays(self, timed: Outcome) -> None:
        """A graph that gives other bits than the checked call is empty, or races."""
        for check in self.results.list_passed(Task.CHECK, timed.step.subject):
            [build] = check.step.builds
            if timed.figures["checksums"][build] != check.figures["checksum"]:
                step = replace(check.step, task=Task.TIME)
                del timed.figures["seconds"][build]
                self._add(Outcome(step, Status.FAILED, "replays changed its outputs"))

    def _list_builds(self, case: Case) -> list[Build]:
        builds = self._manifest.builds[case.name]
        return [build for build in builds if build.runs_on(self._capability)]

    def _stretch(self, seconds: float) -> float:
        """The emulator is slow, and finds deadlocks by itself."""
        return float("inf") if self.results.is_emulated else seconds

    def _run(self, jobs: Sequence[Job], deadline: float) -> None:
        def run(job: Job) -> None:
            for outcome in run_job(job, self._driver, deadline):
                self._add(outcome)

        with ThreadPoolExecutor(self._jobs) as pool:
            list(pool.map(run, jobs))

    def _add(self, outcome: Outcome) -> None:
        with self._lock:
            self.results.outcomes.append(outcome)
            elapsed = time.monotonic() - self._start
            print(f"[{elapsed:3.0f} s] {outcome.step}: {outcome.status}", flush=True)
            if outcome.status != Status.NOT_RUN:
                self.save()
