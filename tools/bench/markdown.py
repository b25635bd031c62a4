"""Writes tables and numbers, and fills a page's generated blocks."""

from collections.abc import Sequence
from pathlib import Path

NOTHING = "-"


def to_table(rows: Sequence[dict[str, str]]) -> str:
    """The keys are the headings."""
    headings = list(dict.fromkeys(heading for row in rows for heading in row))
    rule = ["---", *["--:"] * (len(headings) - 1)]
    cells = [[row.get(heading, NOTHING) for heading in headings] for row in rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in [headings, rule, *cells])


def format_time(seconds: float) -> str:
    return (
        f"{seconds * 1e3:#.3g}".rstrip(".") if seconds < 0.9 else f"{seconds * 1e3:.0f}"
    )


def format_ratio(ratio: float | None) -> str:
    return NOTHING if ratio is None else f"{ratio:.2f}x"


def format_error(error: float, decimals: int = 0) -> str:
    return f"{error:.{decimals}e}".replace("e-0", "e-")


def format_threads(threads: int) -> str:
    return f"{threads} thread{'s' * (threads > 1)}"


def replace_block(page: Path, block: str, text: str) -> None:
    """Puts `text` between the page's markers for `block`."""
    begin, end = f"<!-- begin {block} -->", f"<!-- end {block} -->"
    before, rest = page.read_text().split(begin)
    page.write_text(f"{before}{begin}\n{text}\n{end}{rest.split(end)[1]}")
