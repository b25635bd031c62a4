# REQUIRES: python-packages
# RUN: env PYTHONPATH=%source/tools %python %s

"""A contender in another process follows its input, takes turns, and ends."""

import os
import sys
from pathlib import Path

import numpy as np

from bench.remote import RemoteCall, take_turn
from bench.workload import Array, Call


def load_doubler(x: Array) -> Call:
    print("An engine may print.", flush=True)
    return lambda: sys.exit(3) if x[0] < 0 else [2 * x]


def start(x: Array) -> RemoteCall:
    # The other process has to find the function under a module's name.
    from remote import load_doubler

    path = os.pathsep.join(sys.path)
    return RemoteCall(Path(sys.executable), load_doubler, x, {"PYTHONPATH": path})


if __name__ == "__main__":
    x = np.ones(3)
    call = start(x)
    x[:] = 4
    assert call()[0].tolist() == [8, 8, 8]
    assert take_turn(call) > 0
    process = call.process
    del call
    assert process.returncode == 0

    try:
        start(-x)()
    except RuntimeError as error:
        assert str(error) == "its process ended with 3"
    else:
        raise AssertionError("a crash went unnoticed")
