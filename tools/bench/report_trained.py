"""The results on trained models as Markdown."""

from bench.markdown import (
    NOTHING,
    format_error,
    format_ratio,
    format_time,
    to_table,
)
from bench.records import OURS, RIVALS, Accuracy, Contest, Entry, Results
from bench.report import name_entry


def to_cells(accuracy: Accuracy) -> dict[str, str]:
    cells = {
        "Error": format_error(accuracy.error, 1),
        "Worst token's cosine": f"{accuracy.worst_cosine:.6f}",
        "Error on flat images": format_error(accuracy.flat_error, 1),
    }
    if accuracy.agreeing is not None:
        cells["Same top-1"] = f"{accuracy.agreeing} of {accuracy.crops}"
    return cells


def tabulate_contest(results: Results, contest: Contest) -> str:
    """Lists every engine and precision, the fastest first."""
    judged = sorted(contest.list_judged(), key=lambda pair: pair[0].seconds)
    heading = f"{contest.name}, on {judged[0][1].crops} crops"
    rows = [
        {
            heading: name_entry(results, entry.engine, entry.precision),
            "Time, ms": format_time(entry.seconds),
            **to_cells(accuracy),
        }
        for entry, accuracy in judged
    ]
    absences = [
        f"{entry.engine} {entry.precision} ({entry.obstacle})"
        for entry in contest.list_best()
        if entry.obstacle
    ]
    return to_table(rows) + f"\n\nLeft out: {'; '.join(absences)}." * bool(absences)


def tabulate_untimed(results: Results) -> str:
    rows = [
        {
            "Not timed": check.model,
            "Flags": f"`{check.flags}`" if check.flags else NOTHING,
            "Precision": check.precision,
            "Crops": str(check.accuracy.crops),
            **to_cells(check.accuracy),
        }
        for check in results.untimed
    ]
    return to_table(rows)


def tabulate_leads(results: Results) -> str:
    """Sets each of vitattn's precisions under the fastest peer that it is to beat."""

    def to_cell(contest: Contest, entry: Entry | None) -> str:
        if not entry or not entry.accuracy:
            return NOTHING
        cell = f"{format_time(entry.seconds)} ({format_error(entry.accuracy.error)})"
        if entry.engine != OURS:
            return f"{cell} {entry.engine}"
        lead = contest.get_speedup(entry.precision)
        return f"{cell} **{format_ratio(lead)}**" if lead else cell

    contests, rows = results.get_section("trained"), []
    for rival in dict.fromkeys(RIVALS.values()):
        field: dict[str, tuple[str, str | None]] = {
            f"Fastest {rival} peer": (rival, None)
        }
        for ours in (ours for ours, theirs in RIVALS.items() if theirs == rival):
            field[name_entry(results, OURS, ours)] = (ours, OURS)
        for name, who in field.items():
            cells = {c.name: to_cell(c, c.get_best(*who)) for c in contests}
            if set(cells.values()) != {NOTHING}:
                rows.append({"Time in ms (error), and lead": name, **cells})
    return to_table(rows)
