"""The child process: does the steps in a folder's order, up to the first failure."""

import faulthandler
import os
import pickle
import sys
import traceback
from contextlib import ExitStack
from pathlib import Path

from bench.pack import checks
from bench.pack.driver import Driver
from bench.pack.isolation import Order, send
from bench.pack.steps import Outcome, Status, Step


def perform(step: Step, driver: Driver) -> Outcome:
    if step.task in checks.TASKS:
        return checks.TASKS[step.task](step, driver)
    # PyTorch takes seconds to load, and the checks do without it.
    from bench.pack import contests

    return contests.TASKS[step.task](step, driver)


def main(folder: Path) -> None:
    faulthandler.enable()
    order: Order = pickle.loads((folder / "order").read_bytes())
    # One driver keeps the context; the other frees each step's memory.
    with ExitStack() as context, ExitStack() as memory:
        for index, step in enumerate(order.steps):
            try:
                memory.close()
                if index == 0:
                    context.enter_context(Driver(order.driver))
                outcome = perform(step, memory.enter_context(Driver(order.driver)))
            except Exception as error:
                traceback.print_exc()
                outcome = Outcome(
                    step, Status.FAILED, f"{type(error).__name__}: {error}"
                )
            send(outcome, folder / str(index))
            if not outcome.has_passed:
                # Cleaning up a ruined context would only add errors to the log.
                os._exit(1)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
