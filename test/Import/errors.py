# Unsupported input names its place, its cause and a remedy, and writes nothing.
#
# REQUIRES: python-packages
# RUN: %python-test

import os
import shutil
from pathlib import Path

import onnx
from common import (
    MODELS,
    call,
    expect_close,
    expect_errors,
    load_case,
    make_model,
    node,
    normal,
    run,
)

x = normal(2, 4, 24)


# Every offending node is listed, but not those that only follow one.
nodes = [
    node("Atan", "x", "a", name="/blocks.0/attn/Atan"),
    node("Relu", "a", "b"),
    node("Asinh", "b", "c", name="node_2"),
    node("FastGelu", "c", "d", domain="com.microsoft", name="two\nlines"),
    node("Transpose", "x", perm=[0, 0, 1], name="bad"),
]
path = ": Net/blocks.1: Block/blocks.1.mlp: Mlp/asinh: aten.asinh.default"
nodes[2].metadata_props.add(key="namespace", value=path)
expect_errors(
    make_model(nodes, {"x": x}),
    "Atan '/blocks.0/attn/Atan': this op is not supported; replace it",
    "Asinh 'node_2' in blocks.1.mlp: this op is not supported",
    "FastGelu 'two\\x0Alines': ops of the domain 'com.microsoft' are not supported",
    "Transpose 'bad': expected 'perm' to list each of the input's 3 axes once",
)

baked = [node("Reshape", "x s", name="/attn/Reshape")]
model = make_model(baked, {"x": x}, {"s": [1, 197, 3, 8]}, shapes={"x": ["b", "n", 24]})
expect_errors(model, "Reshape '/attn/Reshape': expected the result's element count")

shapes = {"x": ["batch", 3, "height", "width"]}
model = make_model(
    [node("Conv", "x w")], {"x": x}, {"w": normal(8, 3, 4, 4)}, shapes=shapes
)
expect_errors(model, "fix the run-time size with --dim=height=N --dim=width=N")
assert call("compile", model, "--report", "--dim=height=8,width=12").returncode == 0
expect_errors(
    model, "no run-time size 'h'; it has batch, height, width", flags=["--dim=h=8"]
)

quantised = [
    node("DynamicQuantizeLinear", "x", "q s z"),
    node("DequantizeLinear", "q s z"),
]
expect_errors(make_model(quantised, {"x": x}), "the model is quantised")
expect_errors(
    make_model([node("Relu", "x")], {"x": x}, opset=9), "opset from 11 to 29, but got 9"
)
expect_errors(
    MODELS / "cait" / "model.onnx",
    "attn/Softmax': attention 0 is not fused, because",
    flags=["--require-fusion"],
)

Path("pointer.onnx").write_text("version https://git-lfs.github.com/spec/v1\nsize 9\n")
expect_errors("pointer.onnx", "this is a Git LFS pointer")
original, inputs, expected = load_case("hf_vit")
Path("cut.onnx").write_bytes(original.read_bytes()[:5000])
expect_errors("cut.onnx", "not an ONNX model, or it is cut short")

# External data: missing, short, and outside the folder.
data = original.with_name("model.onnx.data")
os.mkdir("a b")
shutil.copy(original, "a b/MODEL.ONNX")
expect_errors("a b/MODEL.ONNX", "its data file 'model.onnx.data' is missing")
Path("a b/model.onnx.data").write_bytes(data.read_bytes()[:130])
expect_errors("a b/MODEL.ONNX", "has only 130 bytes")
shutil.copy(data, "a b")
expect_close(run("a b/MODEL.ONNX", inputs), expected, "external data")

shutil.copy(data, "secret")
os.symlink("../secret", "a b/link")
for location in ["../secret", os.path.abspath("secret"), "link"]:
    model = onnx.load(original, load_external_data=False)
    for tensor in model.graph.initializer:
        for entry in tensor.external_data:
            entry.value = location if entry.key == "location" else entry.value
    Path("a b/escape.onnx").write_bytes(model.SerializeToString())
    expect_errors("a b/escape.onnx", "lies outside the model's folder")

# An offset is a number, and a length that is left out is the tensor's.
w = normal(24, 3)
Path("w.bin").write_bytes(b"odd" + w.tobytes() + b"more")
for offset in ["3", "three"]:
    model = make_model([node("MatMul", "x w")], {"x": x}, {"w": w})
    [tensor] = model.graph.initializer
    onnx.external_data_helper.set_external_data(tensor, "w.bin")
    tensor.external_data.add(key="offset", value=offset)
    tensor.ClearField("raw_data")
    if offset == "3":
        expect_close(run(model, [x]), [x.astype(float) @ w], "offset")
    else:
        expect_errors(model, "is given an offset or length that does not fit")

# Hugging Face's cache links both files into one folder elsewhere.
os.mkdir("blobs")
os.makedirs("snapshots/main")
for index, file in enumerate([original, data]):
    shutil.copy(file, f"blobs/{index}")
    os.symlink(f"../../blobs/{index}", f"snapshots/main/{file.name}")
expect_close(run("snapshots/main/model.onnx", inputs), expected, "cache")

# That opens no other folder, not even one inside it.
os.mkdir("blobs/private")
os.rename("blobs/1", "blobs/private/1")
os.remove(f"snapshots/main/{data.name}")
os.symlink("../../blobs/private/1", f"snapshots/main/{data.name}")
expect_errors("snapshots/main/model.onnx", "lies outside the model's folder")
