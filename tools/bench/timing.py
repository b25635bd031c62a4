"""Times contenders in turns, so that the machine's drift falls on all alike."""

import statistics
import time
from collections.abc import Callable, Mapping, Sequence

TURN_SECONDS = 0.05
# A call this long gains nothing from the warm caches of an earlier one.
LONG_CALL_SECONDS = 0.1


def wait_until_idle() -> None:
    """Lets the last contender's threads stop spinning."""
    for _ in range(100):
        used = time.process_time()
        time.sleep(0.01)
        if time.process_time() - used < 0.001:
            return


def take_turn(call: Callable[[], object]) -> float:
    """Returns the median time of calls in a row, after one that warms up."""
    wait_until_idle()
    start = time.perf_counter()
    call()
    if (seconds := time.perf_counter() - start) > LONG_CALL_SECONDS:
        return seconds
    times: list[float] = []
    end = time.perf_counter() + TURN_SECONDS
    while (start := time.perf_counter()) < end:
        call()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def take_rounds(
    calls: Sequence[Callable[[], object]],
    rounds: int,
    time_turn: Callable[[Callable[[], object]], float] = take_turn,
) -> list[list[float]]:
    """Returns the times of each call's turns, in seconds."""
    turns: list[list[float]] = [[] for _ in calls]
    for _ in range(rounds):
        for times, call in zip(turns, calls, strict=True):
            times.append(time_turn(call))
    return turns


def measure(
    calls: Mapping[str, Callable[[], object]],
    rounds: int,
    time_turn: Callable[[Callable[[], object]], float],
) -> dict[str, float]:
    """Returns each call's median time over its turns, in seconds."""
    turns = take_rounds(list(calls.values()), rounds, time_turn)
    return dict(zip(calls, map(statistics.median, turns), strict=True))
