# Models for AArch64 give the reference's results on an emulated CPU.
#
# REQUIRES: aarch64, qemu-aarch64, python-packages
# RUN: rm -rf %t && mkdir %t && cd %t
# RUN: env PYTHONPATH=%S/Inputs:%S/../Import/Inputs %python %s %examples

import sys
from pathlib import Path

import emulated
import numpy as np
from common import expect_close, load_case, normal, run
from emulated import emulate, expect_refusal

EXAMPLES = Path(sys.argv[1])
ARMV8 = ["qemu-aarch64", "-cpu", "cortex-a53"]
NEOVERSE_N1 = ["qemu-aarch64", "-cpu", "neoverse-n1"]
NEWEST = ["qemu-aarch64", "-cpu", "max"]


def build(model, *flags):
    emulated.build("aarch64-linux-gnu-gcc", model, "--triple=aarch64-linux-gnu", *flags)


def compare(model, inputs, sizes=(), tolerance=1e-5):
    """The host's results stand for the float64 ones that --check holds them to."""
    expected = run(model, inputs, "--check")
    actual = emulate(ARMV8, inputs, expected, sizes)
    expect_close(actual, expected, (model, sizes), tolerance)


tutorial = EXAMPLES / "tutorial.mlir"
inputs = [normal(4, 16, 96), normal(96, 288) / 10, normal(96, 96) / 10, normal(96)]
for flags in [[], ["--no-optimize"]]:
    build(tutorial, *flags)
    compare(tutorial, inputs)

# Half-precision tensors need no extension.
halves = Path("halves.mlir")
halves.write_text(tutorial.read_text().replace("xf32>", "xf16>"))
build(halves)
compare(halves, [array.astype(np.float16) for array in inputs], tolerance=1e-3)

uneven = EXAMPLES / "uneven-heads.mlir"
weights = [normal(100, 294) / 10, normal(294), normal(98, 100) / 10, normal(100)]
build(uneven)
for sizes in [(1, 1), (3, 7), (2, 50), (1, 131)]:
    compare(uneven, [normal(*sizes, 100), *weights], sizes)

for name, flags in [("swin_script", ["--external-weights"]), ("hf_vit", [])]:
    model, inputs, expected = load_case(name)
    batch = inputs[0].shape[:1]
    build(model, *flags)
    expect_close(emulate(ARMV8, inputs, expected, batch), expected, name)

build(model, "--cpu=neoverse-v2,neoverse-n1")
for qemu in [NEWEST, NEOVERSE_N1]:
    expect_close(emulate(qemu, inputs, expected, batch), expected, qemu)
expect_refusal(ARMV8, "dotprod")
build(tutorial, "--cpu=neoverse-v2")
expect_refusal(NEOVERSE_N1, "i8mm")
