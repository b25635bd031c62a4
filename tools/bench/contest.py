"""Checks and times every contender on one workload."""

import math
import statistics
from collections.abc import Sequence
from typing import Any

import numpy as np

from bench import ceiling, derived
from bench.contender import Contender, summarize
from bench.formats import get_error_bound
from bench.records import OURS, Contest, Entry
from bench.remote import take_turn
from bench.timing import LONG_CALL_SECONDS, take_rounds
from bench.workload import Array, Call, Workload, get_relative_error, to_arrays

# A peer is not held to our tolerances, but it must not be wrong.
PEER_LENIENCY, WRONG = 10, 0.5
# Multiples of the best peer's time, past which a peer gets one turn, or none.
FAR_BEHIND, HOPELESS = 1.3, 5
FINALISTS_PER_PRECISION = 3
TOO_SLOW = f"over {HOPELESS}x the best"


def get_error(outputs: Sequence[Any], expected: Sequence[Array]) -> float:
    pairs = zip(to_arrays(outputs), expected, strict=True)
    return float(np.max([get_relative_error(*pair) for pair in pairs]))


def judge_error(entry: Entry, error: float, allowance: float) -> str:
    limit = get_error_bound(entry.precision) * allowance
    if entry.engine != OURS:
        limit = min(limit * PEER_LENIENCY, WRONG)
        if entry.precision != "f32" and error < get_error_bound("f32"):
            return "runs it in f32"
    return "" if error <= limit else f"wrong by {error:.1e}"


def get_time_to_beat(contest: Contest, *precisions: str) -> float:
    entries = [contest.get_best(precision) for precision in precisions]
    return min((entry.seconds for entry in entries if entry), default=math.inf)


def take_first_turn(
    contest: Contest, contender: Contender, workload: Workload, expected: list[Array]
) -> tuple[Entry, Call | None]:
    engine, setting = contender.engine, contender.setting
    entry = Entry(engine.name, setting.precision, setting.form)
    if contender.obstacle:
        entry.obstacle = contender.obstacle
        return entry, None

    # Reduced precision that is far slower than f32 is only being emulated.
    best = get_time_to_beat(contest, "f32", setting.precision)
    limit = math.inf if engine.name == OURS else HOPELESS * best
    if contender.trial_seconds / contest.threads > max(limit, LONG_CALL_SECONDS):
        entry.obstacle = TOO_SLOW
        return entry, None
    try:
        call = engine.load(contender.folder, workload.x, contest.threads)
        entry.error = get_error(call(), expected)
        entry.turns.append(take_turn(call))
    except Exception as error:
        entry.obstacle = summarize(error)
        return entry, None
    entry.obstacle = judge_error(entry, entry.error, workload.error_allowance)
    if not entry.obstacle and entry.seconds > limit:
        entry.obstacle = TOO_SLOW
    return entry, call


def is_finalist(contest: Contest, entry: Entry) -> bool:
    if entry.obstacle or entry.engine == OURS:
        return not entry.obstacle
    # On trained models every engine is shown, so each vies only with its own forms.
    engine = entry.engine if contest.section == "trained" else None
    field = contest.select(entry.precision, engine)
    times = sorted(e.seconds for e in field if not e.obstacle)
    cutoff = min(FAR_BEHIND * times[0], times[:FINALISTS_PER_PRECISION][-1])
    return entry.seconds <= cutoff


def run_contest(
    section: str,
    workload: Workload,
    contenders: Sequence[Contender],
    threads: int,
    rounds: int,
) -> Contest:
    contest = Contest(section, workload.name, threads, derived.get_flops(workload), [])
    expected = derived.get_reference(workload)
    finalists: list[tuple[Entry, Call]] = []
    # The likely winners go first, to set the time that the others must approach.
    for contender in sorted(
        contenders, key=lambda c: (c.setting.precision != "f32", c.trial_seconds)
    ):
        entry, call = take_first_turn(contest, contender, workload, expected)
        contest.entries.append(entry)
        finalists += [(entry, call)] if call else []
        finalists = [pair for pair in finalists if is_finalist(contest, pair[0])]

    loops = ceiling.get_loops(threads)
    calls = [*(call for _, call in finalists), *loops.values()]
    turns = iter(take_rounds(calls, rounds - 1, take_turn))
    for entry, _ in finalists:
        entry.turns += next(turns)
    for precision, loop in loops.items():
        contest.ceilings[precision] = loop() / statistics.median(next(turns))
    return contest
