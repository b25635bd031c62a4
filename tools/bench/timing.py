"""Times contenders in turns, so that the machine's drift falls on all alike."""

import statistics
import time
from collections.abc import Callable, Mapping

TURN_SECONDS = 0.1


def wait_until_idle() -> None:
    """Lets the last contender's threads stop spinning."""
    while True:
        used = time.process_time()
        time.sleep(0.01)
        if time.process_time() - used < 0.001:
            return


def take_turn(call: Callable[[], object]) -> float:
    """Returns the median time of calls in a row, after one that warms up."""
    wait_until_idle()
    call()
    times: list[float] = []
    end = time.perf_counter() + TURN_SECONDS
    while (start := time.perf_counter()) < end:
        call()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def measure(
    calls: Mapping[str, Callable[[], object]],
    rounds: int,
    time_turn: Callable[[Callable[[], object]], float] = take_turn,
) -> dict[str, float]:
    """Returns each call's median time over its turns, in seconds."""
    turns: dict[str, list[float]] = {name: [] for name in calls}
    for _ in range(rounds):
        for name, call in calls.items():
            turns[name].append(time_turn(call))
    return {name: statistics.median(times) for name, times in turns.items()}
