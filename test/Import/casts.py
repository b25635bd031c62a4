# A cast to a 16-bit float rounds and overflows, and attention still fuses.
#
# REQUIRES: python-packages
# RUN: %python-test

import numpy as np
from common import expect_close, get_report, make_model, node, normal, run
from ml_dtypes import bfloat16
from onnx import TensorProto

np.seterr(all="ignore")
F16, F32 = TensorProto.FLOAT16, TensorProto.FLOAT
hard = np.float32([0.1, 2049, 65519, 65520, -1e5, 3e-8, 2e-8, 3.4e38, np.nan])
x = np.concatenate([hard, normal(200)])
TARGETS = ["--cpu=native"], ["--cpu=x86-64"], ["--target=cuda", "--emulate"]

for to, half in [(F16, np.float16), (TensorProto.BFLOAT16, bfloat16)]:
    rounded = x.astype(half).astype(np.float32)
    back = node("Cast", "h", to=F32)
    cast = [node("Cast", "x", "h", to=to), back]
    like = [node("Abs", "k", "a"), node("CastLike", "x a", "h"), back]
    for flags in TARGETS:
        [y] = run(make_model(cast, {"x": x}), [x], "--check", *flags)
        np.testing.assert_array_equal(y, rounded)
    [y] = run(make_model(like, {"x": x}, {"k": np.ones(1, half)}), [x])
    np.testing.assert_array_equal(y, rounded)
    # Small constants are interpreted, and large ones converted in one go.
    for count in (len(hard), len(x)):
        [y] = run(make_model(cast, {}, {"x": x[:count]}), [])
        np.testing.assert_array_equal(y, rounded[:count])

# Mixed precision: the products are f16, and the softmax is f32.
q, w = normal(2, 9, 8), normal(8, 8) / 4
scores = [
    node("Cast", "q", "q16", to=F16),
    node("Cast", "w", "w16", to=F16),
    node("MatMul", "q16 w16", "k"),
    node("Transpose", "k", "kt", perm=[0, 2, 1]),
    node("MatMul", "q16 kt", "s16"),
    node("Cast", "s16", "s", to=F32),
    node("Softmax", "s", "p"),
    node("Cast", "p", "p16", to=F16),
]
q16, w16 = (a.astype(np.float16).astype(float) for a in (q, w))
p = np.exp(q16 @ (q16 @ w16).transpose(0, 2, 1))
p /= p.sum(-1, keepdims=True)
guard = [node("IsNaN", "p16", "n"), node("Where", "n zero p16", "p1")]
for between in ([node("Reshape", "p16 same", "p1")], guard):
    nodes = [
        *scores,
        *between,
        node("MatMul", "p1 q16", "o"),
        node("Cast", "o", to=F32),
    ]
    constants = {"w": w, "same": [2, 9, 9], "zero": np.float16(0)}
    model = make_model(nodes, {"q": q}, constants)
    assert [a["fused"] for a in get_report(model)["attentions"]] == [True]
    expect_close(run(model, [q]), [p @ q16], "mixed precision")

# Weights that go anywhere else are rounded.
[y] = run(make_model([*scores, node("Cast", "p16", to=F32)], {"q": q}, {"w": w}), [q])
np.testing.assert_array_equal(y, y.astype(np.float16))
expect_close([y], [p], "weights", tolerance=2**-11)
