"""Captures calls in CUDA graphs and times their replays, or rehearses doing so."""

import math
from collections import defaultdict
from collections.abc import Callable
from typing import TypeVar

import torch
from torch.autograd import DeviceType
from torch.profiler import ProfilerActivity, profile

from bench.pack.driver import Driver, Handle

Result = TypeVar("Result")
Replay = Callable[[], object]

_WARM_UP_CALLS = 3
# Enough that the host stays ahead of the shortest layer.
_CALLS_PER_GRAPH = 10
_REPLAYS_PER_TURN = 3


class Stopwatch:
    device = "cuda"
    compiler = "inductor"
    rounds = 9

    def capture_torch(self, call: Callable[[], Result]) -> tuple[Replay, Result]:
        """Returns a graph's launcher, and the result that each launch rewrites."""
        stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
        torch.cuda.synchronize()
        # Compiling, tuning and cuBLAS's workspace must all come before the capture.
        with torch.cuda.stream(stream):
            for _ in range(_WARM_UP_CALLS):
                call()
        with torch.cuda.graph(graph, stream=stream):
            for _ in range(_CALLS_PER_GRAPH - 1):
                call()
            result = call()
        return graph.replay, result

    def capture_ours(self, run: Callable[[Handle], None]) -> Replay:
        def call() -> None:
            run(Handle(torch.cuda.current_stream().cuda_stream))

        return self.capture_torch(call)[0]

    def time_turn(self, replay: Replay) -> float:
        """Returns the seconds of one call."""
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        # This one warms the caches, and keeps the GPU busy while the rest queue up.
        replay()
        start.record()
        for _ in range(_REPLAYS_PER_TURN):
            replay()
        end.record()
        end.synchronize()
        milliseconds = float(start.elapsed_time(end))
        return milliseconds / 1e3 / (_REPLAYS_PER_TURN * _CALLS_PER_GRAPH)

    def time_kernels(self, replay: Replay) -> dict[str, float]:
        """Returns the seconds that one call spends in each kernel."""
        replay()
        torch.cuda.synchronize()
        with profile(activities=[ProfilerActivity.CUDA]) as profiler:
            replay()
            torch.cuda.synchronize()
        seconds: dict[str, float] = defaultdict(float)
        for event in profiler.events():
            if event.device_type == DeviceType.CUDA:
                microseconds = event.time_range.elapsed_us()
                seconds[event.name] += microseconds / 1e6 / _CALLS_PER_GRAPH
        return dict(seconds)


class Rehearsal(Stopwatch):
    """Runs ours on the emulator and PyTorch on the CPU. Every time is NaN."""

    device = "cpu"
    # It traces the same graphs, and needs no C++ compiler.
    compiler = "aot_eager"
    rounds = 1

    def __init__(self, driver: Driver) -> None:
        self._driver = driver

    def capture_torch(self, call: Callable[[], Result]) -> tuple[Replay, Result]:
        return call, call()

    def capture_ours(self, run: Callable[[Handle], None]) -> Replay:
        stream = self._driver.create_stream()
        return self._driver.capture(stream, lambda: run(stream))

    def time_turn(self, replay: Replay) -> float:
        replay()
        return math.nan

    def time_kernels(self, replay: Replay) -> dict[str, float]:
        return {"all": self.time_turn(replay)}
