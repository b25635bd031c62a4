# REQUIRES: vitattn-package
# RUN: %package-test

"""Options reach the compiler, and its messages come back."""

import contextlib
import io
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import vitattn
from common import call, expect_close, get_report
from layers import compile_layer, raises

from bench.attention_layer import AttentionLayer

os.mkdir("scratch")
tempfile.tempdir = os.path.abspath("scratch")
layer = AttentionLayer(2, 5, 16, 2)

with contextlib.redirect_stderr(io.StringIO()) as remarks:
    model = compile_layer(
        layer,
        run_time_sizes=True,
        dim={"batch": 2, "tokens": 5},
        attention_maps=0,
        attention_map_form="class",
        remarks=True,
        no_optimize=False,
        external_weights=True,
        gpu=None,
    )
flags = ["--dim=batch=2,tokens=5", "--attention-maps=0", "--attention-map-form=class"]
assert model.report == get_report("layer.mlir", *flags)
assert repr(model) == (
    "<vitattn.Model (f32 [2, 5, 16]) -> (f32 [2, 5, 16], f32 [2, 2, 5])>"
)
assert "softmax fused" in remarks.getvalue() and "ship" not in remarks.getvalue()
y, p = AttentionLayer(2, 5, 16, 2, weights=True).evaluate(layer.x)
expect_close(model(layer.x), [y, p[:, :, 0]], "a map")

shutil.copy("layer.mlir", odd := "-é, $x.MLIR")
model = vitattn.compile(Path(odd), attention_maps=[0])
expect_close(model(layer.x), [y, p], "a name that looks like a flag")

Path("bad.mlir").write_text("func.func @f(%x: tensor<2xf32>) {\n  vitattn.what\n}")
for name in ("bad.mlir", "missing.onnx"):
    with raises(vitattn.CompileError, "error") as caught:
        vitattn.compile(name)
    assert str(caught.exception) == call("compile", name, "--report").stderr.rstrip()
with raises(vitattn.CompileError, "expected --precision=f32"):
    vitattn.compile("layer.mlir", precision="f8")
with raises(vitattn.CompileError, "Did you mean '--precision"):
    vitattn.compile("layer.mlir", presicion="f32")
with raises(TypeError, "a file takes neither"):
    vitattn.compile("layer.mlir", layer.x)
with raises(TypeError, "expected a path, a torch.nn.Module or"):
    vitattn.compile(print, layer.x)
with raises(ValueError, "the number of threads is out of range"):
    vitattn.compile("layer.mlir", threads=-1)(layer.x)

version = subprocess.check_output(["vitattn-compile", "--version"], text=True)
assert version.split()[1] == vitattn.__version__
os.environ["PATH"] = ""
with raises(vitattn.CompileError, "needs 'cc'; install"):
    vitattn.compile("layer.mlir")
assert not os.listdir("scratch")
