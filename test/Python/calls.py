# REQUIRES: vitattn-package
# RUN: %package-test

"""What a call takes, returns and refuses."""

import dataclasses
import tracemalloc
from pathlib import Path

import ml_dtypes
import numpy as np
import vitattn
from common import expect_close, load_case
from layers import TUTORIAL, compile_layer, raises

from bench.attention_layer import AttentionLayer


class Tensor:
    """Shares an array by DLPack alone, as another framework's tensor does."""

    def __init__(self, array):
        self.array = array

    def __dlpack__(self, **options):
        return self.array.__dlpack__(**options)


def misalign(array):
    shifted = np.empty(array.nbytes + 1, np.uint8)[1:].view(array.dtype)
    shifted[:] = array.ravel()
    return shifted.reshape(array.shape)


model, x = compile_layer(TUTORIAL), TUTORIAL.x
expected = TUTORIAL.evaluate(x)
first = model(x)
assert type(first) is tuple and all(type(y) is np.ndarray for y in first)
assert all(y.dtype == np.float32 and y.flags.writeable for y in first)
expect_close(model(2 * x), TUTORIAL.evaluate(2 * x), "a second call")
expect_close(first, expected, "the first call's outputs, after the second")

read_only = np.frombuffer(x.tobytes(), np.float32).reshape(x.shape)
for what, same in {
    "DLPack": Tensor(x),
    "read-only": read_only,
    "Fortran order": np.asfortranarray(x),
    "DLPack in Fortran order": Tensor(np.asfortranarray(x)),
    "gaps": np.repeat(x, 2, axis=2)[..., ::2],
    "reversed": x[::-1].copy()[::-1],
    "misaligned": misalign(x),
}.items():
    expect_close(model(same), expected, what)
repeated = np.broadcast_to(x[0], x.shape)
expect_close(model(repeated), TUTORIAL.evaluate(repeated), "a stride of 0")


def count_copied_bytes(array):
    tracemalloc.start()
    model(array)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return peak


assert count_copied_bytes(np.asfortranarray(x)) >= x.nbytes
assert all(count_copied_bytes(a) < x.nbytes / 4 for a in (x, Tensor(x), read_only))

for inputs, error, message in [
    ((), TypeError, "expected 1 inputs, but got 0"),
    ((x, x), TypeError, "expected 1 inputs, but got 2"),
    ((x.astype(float),), TypeError, "float32 for input 0, but got float64; convert"),
    ((x.view(np.int32),), TypeError, "but got int32"),
    ((x.astype(">f4"),), TypeError, "native byte order"),
    ((x.tolist(),), TypeError, "cannot use this list"),
    ((None,), TypeError, "cannot use this NoneType"),
    ((x[0],), ValueError, r"shape \[4, 16, 96\] for input 0, but got \[16, 96\]"),
    ((x[:2],), ValueError, r"but got \[2, 16, 96\]"),
]:
    with raises(error, message):
        model(*inputs)

# The caller's own outputs.
y, p = (np.full(a.shape, np.nan, np.float32) for a in expected)
out = (y, Tensor(p))
assert all(a is b for a, b in zip(model(x, out=out), out, strict=True))
expect_close((y, p), expected, "out")
for out, error, message in [
    (y, TypeError, "must be a tuple"),
    ((y,), TypeError, "expected 2 arrays in out"),
    ((y, y), ValueError, r"\[4, 8, 16, 16\] for output 1"),
    ((read_only, p), TypeError, "writable"),
    ((y.astype(float), p), TypeError, "float32 for output 0"),
    ((np.asfortranarray(y), p), ValueError, "row-major"),
    ((misalign(y), p), ValueError, "aligned"),
    ((x, p), ValueError, "output 0 overlaps"),
    ((p.ravel()[-y.size :].reshape(y.shape), p), ValueError, "output 1 overlaps"),
]:
    with raises(error, message):
        model(x, out=out)

# Run-time sizes, a mask and one output.
masked = AttentionLayer(3, 7, 16, 2, masked=True)
model = compile_layer(masked, run_time_sizes=True)
for batch, tokens in [(3, 7), (1, 1), (5, 33)]:
    layer = dataclasses.replace(masked, batch=batch, tokens=tokens)
    expect_close(model(layer.x, layer.is_key), layer.evaluate(layer.x), layer)
with raises(ValueError, r"input 1, but got \[2, 1, 1, 7\]; batch is 3; tokens is 7"):
    model(masked.x, masked.is_key[:2])
with raises(ValueError, "at least 1"):
    model(masked.x[:0], masked.is_key[:0])

# Extents that are multiples and products of sizes.
DOUBLE = """!t = tensor<?x?xf32, #vitattn.extents<{}>>
func.func @f(%x: !t) -> !t {{
  %y = vitattn.scale %x {{factor = 2.0 : f32}} : (!t) -> !t
  return %y : !t
}}"""
Path("scale.mlir").write_text(DOUBLE.format("3 * n, n * n"))
model, ones = vitattn.compile("scale.mlir"), np.ones((6, 4), np.float32)
assert np.array_equal(model(ones)[0], 2 * ones)
with raises(ValueError, r"\[3 \* n, n \* n\] for input 0, but got \[5, 4\]"):
    model(ones[:5])
with raises(ValueError, "too large"):
    model(np.broadcast_to(np.float32(1), (3 << 40, 1)))
Path("scale.mlir").write_text(DOUBLE.format("m * n, n"))
with raises(ValueError, "no input gives the size 'm'; compile with dim="):
    vitattn.compile("scale.mlir")(ones)

small = AttentionLayer(2, 5, 16, 2)
for element, dtype, error in [
    ("f16", np.float16, 2**-11),
    ("bf16", ml_dtypes.bfloat16, 2**-8),
]:
    model, narrow = compile_layer(small, element), small.x.astype(dtype)
    for same in (narrow, np.asfortranarray(narrow)):
        (y,) = model(same)
        assert y.dtype == dtype
        expect_close([y.astype(float)], small.evaluate(narrow), element, error)
    assert np.array_equal(model(narrow, out=[np.zeros_like(y)])[0], y)
    with raises(TypeError, f"expected {y.dtype} for input 0, but got uint16"):
        model(narrow.view(np.uint16))

path, inputs, expected = load_case("hf_vit")
expect_close(vitattn.compile(path)(*inputs), expected, "a whole ViT")
