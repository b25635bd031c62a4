# NVIDIA's assembler takes every kernel, with no spill and no warning that it
# had to serialise wgmma.
#
# REQUIRES: ptxas
# RUN: rm -rf %t && mkdir %t && cd %t && %python %s %S/../Import/Inputs/models

import itertools
import re
import subprocess
import sys
from pathlib import Path

# Batch, tokens, width, heads, and whether it has a bias and returns weights.
LAYERS = [
    (1, 197, 768, 12, False, False),
    (64, 197, 768, 12, True, False),
    (64, 197, 384, 6, False, True),
    (8, 1370, 384, 6, False, True),
    (32, 257, 1280, 16, False, False),
    (4096, 49, 96, 3, True, False),
    (8, 77, 177, 3, True, True),
    ("?", "?", 384, 6, False, False),
]


def write_layer(element, batch, tokens, width, heads, has_bias, returns_weights):
    def tensor(*shape):
        return f"tensor<{'x'.join(map(str, shape))}x{element}>"

    x, qkv = tensor(batch, tokens, width), tensor(batch, tokens, 3 * width)
    cut = tensor(batch, tokens, heads, width // heads)
    head = tensor(batch, heads, tokens, width // heads)
    s, bias = tensor(batch, heads, tokens, tokens), tensor(heads, tokens, tokens)
    w, wo = tensor(width, 3 * width), tensor(width, width)
    swap = "{perm = array<i64: 0, 2, 1, 3>}"
    results = f"{x}, {s}" if returns_weights else x
    split = "".join(
        f"""%{n}1 = vitattn.reshape %{n}0 : ({x}) -> {cut}
        %{n} = vitattn.transpose %{n}1 {swap} : ({cut}) -> {head}\n"""
        for n in "qkv"
    )
    add = f"""%z = vitattn.elementwise %s, %bias : ({s}, {bias}) -> {s} {{
        ^bb0(%a: {element}, %b: {element}):
          %r = arith.addf %a, %b : {element}
          vitattn.yield %r : {element}
        }}"""
    Path("layer.mlir").write_text(f"""
      func.func @f(%x: {x}{f", %bias: {bias}" * has_bias}) -> ({results}) {{
        %w = arith.constant dense<0.5> : {w}
        %wo = arith.constant dense<0.5> : {wo}
        %qkv = vitattn.linear %x, %w : ({x}, {w}) -> {qkv}
        %q0, %k0, %v0 = vitattn.split %qkv {{axis = -1}} : ({qkv}) -> ({x}, {x}, {x})
        {split}
        %s = vitattn.matmul %q, %k {{transpose_rhs}} : ({head}, {head}) -> {s}
        {add * has_bias}
        %p = vitattn.softmax %{"z" if has_bias else "s"} {{axis = -1}} : ({s}) -> {s}
        %o = vitattn.matmul %p, %v : ({s}, {head}) -> {head}
        %o1 = vitattn.transpose %o {swap} : ({head}) -> {cut}
        %o2 = vitattn.reshape %o1 : ({cut}) -> {x}
        %y = vitattn.linear %o2, %wo : ({x}, {wo}) -> {x}
        return %y{", %p" * returns_weights} : {results}
      }}""")
    return "layer.mlir"


def assemble(model, gpu, precision, what):
    flags = ["--target=cuda", f"--gpu={gpu}", f"--precision={precision}"]
    subprocess.run(["vitattn-compile", model, "-o", "m.ptx", *flags], check=True)
    command = ["ptxas", "-v", f"-arch={gpu}", "m.ptx", "-o", "m.cubin"]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    log, where = result.stderr, (what, gpu, precision, result.stderr)
    assert result.returncode == 0 and not re.search(r"warning|C75\d\d", log), where
    assert set(re.findall(r"(\d+) bytes (?:spill|stack)", log)) == {"0"}, where


for gpu, precision in itertools.product(["sm_80", "sm_90a"], ["f32", "bf16"]):
    for layer in LAYERS:
        assemble(write_layer(precision, *layer), gpu, precision, layer)
    for name in ["hf_vit_maps", "swin_script", "cait"]:
        assemble(Path(sys.argv[1], name, "model.onnx"), gpu, precision, name)
for gpu in ["sm_80", "sm_90a"]:
    assemble(write_layer("f16", *LAYERS[2]), gpu, "f16", LAYERS[2])
