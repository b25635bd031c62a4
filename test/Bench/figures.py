# REQUIRES: python-packages
# RUN: rm -rf %t && mkdir %t && cd %t && env PYTHONPATH=%source/tools %python %s %source

"""Each kind of CPU keeps its own figures, and the pages follow from them."""

import shutil
import sys
from pathlib import Path

from bench import pages
from bench.records import Accuracy, Contest, Entry, Results, UntimedCheck

ACCURACY = Accuracy(crops=4, agreeing=3, error=0.02, worst_cosine=0.79, flat_error=0.33)
source, project = Path(sys.argv[1]), Path()
pages.FOLDER.mkdir(parents=True)
for name in ("README.md", "docs/performance.md"):
    shutil.copy(source / name, name)


def record(kind: str, section: str, seconds: float, threads: int = 2) -> Results:
    accuracy = ACCURACY if section == "trained" else None
    entries = [
        Entry("vitattn", "i8", "", [seconds] * 2, 0.01, accuracy=accuracy),
        Entry("Peer", "i8", "slow", [0.9], 0.01),
        Entry("Peer", "i8", "fast", [0.06] * 2, 0.01, accuracy=accuracy),
        Entry("Other", "i8", "", obstacle="needs more"),
    ]
    contest = Contest(section, "Net", threads, 10**9, entries, {"f32": 1e11})
    setups = {section: f"Timed at {seconds}."}
    run = Results(kind, f"CPU {kind}", setups=setups, contests=[contest])
    return pages.record(project, run)


def read(name: str) -> str:
    return (pages.FOLDER / name).read_text()


def read_all() -> dict[Path, str]:
    return {path: path.read_text() for path in project.rglob("*.*")}


record("a", "layers", 0.04)
assert "| layers | 2 | 1.50x (1.50x) |" in Path("README.md").read_text()
record("a", "trained", 0.01, threads=1)
first = read("a.json"), read("a.md")
record("b", "trained", 0.02)
assert (read("a.json"), read("a.md")) == first

# A partial run replaces only its part, and only the best forms are kept.
figures = record("a", "trained", 0.03)
assert [c.get_speedup("i8") for c in figures.contests] == [1.5, 2]
assert figures.setups == {"layers": "Timed at 0.04.", "trained": "Timed at 0.03."}
assert "slow" not in read("a.json")
assert "| vitattn i8 | 30.0 | 2.0e-2 | 0.790000 | 3.3e-1 | 3 of 4 |" in read("a.md")
assert "Other i8 (needs more)" in read("a.md")

readme = Path("README.md").read_text()
assert "| Fastest i8 peer | 60.0 (2e-2) Peer |" in readme
assert "30.0 (2e-2) **2.00x**" in readme and "20.0 (2e-2) **3.00x**" in readme
assert "(docs/performance/b.svg)" in readme and "## Manual" in readme
assert "[CPU b](performance/b.md)" in Path("docs/performance.md").read_text()

# Another CPU's arithmetic is labelled, and stays out of the headline.
check = UntimedCheck("Net", "--schedule-for=znver4", "i7", ACCURACY)
figures = pages.record(project, Results("a", "CPU a", untimed=[check]))
assert "`--schedule-for=znver4` | i7" in read("a.md").partition("not timed")[2]
assert Path("README.md").read_text() == readme

before = read_all()
pages.record(project, figures)
assert read_all() == before

try:
    Results.merge([figures, Results("b", "CPU b")])
except ValueError:
    pass
else:
    raise AssertionError("two kinds of CPU were merged")

# The project's own pages are what its figures give.
for path in (source / pages.FOLDER).glob("*.json"):
    figures = Results.load(path)
    assert path.with_suffix(".md").read_text() == pages.to_page(figures), path
    assert pages.to_headline(figures) in (source / "README.md").read_text(), path
