"""The results on layers and whole models as Markdown."""

import re
import statistics
from collections import Counter
from collections.abc import Iterable, Sequence

from bench.markdown import NOTHING, format_error, format_ratio, format_time, to_table
from bench.records import OURS, RIVALS, Contest, Entry, Results, name_comparison

# On smaller layers, the peers' overhead for a call would flatter the means.
MIN_FLOPS_FOR_MEANS = 1e8


def format_entry(entry: Entry) -> str:
    error = format_error(entry.error or 0)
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


def name_entry(results: Results, engine: str, precision: str) -> str:
    twin = results.twins.get(precision) if engine == OURS else None
    return f"{engine} {precision}" + f" ({twin} kernels)" * bool(twin)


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
        if not contest.select(precision, OURS):
            continue
        row[name_entry(results, OURS, precision)] = format_best(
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
            RIVALS[entry.precision] == rival for c in contests for entry in c.entries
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
    large = [c for c in results.list_synthetic() if c.flops >= MIN_FLOPS_FOR_MEANS]
    for (section, threads), contests in group(large).items():
        row = {"Speed-up: geometric mean (worst)": section, "Threads": str(threads)}
        for precision in RIVALS:
            ratios = [r for c in contests if (r := c.get_speedup(precision))]
            if ratios:
                cell = f"{statistics.geometric_mean(ratios):.2f}x ({min(ratios):.2f}x)"
                if len(ratios) < len(contests):
                    cell += f", on {len(ratios)} of {len(contests)}"
                row[name_comparison(precision)] = cell
        rows.append(row)
    return to_table(rows) if rows else "No workload was large enough for a mean."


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
    contests = results.list_synthetic()
    entries = [e for c in contests for e in c.entries if e.engine != OURS]
    precisions = [p for p in RIVALS if any(e.precision == p for e in entries)]
    peers = [
        {"Time over the fastest f32 peer's: geometric mean (worst error)": peer}
        | {p: summarize_peer(contests, peer, p) for p in precisions}
        for peer in sorted({entry.engine for entry in entries})
    ]
    ceilings = " and ".join(
        f"{results.get_ceiling(precision, 1) / 1e9:.0f} GFLOP/s in {precision}"
        for precision in results.contests[0].ceilings
    )
    paragraphs = [
        f"One thread's ceiling is {ceilings}.",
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
                "Ours": name_entry(results, OURS, precision),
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
            "Engine": name_entry(results, f.engine, f.precision),
            "Peak memory, MB": f"{f.peak_bytes / 1e6:.0f}",
            "First result, s": f"{f.first_result_seconds:.2f}",
            "Model, MB": f"{f.model_bytes / 1e6:.1f}",
            "Runtime, MB": f"{f.runtime_bytes / 1e6:.0f}",
        }
        for f in results.footprints
    ]
    return to_table(rows)
