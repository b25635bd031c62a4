"""The steps that need only NumPy."""

import contextlib
import signal
import zlib
from collections.abc import Iterator, Sequence
from functools import lru_cache

import numpy as np

from bench.pack import probes
from bench.pack.accuracy import describe_excess, measure_errors
from bench.pack.cases import CASES, PACK
from bench.pack.compiled import CompiledModel
from bench.pack.driver import Array, Driver
from bench.pack.manifest import Build, Manifest
from bench.pack.steps import Outcome, Status, Step, Task
from bench.pack.storage import to_float

_KERNEL_SECONDS = 8


@contextlib.contextmanager
def _watching_for_hang(step: Step, driver: Driver) -> Iterator[None]:
    """Ends the process early, lest a hang that many kernels share use up the run."""
    signal.alarm(0 if driver.is_emulated or step.tool else _KERNEL_SECONDS)
    try:
        yield
    finally:
        signal.alarm(0)


@lru_cache(maxsize=1)
def _get_expected(case: str, precision: str) -> list[Array]:
    return CASES[case].get_expected(precision)


def judge(
    step: Step, outputs: Sequence[Array], build: Build, slack: float = 1
) -> Outcome:
    case = CASES[step.subject]
    expected = _get_expected(case.name, build.precision)
    figures = measure_errors(outputs, expected, case.returns_weights)
    tolerance = slack * case.error_allowance * build.report["error_bound"]
    excess = describe_excess(figures, tolerance)
    return Outcome(step, Status.FAILED if excess else Status.PASSED, excess, figures)


def get_checksum(outputs: Sequence[Array]) -> list[int]:
    return [zlib.crc32(output.data) for output in outputs]


def open_device(step: Step, driver: Driver) -> Outcome:
    # Where compute-sanitizer cannot work, it is the first allocation that fails.
    driver.download(driver.upload(np.zeros(1)))
    figures = {"capability": driver.capability, "is_emulated": driver.is_emulated}
    return Outcome(step, Status.PASSED, figures=figures)


def record_probe(step: Step, driver: Driver) -> Outcome:
    probe = next(p for p in probes.make_probes() if p.name == step.subject)
    with _watching_for_hang(step, driver):
        arrays = probe.record(driver, PACK / "probes")
    return Outcome(step, Status.PASSED, figures=arrays)


def check_build(step: Step, driver: Driver) -> Outcome:
    build = Manifest.load(PACK).find(step.subject, step.builds[0])
    case, stream = CASES[step.subject], driver.create_stream()
    inputs = case.get_inputs(build.precision)
    model = CompiledModel(driver, build, inputs, case.is_misaligned)
    with _watching_for_hang(step, driver):
        model.run(stream)
        driver.synchronize(stream)
    outputs = model.read_outputs()
    outcome = judge(step, [to_float(output) for output in outputs], build)
    outcome.figures.update(precision=build.precision, checksum=get_checksum(outputs))
    return outcome


TASKS = {
    Task.OPEN: open_device,
    Task.PROBE: record_probe,
    Task.CHECK: check_build,
    Task.SANITIZE: check_build,
}
