"""Times vitattn beside its peers, and checks every result."""

import shlex
import sys
import tempfile
import tomllib
from argparse import Namespace
from pathlib import Path

from bench import cache, cpu, derived, report
from bench.contender import Contender, prepare, summarize
from bench.contest import run_contest
from bench.engine import Engine
from bench.engine_vitattn import Vitattn
from bench.engines import list_engines
from bench.footprint import measure_footprints
from bench.formats import list_i16_fallbacks
from bench.layer import Layer
from bench.model import Model
from bench.options import parse_options
from bench.random_layers import draw_layers
from bench.records import OURS, RIVALS, Results
from bench.workload import Workload

PAGE = cache.HERE.parents[1] / "docs" / "performance.md"
CHART = PAGE.with_suffix(".svg")


def select_engines(options: Namespace) -> list[Engine]:
    return [e for e in list_engines(options.flags) if e.name not in options.skip]


def select_workloads(options: Namespace) -> list[tuple[str, Workload]]:
    """Returns each with the name of its section."""
    if options.random:
        print(f"The seed is {options.seed}.")
        return [("layers", w) for w in draw_layers(options.random, options.seed)]
    shapes = tomllib.loads(options.shapes.read_text(encoding="utf-8-sig"))
    workloads: list[tuple[str, Workload]] = [
        *(("layers", Layer(**fields)) for fields in shapes.get("layers", [])),
        *(("models", Model(**fields)) for fields in shapes.get("models", [])),
    ]
    only = options.only.lower()
    return [(s, w) for s, w in workloads if only in f"{s} {w.name}".lower()]


def prepare_contenders(
    options: Namespace, workload: Workload, engines: list[Engine], threads: int
) -> list[Contender]:
    rivals = [RIVALS[precision] for precision in options.precisions]
    # To beat an emulation would show nothing.
    rivals = [rival for rival in rivals if rival != "bf16" or cpu.HAS_BF16]
    return [
        prepare(workload, engine, setting)
        for engine in engines
        for precision in engine.precisions
        if precision in (options.precisions if engine.name == OURS else rivals)
        for setting in engine.list_settings(workload, precision, threads)
    ]


def fill_cache(options: Namespace) -> None:
    """Goes engine by engine, so that the quick ones are soon ready for a run."""
    workloads = [workload for _, workload in select_workloads(options)]
    for engine in select_engines(options):
        for workload in workloads:
            derived.get_flops(workload)
            for threads in options.threads:
                prepare_contenders(options, workload, [engine], threads)
        print(f"{engine.name} is ready.", flush=True)


def time_workloads(options: Namespace, results: Results) -> list[str]:
    """Returns vitattn's failures."""
    engines, failures = select_engines(options), []
    for section, workload in select_workloads(options):
        for threads in options.threads:
            field = prepare_contenders(options, workload, engines, threads)
            contest = run_contest(section, workload, field, threads, options.rounds)
            results.contests.append(contest)
            print(report.describe_contest(contest), flush=True)
            failures += [
                f"{workload.name} in {entry.precision}: {entry.obstacle}"
                for entry in contest.entries
                if entry.engine == OURS and entry.obstacle
            ]
            if workload.footprint and threads == max(options.threads):
                results.footprints += measure_footprints(workload, field, contest)
            results.save(options.json)
    return failures


def check_trained_models(options: Namespace, results: Results) -> list[str]:
    """Returns vitattn's failures."""
    # These are slow to import, and every build's process imports this module.
    from bench.agreement import measure_accuracy
    from bench.trained_model import TRAINED_MODELS

    engine, threads, failures = Vitattn(options.flags), max(options.threads), []
    for model in TRAINED_MODELS:
        if options.only.lower() not in model.name:
            continue
        model.prepare(options.crops)
        for precision in [] if options.prepare else options.precisions:
            print(f"running {model.name} in {precision}", flush=True)
            try:
                result = measure_accuracy(
                    model, engine, precision, options.crops, threads
                )
            except RuntimeError as error:
                failures.append(f"{model.name} in {precision}: {summarize(error)}")
                continue
            results.accuracies.append(result)
            results.save(options.json)
    return failures


def publish(options: Namespace, results: Results) -> None:
    blocks = report.to_blocks(results)
    print("", *blocks.values(), sep="\n\n")
    if options.random:
        print(f"\n{report.list_worst(results)}")
    if not options.write:
        return
    if results.contests:
        from bench.chart import draw_chart

        draw_chart(results, CHART)
        blocks["summary"] += f"\n\n![The speed-up on each workload]({CHART.name})"
    for block, text in blocks.items():
        report.replace_block(PAGE, block, text)


def main() -> int:
    options = parse_options()
    if options.sources:
        publish(options, Results.load(options.sources))
        return 0

    versions = {engine.name: engine.get_version() for engine in select_engines(options)}
    flags = shlex.join(options.flags)
    try:
        fallbacks = list_i16_fallbacks(Vitattn(options.flags))
    except RuntimeError as error:
        sys.exit(str(error))
    results = Results(cpu.describe(), cpu.HAS_BF16, versions, flags, fallbacks)
    failures = []
    with tempfile.TemporaryDirectory() as scratch:
        # Random shapes will not come again.
        cache.set_root(Path(scratch) if options.random else options.cache)
        if options.accuracy:
            failures = check_trained_models(options, results)
        elif options.prepare:
            fill_cache(options)
        else:
            failures = time_workloads(options, results)
    if results.contests or results.accuracies:
        publish(options, results)
        print(f"\nThe raw results are in {options.json}.")
    elif not options.prepare and not failures:
        failures = [f"no name holds '{options.only}'"]
    for failure in dict.fromkeys(failures):
        print(f"error: {failure}", file=sys.stderr)
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
