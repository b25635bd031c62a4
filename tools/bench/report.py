"""The benchmark's results as Markdown."""

import re
import statistics
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

from bench.records import OURS, RIVALS, Contest, Entry, Results, name_comparison

NOTHING = "-"


def to_table(rows: Sequence[dict[str, str]]) -> str:
    """The keys are the headings."""
    headings = list(rows[0])
    rule = ["---", *["--:"] * (len(headings) - 1)]
    lines = [headings, rule, *(row.values() for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def format_time(seconds: float) -> str:
    return (
        f"{seconds * 1e3:#.3g}".rstrip(".") if seconds < 0.9 else f"{seconds * 1e3:.0f}"
    )


def format_ratio(ratio: float | None) -> str:
    return NOTHING if ratio is None else f"{ratio:.2f}x"


def format_entry(entry: Entry) -> str:
    error = f"{entry.error:.0e}".replace("e-0", "e-")
    return f"{format_time(entry.seconds)}{'†' * (len(entry.turns) == 1)} ({error})"


def format_best(contest: Contest, precision: str, engine: str | None = None) -> str:
    if best := contest.get_best(precision, engine):
        return format_entry(best) + f" {best.engine}" * (engine is None)
    entries = contest.select(precision, engine)
    return entries[0].obstacle.partition(":")[0] if entries and engine else NOTHING


def format_share(results: Results, contest: Contest, precision: str) -> str:
    ours = contest.get_best(precision, OURS)
    if not ours:
        return NOTHING
    ceiling = results.get_ceiling(precision, contest.threads)
    return f"{contest.flops / ours.seconds / ceiling:.0%}"


def list_peers(results: Results) -> list[str]:
    return [engine for engine in results.versions if engine != OURS]


def name_ours(precision: str, i16_fallbacks: Sequence[str]) -> str:
    return f"{OURS} {precision}" + " (i16 kernels)" * (precision in i16_fallbacks)


def describe_contest(contest: Contest) -> str:
    leads = [
        f"{precision} {format_best(contest, precision, OURS)} "
        + format_ratio(contest.get_speedup(precision))
        for precision in RIVALS
        if contest.select(precision, OURS)
    ]
    return " | ".join([contest.name, str(contest.threads), *leads])


def to_row(results: Results, contest: Contest, rival: str) -> dict[str, str]:
    """Compares the fastest peer in the precision `rival` with its opponents."""
    row = {
        "Time in ms (error)": contest.name,
        "Threads": str(contest.threads),
        f"Fastest {rival} peer": format_best(contest, rival),
    }
    for precision in (ours for ours, theirs in RIVALS.items() if theirs == rival):
        row[name_ours(precision, results.i16_fallbacks)] = format_best(
            contest, precision, OURS
        )
        lead = format_ratio(contest.get_speedup(precision))
        if precision in contest.ceilings:
            lead += f" ({format_share(results, contest, precision)})"
        row[f"Lead in {precision}"] = lead
    return row


def tabulate_contests(results: Results, contests: Sequence[Contest]) -> str:
    """Gives a table for each of the peers' precisions that was timed."""
    tables = [
        to_table([to_row(results, contest, rival) for contest in contests])
        for rival in dict.fromkeys(RIVALS.values())
        if any(
            contest.get_best(rival)
            or (contest.select(rival, OURS) and rival not in results.i16_fallbacks)
            for contest in contests
        )
    ]
    return "\n\n".join(tables)


def group(contests: Iterable[Contest]) -> dict[tuple[str, int], list[Contest]]:
    """Groups by section and by the number of threads."""
    groups: dict[tuple[str, int], list[Contest]] = {}
    for contest in contests:
        groups.setdefault((contest.section, contest.threads), []).append(contest)
    return groups


def summarize_speedups(results: Results) -> str:
    rows = []
    for (section, threads), contests in group(results.contests).items():
        row = {"Speed-up: geometric mean (worst)": section, "Threads": str(threads)}
        for precision in RIVALS:
            ratios = [r for c in contests if (r := c.get_speedup(precision))]
            cell = NOTHING
            if ratios:
                cell = f"{statistics.geometric_mean(ratios):.2f}x ({min(ratios):.2f}x)"
                if len(ratios) < len(contests):
                    cell += f", on {len(ratios)} of {len(contests)}"
            row[name_comparison(precision)] = cell
        rows.append(row)
    return to_table(rows)


def summarize_peer(contests: Sequence[Contest], peer: str, precision: str) -> str:
    ratios, errors, obstacles = [], [], Counter[str]()
    for contest in contests:
        best, yardstick = contest.get_best(precision, peer), contest.get_best("f32")
        if best and yardstick:
            ratios.append(best.seconds / yardstick.seconds)
            errors.append(best.error or 0)
        elif not best and (entries := contest.select(precision, peer)):
            obstacles[re.sub(r"(:| by \S+$).*", "", entries[0].obstacle)] += 1
    parts = [
        obstacle + f" in {count} of {len(contests)}" * (count < len(contests))
        for obstacle, count in obstacles.items()
    ]
    if ratios:
        parts.insert(0, f"{statistics.geometric_mean(ratios):.2f} ({max(errors):.0e})")
    return "; ".join(parts) or NOTHING


def summarize(results: Results) -> str:
    versions = ", ".join(f"{name} {v}" for name, v in results.versions.items())
    flags = f" vitattn ran with `{results.flags}`." * bool(results.flags)
    emulation = " This CPU has no bf16 instructions, so no peer is timed in bf16."
    peers = [
        {"Time over the fastest f32 peer's: geometric mean (worst error)": peer}
        | {p: summarize_peer(results.contests, peer, p) for p in RIVALS.values()}
        for peer in list_peers(results)
    ]
    ceilings = " and ".join(
        f"{results.get_ceiling(precision, 1) / 1e9:.0f} GFLOP/s in {precision}"
        for precision in results.contests[0].ceilings
    )
    paragraphs = [
        f"{results.machine}; {versions}.{flags}{emulation * (not results.has_bf16)}"
        + f"\nOne thread's ceiling is {ceilings}." * bool(ceilings),
        summarize_speedups(results),
        *([to_table(peers)] if peers else []),
    ]
    return "\n\n".join(paragraphs)


def list_worst(results: Results, count: int = 5) -> str:
    rows = []
    for precision, rival in RIVALS.items():
        ratios = [(r, c) for c in results.contests if (r := c.get_speedup(precision))]
        rows += [
            {
                "Worst speed-ups": contest.name,
                "Threads": str(contest.threads),
                "Ours": name_ours(precision, results.i16_fallbacks),
                "Our ms (error)": format_best(contest, precision, OURS),
                "Fastest peer's ms (error)": f"{format_best(contest, rival)} {rival}",
                "Speed-up": format_ratio(ratio),
            }
            for ratio, contest in sorted(ratios, key=lambda pair: pair[0])[:count]
        ]
    return to_table(rows) if rows else "Nothing was compared."


def tabulate_footprints(results: Results) -> str:
    rows = [
        {
            "": f.name,
            "Engine": name_ours(f.precision, results.i16_fallbacks)
            if f.engine == OURS
            else f"{f.engine} {f.precision}",
            "Peak memory, MB": f"{f.peak_bytes / 1e6:.0f}",
            "First result, s": f"{f.first_result_seconds:.2f}",
            "Model, MB": f"{f.model_bytes / 1e6:.1f}",
            "Runtime, MB": f"{f.runtime_bytes / 1e6:.0f}",
        }
        for f in results.footprints
    ]
    return to_table(rows)


def tabulate_accuracies(results: Results) -> str:
    rows = [
        {
            "": a.model,
            "Against PyTorch f32": name_ours(a.precision, a.i16_fallbacks)
            + f" `{a.flags}`" * bool(a.flags),
            "Crops": str(a.crops),
            "Same top-1": NOTHING if a.agreeing is None else str(a.agreeing),
            "Error": f"{a.error:.1e}".replace("e-0", "e-"),
            "Worst cosine": f"{a.worst_cosine:.7f}",
        }
        for a in results.accuracies
    ]
    return to_table(rows)


def to_blocks(results: Results) -> dict[str, str]:
    """Returns the text for each of the page's blocks that has results."""
    blocks = {"summary": summarize(results)} if results.contests else {}
    for section in dict.fromkeys(contest.section for contest in results.contests):
        contests = [c for c in results.contests if c.section == section]
        contests.sort(key=lambda contest: contest.threads)
        blocks[section] = tabulate_contests(results, contests)
    if results.footprints:
        blocks["footprint"] = tabulate_footprints(results)
    if results.accuracies:
        blocks["accuracy"] = tabulate_accuracies(results)
    return blocks


def replace_block(page: Path, block: str, text: str) -> None:
    """Puts `text` between the page's markers for `block`."""
    begin, end = f"<!-- begin {block} -->", f"<!-- end {block} -->"
    before, rest = page.read_text().split(begin)
    page.write_text(f"{before}{begin}\n{text}\n{end}{rest.split(end)[1]}")
