# Real exports match the framework's own results on the emulated GPUs.
#
# REQUIRES: python-packages
# RUN: %python-test

from common import MODELS, expect_close, load_case, run

GPUS = ["--gpu=sm_80", "--gpu=sm_90a"]
EMULATE = ["--target=cuda", "--emulate"]

for index, name in enumerate(sorted(folder.name for folder in MODELS.iterdir())):
    model, inputs, expected = load_case(name)
    expect_close(run(model, inputs, *EMULATE, GPUS[index % 2]), expected, name)
    outputs = run(model, inputs, *EMULATE, GPUS[1 - index % 2], "--precision=bf16")
    expect_close(outputs, expected, (name, "bf16"), tolerance=1.5e-2)

model, inputs, expected = load_case("hf_vit_maps")
for gpu in GPUS:
    for flag in ["--no-fuse-layers", "--no-optimize", "--external-weights"]:
        expect_close(run(model, inputs, *EMULATE, gpu, flag), expected, (gpu, flag))

# The compiler adds the same maps as it does for a CPU.
model, inputs, _ = load_case("hf_vit")
for form in ["mean", "class"]:
    maps = ["--attention-maps=all", f"--attention-map-form={form}"]
    run(model, inputs, *EMULATE, *maps, "--check")
