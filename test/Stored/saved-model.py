# REQUIRES: vitattn-package
# RUN: %package-test

"""A model that Python saved in format 1 still loads and runs."""

from pathlib import Path

import numpy as np
import vitattn

# A linear with a run-time batch and a weight file, for any x86-64.
model = vitattn.load(Path(__file__).parent / "Inputs/format-1.vitattn")
x = np.arange(6, dtype=np.float32).reshape(3, 2)
np.testing.assert_array_equal(model(x)[0], x @ [[1, 2], [3, 4]])
