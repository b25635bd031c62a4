"""Uses the package from a clean virtual environment, whose bin is first on PATH."""

import importlib.metadata
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import vitattn

ROOT = Path(__file__).parents[3]
PACKAGE = Path(vitattn.__file__).parent
SYSTEM = {"libc", "libgcc_s", "libm", "libstdc++"}


def run(*command):
    return subprocess.check_output(command, text=True)


assert PACKAGE.is_relative_to(sys.prefix) and (PACKAGE / "py.typed").exists()
assert importlib.metadata.version("vitattn") == vitattn.__version__
tools = sorted((PACKAGE / "bin").iterdir())
for name in ["vitattn-picture", *(tool.name for tool in tools)]:
    assert vitattn.__version__ in run(Path(sys.prefix, "bin", name), "--version"), name
for binary in [*tools, *PACKAGE.glob("*.so"), *PACKAGE.rglob("libcuda.so.1")]:
    for name, path in re.findall(r"(\S+)\.so\S* => (\S+)", run("ldd", binary)):
        assert name in SYSTEM or Path(path).is_relative_to(PACKAGE), (binary, path)

tutorial = ROOT / "docs/examples/tutorial.mlir"
run("vitattn-run", tutorial, "--check")
run("vitattn-run", tutorial, "--check", "--target=cuda", "--emulate")
for case in ("paddle_tutorial", "hf_vit"):
    folder = ROOT / "test/Import/Inputs/models" / case
    vitattn.compile(folder / "model.onnx").save("model.vitattn")
    outputs = vitattn.load("model.vitattn")(np.load(folder / "input_0.npy"))
    for output, path in zip(outputs, sorted(folder.glob("expected_*")), strict=True):
        expected = np.load(path)
        error = np.linalg.norm(output - expected) / np.linalg.norm(expected)
        print(f"{case}, {path.stem}: {error:.1e}")
        assert output.shape == expected.shape and error <= 1e-5
