"""The results from which every table and chart is made."""

import json
import re
import statistics
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, Self, TypeVar

OURS = "vitattn"
# For each of vitattn's precisions, the peers' precision that it is compared with.
RIVALS = {"f32": "f32", "i16": "f32", "bf16": "bf16", "i8": "i8", "i7": "i8"}

_Record = TypeVar("_Record")


@dataclass
class Accuracy:
    """How a trained model's results agree with PyTorch's in f32."""

    crops: int
    # The crops on which a classifier's first choice is the reference's.
    agreeing: int | None
    # Relative L2, over all the crops.
    error: float
    # The least among every crop's every token.
    worst_cosine: float
    # The largest relative L2 among the images of one colour.
    flat_error: float


@dataclass
class Entry:
    """How one setting of one engine fared."""

    engine: str
    precision: str
    form: str
    # The seconds per call in each turn.
    turns: list[float] = field(default_factory=list)
    # The largest relative L2 error among the outputs.
    error: float | None = None
    # Why it does not count, if it does not.
    obstacle: str = ""
    accuracy: Accuracy | None = None

    @property
    def seconds(self) -> float:
        return statistics.median(self.turns)


@dataclass
class Contest:
    section: str
    name: str
    threads: int
    flops: int
    entries: list[Entry]
    # By precision, in operations a second on these threads.
    ceilings: dict[str, float] = field(default_factory=dict)

    def select(self, precision: str, engine: str | None = None) -> list[Entry]:
        """Returns the entries of `engine`, or else those of all the peers."""
        return [
            entry
            for entry in self.entries
            if entry.precision == precision
            and (entry.engine == engine if engine else entry.engine != OURS)
        ]

    def get_best(self, precision: str, engine: str | None = None) -> Entry | None:
        timed = [e for e in self.select(precision, engine) if not e.obstacle]
        return min(timed, key=lambda entry: entry.seconds, default=None)

    def list_best(self) -> list[Entry]:
        """Returns each engine's best entry in each precision, or else its first."""
        pairs = dict.fromkeys((e.precision, e.engine) for e in self.entries)
        return [self.get_best(*pair) or self.select(*pair)[0] for pair in pairs]

    def list_judged(self) -> list[tuple[Entry, Accuracy]]:
        return [(entry, entry.accuracy) for entry in self.entries if entry.accuracy]

    def get_speedup(self, precision: str) -> float | None:
        ours, rival = self.get_best(precision, OURS), self.get_best(RIVALS[precision])
        return rival.seconds / ours.seconds if ours and rival else None


@dataclass
class Footprint:
    name: str
    engine: str
    precision: str
    peak_bytes: int
    first_result_seconds: float
    model_bytes: int
    runtime_bytes: int


@dataclass
class UntimedCheck:
    """vitattn's accuracy on a trained model, perhaps as another CPU runs it."""

    model: str
    flags: str
    precision: str
    accuracy: Accuracy


@dataclass
class Results:
    # The kind of CPU, which names its files.
    kind: str
    machine: str
    # The precisions in which vitattn ran the kernels of another, and that other.
    twins: dict[str, str] = field(default_factory=dict)
    # For each section, what it was last timed on and with.
    setups: dict[str, str] = field(default_factory=dict)
    contests: list[Contest] = field(default_factory=list)
    footprints: list[Footprint] = field(default_factory=list)
    untimed: list[UntimedCheck] = field(default_factory=list)

    def get_section(self, section: str) -> list[Contest]:
        contests = [c for c in self.contests if c.section == section]
        return sorted(contests, key=lambda contest: contest.threads)

    def list_synthetic(self) -> list[Contest]:
        """Returns the contests whose weights and inputs are random."""
        return [contest for contest in self.contests if contest.section != "trained"]

    def get_ceiling(self, precision: str, threads: int) -> float:
        """Scales the best rate of one thread, as new threads may share a core."""
        return threads * max(c.ceilings[precision] / c.threads for c in self.contests)

    def condense(self) -> Self:
        """Drops the forms that lost, and the digits that mean nothing."""

        def shorten(number: float) -> float:
            return float(f"{number:.4g}")

        def condense_entry(entry: Entry) -> Entry:
            error = entry.error and shorten(entry.error)
            return replace(entry, turns=[*map(shorten, entry.turns)], error=error)

        contests = [
            replace(contest, entries=[*map(condense_entry, contest.list_best())])
            for contest in self.contests
        ]
        return replace(self, contests=contests)

    def save(self, path: Path) -> None:
        """Writes a record on each line."""
        path.parent.mkdir(parents=True, exist_ok=True)
        text = json.dumps(asdict(self), separators=(",", ":"))
        text = re.sub(r'(?=\{"(section|engine|name|model)":)', "\n", text)
        (unfinished := path.with_suffix(".part")).write_text(text + "\n")
        unfinished.replace(path)

    @classmethod
    def load(cls, path: Path) -> Self:
        kinds = [cls, Contest, Entry, Accuracy, Footprint, UntimedCheck]
        by_fields = {frozenset(kind.__annotations__): kind for kind in kinds}

        def revive(fields: dict[str, Any]) -> Any:
            return by_fields.get(frozenset(fields), dict)(**fields)

        results = json.loads(path.read_text(), object_hook=revive)
        if not isinstance(results, cls):
            raise ValueError(f"{path} does not hold this benchmark's results")
        return results

    @classmethod
    def merge(cls, runs: Sequence[Self]) -> Self:
        """Where two runs hold the same measurement, the later one counts."""
        if len({run.kind for run in runs}) > 1:
            raise ValueError("these results come from different kinds of CPU")
        timed = [run for run in runs if run.contests] or runs
        return replace(
            timed[-1],
            setups={s: setup for run in runs for s, setup in run.setups.items()},
            contests=_keep_last(
                (run.contests for run in runs),
                # A trained model has one panel, whatever the threads.
                lambda c: (c.section, c.name, c.threads * (c.section != "trained")),
            ),
            footprints=_keep_last(
                (run.footprints for run in runs),
                lambda f: (f.name, f.engine, f.precision),
            ),
            untimed=_keep_last(
                (run.untimed for run in runs), lambda u: (u.model, u.flags, u.precision)
            ),
        )


def _keep_last(
    lists: Iterable[list[_Record]], identify: Callable[[_Record], Hashable]
) -> list[_Record]:
    return list({identify(r): r for records in lists for r in records}.values())


def name_comparison(precision: str) -> str:
    return f"{precision} vs {RIVALS[precision]}"
