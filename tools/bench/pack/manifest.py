"""The list of a pack's compiled models."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

FILE_NAME = "manifest.json"


@dataclass(frozen=True)
class Build:
    """A case, compiled one way."""

    gpu: str
    precision: str
    tuning_flags: list[str]
    # Paths within the pack.
    library: str
    weights: str
    kernels: list[str]
    # What vitattn-compile --report=json printed.
    report: dict[str, Any]

    @property
    def name(self) -> str:
        return " ".join([self.gpu, self.precision, *self.tuning_flags])

    def runs_on(self, capability: int) -> bool:
        return capability == 90 if self.gpu == "sm_90a" else capability >= 80


@dataclass(frozen=True)
class Manifest:
    compiler: str
    # By case. Untuned builds come first, and the newest GPU's first of those.
    builds: dict[str, list[Build]]

    def save(self, pack: Path) -> None:
        (pack / FILE_NAME).write_text(json.dumps(asdict(self)))

    @staticmethod
    def load(pack: Path) -> "Manifest":
        fields = json.loads((pack / FILE_NAME).read_text())
        builds = {
            case: [Build(**build) for build in builds]
            for case, builds in fields["builds"].items()
        }
        return Manifest(fields["compiler"], builds)

    def find(self, case: str, name: str) -> Build:
        return next(build for build in self.builds[case] if build.name == name)
