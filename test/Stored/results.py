# REQUIRES: python-packages
# RUN: %python-test
"""Each stored form of the model still gives what NumPy computes in float64."""

import subprocess
from pathlib import Path

import numpy as np


def softmax(scores, axis):
    powers = np.exp(scores - scores.max(axis, keepdims=True))
    return powers / powers.sum(axis, keepdims=True)


x = np.sin(np.arange(96), dtype=np.float32).reshape(3, 4, 8).astype(float)
keep = np.array([True, False, True, True])
half, brain = np.array([[0.5, -2, 3, 8], [4, 0.25, -1, 1.5]])
small, large = np.int32([-6, 1, 9, 0]), np.int64([4, -8, 2, 2**40])

weight = np.outer([1, -0.5, 0.25, 2, -1, 0.5, 1.5, -2], np.arange(-3, 5) / 8)
normed = x / np.sqrt((x * x).mean(-1, keepdims=True) + 0.5) - 0.125
y = normed @ weight + 0.125 + x
q = y.reshape(3, 4, 2, 4).swapaxes(1, 2)
k = x[..., 4:].reshape(3, 4, 2, 2).swapaxes(1, 2).repeat(2, -1)
p = softmax(np.where(keep, 0.5 * q @ k.swapaxes(2, 3), -np.inf), -1)
rows, odd = (p @ q).reshape(3, 4, 8), x[:, 1::2]
mixed = softmax(0.25 * rows[:, 1:] @ odd.swapaxes(1, 2), 1) @ odd
expected = [
    np.concatenate([mixed, rows[:, :1]], 1),
    p.mean(1),
    np.stack([x.sum(1), x.mean(1), x.max(1)], 1),
    half * brain + abs(small / large),
]

inputs = []
for index, array in enumerate([x, keep, half, brain, small, large]):
    np.save(f"{index}.npy", array)
    inputs.append(f"--input={index}.npy")
models = sorted((Path(__file__).parent / "Inputs").glob("*.mlir*"))
assert len(models) >= 2
for model in models:
    folder = Path(model.name)
    command = ["vitattn-run", model, *inputs, f"--output-dir={folder}"]
    subprocess.run(command, check=True)
    for index, wanted in enumerate(expected):
        actual = np.load(folder / f"output_{index}.npy")
        np.testing.assert_allclose(actual, wanted, rtol=1e-5, atol=1e-6)
