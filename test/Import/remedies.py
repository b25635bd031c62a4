# An error suggests --dim only where those flags make the model compile.
#
# REQUIRES: python-packages
# RUN: %python-test

import re

import numpy as np
from common import call, make_model, node, normal

inputs = {"x": normal(4, 4, 6), "ids": np.zeros(4, np.int64)}
shapes = {"x": ["batch", "length", 6], "ids": ["batch"]}
constants = {
    "zero": 0,
    "one": 1,
    "baked": [4, 4, 2, 3],
    "rest": [-1, 8],
    "w": normal(5, 2),
}
constants |= {"odd": [0, 0, -1, 5], "pads": [0, 1, 0, 0, 1, 0], "last": -1}
length = [node("Shape", "x", "s"), node("Gather", "s one", "n")]
counting = [*length, node("Range", "zero n one", "r")]

FIXABLE = [
    [node("Reshape", "x baked")],
    [node("Reshape", "x rest")],
    [node("Pad", "x pads")],
    [node("Gather", "x last")],
    [node("Concat", "x x", axis=0)],
    [node("Trilu", "x")],
    [*length, node("Cast", "n", "f", to=1), node("Mul", "x f")],
    [*length, node("Add", "n ids", "t"), node("Cast", "t", to=1)],
    [*counting, node("Cast", "r", to=1)],
    [*counting, node("CumSum", "r zero", "c"), node("Cast", "c", to=1)],
]
HOPELESS = [
    [node("Gather", "x ids")],
    [node("CumSum", "x zero")],
    [node("CumSum", "x last")],
    [node("Floor", "x")],
    [node("Reshape", "x odd")],
    [node("MatMul", "x w")],
    [node("Transpose", "x", perm=[0, 0, 1])],
]

for nodes in FIXABLE + HOPELESS:
    model = make_model(nodes, inputs, constants, shapes=shapes)
    result = call("compile", model, "--report")
    names = re.findall(r"--dim=(\w+)=N", result.stderr)
    assert result.returncode == 1 and bool(names) == (nodes in FIXABLE), result.stderr
    # With no flag to follow, fixing every size must not help either.
    flags = [f"--dim={name}=4" for name in names or ["batch", "length"]]
    followed = call("compile", model, "--report", *flags)
    assert (followed.returncode == 0) == bool(names), (result.stderr, followed.stderr)

model = make_model(HOPELESS[0], inputs, shapes=shapes)
assert "depends on the input 'ids'" in call("compile", model, "--report").stderr
