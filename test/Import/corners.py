# Corners of the ONNX specification: each gives the right value, or a refusal.
#
# REQUIRES: python-packages
# RUN: %python-test

import numpy as np
from common import declare, expect_close, expect_errors, make_model, node, normal, run
from onnx import AttributeProto, helper

f32, inf = np.float32, np.inf
x, image = normal(2, 3, 5), normal(1, 2, 5, 5)
batched = {"x": ["b", 3, 5]}


def expect_equal(nodes, expected, data=None, **constants):
    """The last node gives "t", of any type."""
    model = make_model([*nodes, node("Cast", "t", to=1)], data or {}, constants, 28)
    [y] = run(model, list((data or {}).values()))
    assert np.array_equal(y, expected), (nodes, y)


# A cast to a narrow integer keeps the low bits.
wide = np.array([0, 1, -1, 127, 128, -129, 255, 256, 70000, -70000, 2**24, -(2**24)])
for narrow in map(np.dtype, ["int8", "uint8", "int16", "uint16"]):
    cast = [node("Cast", "i", "t", to=helper.np_dtype_to_tensor_dtype(narrow))]
    expect_equal(cast, wide.astype(narrow), i=wide)
    expect_equal(cast, wide.astype(narrow), {"i": wide})

# Integers stay whole.
expect_equal([node("Pow", "a b", "t")], [0, 1, 9], a=[2, 1, 3], b=[-1, -1, 2])
expect_equal([node("Pow", "a b", "t")], [1, 3], a=[2, 10], b=f32(0.5))
one_hot = [node("OneHot", "i d v", "t")]
expect_equal(one_hot, [[0, 1, 0], [0, 0, 1]], i=f32([1.7, -1.2]), d=3, v=[0, 1])

# Infinities in a remainder and in an exclusive sum.
expect_equal(
    [node("Mod", "a b", "t")],
    [3, inf, 0.5, 2],
    a=f32([3, -3, -5.5, 2**100]),
    b=f32([inf, inf, 2, 7]),
)
exclusive = [node("CumSum", "a axis", "t", exclusive=1)]
expect_equal(exclusive, [0, 1, 2, inf], a=f32([1, 1, inf, 1]), axis=0)

# Any byte but 0 is true.
model = make_model(
    [node("Not", "a", "n"), node("Cast", "n", to=1)], {}, {"a": [True, False]}
)
model.graph.initializer[0].raw_data = b"\x02\x00"
assert list(run(model, [])[0]) == [0, 1]

# Tensors without elements still have shapes.
nodes = [node("Concat", "a b", "c", axis=1), node("Shape", "c", "t")]
expect_equal(nodes, [0, 5], a=normal(0, 2), b=normal(0, 3))

# A slice that ends past 2^31 is not "to the end" if the axis is longer.
nodes = [node("Expand", "one n", "e"), node("Slice", "e a b", "s")]
nodes += [node("Shape", "s", "t")]
expect_equal(nodes, [2**32], one=f32(1), n=[2**33], a=[0], b=[2**32])

# A window that would start in the right padding does not count in ceil_mode.
pool = node("MaxPool", "a", "t", kernel_shape=[1], pads=[0, 1], ceil_mode=1)
expect_equal([pool], x, {"a": x})

# Nor does the overhang of a last window count as padding.
windows = {"kernel_shape": [3], "strides": [3], "ceil_mode": 1}
pool = node("AveragePool", "a", "t", count_include_pad=1, **windows)
expect_equal([pool], [[[1, 1]]], {"a": np.ones((1, 1, 5), f32)})

# A stride that leaves only the last element unread needs no padding.
row = np.arange(4, dtype=f32).reshape(1, 1, 4)
pool = node("MaxPool", "a", "t", auto_pad="SAME_UPPER", kernel_shape=[1], strides=[2])
expect_equal([pool], [[[0, 2]]], {"a": row})

# From opset 24, a mask of width 1 hides all keys but the first.
heads, mask = normal(1, 2, 3, 4), np.ones((3, 1), bool)
first = np.repeat(heads[:, :, :1], 3, 2)
expect_equal([node("Attention", "q q q m", "t")], first, {"q": heads}, m=mask)

# Constant entries of a shape divide as integers do, beside a run-time one.
nodes = [node("Shape", "x", "s"), node("Div", "s d", "q"), node("Expand", "one q")]
constants = {"d": [1, 2, 2], "one": f32(1)}
model = make_model(nodes, {"x": x}, constants, shapes=batched)
expect_close(run(model, [x]), [np.ones((2, 1, 2))], "Div")

# A function's attributes reach the graphs in it, and may have defaults. Its
# overloads are different functions.
leaky = node("LeakyRelu", "a", "b")
leaky.attribute.append(
    helper.make_attribute_ref("alpha", AttributeProto.FLOAT, ref_attr_name="slope")
)
branch = helper.make_graph([leaky], "branch", [], [declare("b", x)])
body = [node("If", "c", "r", then_branch=branch, else_branch=branch)]
calls = [
    node("Leak", "x yes", "p", domain="own", slope=0.5),
    node("Leak", "p yes", "q", domain="own"),
    node("Leak", "q yes", domain="own", overload="negated"),
]
model = make_model(calls, {"x": x}, {"yes": True})
default = [helper.make_attribute("slope", 0.25)]
for nodes, overload in [(body, ""), ([node("Neg", "a", "r")], "negated")]:
    model.functions.append(
        helper.make_function(
            "own", "Leak", ["a", "c"], ["r"], nodes, [], [], default, overload=overload
        )
    )
expect_close(run(model, [x]), [-np.maximum(x, x / 8)], "functions")

# `as_strided`, as PyTorch exports it: a gather by a range over the batch.
count = [node("Shape", "x", "s"), node("Gather", "s zero", "n")]
count += [node("Range", "zero n one", "r")]
counting = {"zero": 0, "one": 1}
nodes = [*count, node("Mul", "r stride", "m"), node("Unsqueeze", "m axes", "u")]
nodes += [node("Add", "u within", "i"), node("Reshape", "x flat", "f")]
nodes += [node("Gather", "f i")]
constants = counting | {"stride": 15, "axes": [1, 2], "flat": [-1]}
within = np.array([[1, 3], [6, 8], [11, 13]])
model = make_model(nodes, {"x": x}, constants | {"within": within}, shapes=batched)
expect_close(run(model, [x]), [x[:, :, 1::2]], "as_strided")
for wrong in [within + 2, within[::-1], within**2 % 15]:
    model = make_model(nodes, {"x": x}, constants | {"within": wrong}, shapes=batched)
    expect_errors(model, "fix the run-time size with --dim=b=N")
model = make_model(
    [*count, node("Cast", "r", to=1)], {"x": x}, counting, shapes=batched
)
expect_errors(model, "Range 'r': a range over a run-time size is used as data")

# `x[:, 1:, 1:4] = z`, likewise, at a run-time batch and at a fixed one.
z = normal(2, 2, 3)
nodes = [*count, node("Reshape", "r column", "i0"), node("Shape", "z", "block")]
for axis in "012":
    nodes += [node("Expand", f"i{axis} block", f"e{axis}")]
    nodes += [node("Unsqueeze", f"e{axis} last", f"u{axis}")]
nodes += [node("Concat", "u0 u1 u2", "i", axis=-1), node("ScatterND", "x i z")]
constants = counting | {"column": [-1, 1, 1], "last": [-1], "i1": [[1], [2]]}
data, shapes = {"x": x, "z": z}, batched | {"z": ["b", 2, 3]}
assigned = x.copy()
assigned[:, 1:, 1:4] = z
model = make_model(nodes, data, constants | {"i2": [1, 2, 3]}, shapes=shapes)
expect_close(run(model, [x, z]), [assigned], "assignment")
listed = np.stack(np.mgrid[:2, 1:3, 1:4], -1)
expect_close(run(make_model(nodes[-1:], data, {"i": listed}), [x, z]), [assigned], "")
for wrong in [[0, 2, 4], [3, 2, 1], [1, 2, 4]]:
    model = make_model(nodes, data, constants | {"i2": wrong}, shapes=shapes)
    expect_errors(model, "the indices must list one block in order")

# What cannot be computed rightly is refused.
flag = np.array(True)
step = helper.make_graph(
    [node("Identity", "go", "on"), node("Neg", "x", "n")],
    "body",
    [declare("i", np.array(0)), declare("go", flag)],
    [declare("on", flag), declare("n", x)],
)
halving = {"kernel_shape": [2, 2], "strides": [2, 2]}
refusals = {
    "the coordinate_transformation_mode 'tf_crop_and_resize' is not supported": node(
        "Resize", "image _ _ same", coordinate_transformation_mode="tf_crop_and_resize"
    ),
    "the mode 'area' is not supported": node("Resize", "image _ _ same", mode="area"),
    "an interpolation of integers": node("Resize", "same _ _ six", mode="linear"),
    "the approximate 'fast' is not": node("Gelu", "x", approximate="fast"),
    "the auto_pad 'SAME' is not": node("MaxPool", "image", auto_pad="SAME", **halving),
    "ONNX and its runtimes disagree": node(
        "MaxPool", "image", auto_pad="VALID", ceil_mode=1, **halving
    ),
    "ONNX and its runtimes disagree on where the windows start": node(
        "AveragePool",
        "image",
        auto_pad="SAME_UPPER",
        kernel_shape=[1, 1],
        strides=[1, 5],
    ),
    "the attribute 'alpha' must be of type FLOAT": node("Elu", "x", alpha=2),
    "p must be 1 or 2": node("LpNormalization", "x", p=3),
    "the error function of integers": node("Erf", "same"),
    "a fraction of integers": node("Gemm", "square square", alpha=0.5),
    "an integer is divided by zero": node("Div", "same zero"),
    "the range has no end": node("Range", "zero zero zero"),
    "input 0 must be known at compile time": node("MatMul", "s three"),
    "input 1 must be known at compile time": node("Clip", "zero n"),
    "booleans cannot be reduced": node("ReduceMax", "yes"),
    "expected one part for each output": node("Split", "image", num_outputs=2),
    "the loop has no trips": node("Loop", "zero _", body=step),
    "a sequence can hold only tensors": node("SequenceConstruct", "list"),
}
for index, refused in enumerate(refusals.values()):
    refused.output[0] = f"y{index}"
constants = counting | {
    "same": image.shape,
    "six": [6],
    "yes": [True],
    "three": [1, 2, 3],
    "square": np.eye(2, dtype=int),
}
nodes = [*count, node("SequenceEmpty", "", "list"), *refusals.values()]
model = make_model(nodes, {"x": x, "image": image}, constants, shapes=batched)
expect_errors(model, *(f"'y{i}': {text}" for i, text in enumerate(refusals)))

nodes = [node("LayerNormalization", "x x", "n mean"), node("Neg", "mean")]
expect_errors(
    make_model(nodes, {"x": x}),
    "LayerNormalization 'n': its optional output 'mean' is not supported",
)

# Activations keep their relative accuracy where they come near 0.
x = -np.float32(10.0 ** np.linspace(-36, 1.9, 400))
exact = x.astype(float)
for op, wanted in [
    ("Elu", np.expm1(exact)),
    ("Softplus", np.log1p(np.exp(exact))),
    ("Sigmoid", 1 / (1 + np.exp(-exact))),
]:
    [y] = run(make_model([node(op, "x")], {"x": x}), [x])
    np.testing.assert_allclose(y, wanted, rtol=1e-6, err_msg=op)
