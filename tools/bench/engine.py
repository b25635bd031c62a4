"""What the benchmark needs from vitattn and from each peer.

An engine imports its packages only where it uses them, so that a fresh process
that runs one engine pays for nothing else.
"""

import os
import sys
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bench import cache
from bench.workload import Array, Call, Workload

# Unless stopped before they are imported, these peers report their use to their makers.
os.environ["HF_HUB_DISABLE_TELEMETRY"] = os.environ["ORT_DISABLE_TELEMETRY"] = "1"
# OpenVINO and NNCF both fall back on stubs when they cannot import this.
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]


class Unsupported(Exception):
    """Says why an engine cannot run something on this CPU."""


@dataclass(frozen=True)
class Setting:
    """One way for an engine to run a workload."""

    precision: str
    form: str = ""
    # Where not 0, the build suits only this number of threads.
    threads: int = 0


class Engine(ABC):
    name: str
    # The first of these gives the engine's version.
    packages: tuple[str, ...]
    precisions: tuple[str, ...] = ("f32", "bf16", "i8")
    runs_in_this_process = True

    def set_up(self) -> None:
        """Raises Unsupported if it can run nothing on this machine."""
        return

    def get_version(self) -> str:
        return cache.get_versions(*self.packages)[0]

    def get_key(self, workload: Workload) -> str:
        """Changes with anything of the engine's that changes a build."""
        code = cache.digest_code(type(self).__module__.removeprefix("bench."))
        return cache.digest(code, cache.get_versions(*self.packages))

    @abstractmethod
    def list_settings(
        self, workload: Workload, precision: str, threads: int
    ) -> list[Setting]: ...

    @abstractmethod
    def build(self, workload: Workload, setting: Setting, folder: Path) -> None:
        """Puts in `folder` the files that a user would deploy."""

    @abstractmethod
    def load(self, folder: Path, x: Array, threads: int) -> Call: ...


def as_sequence(outputs: Any) -> Sequence[Any]:
    return outputs if isinstance(outputs, list | tuple) else [outputs]
