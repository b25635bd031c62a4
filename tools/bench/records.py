"""A run's raw results, from which every table and the chart are made."""

import json
import statistics
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Self

OURS = "vitattn"
# For each of vitattn's precisions, the peers' precision that it is compared with.
RIVALS = {"f32": "f32", "i16": "f32", "bf16": "bf16", "i8": "i8", "i7": "i8"}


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
class Accuracy:
    model: str
    precision: str
    flags: str
    i16_fallbacks: list[str]
    crops: int
    # The crops on which a classifier's first choice is the reference's.
    agreeing: int | None
    worst_cosine: float
    # Relative L2, over all the crops.
    error: float


@dataclass
class Results:
    machine: str
    has_bf16: bool
    versions: dict[str, str]
    flags: str
    # The precisions for which vitattn used its i16 kernels.
    i16_fallbacks: list[str]
    contests: list[Contest] = field(default_factory=list)
    footprints: list[Footprint] = field(default_factory=list)
    accuracies: list[Accuracy] = field(default_factory=list)

    def get_ceiling(self, precision: str, threads: int) -> float:
        """Scales the best rate of one thread, as new threads may share a core."""
        return threads * max(c.ceilings[precision] / c.threads for c in self.contests)

    def save(self, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        (unfinished := path.with_suffix(".part")).write_text(json.dumps(asdict(self)))
        unfinished.replace(path)

    @classmethod
    def load(cls, paths: Sequence[Path]) -> Self:
        """Where two files hold the same measurement, the later one counts."""
        runs = [json.loads(path.read_text()) for path in paths]
        if len({run["machine"] for run in runs}) > 1:
            raise ValueError("these results come from different machines")

        def merge(kind: str, *identity: str) -> list[Any]:
            records = [record for run in runs for record in run[kind]]
            return list({tuple(r[i] for i in identity): r for r in records}.values())

        contests = [
            Contest(**record | {"entries": [Entry(**e) for e in record["entries"]]})
            for record in merge("contests", "section", "name", "threads")
        ]
        footprints = merge("footprints", "name", "engine", "precision")
        accuracies = merge("accuracies", "model", "precision", "flags")
        # The run that timed the most describes the whole.
        fields = max(runs, key=lambda run: len(run["contests"])) | {
            "contests": contests,
            "footprints": [Footprint(**record) for record in footprints],
            "accuracies": [Accuracy(**record) for record in accuracies],
        }
        return cls(**fields)


def name_comparison(precision: str) -> str:
    return f"{precision} vs {RIVALS[precision]}"
