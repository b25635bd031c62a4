# REQUIRES: python-packages
# RUN: env PYTHONPATH=%source/tools %python %s

"""One bad token or flat image shows, however small the error over all."""

import math

import numpy as np

from bench.agreement import compare
from bench.workload import Array, Call

crops = np.random.default_rng(0).standard_normal((4, 1, 1000, 8))
flats = np.stack([np.full((1, 1000, 8), level) for level in (1.0, 2.0, 3.0)])


def load_identity(x: Array) -> Call:
    # As in the engines, each call overwrites the last one's output.
    return lambda: [x]


expected_crops, expected_flats = crops.copy(), flats.copy()
expected_crops[2, 0, 500] *= -1
expected_flats[1] *= 2
groups = (list(flats), expected_flats), (list(crops), expected_crops)
accuracy = compare(load_identity, *groups, is_classifier=False)
assert accuracy.crops == 4 and accuracy.agreeing is None
assert 0 < accuracy.error < 0.05
assert math.isclose(accuracy.worst_cosine, -1)
assert math.isclose(accuracy.flat_error, 0.5)

logits = np.eye(3).reshape(3, 1, 3)
group = list(logits), logits[[0, 1, 1]]
assert compare(load_identity, group, group, is_classifier=True).agreeing == 2

flats[2, 0, 0, 0] = np.nan
assert math.isnan(compare(load_identity, *groups, is_classifier=False).flat_error)
