"""The benchmark's command line."""

import argparse
import random
import shlex
import time
from pathlib import Path

from bench import cache
from bench.engines import list_engines
from bench.records import OURS, RIVALS


def positive(text: str) -> int:
    if (number := int(text)) < 1:
        raise ValueError
    return number


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="tools/dev bench",
        description="Times vitattn beside its peers, and checks every result.",
    )
    mode = parser.add_mutually_exclusive_group().add_argument
    mode("--shapes", type=Path, default=cache.HERE / "shapes.toml")
    mode("--random", type=positive, metavar="N", help="time N freshly drawn layers")
    mode(
        "--accuracy",
        action="store_true",
        help="check vitattn on trained models, untimed",
    )
    mode(
        "--from",
        dest="sources",
        type=Path,
        nargs="+",
        metavar="JSON",
        help="report earlier runs instead",
    )
    add = parser.add_argument
    add("--prepare", action="store_true", help="only fill the cache")
    add("--write", action="store_true", help="update this CPU's figures and the pages")
    add("--only", default="", help="take the names that hold this text")
    engines = [engine.name for engine in list_engines()]
    add("--skip", nargs="+", choices=engines, default=[], help="leave these out")
    add("--precisions", nargs="+", choices=list(RIVALS), default=list(RIVALS))
    add("--flags", type=shlex.split, default=[], help="as in --flags=--cpu=znver4")
    add("--threads", type=positive, nargs="+", default=[1, 2])
    add("--rounds", type=positive, default=5, help="turns for each finalist")
    add("--seed", type=int, default=random.randrange(10**6), help="for --random")
    add("--crops", type=positive, help="judge trained models on this many")
    add("--cache", type=Path, default=cache.get_root(), metavar="FOLDER")
    add("--json", type=Path, help="where to save the raw results")
    options = parser.parse_args()

    if options.rounds < 2:
        parser.error("--rounds must be at least 2")
    if options.random and (options.write or options.prepare):
        parser.error("--random takes neither --write nor --prepare")
    if options.prepare and (options.write or options.sources or options.accuracy):
        parser.error("--prepare takes none of --write, --from and --accuracy")
    if OURS in options.skip and not options.prepare:
        parser.error(f"only --prepare can skip {OURS}")
    is_narrowed = options.flags or set(options.precisions) != set(RIVALS)
    if options.write and is_narrowed and not options.accuracy:
        parser.error("--write takes --flags and --precisions only with --accuracy")
    if not options.json:
        options.json = options.cache / "results" / time.strftime("%Y%m%d-%H%M%S.json")
    return options
