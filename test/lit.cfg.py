"""Configures two suites: test/, and the manual's examples in docs/examples."""

import os
import shlex
import shutil
import subprocess

import lit.formats

is_examples = os.path.basename(config.test_exec_root) == "examples"
examples = os.path.join(config.source_root, "docs", "examples")
emulator = os.path.join(config.build_root, "lib", "vitattn", "emulator")

config.name = "examples" if is_examples else "vitattn"
config.test_source_root = examples if is_examples else os.path.dirname(__file__)
config.test_format = lit.formats.ShTest(execute_external=True)
config.suffixes = [".mlir", ".test"] + ([] if is_examples else [".c", ".py"])
config.excludes = ["Inputs", "Unit", "lit.cfg.py"]

path = [os.path.join(config.build_root, "bin"), config.llvm_tools, os.environ["PATH"]]
config.environment["PATH"] = os.pathsep.join(path)
config.environment["PYTHONDONTWRITEBYTECODE"] = "1"
config.substitutions += [
    ("%package-test", "rm -rf %t && mkdir %t && cd %t && %with-package %python %s"),
    (
        "%with-package",
        "env PYTHONPATH=%build/python:%source/test/Python/Inputs"
        ":%source/test/Import/Inputs:%source/tools",
    ),
    (
        "%python-test",
        "rm -rf %t && mkdir %t && cd %t && PYTHONPATH=%S/Inputs %python %s",
    ),
    ("%examples", shlex.quote(examples)),
    ("%emulator", shlex.quote(emulator)),
    ("%source", shlex.quote(config.source_root)),
    ("%build", shlex.quote(config.build_root)),
    ("%cmake", shlex.quote(config.cmake)),
    ("%cxx", shlex.quote(config.cxx)),
    ("%python", shlex.quote(config.python)),
    ("%c99", "cc -std=c99 -pedantic -Wall -Wextra -Werror -O1"),
    # lit leaves its own paths unquoted, and a checkout's may have spaces.
    *((rf"%{letter}\b", f'"%{letter}"') for letter in "sSt"),
]

if shutil.which("qemu-x86_64"):
    config.available_features.add("qemu")
if shutil.which("qemu-aarch64") and shutil.which("aarch64-linux-gnu-gcc"):
    config.available_features.add("qemu-aarch64")
runtime = os.path.join(config.build_root, "lib", "Runtime", "aarch64-cpu.bc")
if os.path.exists(runtime) and os.path.getsize(runtime) > 0:
    config.available_features.add("aarch64")
if ptxas := shutil.which("ptxas"):
    config.available_features.add("ptxas")
    headers = os.path.join(os.path.dirname(os.path.realpath(ptxas)), "..", "include")
    if os.path.exists(os.path.join(headers, "cuda.h")):
        config.available_features.add("cuda-headers")
        config.substitutions.append(("%cuda-headers", shlex.quote(headers)))
if (
    subprocess.run([config.python, "-c", "import numpy, onnx"], check=False).returncode
    == 0
):
    config.available_features.add("python-packages")
    if os.path.isdir(os.path.join(config.build_root, "python")):
        config.available_features.add("vitattn-package")
# Tests that need 9 GB of memory: lit --param large=1
if lit_config.params.get("large"):
    config.available_features.add("large")
