# A model past a limit is refused by name, within 8 GB of address space.
#
# REQUIRES: python-packages
# RUN: %python-test

import os
import resource
from pathlib import Path

import numpy as np
from common import declare, expect_errors, get_report, make_model, node, normal, run
from onnx import helper

x, flag, one = normal(2, 3), np.array(True), np.float32(1)


def cap_memory():
    # AddressSanitizer reserves terabytes.
    if "ASAN_OPTIONS" not in os.environ:
        resource.setrlimit(resource.RLIMIT_AS, (8 * 10**9,) * 2)


def expect_refusal(model, *messages):
    expect_errors(model, *messages, preexec_fn=cap_memory)


def refuse(nodes, message, shapes=None, **constants):
    expect_refusal(make_model(nodes, {"x": x}, constants, shapes=shapes), message)


def loop(nodes, start):
    """A loop without end, whose `nodes` turn "a" into "b"."""
    inputs = [declare("i", np.array(0)), declare("go", flag), declare("a", x)]
    body = helper.make_graph(nodes, "body", inputs, [inputs[1], declare("b", x)])
    return node("Loop", f"_ _ {start}", body=body)


# Rank and elements, even of a tensor that has none.
refuse([node("Unsqueeze", "x a")], "a rank of at most 12", a=np.arange(11))
refuse([node("Expand", "x s")], "the limit on a rank is 12", s=np.ones(999, int))
refuse([node("Tile", "x r")], "2^40 elements", r=[2**20, 2**20])
refuse([node("Tile", "x r")], "2^40 elements", r=[2**62, 2**62])
refuse([node("ConstantOfShape", "s")], "2^40 elements", s=[0, 2**62, 2**62])
refuse([node("Pad", "x p")], "2^40 elements", p=[2**63 - 1] * 4)
nodes = [node("Size", "x", "n"), loop([node("Mul", "a a", "b")], "n")]
refuse(nodes, "multiplies more than 12 run-time sizes", {"x": ["b", 3]})

# One constant, and all of them.
STEPS = "take more than 536870912 steps"
refuse([node("Range", "a b c")], "the limit is 2^26", a=0, b=2**40, c=1)
square = node("Expand", "one s", "e")
product = [square, node("MatMul", "e e", "p"), node("ReduceMax", "p", "m")]
refuse([*product, node("Floor", "m")], STEPS, one=one, s=[2**11] * 2)
nodes = [node("Range", "a b c", "r"), node("Sum", "r " * 1000, "t"), node("Floor", "t")]
refuse(nodes, STEPS, a=one, b=one * 2**20, c=one)
refuse([square, node("SplitToSequence", "e")], STEPS, one=one, s=[2**26])
growing = loop([node("SequenceInsert", "a x", "b")], "list")
refuse([node("SequenceEmpty", "", "list"), growing], STEPS)

# A constant whose value is not needed to import the model waits for run time.
model = make_model(product, {}, {"one": one, "s": [2**11] * 2})
assert get_report(model)["flops"] == 2**34 and run(model, [])[0] == 2**11

# Loop trips, nodes and nesting.
NODES = "more than 200000 nodes and loop trips"
refuse([loop([node("Identity", "a", "b")], "x")], NODES)
model = make_model([node("F0", "x", domain="own")], {"x": x})
for level in range(30):
    callee = f"F{level + 1}" if level < 29 else "Identity"
    domain = "own" if level < 29 else ""
    twice = [node(callee, "a", "b", domain=domain), node(callee, "b", domain=domain)]
    model.functions.append(
        helper.make_function("own", f"F{level}", ["a"], ["y"], twice, [])
    )
expect_refusal(model, NODES)
del model.functions[1:], model.functions[0].node[1]
model.functions[0].node[0].CopyFrom(node("F0", "a", domain="own"))
expect_refusal(model, "may nest only 32 deep")


def field(number, payload):
    """Encodes a field by hand, since Protobuf has limits of its own."""
    size, length = len(payload), b""
    while size > 127:
        size, length = size >> 7, length + bytes([size & 127 | 128])
    return bytes([number << 3 | 2]) + length + bytes([size]) + payload


graph = b""
for _ in range(1000):
    graph = field(1, field(5, field(6, graph)))
Path("deep.onnx").write_bytes(field(7, graph))
expect_refusal("deep.onnx", "graphs may nest only 32 deep")
Path("wide.onnx").write_bytes(field(7, field(1, b"") * (10**7 + 1)))
expect_refusal("wide.onnx", "more than 10000000 nodes, names and attributes")
os.remove("wide.onnx")

many = " ".join(f"y{index}" for index in range(10_000))
refuse([node("Split", "x", many)], "more than 10000 inputs and outputs")

# The list of errors ends too.
nodes = [node("Atan", "x", f"y{index}") for index in range(150)]
expect_refusal(make_model(nodes, {"x": x}), *["this op is not supported"] * 100)
