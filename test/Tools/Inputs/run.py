"""Drives vitattn-run with .npy files, and checks it against NumPy."""

import subprocess
import sys
from pathlib import Path

import numpy as np

generator = np.random.default_rng(0)
shapes = [(3, 21, 100), (100, 294), (294,), (98, 100), (100,)]
arrays = [generator.normal(0, 0.3, shape).astype(np.float32) for shape in shapes]
for index, array in enumerate(arrays):
    np.save(f"{index}.npy", array)


def run(first):
    inputs = [f"--input={name}.npy" for name in [first, 1, 2, 3, 4]]
    command = ["vitattn-run", sys.argv[1], *inputs, "--output-dir=new/folder"]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def get_outputs(first):
    assert run(first).returncode == 0
    return [np.load(f"new/folder/output_{index}.npy") for index in range(2)]


x, w_qkv, b_qkv, w_out, b_out = (array.astype(float) for array in arrays)
q, k, v = (x @ w_qkv + b_qkv).reshape(3, 21, 3, 7, 14).transpose(2, 0, 3, 1, 4)
p = np.exp(0.2 * q @ k.swapaxes(-1, -2))
p /= p.sum(-1, keepdims=True)
y = (p @ v).swapaxes(1, 2).reshape(3, 21, 98) @ w_out + b_out
clean = get_outputs(0)
for actual, expected in zip(clean, [y, p], strict=True):
    assert actual.dtype == np.float32 and actual.shape == expected.shape
    assert np.linalg.norm(actual - expected) < 1e-5 * np.linalg.norm(expected)

for variant in [np.asfortranarray(arrays[0]), x, x.astype(">f4")]:
    np.save("variant.npy", variant)
    assert all(map(np.array_equal, get_outputs("variant"), clean))

np.save("narrow.npy", x[..., :99])
np.save("flat.npy", x[0])
np.save("integers.npy", x.astype(np.int32))
Path("cut.npy").write_bytes(Path("0.npy").read_bytes()[:-4])
Path("text.npy").write_text("1, 2, 3")
for name, message in {
    "narrow": "expected shape [batch, tokens, 100] for input 0, but got [3, 21, 99]",
    "flat": "expected shape [batch, tokens, 100] for input 0, but got [21, 100]",
    "integers": "expected elements of type 'f32', but got '<i4'",
    "cut": "expected 25200 bytes for shape [3, 21, 100], but got 25196",
    "text": "not a .npy file",
}.items():
    result = run(name)
    assert result.returncode == 1, name
    assert f"{name}.npy: error: {message}" in result.stderr, result.stderr
