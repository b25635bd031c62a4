"""Lets `python3 tools/bench` stand for `tools/dev bench`."""

import os
import sys
from pathlib import Path

dev = str(Path(__file__).resolve().parents[1] / "dev")
os.execv(dev, [dev, "bench", *sys.argv[1:]])
