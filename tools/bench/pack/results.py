"""Everything that a run has found so far."""

import json
import math
from dataclasses import asdict, dataclass, field
from typing import Any

from bench.pack.cases import TIMED_CASES
from bench.pack.steps import Outcome, Task
from bench.pack.variants import list_variants


@dataclass(frozen=True)
class Comparison:
    """One timed layer. Each of the three contenders is a name and its seconds."""

    case: str
    target: float | None
    default: tuple[str, float]
    best: tuple[str, float]
    peer: tuple[str, float]
    noise: float
    # A variant that failed or ran out of time may have been the fastest.
    untimed_peers: list[str]

    @property
    def speedups(self) -> tuple[float, float]:
        """Of the default and of the best."""
        return self.peer[1] / self.default[1], self.peer[1] / self.best[1]


@dataclass
class Results:
    machine: dict[str, str]
    is_emulated: bool = False
    is_finished: bool = False
    # What was left out, and why.
    notes: list[str] = field(default_factory=list)
    # The untuned build of each case for this GPU.
    defaults: dict[str, str] = field(default_factory=dict)
    outcomes: list[Outcome] = field(default_factory=list)

    @property
    def has_passed(self) -> bool:
        return self.is_finished and not any(o.is_fatal for o in self.outcomes)

    def list_passed(self, task: Task, subject: str | None = None) -> list[Outcome]:
        return [
            o
            for o in self.outcomes
            if o.has_passed
            and o.step.task == task
            and subject in (None, o.step.subject)
        ]

    def compare(self) -> list[Comparison]:
        def get_fastest(
            names: list[str], seconds: dict[str, float]
        ) -> tuple[str, float]:
            timed = [(name, seconds[name]) for name in names if name in seconds]
            return min(timed, key=lambda pair: pair[1], default=("none", math.nan))

        return [
            Comparison(
                case := o.step.subject,
                TIMED_CASES[case].target,
                get_fastest([self.defaults[case]], o.figures["seconds"]),
                get_fastest(o.step.builds, o.figures["seconds"]),
                get_fastest(o.step.peers, o.figures["seconds"]),
                o.figures["noise"],
                [
                    n
                    for n in list_variants(TIMED_CASES[case].layer)
                    if n not in o.step.peers
                ],
            )
            for o in self.list_passed(Task.TIME)
        ]

    def to_json(self) -> str:
        fields = {"has_passed": self.has_passed, **vars(self)}
        fields["comparisons"] = [
            {**asdict(c), "speedups": c.speedups} for c in self.compare()
        ]
        fields["outcomes"] = [
            # A probe's arrays have a file of their own.
            {**vars(o), "step": vars(o.step)}
            | ({"figures": {}} if o.step.task == Task.PROBE else {})
            for o in self.outcomes
        ]
        return json.dumps(_replace_nans(fields), indent=1)


def _replace_nans(value: Any) -> Any:
    """JSON has no NaN and no infinity."""
    if isinstance(value, dict):
        return {key: _replace_nans(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_replace_nans(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
