# A model for several CPUs runs the best kernels that the machine can.
#
# REQUIRES: qemu, python-packages
# RUN: rm -rf %t && mkdir %t && cd %t
# RUN: env PYTHONPATH=%S/Inputs:%S/../Import/Inputs %python %s

import re
from pathlib import Path

from common import expect_close, get_report, load_case, run
from emulated import build, emulate, expect_refusal

ALL = "--cpu=x86-64-v3,x86-64,x86-64-v4"


def qemu(cpu):
    return ["qemu-x86_64", "-cpu", cpu, "-d", "in_asm", "-D", "executed.log"]


def get_executed_variants():
    log = Path("executed.log").read_text()
    return set(re.findall(r"IN: m\.(fallback\d\.|)kernel", log))


for name, flags in [("hf_vit", []), ("tutorial_any_length", ["--external-weights"])]:
    model, inputs, expected = load_case(name)
    sizes = inputs[0].shape[: len(get_report(model)["sizes"])]
    build("cc", model, ALL, *flags)
    for cpu, variant in [("Haswell", "fallback1."), ("Nehalem", "fallback2.")]:
        expect_close(emulate(qemu(cpu), inputs, expected, sizes), expected, (name, cpu))
        assert get_executed_variants() == {variant}, (name, cpu)
    expect_close(run(model, inputs, ALL, *flags), expected, name)

# The first variant, which here shares its weights with the second.
build("cc", model, "--cpu=sandybridge,haswell")
for cpu, variant in [("Haswell", ""), ("SandyBridge", "fallback1.")]:
    expect_close(emulate(qemu(cpu), inputs, expected, sizes), expected, cpu)
    assert get_executed_variants() == {variant}, cpu

# The status is about the least demanding CPU; x86-64-v4 would name avx2 here.
build("cc", model, "--cpu=ivybridge,x86-64-v4")
expect_refusal(qemu("SandyBridge"), "f16c")
expect_refusal(qemu("Nehalem"), "avx")


def count_weights(cpus):
    return get_report(model, f"--cpu={cpus}")["weight_bytes"]


narrow, wide = count_weights("x86-64-v3"), count_weights("x86-64-v4")
assert count_weights("x86-64-v3,x86-64-v4") == narrow + wide
assert count_weights("x86-64-v3,x86-64-v4,sandybridge,znver4") == narrow + wide
