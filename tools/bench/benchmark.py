"""Times vitattn beside its peers, and checks every result."""

import shlex
import sys
import tempfile
import tomllib
from argparse import Namespace
from pathlib import Path

from bench import agreement, cache, cpu, derived, pages, report
from bench.contender import Contender, prepare
from bench.contest import run_contest
from bench.engine import Engine, Unsupported
from bench.engine_vitattn import Vitattn
from bench.engines import list_engines
from bench.footprint import measure_footprints
from bench.formats import find_twins
from bench.layer import Layer
from bench.model import Model
from bench.options import parse_options
from bench.random_layers import draw_layers
from bench.records import OURS, RIVALS, Accuracy, Contest, Results, UntimedCheck
from bench.trained_model import TrainedModel
from bench.workload import Workload

SECTIONS = {"trained": TrainedModel, "layers": Layer, "models": Model}


def set_up_engines(options: Namespace) -> tuple[list[Engine], str]:
    """Returns those that can run, and a description of the machine and of them."""
    engines, notes = [], []
    for engine in list_engines(options.flags):
        if engine.name in options.skip:
            continue
        try:
            engine.set_up()
            engines.append(engine)
        except Unsupported as reason:
            notes.append(f"{engine.name} is left out, as it {reason}.")
            print(notes[-1], flush=True)
    if not cpu.HAS_BF16:
        notes.append("This CPU has no bf16 instructions, so no peer is timed in bf16.")
    if options.flags:
        notes.append(f"{OURS} ran with `{shlex.join(options.flags)}`.")
    versions = ", ".join(f"{e.name} {e.get_version()}" for e in engines)
    return engines, " ".join([f"{cpu.describe()}; {versions}.", *notes])


def select_workloads(options: Namespace) -> list[tuple[str, Workload]]:
    """Returns each with the name of its section."""
    if options.random:
        print(f"The seed is {options.seed}.")
        return [("layers", w) for w in draw_layers(options.random, options.seed)]
    shapes = tomllib.loads(options.shapes.read_text(encoding="utf-8-sig"))
    workloads: list[tuple[str, Workload]] = [
        (section, kind(**fields))
        for section, kind in SECTIONS.items()
        for fields in shapes.get(section, [])
    ]
    only = options.only.lower()
    return [(s, w) for s, w in workloads if only in f"{s} {w.name}".lower()]


def select_threads(options: Namespace, section: str) -> list[int]:
    return [max(options.threads)] if section == "trained" else list(options.threads)


def select_precisions(options: Namespace, engine: Engine) -> list[str]:
    # To beat an emulation would show nothing.
    rivals = {p: RIVALS[p] for p in RIVALS if p != "bf16" or cpu.HAS_BF16}
    if not isinstance(engine, Vitattn):
        wanted = [rivals.get(precision) for precision in options.precisions]
        return [precision for precision in engine.precisions if precision in wanted]
    # The same kernels run twice only if that sets them against other peers.
    repeats = [
        precision
        for precision, twin in find_twins(engine).items()
        if twin in options.precisions and rivals.get(precision) in (None, RIVALS[twin])
    ]
    return [precision for precision in options.precisions if precision not in repeats]


def prepare_contenders(
    options: Namespace, workload: Workload, engines: list[Engine], threads: int
) -> list[Contender]:
    return [
        prepare(workload, engine, setting)
        for engine in engines
        for precision in select_precisions(options, engine)
        for setting in engine.list_settings(workload, precision, threads)
    ]


def fill_cache(options: Namespace, engines: list[Engine]) -> None:
    """Goes engine by engine, so that the quick ones are soon ready for a run."""
    workloads = select_workloads(options)
    for engine in engines:
        for section, workload in workloads:
            derived.get_flops(workload)
            derived.get_reference(workload)
            for threads in select_threads(options, section):
                prepare_contenders(options, workload, [engine], threads)
        print(f"{engine.name} is ready.", flush=True)


def measure_accuracy(
    options: Namespace, model: TrainedModel, contender: Contender
) -> Accuracy:
    flats, crops = model.get_flats_and_crops(options.crops or model.crops)
    return agreement.compare(
        lambda x: contender.engine.load(contender.folder, x, max(options.threads)),
        flats,
        crops,
        model.is_classifier,
    )


def judge_best_forms(
    options: Namespace, model: TrainedModel, field: list[Contender], contest: Contest
) -> None:
    for contender in field:
        best = contest.get_best(contender.setting.precision, contender.engine.name)
        if best and best.form == contender.setting.form:
            best.accuracy = measure_accuracy(options, model, contender)


def time_workloads(options: Namespace, results: Results) -> list[str]:
    """Returns vitattn's failures."""
    (engines, setup), failures = set_up_engines(options), []
    for section, workload in select_workloads(options):
        results.setups[section] = setup
        for threads in select_threads(options, section):
            field = prepare_contenders(options, workload, engines, threads)
            contest = run_contest(section, workload, field, threads, options.rounds)
            results.contests.append(contest)
            print(report.describe_contest(contest), flush=True)
            failures += [
                f"{workload.name} in {entry.precision}: {entry.obstacle}"
                for entry in contest.entries
                if entry.engine == OURS and entry.obstacle
            ]
            if isinstance(workload, TrainedModel):
                judge_best_forms(options, workload, field, contest)
            if workload.footprint and threads == max(options.threads):
                results.footprints += measure_footprints(workload, field, contest)
            results.save(options.json)
    return failures


def check_trained_models(options: Namespace, results: Results) -> list[str]:
    """Returns vitattn's failures."""
    flags, failures = shlex.join(options.flags), []
    for _, model in select_workloads(options):
        if not isinstance(model, TrainedModel):
            continue
        for ours in prepare_contenders(options, model, [Vitattn(options.flags)], 1):
            precision = ours.setting.precision
            if ours.obstacle:
                failures.append(f"{model.name} in {precision}: {ours.obstacle}")
                continue
            print(f"running {model.name} in {precision}", flush=True)
            accuracy = measure_accuracy(options, model, ours)
            results.untimed.append(UntimedCheck(model.name, flags, precision, accuracy))
            results.save(options.json)
    return failures


def publish(options: Namespace, results: Results) -> None:
    print("", *pages.to_sections(results, with_plots=False), sep="\n\n")
    if options.random:
        print(f"\n{report.list_worst(results)}")
    if not options.write:
        return
    # Matplotlib is slow to import, and every build's process imports this module.
    from bench.chart import draw_speedups
    from bench.chart_trained import draw_time_against_error

    figures, folder = pages.record(cache.PROJECT, results), cache.PROJECT / pages.FOLDER
    if figures.get_section("trained"):
        draw_time_against_error(figures, folder / f"{figures.kind}.svg")
    if figures.list_synthetic():
        draw_speedups(figures, folder / f"{figures.kind}-speedups.svg")


def main() -> int:
    options = parse_options()
    if options.sources:
        try:
            results = Results.merge([*map(Results.load, options.sources)])
        except (OSError, ValueError) as error:
            sys.exit(f"error: {error}")
        publish(options, results)
        return 0

    try:
        results = Results(cpu.KIND, cpu.describe(), find_twins(Vitattn(options.flags)))
    except RuntimeError as error:
        sys.exit(str(error))
    failures = []
    with tempfile.TemporaryDirectory() as scratch:
        # Random shapes will not come again.
        cache.set_root(Path(scratch) if options.random else options.cache)
        if options.prepare:
            fill_cache(options, set_up_engines(options)[0])
        elif options.accuracy:
            failures = check_trained_models(options, results)
        else:
            failures = time_workloads(options, results)
    if results.contests or results.untimed:
        publish(options, results)
        print(f"\nThe raw results are in {options.json}.")
    elif not options.prepare and not failures:
        failures = [f"no name holds '{options.only}'"]
    for failure in dict.fromkeys(failures):
        print(f"error: {failure}", file=sys.stderr)
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
