"""The steps that need PyTorch: checking its variants, and timing ours beside them."""

import contextlib

import torch
import torch._inductor.config
from torch.nn.attention import SDPBackend, sdpa_kernel

from bench.layer_torch import attend_flex, attend_sdpa, attend_unfused, to_torch
from bench.pack.cases import PACK, TIMED_CASES, TIMED_PRECISION
from bench.pack.checks import get_checksum, judge
from bench.pack.compiled import CompiledModel
from bench.pack.driver import Driver
from bench.pack.manifest import Manifest
from bench.pack.steps import Outcome, Status, Step, Task
from bench.pack.stopwatch import Rehearsal, Replay, Stopwatch
from bench.pack.variants import VARIANTS
from bench.timing import measure

_ATTENTIONS = {"unfused": attend_unfused, "sdpa": attend_sdpa, "flex": attend_flex}
# PyTorch rounds its scores too. This only has to show that it runs the same layer.
_PEER_SLACK = 5

# Variants are first compiled while others share the GPU, so tune them again later.
torch._inductor.config.autotune_local_cache = False


class Contest:
    """A step's builds and variants, each captured in a graph."""

    def __init__(self, step: Step, driver: Driver) -> None:
        self.stopwatch = Rehearsal(driver) if driver.is_emulated else Stopwatch()
        self.replays: dict[str, Replay] = {}
        self.models: dict[str, CompiledModel] = {}
        self.peer_outputs: dict[str, list[torch.Tensor]] = {}
        # A graph does not keep the input and the weights that it reads alive.
        self._captured: list[object] = []
        self._case = TIMED_CASES[step.subject]

        manifest, inputs = Manifest.load(PACK), self._case.get_inputs(TIMED_PRECISION)
        for name in step.builds:
            model = CompiledModel(driver, manifest.find(step.subject, name), inputs)
            self.models[name] = model
            self.replays[name] = self.stopwatch.capture_ours(model.run)
        # Every layer is the same function, which would reach its recompile limit.
        torch.compiler.reset()
        for name in step.peers:
            self._add_peer(name)

    def _add_peer(self, name: str) -> None:
        variant, layer = VARIANTS[name], self._case.layer
        x = torch.from_numpy(layer.x).to(self.stopwatch.device, torch.bfloat16)
        forward = to_torch(layer, _ATTENTIONS[variant.attention], x)
        if variant.is_compiled:
            backend = self.stopwatch.compiler
            forward = torch.compile(
                forward, fullgraph=True, dynamic=False, backend=backend
            )

        def call() -> list[torch.Tensor]:
            with contextlib.ExitStack() as modes:
                modes.enter_context(torch.no_grad())
                if variant.backend:
                    modes.enter_context(
                        sdpa_kernel(getattr(SDPBackend, variant.backend))
                    )
                return forward(x)

        self._captured.append(call)
        self.replays[name], self.peer_outputs[name] = self.stopwatch.capture_torch(call)


def check_peer(step: Step, driver: Driver) -> Outcome:
    """This also fills the compiler's cache, so that timing need not wait for it."""
    contest, [name] = Contest(step, driver), step.peers
    contest.replays[name]()
    outputs = [tensor.float().cpu().numpy() for tensor in contest.peer_outputs[name]]
    build = Manifest.load(PACK).builds[step.subject][0]
    return judge(step, outputs, build, _PEER_SLACK)


def time_layer(step: Step, driver: Driver) -> Outcome:
    contest = Contest(step, driver)
    stopwatch = contest.stopwatch
    # The same graph a second time shows how much of a difference is noise.
    replays = {**contest.replays, "repeat": contest.replays[step.builds[0]]}
    for model in contest.models.values():
        model.clear_outputs()
    seconds = measure(replays, stopwatch.rounds, stopwatch.time_turn)
    noise = abs(seconds.pop("repeat") / seconds[step.builds[0]] - 1)
    checksums = {
        name: get_checksum(model.read_outputs())
        for name, model in contest.models.items()
    }
    figures = {"seconds": seconds, "noise": noise, "checksums": checksums}
    return Outcome(step, Status.PASSED, figures=figures)


def profile_layer(step: Step, driver: Driver) -> Outcome:
    contest = Contest(step, driver)
    seconds = {
        name: contest.stopwatch.time_kernels(replay)
        for name, replay in contest.replays.items()
    }
    return Outcome(step, Status.PASSED, figures={"kernel_seconds": seconds})


TASKS = {Task.PEER: check_peer, Task.TIME: time_layer, Task.PROFILE: profile_layer}
