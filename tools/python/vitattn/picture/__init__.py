"""vitattn-picture: draws a trained model's attention over a photograph."""

import argparse
import sys
from pathlib import Path
from typing import NoReturn

import vitattn
from vitattn._files import replace_file

EXAMPLES = """examples:
  vitattn-picture facebook/dinov2-small cat.jpg -o attention.png
  vitattn-picture vit_base_patch16_224 cat.jpg -o attention.png --block=5
"""


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        """Exits with status 1, as the other tools do."""
        sys.exit(f"error: {message}; see {self.prog} --help")


def _parse_options() -> argparse.Namespace:
    parser = _Parser(
        prog="vitattn-picture",
        description="Draws a trained model's attention over a photograph",
        epilog=EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("model", help="a name on Hugging Face or in timm, or a folder with either kind")
    add("photograph", type=Path)
    add("-o", dest="output", type=Path, default="attention.png", metavar="FILE.png")
    add("--block", type=int, default=-1, help="whose heads to draw (default: the last)")
    add("--version", action="version", version=f"vitattn {vitattn.__version__}")
    return parser.parse_args()


def _run(options: argparse.Namespace) -> None:
    if options.output.suffix.lower() != ".png":
        raise ValueError("expected -o with a file that ends in .png")
    if options.output.resolve() == options.photograph.resolve():
        raise ValueError("the picture would replace the photograph; choose another -o")

    # These need the extra's packages.
    from .drawing import draw
    from .maps import compute_maps
    from .models import load_subject
    from .photographs import read_photograph

    photograph = read_photograph(options.photograph)
    with replace_file(options.output) as file:
        subject = load_subject(options.model, photograph)
        maps = compute_maps(subject, options.block)
        draw(options.model, subject.get_image(), maps, file)


def main() -> None:
    try:
        _run(_parse_options())
    except ModuleNotFoundError as error:
        sys.exit(f"error: {error}; install vitattn with its extra, vitattn[pictures]")
    except vitattn.CompileError as error:
        sys.exit(str(error))
    except Exception as error:
        # The frameworks refuse a name or a file with errors of many kinds.
        sys.exit(f"error: {error}")
