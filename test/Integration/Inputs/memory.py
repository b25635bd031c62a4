"""Checks how much memory a model, or compiling one, takes."""

import ctypes
import os
import random
import resource
import subprocess
import sys
from pathlib import Path


def workspace(library):
    plan = (ctypes.c_int64 * 10)()
    sizes = (ctypes.c_int64 * 2)(1, 16384)
    assert ctypes.CDLL(library).m_prepare(2, sizes, plan) == 0
    assert 0 < plan[0] < 1 << 20, plan[0]


def weights(folder):
    size, layers = 4096, 4
    x, w = f"tensor<1x{size}xf32>", f"tensor<{size}x{size}xf32>"
    source, output = Path(folder, "large.mlir"), Path(folder, "large.o")
    with source.open("w") as file:
        file.write(f"func.func @f(%x0: {x}) -> {x} {{\n")
        for i in range(layers):
            file.write(
                f"%w{i} = arith.constant dense_resource<w{i}> : {w}\n"
                f"%t{i} = vitattn.transpose %w{i} {{perm = array<i64: 1, 0>}}"
                f" : ({w}) -> {w}\n"
                f"%x{i + 1} = vitattn.linear %x{i}, %t{i} : ({x}, {w}) -> {x}\n"
            )
        file.write(f"return %x{layers} : {x}\n}}\n")
        file.write("{-# dialect_resources: { builtin: {\n")
        for i in range(layers):
            row = random.Random(i).randbytes(4 * size).hex()
            file.write(f'{"," * (i > 0)}w{i}: "0x04000000')
            file.writelines([row] * size + ['"'])
        file.write("}} #-}\n")

    subprocess.run(["vitattn-compile", source, "-o", output], check=True)
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024
    weight_bytes = layers * size * size * 4
    assert output.stat().st_size > weight_bytes
    os.remove(source)
    os.remove(output)
    print(f"peak: {peak / 1e6:.0f} MB")
    assert peak < 300e6 + 3.5 * weight_bytes


{"workspace": workspace, "weights": weights}[sys.argv[1]](sys.argv[2])
