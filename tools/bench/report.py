"""The benchmark's results as Markdown."""

import re
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

import torch


@dataclass(frozen=True)
class Result:
    name: str
    threads: int
    flops: int
    # By contender, in seconds.
    times: dict[str, float]
    # The largest relative L2 error among vitattn's outputs.
    error: float
    # In FLOP/s, on these threads.
    ceiling: float

    def get_best(self, engine: str) -> float:
        return min(t for name, t in self.times.items() if name.startswith(engine))

    @property
    def speedup(self) -> float:
        peers = [t for name, t in self.times.items() if not name.startswith("vitattn")]
        return min(peers) / self.get_best("vitattn")

    def to_row(self) -> str:
        ours = self.get_best("vitattn")
        times = [ours, self.get_best("PyTorch"), self.get_best("ONNX Runtime")]
        cells = [
            self.name,
            f"{self.flops / 1e9:.3f}",
            *(
                f"{seconds * 1e3:#.3g}".rstrip(".")
                if seconds < 1
                else f"{seconds * 1e3:.0f}"
                for seconds in times
            ),
            f"{self.speedup:.2f}x",
            f"{self.flops / ours / self.ceiling:.0%}",
            f"{self.error:.1e}",
        ]
        return f"| {' | '.join(cells)} |"


def describe_machine() -> str:
    fields = dict(re.findall(r"(.+?)\t+: (.+)", Path("/proc/cpuinfo").read_text()))
    return (
        f"{fields['model name']} (family {fields['cpu family']}, model "
        f"{fields['model']}) with {torch.backends.cpu.get_cpu_capability()}; "
        f"PyTorch {version('torch')}, ONNX Runtime {version('onnxruntime')}."
    )


def to_markdown(results: Sequence[Result]) -> str:
    lines = [describe_machine()]
    for threads in sorted({result.threads for result in results}):
        group = [result for result in results if result.threads == threads]
        ceiling = statistics.median(result.ceiling for result in group) / 1e9
        mean = statistics.geometric_mean(result.speedup for result in group)
        lines += [
            "",
            f"**{threads} thread{'s' * (threads > 1)}**: {mean:.2f}x the fastest peer "
            f"in geometric mean. The ceiling is {ceiling:.0f} GFLOP/s.",
            "",
            "| | GFLOP | vitattn, ms | PyTorch, ms | ONNX Runtime, ms | Speed-up "
            "| Of the ceiling | Error |",
            "|---" + "|--:" * 7 + "|",
            *(result.to_row() for result in group),
        ]
    return "\n".join(lines)


def replace_section(page: Path, section: str, text: str) -> None:
    """Puts `text` between the page's markers for `section`."""
    begin, end = f"<!-- begin {section} -->", f"<!-- end {section} -->"
    before, rest = page.read_text().split(begin)
    page.write_text(f"{before}{begin}\n{text}\n{end}{rest.split(end)[1]}")
