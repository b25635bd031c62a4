"""The command-line tools that the package carries."""

import os
import signal
import sys
from pathlib import Path

from . import _runtime

# Beside the extension, which an editable install keeps apart from the sources.
FOLDER = Path(_runtime.__file__).parent / "bin"


def main() -> None:
    """Becomes the tool that the running script is named after."""
    tool = FOLDER / Path(sys.argv[0]).name
    # Python ignores these, and the tool would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    os.execv(tool, [tool.name, *sys.argv[1:]])
