"""Links models into run-files.c and runs them under QEMU, in the current folder."""

import subprocess
from pathlib import Path

import numpy as np
from common import call

HOST = Path(__file__).with_name("run-files.c")


def build(compiler, model, *flags):
    Path("m.weights").unlink(missing_ok=True)
    result = call("compile", model, "-o", "m.o", *flags)
    assert result.returncode == 0, result.stderr
    warnings = ["-std=c99", "-pedantic", "-Wall", "-Wextra", "-Werror"]
    files = ["-I.", HOST, "m.o", "-lm", "-pthread", "-o", "host"]
    subprocess.run([compiler, "-static", *warnings, *files], check=True)


def start(qemu, threads, sizes=(), files=()):
    command = [*qemu, "./host", str(threads), *map(str, sizes), "--", *files]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def emulate(qemu, inputs, like, sizes=()):
    """Returns outputs of the shapes in `like`, equal by every way of calling."""
    element = inputs[0].dtype
    tensors = [*inputs, *(np.full(array.shape, np.nan, element) for array in like)]
    files = [f"tensor_{index}" for index in range(len(tensors))]
    contents = set()
    for threads in [0, 1, 3]:
        for tensor, file in zip(tensors, files, strict=True):
            tensor.tofile(file)
        result = start(qemu, threads, sizes, files)
        assert result.returncode == 0, (qemu, threads, result)
        contents.add(tuple(Path(file).read_bytes() for file in files[len(inputs) :]))
    assert len(contents) == 1, qemu
    return [
        np.frombuffer(data, element).reshape(array.shape)
        for data, array in zip(contents.pop(), like, strict=True)
    ]


def expect_refusal(qemu, feature):
    for threads in [0, 1]:
        result = start(qemu, threads)
        assert result.returncode == 1 and f"lacks {feature};" in result.stdout, result
