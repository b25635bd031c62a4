# The innermost loops on Zen 5 are what the arithmetic needs, with no spills.
#
# RUN: rm -rf %t && mkdir %t && cd %t && %python %s

import re
import subprocess
from collections import Counter
from pathlib import Path

LAYER = """
!x = tensor<240x768xf32>
!w = tensor<768x768xf32>
!heads = tensor<12x240x64xf32>
func.func @f(%x: !x, %h: !heads) -> (!x, !heads) {
  %w = arith.constant dense<0.5> : !w
  %y = vitattn.linear %x, %w : (!x, !w) -> !x
  %z = vitattn.attention %h, %h, %h {scale = 0.125 : f32}
    : (!heads, !heads, !heads) -> !heads
  return %y, %z : !x, !heads
}
"""
Path("m.mlir").write_text(LAYER)


def find_loops(precision, kernel, instruction="vpdp"):
    """Counts the instructions in each innermost loop that has the given one."""
    flags = ["--cpu=znver5", f"--precision={precision}", "-o", "m.s"]
    subprocess.run(["vitattn-compile", "m.mlir", *flags], check=True)
    code = Path("m.s").read_text().split(f"m.kernel.{kernel}:")[1].split("func_end")[0]
    pattern = r"(\.LBB\w+):.*\n((?:\t[^j].*\n|\s*#.*\n)+)\tj\w+\t\1\n"
    loops = [body for _, body in re.findall(pattern, code) if instruction in body]
    assert loops and not any("%rsp" in body for body in loops), (precision, kernel)
    return [Counter(re.findall(r"^\t(v\w+)", body, re.MULTILINE)) for body in loops]


def drop_moves(loop):
    moves = ("vmov", "vbroadcast", "vpbroadcast")
    return {name: count for name, count in loop.items() if not name.startswith(moves)}


def count_arithmetic(loop):
    return sum(drop_moves(loop).values())


def expect_only(loop, **arithmetic):
    assert drop_moves(loop) == arithmetic, loop


# A tile of 5 x 4 vectors takes three words in two multiplications.
expect_only(find_loops("i16", "matmul_0")[0], vpdpwssd=40, vpaddw=40)
expect_only(find_loops("i7", "matmul_0")[0], vpdpbusd=40, vpaddb=40)
expect_only(find_loops("i8", "matmul_0")[0], vpdpbusd=24)
expect_only(find_loops("i16", "attention_0", "vpaddw")[0], vpdpwssd=32, vpaddw=32)
for loop in find_loops("i8", "attention_0"):
    expect_only(loop, vpdpbusd=loop["vpdpbusd"])

# Between the products, ten operations make a vector of weights, and ten more pack four.
exponentials = find_loops("i8", "attention_0", "vscalefps")[0]
assert count_arithmetic(exponentials) <= 10 * exponentials["vscalefps"], exponentials
packing = find_loops("i8", "attention_0", "vpsubb")[0]
assert count_arithmetic(packing) <= 10 * packing["vpsubb"], packing
