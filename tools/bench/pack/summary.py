"""A run's results as Markdown."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence

from bench.pack.cases import PRECISIONS
from bench.pack.results import Comparison, Results
from bench.pack.steps import Status, Task

_LISTED_PROBLEMS = 25


def to_markdown(results: Results) -> str:
    verdict = "PASSED" if results.has_passed else "FAILED"
    sections = [
        f"# Hardware pack: {verdict if results.is_finished else 'UNFINISHED'}",
        "**A rehearsal on the emulator. Nothing was timed.**" * results.is_emulated,
        _list(f"{key}: {value}" for key, value in results.machine.items()),
        _list(results.notes),
        _count_steps(results),
        _list_problems(results),
        _tabulate_errors(results),
        _tabulate_times(results.compare()),
    ]
    return "\n\n".join(filter(None, sections)) + "\n"


def _list(items: Iterable[str]) -> str:
    return "\n".join(f"- {item}" for item in items)


def _tabulate(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    text = "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)
    return text if lines[2:] else ""


def _format(number: float, form: str) -> str:
    return "-" if math.isnan(number) else form.format(number)


def _count_steps(results: Results) -> str:
    counts = Counter((o.step.task, o.status) for o in results.outcomes)
    rows = [[task, *(counts[task, status] for status in Status)] for task in Task]
    return _tabulate(["Step", *Status], rows)


def _list_problems(results: Results) -> str:
    problems = [o for o in results.outcomes if not o.has_passed]
    problems.sort(key=lambda o: (not o.is_fatal, o.status != Status.FAILED))
    lines = [
        f"{o.step}: {o.status}{'' if o.is_fatal else ' (not fatal)'}: "
        + o.message.splitlines()[0][:160]
        for o in problems[:_LISTED_PROBLEMS]
    ]
    if rest := problems[_LISTED_PROBLEMS:]:
        lines.append(f"{len(rest)} more are in results.json")
    return _list(lines)


def _tabulate_errors(results: Results) -> str:
    errors: dict[str, dict[str, float]] = {}
    for outcome in results.list_passed(Task.CHECK):
        row = errors.setdefault(outcome.step.subject, {})
        precision = outcome.figures["precision"]
        row[precision] = max(row.get(precision, 0), outcome.figures["error"])
    rows = [
        [case, *(_format(row.get(p, math.nan), "{:.1e}") for p in PRECISIONS)]
        for case, row in sorted(errors.items())
    ]
    return _tabulate(["Largest error that passed", *PRECISIONS], rows)


def _tabulate_times(comparisons: Sequence[Comparison]) -> str:
    header = ["Layer", "Default, µs", "Best, µs", "PyTorch, µs", "Default's speed-up"]
    header += ["Best speed-up", "Target", "Noise", "Best build", "Fastest variant"]
    header += ["Variants not timed"]
    rows = [
        [
            c.case,
            *(_format(s * 1e6, "{:.1f}") for _, s in (c.default, c.best, c.peer)),
            *(_format(speedup, "{:.2f}x") for speedup in c.speedups),
            f"{c.target:.1f}x",
            _format(c.noise, "{:.1%}"),
            *("-" if math.isnan(s) else name for name, s in (c.best, c.peer)),
            ", ".join(c.untimed_peers),
        ]
        for c in comparisons
    ]
    return _tabulate(header, rows)
