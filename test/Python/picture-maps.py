# REQUIRES: vitattn-package
# RUN: %package-test

"""The pictures' maps, against their definitions in float64."""

import functools

import numpy as np
from common import expect_close, generator
from layers import raises
from vitattn.picture.maps import summarize

GRID = (2, 3)


def draw(keys, queries=None, batch=1):
    shape = (batch, 4, queries or keys)
    return generator.dirichlet(np.ones(keys), shape).astype(np.float32)


# A class token; one with registers; registers alone; and a class token that only
# joins the patches after the blocks.
for prefix, has_class_token, rows in [
    (1, True, [0]),
    (5, True, [0]),
    (4, False, range(4, 10)),
    (0, True, range(6)),
]:
    tokens = prefix + 6
    blocks = [draw(tokens) for _ in range(3)]
    pooling = draw(tokens, queries=1)
    maps = summarize([*blocks, pooling], GRID, has_class_token, block=-2)
    steps = [(b[0].astype(float).mean(0) + np.eye(tokens)) / 2 for b in blocks]
    rollout = functools.reduce(lambda before, step: step @ before, steps)
    expected = [
        blocks[1][0][:, rows, prefix:].mean(1).reshape(4, *GRID),
        rollout[rows, prefix:].mean(0).reshape(GRID),
    ]
    expect_close([maps.heads, maps.rollout], expected, prefix)
    assert (maps.block, maps.viewer == "class token") == (1, rows == [0])

for blocks in ([], [draw(6, batch=4)], [draw(7), draw(3)], [draw(5)], [draw(106)]):
    with raises(ValueError, "choose a plain ViT"):
        summarize(blocks, GRID, True, -1)
with raises(ValueError, "expected --block from 0 to 0"):
    summarize([draw(7)], GRID, True, 1)
