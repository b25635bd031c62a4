"""Builds small ONNX models and runs the tools on them, in the current folder."""

import itertools
import json
import subprocess
from pathlib import Path

import numpy as np
import onnx
from onnx import helper

MODELS = Path(__file__).parent / "models"
generator = np.random.default_rng(0)
numbers = itertools.count()


def normal(*shape):
    return generator.standard_normal(shape).astype(np.float32)


def node(op, inputs, outputs="y", **attributes):
    """Names are separated by spaces; "_" is an omitted one."""
    inputs, outputs = (
        [name.strip("_") for name in names.split()] for names in (inputs, outputs)
    )
    return helper.make_node(op, inputs, outputs, **attributes)


def declare(name, array, shape=None):
    element = helper.np_dtype_to_tensor_dtype(array.dtype)
    return helper.make_tensor_value_info(name, element, shape or array.shape)


def make_model(nodes, inputs, constants=None, opset=23, shapes=None, output=1):
    """The model's outputs are the last node's, of ONNX's element type `output`."""
    graph = helper.make_graph(
        nodes,
        "test",
        [declare(name, a, (shapes or {}).get(name)) for name, a in inputs.items()],
        [helper.make_tensor_value_info(n, output, None) for n in nodes[-1].output if n],
        [
            onnx.numpy_helper.from_array(np.asarray(value), name)
            for name, value in (constants or {}).items()
        ],
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)])


def call(tool, model, *flags, **options):
    if isinstance(model, onnx.ModelProto):
        # Each model keeps its file, as a seed for the fuzzer.
        path = Path(f"model_{next(numbers)}.onnx")
        path.write_bytes(model.SerializeToString())
        model = path
    command = [f"vitattn-{tool}", model, *flags]
    return subprocess.run(
        command, capture_output=True, text=True, check=False, **options
    )


def expect_errors(model, *messages, flags=(), **options):
    result = call("compile", model, "-o", "out.o", *flags, **options)
    lines = result.stderr.splitlines()
    assert result.returncode == 1 and not Path("out.o").exists(), result.stderr
    assert len(lines) == len(messages), result.stderr
    for line, message in zip(lines, messages, strict=True):
        assert ": error: " in line and message in line, line


def run(model, inputs, *flags):
    for index, array in enumerate(inputs):
        np.save(f"input_{index}.npy", array)
    files = [f"--input=input_{index}.npy" for index in range(len(inputs))]
    result = call("run", model, *files, "--output-dir=.", *flags)
    assert result.returncode == 0, result.stderr
    count = result.stdout.count("output ")
    return [np.load(f"output_{index}.npy") for index in range(count)]


def get_report(model, *flags):
    result = call("compile", model, "--report=json", *flags)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def expect_close(actual, expected, what, tolerance=1e-5):
    for got, wanted in zip(actual, expected, strict=True):
        assert got.shape == wanted.shape, (what, got.shape, wanted.shape)
        exact = wanted.astype(float)
        error = np.linalg.norm(got - exact)
        assert error <= tolerance * np.linalg.norm(exact), (what, error)


def load_case(name):
    folder = MODELS / name
    inputs, expected = (
        [np.load(path) for path in sorted(folder.glob(f"{stem}_*.npy"))]
        for stem in ("input", "expected")
    )
    return folder / "model.onnx", inputs, expected
