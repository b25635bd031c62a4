"""Keeps each kind of CPU's figures, and writes the pages that show them."""

from pathlib import Path
from statistics import median

from bench import report, report_trained
from bench.markdown import format_threads, replace_block
from bench.records import Contest, Results

FOLDER = Path("docs", "performance")
_TITLES = {
    "trained": "Trained models",
    "layers": "Attention layers",
    "models": "Whole models with random weights",
}


def link_plot(results: Results, folder: Path) -> str:
    return f"![Time against error on trained models]({folder / results.kind}.svg)"


def describe_conditions(contests: list[Contest]) -> str:
    text = f"batch 1, on {format_threads(contests[0].threads)}"
    # A shared host's load shows in the ceiling, and changes the leads.
    if rates := [c.ceilings["f32"] for c in contests if c.ceilings]:
        text += f" with a measured f32 ceiling of {median(rates) / 1e9:.0f} GFLOP/s"
    return text


def to_sections(results: Results, with_plots: bool) -> list[str]:
    """Returns the paragraphs of every part that has results."""
    parts = []
    for section, title in _TITLES.items():
        if not (contests := results.get_section(section)):
            continue
        parts += [f"## {title}", results.setups[section]]
        if section != "trained":
            parts.append(report.tabulate_contests(results, contests))
            continue
        parts[-1] += f" All run at {describe_conditions(contests)}."
        parts += [link_plot(results, Path())] * with_plots
        parts += [
            report_trained.tabulate_contest(results, contest)
            for contest in contests
            if contest.list_judged()
        ]
    if results.list_synthetic():
        parts += ["## Layers and whole models in summary", report.summarize(results)]
        link = f"![The speed-up on each workload]({results.kind}-speedups.svg)"
        parts += [link] * with_plots
    if results.footprints:
        parts += ["## Memory, start-up and size", report.tabulate_footprints(results)]
    if results.untimed:
        parts += [
            "## Accuracy alone, not timed",
            "With `--schedule-for`, this CPU ran the arithmetic of the one named.",
            report_trained.tabulate_untimed(results),
        ]
    return parts


def to_page(results: Results) -> str:
    origin = (
        f"`tools/dev bench --write` makes this page from [{results.kind}.json]"
        f"({results.kind}.json). [Performance](../performance.md) gives the method."
    )
    parts = [f"# {results.machine}", origin, *to_sections(results, with_plots=True)]
    return "\n\n".join(parts) + "\n"


def to_headline(results: Results) -> str:
    title = f"[{results.machine}]({FOLDER / results.kind}.md)"
    if contests := results.get_section("trained"):
        parts = [
            f"{title}, at {describe_conditions(contests)}:",
            link_plot(results, FOLDER),
            report_trained.tabulate_leads(results),
        ]
    elif results.contests:
        parts = [f"{title}:", report.summarize_speedups(results)]
    else:
        parts = [f"{title} has figures for accuracy alone."]
    return "\n\n".join(parts)


def record(project: Path, run: Results) -> Results:
    """Adds a run to its CPU's figures, rewrites the text, and returns those figures."""
    folder = project / FOLDER
    path = folder / f"{run.kind}.json"
    earlier = [Results.load(path)] if path.exists() else []
    Results.merge([*earlier, run]).condense().save(path)

    # The text comes from the files, so that they alone can make it again.
    figures = {path.stem: Results.load(path) for path in sorted(folder.glob("*.json"))}
    for kind, results in figures.items():
        (folder / f"{kind}.md").write_text(to_page(results))
    headlines = "\n\n".join(map(to_headline, figures.values()))
    replace_block(project / "README.md", "headline", headlines)
    links = [f"- [{r.machine}]({FOLDER.name}/{k}.md)" for k, r in figures.items()]
    replace_block(folder.with_suffix(".md"), "cpus", "\n".join(links))
    return figures[run.kind]
