# The emulator catches each of these faults, planted in a compiled model's PTX.
#
# REQUIRES: python-packages
# RUN: rm -rf %t && mkdir %t && cd %t
# RUN: env LD_LIBRARY_PATH=%emulator PYTHONPATH=%source/tools %python %s %S

import ctypes
import re
import subprocess
import sys
from pathlib import Path

import numpy as np

from bench.pack.driver import Driver

TOKENS = 700

# What is overwritten in which GPU's kernel, and what the emulator must say.
FAULTS = [
    ("sm_80", rb"bar\.sync\s+0;", b"", "races|in flight"),
    ("sm_80", rb"bar\.warp\.sync\s+-1;", b"", "races"),
    (
        "sm_80",
        rb"cp\.async\.wait_group\s+\d;",
        b"",
        "in flight|races with the cp.async",
    ),
    # Past the last key, the copies no longer read 0 bytes.
    ("sm_80", rb"(?<=, 16,) 0(?=, %p)", b"16", "out of bounds"),
    ("sm_90a", rb"bar\.sync\s+0;", b"", "races|wgmma|in flight|mbarrier"),
    ("sm_90a", rb"mbarrier\.try_wait[^;]*;", b"setp.eq.b32 P1, 0, 0;", "tensor copy"),
    ("sm_90a", rb"wgmma\.wait_group\.sync\.aligned 0;", b"", "wait"),
    ("sm_90a", rb"wgmma\.fence\.sync\.aligned;", b"", "fence"),
    # In f32, warps read with ldmatrix what TMA then overwrites.
    ("sm_90a f32", rb"fence\.proxy\.async\S*;", b"", "tensor copy .* and the read"),
]


def run(library, element):
    """Runs a model, and exits with 1 if it fails."""
    model, context = ctypes.CDLL(library), ctypes.c_void_p()
    with Driver() as driver:
        x = driver.upload(np.ones((TOKENS, 16), element))
        y = driver.allocate((TOKENS, 16), element)
        assert model.m_create(0, ctypes.byref(context)) == 0
        if model.m_run(context, x.pointer, y.pointer, None) != 0:
            sys.exit(1)
        assert np.allclose(driver.download(y), 1, atol=2e-3)


def call(gpu, contents):
    Path("planted.so").write_bytes(contents)
    command = [sys.executable, __file__, "./planted.so", "f4" if "f32" in gpu else "f2"]
    return subprocess.run(command, capture_output=True, text=True, check=False)


if sys.argv[1].endswith(".so"):
    run(*sys.argv[1:])
    sys.exit()

x, s = f"tensor<{TOKENS}x16xf16>", f"tensor<{TOKENS}x{TOKENS}xf16>"
source = f"""func.func @f(%x: {x}) -> {x} {{
  %s = vitattn.matmul %x, %x {{transpose_rhs}} : ({x}, {x}) -> {s}
  %p = vitattn.softmax %s {{axis = -1}} : ({s}) -> {s}
  %y = vitattn.matmul %p, %x : ({s}, {x}) -> {x}
  return %y : {x}
}}"""
libraries = {}
for gpu in ["sm_80", "sm_90a", "sm_90a f32"]:
    name, precision, *_ = [*gpu.split(), "f16"]
    flags = ["--target=cuda", f"--gpu={name}", f"--precision={precision}"]
    flags.append("--attention-tile=64,64,2")
    Path("m.mlir").write_text(source.replace("f16", precision))
    subprocess.run(["vitattn-compile", "m.mlir", "-o", "m.so", *flags], check=True)
    libraries[gpu] = Path("m.so").read_bytes()
    assert call(gpu, libraries[gpu]).returncode == 0, gpu

for gpu, pattern, replacement, message in FAULTS:
    # The library stays valid as long as its text keeps its length.
    planted, count = re.subn(
        pattern, lambda old, new=replacement: new.ljust(len(old[0])), libraries[gpu]
    )
    assert count > 0, pattern
    result = call(gpu, planted)
    assert result.returncode == 1, (pattern, result.stderr)
    assert re.search(f"emulator: .*({message})", result.stderr), (
        pattern,
        result.stderr,
    )
