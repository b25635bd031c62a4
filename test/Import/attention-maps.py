# REQUIRES: python-packages
# RUN: %python-test

import numpy as np
from common import (
    call,
    expect_close,
    get_report,
    load_case,
    make_model,
    node,
    normal,
    run,
)

FORMS = {
    "full": lambda p: p,
    "mean": lambda p: p.mean(1),
    "class": lambda p: p[:, :, 0],
}

# This export returns its own maps, which PyTorch computed. The model with SDPA
# has the same weights, a run-time batch, and no maps.
_, inputs, [tokens, pooled, *maps] = load_case("hf_vit_maps")
for name in ["hf_vit", "hf_vit_script"]:
    model = load_case(name)[0]
    for form, reduce in FORMS.items():
        for blocks, chosen in {
            "all": maps,
            "last": maps[1:],
            "1,0": maps[::-1],
        }.items():
            flags = [f"--attention-maps={blocks}", f"--attention-map-form={form}"]
            outputs = run(model, inputs, *flags, "--require-fusion")
            expect_close(outputs, [tokens, pooled, *map(reduce, chosen)], flags)

# nn.MultiheadAttention folds its heads into the batch, and returns their mean.
model, inputs, [_, mean] = load_case("mha_padded")
full = run(model, inputs, "--attention-maps=0")[-1]
assert full.shape == (7, 4, 17, 17)
expect_close([full.mean(1)], [mean], "folded heads")

# Windows, biases and an unfused block, against the interpreter.
for name in ["swin_script", "sam", "cait"]:
    model, inputs, _ = load_case(name)
    for form in FORMS:
        run(
            model,
            inputs,
            "--attention-maps=all",
            f"--attention-map-form={form}",
            "--check",
        )

# The reduced forms need no room for any head's weights.
x = normal(1, 6, 600, 8)
model = make_model([node("Attention", "x x x")], {"x": x})
scores = np.exp(x.astype(float) @ x.swapaxes(-1, -2) / 8**0.5)
for form in ["mean", "class"]:
    flags = ["--attention-maps=all", f"--attention-map-form={form}"]
    assert get_report(model, *flags)["workspace_bytes"] < 4096
    expected = FORMS[form](scores / scores.sum(-1, keepdims=True))
    expect_close(run(model, [x], *flags)[1:], [expected], form)

# A query that the mask leaves no key has zeros in every form, whether the heads
# share the mask or not.
small = normal(2, 3, 4, 8)
for heads in [1, 3]:
    mask = normal(2, heads, 4, 4) > 0
    mask[0, 0, 0] = mask[1, -1, 2] = False
    data = {"x": small, "m": mask}
    masked = make_model([node("Attention", "x x x m")], data)
    scores = np.exp(small.astype(float) @ small.swapaxes(-1, -2) / 8**0.5) * mask
    weights = scores / np.maximum(scores.sum(-1, keepdims=True), 1e-300)
    for form, reduce in FORMS.items():
        flags = ["--attention-maps=0", f"--attention-map-form={form}"]
        outputs = run(masked, list(data.values()), *flags, "--require-fusion")
        expect_close(outputs, [weights @ small, reduce(weights)], form)

result = call("compile", model, "--report", "--attention-maps=1")
assert result.returncode == 1
assert "all, last or numbers from 0 to 0, but got '1'" in result.stderr
