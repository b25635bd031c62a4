"""The unit of work that a child process does, and what comes of it."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any


class Task(StrEnum):
    OPEN = "open"
    PROBE = "probe"
    CHECK = "check"
    PEER = "peer"
    TIME = "time"
    SANITIZE = "sanitize"
    PROFILE = "profile"


class Status(StrEnum):
    PASSED = "passed"
    FAILED = "failed"
    NOT_RUN = "not run"


@dataclass(frozen=True)
class Step:
    task: Task
    # A case or a probe.
    subject: str = ""
    # By name: our builds of the case, and PyTorch's variants of it.
    builds: list[str] = field(default_factory=list)
    peers: list[str] = field(default_factory=list)
    # The tool of compute-sanitizer that watches it.
    tool: str = ""

    def __str__(self) -> str:
        names = self.builds + self.peers
        words = [self.task, self.tool, self.subject, *names * (len(names) == 1)]
        return " ".join(filter(None, words))


@dataclass(frozen=True)
class Outcome:
    step: Step
    status: Status
    # The first line sums it up.
    message: str = ""
    figures: dict[str, Any] = field(default_factory=dict)

    @property
    def has_passed(self) -> bool:
        return self.status == Status.PASSED

    @property
    def is_fatal(self) -> bool:
        """Whether it fails the run. Trouble within PyTorch is only reported."""
        return not self.has_passed and self.step.task not in (Task.PEER, Task.PROFILE)
