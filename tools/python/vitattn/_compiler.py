"""Runs vitattn-compile."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from . import _tools
from ._export import DynamicAxes, export
from ._files import MemoryFile, StrPath
from ._model import CODE, WEIGHTS, Model

Option = bool | int | str | Sequence[int | str] | Mapping[str, int] | None


class CompileError(Exception):
    """Holds the compiler's message."""


def compile(
    model: StrPath | object,
    example_inputs: object = None,
    *,
    dynamic_axes: DynamicAxes | None = None,
    threads: int = 0,
    device: int = 0,
    **options: Option,
) -> Model:
    """Compiles a .onnx, .mlir or .mlirbc file, or a PyTorch or Paddle module.

    Args:
        model: A path, or a module, which is compiled as in evaluation mode.
        example_inputs: For a module, an array or a tuple of them.
        dynamic_axes: For a module, the sizes that may change from call to call.
            `{0: "batch"}` holds for every input, and a list has an entry for each.
        threads: How many a call uses. 0 means the cores that the process may use.
        device: The number of the GPU, with `target="cuda"`.
        **options: The flags of vitattn-compile, as in `precision="i16"`,
            `require_fusion=True`, `attention_maps=[0, 5]` or `dim={"batch": 8}`.
    """
    with tempfile.TemporaryDirectory(prefix="vitattn-") as scratch:
        folder = Path(scratch)
        if not isinstance(model, str | os.PathLike):
            source = folder / "model.onnx"
            export(model, example_inputs, dynamic_axes, source)
        elif example_inputs is None and dynamic_axes is None:
            source = Path(model)
        else:
            raise TypeError("a file takes neither example_inputs nor dynamic_axes")

        flags = [_to_flag(k, v) for k, v in options.items() if v is not None]
        report = json.loads(_run_compiler(source, flags, folder / CODE))
        (folder / WEIGHTS).touch()
        code, weights = (MemoryFile((folder / n).open("rb")) for n in (CODE, WEIGHTS))
        return Model(report, code, weights, threads, device)


def _to_flag(name: str, value: Option) -> str:
    if isinstance(value, Mapping):
        value = [f"{key}={number}" for key, number in value.items()]
    if isinstance(value, Sequence) and not isinstance(value, str):
        value = ",".join(map(str, value))
    return f"--{name.replace('_', '-')}={value}"


def _run_compiler(source: Path, flags: list[str], output: Path) -> str:
    """Returns the report."""
    ours = ["--name=model", "--report=json", "-o", str(output), "--", str(source)]
    result = subprocess.run(
        ["vitattn-compile", *flags, *ours],
        executable=_tools.FOLDER / "vitattn-compile",
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
        check=False,
    )
    message = result.stderr
    if result.returncode < 0:
        message += f"error: signal {-result.returncode} ended the compiler"
    if result.returncode != 0:
        raise CompileError(message.rstrip())
    # Remarks on the temporary files are of no use to the caller.
    lines = message.splitlines(keepends=True)
    sys.stderr.writelines(line for line in lines if not line.startswith(str(output)))
    return result.stdout
