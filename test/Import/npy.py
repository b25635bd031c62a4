# Every way that NumPy stores an array gives the same tensor.
#
# REQUIRES: python-packages
# RUN: %python-test

from pathlib import Path

import numpy as np
from common import call, make_model, node
from numpy.lib import format as npy

x = np.arange(24).reshape(2, 3, 4)
forms = [
    (x.astype(element, order), version)
    for element in ["<f2", ">f2", "<f4", ">f4", "<f8", ">f8", "<i4", ">i8", "?"]
    for order, version in [("C", 1), ("F", 2), ("F", 3)]
]
inputs = {}
for index, (array, version) in enumerate(forms):
    with open(f"{index}.npy", "wb") as file:
        npy.write_array(file, array, (version, 0))
    declared = "f4" if array.dtype.kind == "f" else array.dtype.newbyteorder("=")
    inputs[f"x{index}"] = array.astype(declared)
nodes = [node("Cast", name, f"y{name}", to=1) for name in inputs]
nodes += [node("Concat", " ".join(f"y{name}" for name in inputs), axis=0)]
flags = [f"--input={index}.npy" for index in range(len(forms))]
result = call("run", make_model(nodes, inputs), *flags, "--output-dir=.")
assert result.returncode == 0, result.stderr
assert np.array_equal(np.load("output_0.npy"), np.concatenate(list(inputs.values())))


def expect_refusal(message):
    model = make_model([node("Neg", "x0")], {"x0": inputs["x0"]})
    result = call("run", model, "--input=bad.npy", "--output-dir=.")
    assert result.returncode == 1, result.stderr
    assert f"bad.npy: error: {message}" in result.stderr, result.stderr


for shape, message in {
    (0, 2**62, 2**62): "expected an array with elements",
    (1,) * 13: "expected an array with elements, of rank at most 12",
    (2**62, 4): "expected 2305843009213693952 bytes",
}.items():
    with open("bad.npy", "wb") as file:
        header = {"descr": "<f4", "fortran_order": True, "shape": shape}
        npy.write_array_header_1_0(file, header)
    expect_refusal(message)
Path("bad.npy").write_bytes(Path("1.npy").read_bytes().replace(b"PY\2", b"PY\4"))
expect_refusal("not a .npy file")
