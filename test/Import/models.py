# Real exports match the framework's own results, and their attention fuses.
# Inputs/export_models.py and Inputs/export_paddle.py wrote them.
#
# REQUIRES: python-packages
# RUN: %python-test

from common import MODELS, call, expect_close, get_report, load_case, run

names = sorted(folder.name for folder in MODELS.iterdir())
assert "paddle_tutorial" in names
for name in names:
    model, inputs, expected = load_case(name)
    expect_close(run(model, inputs, "--check"), expected, name)
    # CaiT's first block mixes its heads between the products.
    fused = [attention["fused"] for attention in get_report(model)["attentions"]]
    assert fused == [False, True] if name == "cait" else fused and all(fused), name

for name in ["sam", "swin_script", "mha_padded"]:
    model, inputs, expected = load_case(name)
    for flag in ["--no-optimize", "--schedule-for=x86-64-v4", "--external-weights"]:
        expect_close(run(model, inputs, flag), expected, (name, flag))
    for imported in ["imported.mlir", "imported.mlirbc"]:
        assert call("import", model, "-o", imported).returncode == 0
        expect_close(run(imported, inputs), expected, (name, imported))

# One object serves every batch and length; --dim fixes them.
model, [x], [y, p] = load_case("tutorial_any_length")
assert get_report(model)["sizes"] == ["batch", "tokens"]
assert get_report(model, "--dim=batch=8")["inputs"][0]["shape"] == [8, "tokens", 100]
expect_close(run(model, [x[2:3]]), [y[2:3], p[2:3]], "one sample")

# DeiT's heads read two tokens, so its last block has two queries, unless its
# whole map is asked for.
model, inputs, _ = load_case("deit")
for flags, queries in [
    ([], [32, 2]),
    (["--attention-maps=all", "--attention-map-form=class"], [32, 2]),
    (["--attention-maps=last"], [32, 32]),
]:
    report = get_report(model, "--require-fusion", *flags)
    assert [attention["queries"] for attention in report["attentions"]] == queries
    run(model, inputs, "--check", *flags)

# The second block adds dispatches, but no kernels.
report = get_report(MODELS / "hf_vit" / "model.onnx")
assert report["kernels"] <= report["dispatches"] - 7, report
