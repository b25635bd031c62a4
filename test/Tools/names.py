# REQUIRES: python-packages
# RUN: %python-test
"""A model's names stay text in every output, and its files stay whole."""

import json
import subprocess
from pathlib import Path

import numpy as np
import onnx
from onnx import helper

NAME = 'a"\\*/\n#error é\x1b[2J'


def call(*command):
    return subprocess.run(command, capture_output=True, text=True, check=False)


def succeed(*command):
    result = call(*command)
    assert result.returncode == 0, result.stderr
    assert "\x1b" not in result.stdout + result.stderr
    return result.stdout


def declare(name):
    return helper.make_tensor_value_info(name, 1, [NAME, "int", 8])


nodes = [
    helper.make_node("MatMul", [NAME, "w"], ["q"]),
    helper.make_node("Transpose", [NAME], ["k"], perm=[0, 2, 1]),
    helper.make_node("MatMul", ["q", "k"], ["s"]),
    helper.make_node("Softmax", ["s"], ["p"], name=NAME),
    helper.make_node("MatMul", ["p", NAME], ["*/"]),
]
weight = onnx.numpy_helper.from_array(np.eye(8, dtype=np.float32), "w")
graph = helper.make_graph(nodes, NAME, [declare(NAME)], [declare("*/")], [weight])
model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)])
onnx.save(
    model, "m.onnx", save_as_external_data=True, location="m.weights", size_threshold=0
)

report = succeed("vitattn-compile", "m.onnx", "-o", "m.o", "--remarks", "--report=json")
assert json.loads(report)["attentions"][0]["place"].startswith(
    "Softmax 'a\"\\*/\\x0A#error é\\x1B[2J'"
)
succeed("cc", "-std=c99", "-pedantic", "-Wall", "-Werror", "-fsyntax-only", "m.h")
assert "int64_t dim_int" in Path("m.h").read_text()
succeed("vitattn-compile", "m.onnx", "-o", "m.dot")
for line in Path("m.dot").read_text().splitlines():
    assert line.count('"') in (0, 2) and "*/" not in line, line

# The same object comes through text, and through a function with such a name.
text = succeed("vitattn-import", "m.onnx")
start, rest = text.split("func.func @", 1)
Path("m.mlir").write_text(f'{start}func.func @"\\22*/\\0A"{rest[rest.index("(%") :]}')
succeed("vitattn-compile", "m.mlir", "-o", "again.o", "--name=m")
assert Path("again.o").read_bytes() == Path("m.o").read_bytes()

data = Path("m.weights").read_bytes()
result = call("vitattn-compile", "m.onnx", "-o", "m.o", "--external-weights")
assert result.returncode == 1 and "would replace the model's own" in result.stderr
assert Path("m.weights").read_bytes() == data
