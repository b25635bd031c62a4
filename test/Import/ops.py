# Each op against ONNX's reference evaluator: with its data given at run time,
# and again with the data constant, which folds it.
#
# REQUIRES: python-packages
# RUN: %python-test

import numpy as np
from common import declare, expect_close, make_model, node, normal, run
from onnx import TensorProto, helper
from onnx.reference import ReferenceEvaluator

x, image, heads = normal(2, 3, 5), normal(2, 4, 7, 6), normal(2, 4, 3, 8)
f32 = np.float32


def check(nodes, data, opset=23, folds_only=False, **constants):
    nodes = nodes if isinstance(nodes, list) else [nodes]
    model = make_model(nodes, data, constants, opset)
    expected = ReferenceEvaluator(model).run(None, data)
    if not folds_only:
        expect_close(run(model, list(data.values())), expected, nodes)
    expect_close(
        run(make_model(nodes, {}, data | constants, opset), []), expected, nodes
    )


# Elementwise.
for op in [
    "Neg",
    "Abs",
    "Exp",
    "Erf",
    "Tanh",
    "Sigmoid",
    "Relu",
    "LeakyRelu",
    "Elu",
    "Softplus",
    "Sign",
]:
    check(node(op, "x"), {"x": 3 * x})
for op in ["HardSigmoid", "HardSwish", "Gelu"]:
    check(node(op, "x"), {"x": 3 * x})
for op in ["Sqrt", "Log", "Reciprocal"]:
    check(node(op, "x"), {"x": abs(x)})
for op in ["Sin", "Cos", "Floor", "Ceil", "Round"]:
    check(node(op, "x"), {"x": 3 * x}, folds_only=True)
for op in ["Add", "Sub", "Mul", "Div", "Max", "Min"]:
    check(node(op, "x z"), {"x": x, "z": normal(3, 1)})
check(node("Gelu", "x", approximate="tanh"), {"x": x})
check(node("Pow", "x e"), {"x": abs(x)}, e=f32(-0.5))
check(node("Pow", "x e"), {"x": x}, e=f32(3))
check(node("Clip", "x _ top"), {"x": x}, top=f32(0.3))
check(
    [node("Less", "x z", "c"), node("Not", "c", "d"), node("Where", "d x z")],
    {"x": x, "z": x[0, 0]},
)

# Shapes and selections.
check(node("Reshape", "x s"), {"x": x}, s=[0, -1, 1])
check(node("Flatten", "x", axis=-1), {"x": x})
check(node("Transpose", "x"), {"x": x})
check([node("Unsqueeze", "x", "u", axes=[-1, 1]), node("Squeeze", "u")], {"x": x}, 11)
check(node("Expand", "x s"), {"x": x[:, :1]}, s=[4, 1, 3, 1])
check(node("Tile", "x r"), {"x": x}, r=[2, 1, 3])
check(
    node("Slice", "x a b c d"),
    {"x": x},
    a=[-1, 1],
    b=[-99, 2**63 - 1],
    c=[2, 1],
    d=[-2, 1],
)
check(node("Split", "x", "y z", axis=2, num_outputs=2), {"x": x})
check(node("Gather", "x i", axis=-1), {"x": x}, i=[[4, 0, 2], [-1, 1, 1]])
check(node("GatherND", "x i"), {"x": x}, i=[[1, 2], [0, -1]])
for mode in ["constant", "reflect", "edge", "wrap"]:
    check(node("Pad", "x p", mode=mode), {"x": x}, p=[0, 1, 2, 0, 0, 3])
for mode in ["DCR", "CRD"]:
    check(node("DepthToSpace", "x", blocksize=2, mode=mode), {"x": normal(1, 8, 2, 3)})
check(node("SpaceToDepth", "x", blocksize=2), {"x": normal(1, 3, 4, 6)})
check(node("Trilu", "x k", upper=0), {"x": x}, k=np.int64(1))
check(
    node("CumSum", "x a", reverse=1, exclusive=1),
    {"x": x},
    folds_only=True,
    a=np.int64(1),
)
check(node("ScatterND", "x i u"), {"x": x}, folds_only=True, i=[[1, 0]], u=normal(1, 5))
check(
    node("GatherElements", "x i", axis=1),
    {"x": x[0]},
    folds_only=True,
    i=[[4], [0], [1]],
)

check(node("OneHot", "i d x", axis=0), {"x": x[0, 0, :2]}, i=[2, -1, 0], d=np.int64(4))

# Products.
for left, right in [((5,), (2, 5, 3)), ((2, 3, 5), (5,)), ((2, 1, 3, 5), (4, 5, 2))]:
    check(node("MatMul", "x z"), {"x": normal(*left), "z": normal(*right)})
gemm = node("Gemm", "x w c", transA=1, transB=1, alpha=0.5, beta=2.0)
check(gemm, {"x": x[0]}, w=normal(4, 3), c=normal(5, 1))
for equation in ["bij,bkj->bki", "...ij,...kj", "bij,bkl->lb", "bij,bij->j"]:
    check(node("Einsum", "x z", equation=equation), {"x": x, "z": normal(2, 3, 5)})

# Reductions and norms.
for kind in ["Sum", "Mean", "Max", "Min", "L1", "L2", "SumSquare"]:
    check(node(f"Reduce{kind}", "x a", keepdims=0), {"x": image}, a=[0, -1, 2])
check(node("ReduceMean", "x", axes=[1]), {"x": normal(3, 700, 9)}, 13)
check(node("Softmax", "x", axis=1), {"x": x})
check(node("GlobalMaxPool", "x"), {"x": image})
check(node("LpNormalization", "x", axis=1), {"x": x})
check(
    node("LayerNormalization", "x g b", axis=1), {"x": x}, g=normal(3, 5), b=normal(5)
)
check(node("RMSNormalization", "x g"), {"x": x}, g=normal(5))
per_channel = {"g": normal(4), "b": normal(4)}
check(node("InstanceNormalization", "x g b"), {"x": image}, **per_channel)
check(node("GroupNormalization", "x g b", num_groups=2), {"x": image}, **per_channel)
check(
    node("BatchNormalization", "x g b m v"),
    {"x": image},
    m=normal(4),
    v=abs(normal(4)),
    **per_channel,
)

# Windows.
for groups, channels in [(1, 6), (2, 6), (4, 4)]:
    conv = node(
        "Conv",
        "x w b",
        group=groups,
        pads=[1, 0, 2, 1],
        strides=[2, 1],
        dilations=[1, 2],
    )
    check(conv, {"x": image}, w=normal(channels, 4 // groups, 3, 2), b=normal(channels))
check(node("Conv", "x w", auto_pad="SAME_LOWER"), {"x": x}, w=normal(2, 3, 2))
for op in ["MaxPool", "AveragePool"]:
    check(
        node(op, "x", kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4, ceil_mode=1),
        {"x": image},
    )
    check(node(op, "x", kernel_shape=[8, 8]), {"x": normal(1, 2, 9, 10)})
for mode in ["nearest", "linear", "cubic"]:
    check(node("Resize", "x _ _ s", mode=mode), {"x": image}, s=[2, 4, 10, 4])
check(
    node("Resize", "x _ _ s", mode="cubic", antialias=1), {"x": image}, s=[2, 4, 3, 4]
)

# Attention and rotary embedding.
qkv = {"q": heads, "k": normal(2, 2, 5, 8), "v": normal(2, 2, 5, 6)}
hidden = np.array([[1, 1, 0, 1, 0], [0] * 5, [1] * 5], bool)
check(node("Attention", "q k v", is_causal=1, softcap=2.0), qkv)
check(
    node("Attention", "q k v m", "y _ _ p", qk_matmul_output_mode=3),
    qkv | {"m": hidden},
)
nodes = [node("MatMul", "x z", "s"), node("Softmax", "s", "p")]
nodes += [node("Transpose", "p", "t", perm=[0, 2, 1]), node("MatMul", "v t")]
check(nodes, {"x": x, "z": normal(2, 5, 7), "v": normal(2, 4, 7)})
for interleaved in [0, 1]:
    rotary = node(
        "RotaryEmbedding", "x c s i", interleaved=interleaved, rotary_embedding_dim=6
    )
    check(
        rotary, {"x": heads}, c=normal(9, 3), s=normal(9, 3), i=[[0, 1, 2], [8, 4, 4]]
    )

# A fully masked query gives zeros, but a NaN in another one shows.
data = qkv | {"q": heads.copy(), "m": hidden}
data["q"][:, :, 0] = np.nan
model = make_model([node("Attention", "q k v m")], data)
[y] = run(model, list(data.values()), "--require-fusion")
assert (
    np.isnan(y[:, :, 0]).all()
    and not y[:, :, 1].any()
    and np.isfinite(y[:, :, 2]).all()
)

# A loop that doubles its value three times, and keeps each step.
flag, count = np.array(True), np.array(3)
body = helper.make_graph(
    [node("Identity", "go", "on"), node("Add", "a a", "b"), node("Neg", "b", "step")],
    "body",
    [declare("i", count), declare("go", flag), declare("a", x[0, :1])],
    [declare("on", flag), declare("b", x[0, :1]), declare("step", x[0, :1])],
)
model = make_model(
    [node("Loop", "n t x", "y z", body=body)], {"x": x[0, :1]}, {"n": count, "t": flag}
)
expect_close(
    run(model, [x[0, :1]]),
    [8 * x[0, :1], np.stack([-k * x[0, :1] for k in (2, 4, 8)])],
    "Loop",
)

# A position table that is built at the run-time batch still folds.
nodes = [
    node("Shape", "x", "s"),
    node("Expand", "one s", "e"),
    node("CumSum", "e a", "c"),
]
nodes += [node("Sin", "c", "t"), node("Add", "x t")]
model = make_model(nodes, {"x": x}, {"one": f32(1), "a": 2}, shapes={"x": ["b", 3, 5]})
expect_close(run(model, [x]), [x + np.sin(np.arange(1, 6))], "table")

# A function of the model's own, whose attribute comes from the call.
leaky = node("LeakyRelu", "a", "b")
leaky.attribute.append(helper.make_attribute_ref("alpha", 1, ref_attr_name="slope"))
model = make_model([node("Leak", "x", domain="own", slope=0.5)], {"x": x})
model.functions.append(
    helper.make_function("own", "Leak", ["a"], ["b"], [leaky], [], ["slope"])
)
expect_close(run(model, [x]), [np.maximum(x, x / 2)], "function")

# Softmax changed its meaning at opset 13.
zeros = np.zeros((1, 2, 3, 4), f32)
for opset, expected in [(11, 1 / 24), (13, 1 / 4)]:
    model = make_model([node("Softmax", "x")], {"x": zeros}, opset=opset)
    expect_close(run(model, [zeros]), [zeros + expected], opset)

# GELU vanishes, exactly, for the large negative values that trained models have.
far = f32([-1e4, -60, 60, 1e4])
assert list(run(make_model([node("Gelu", "x")], {"x": far}), [far])[0]) == [
    0,
    0,
    60,
    1e4,
]

# 16-bit weights, inputs and outputs. The scores would overflow in float16.
half = np.full((1, 1, 4, 64), 100, np.float16)
attention = node("Attention", "x x x", "y _ _ p", qk_matmul_output_mode=3)
y, p = run(
    make_model([attention], {"x": half}, output=TensorProto.FLOAT16), [half], "--check"
)
assert y.dtype == np.float16 and (y == 100).all() and (p == 0.25).all()
for element in [TensorProto.FLOAT16, TensorProto.BFLOAT16]:
    w = normal(5, 20).astype(helper.tensor_dtype_to_np_dtype(element))
    nodes = [node("Cast", "w", "wide", to=1), node("MatMul", "x wide")]
    expect_close(
        run(make_model(nodes, {"x": x}, {"w": w}), [x]), [x @ w.astype(float)], element
    )
    [y] = run(make_model([node("Neg", "x")], {"x": x}, output=element), [x])
    assert (y == (-x).astype(w.dtype).astype(f32)).all()

# An integer mask, as tokenisers give.
mask = np.array([1, 0, 0, 1, 1])
nodes = [node("Cast", "m", "keep", to=TensorProto.BOOL), node("Where", "keep x zero")]
expect_close(
    run(make_model(nodes, {"x": x, "m": mask}, {"zero": f32(0)}), [x, mask]),
    [x * mask],
    "mask",
)
