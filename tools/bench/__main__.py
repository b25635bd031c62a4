"""Runs the benchmark in a virtual environment that has its peers."""

import os
import subprocess
import sys
import venv
from pathlib import Path

HERE = Path(__file__).resolve().parent
ENVIRONMENT = HERE.parents[1] / ".cache" / "bench"


def install_peers() -> Path:
    """Returns the Python of an environment that matches requirements.txt."""
    python = ENVIRONMENT / "bin" / "python"
    wanted = HERE / "requirements.txt"
    installed = ENVIRONMENT / "requirements.txt"
    if not installed.exists() or installed.read_text() != wanted.read_text():
        venv.create(ENVIRONMENT, with_pip=True)
        subprocess.run([python, "-m", "pip", "install", "-r", wanted], check=True)
        installed.write_text(wanted.read_text())
    return python


if __name__ == "__main__":
    interpreter = install_peers()
    os.execv(interpreter, [str(interpreter), str(HERE / "benchmark.py"), *sys.argv[1:]])
