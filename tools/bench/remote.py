"""Runs a contender in a process of another Python environment."""

import os
import pickle
import subprocess
import sys
import weakref
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import IO, Any

import numpy as np

from bench import timing
from bench.workload import Array, Call, to_arrays


def _send(stream: IO[bytes], message: object) -> None:
    pickle.dump(message, stream)
    stream.flush()


class RemoteCall:
    """Stands for the call that `load(x)` returns in a process of `python`."""

    def __init__(
        self,
        python: Path,
        load: Callable[[Array], Call],
        x: Array,
        environment: Mapping[str, str],
    ) -> None:
        self.x = x
        self.process = subprocess.Popen(
            [python, "-m", __name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env={**os.environ, **environment},
        )
        # It ends when its input does.
        weakref.finalize(self, self.process.communicate)
        self._ask((load, x))

    def _ask(self, request: object) -> Any:
        assert self.process.stdin and self.process.stdout
        try:
            _send(self.process.stdin, request)
            return pickle.load(self.process.stdout)
        except (BrokenPipeError, EOFError):
            raise RuntimeError(
                f"its process ended with {self.process.wait()}"
            ) from None

    def __call__(self) -> Sequence[Array]:
        return list(self._ask(self.x))

    def take_turn(self) -> float:
        """The other process holds the clock, so the pipe adds nothing."""
        timing.wait_until_idle()
        return float(self._ask(None))


def take_turn(call: Callable[[], object]) -> float:
    """Times a call in whichever process it runs."""
    return call.take_turn() if isinstance(call, RemoteCall) else timing.take_turn(call)


def _serve() -> None:
    # Whatever the engine prints must stay out of the answers.
    requests, answers = sys.stdin.buffer, os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    load, x = pickle.load(requests)
    call = load(x)
    _send(answers, None)
    while requests.peek(1):  # type: ignore[union-attr]
        if (request := pickle.load(requests)) is not None:
            np.copyto(x, request)
        answer = timing.take_turn(call) if request is None else to_arrays(call())
        timing.wait_until_idle()
        _send(answers, answer)


if __name__ == "__main__":
    _serve()
