"""Compiles a Paddle layer, and calls it with Paddle's tensors."""

import copy

import numpy as np
import paddle
import vitattn
from common import expect_close


class Attention(paddle.nn.Layer):
    def __init__(self):
        super().__init__()
        self.attend = paddle.nn.MultiHeadAttention(96, 8, 0.5, need_weights=True)

    def forward(self, x):
        return self.attend(x)


paddle.seed(0)
layer, x = Attention(), paddle.randn([4, 16, 96])
exact = copy.deepcopy(layer).to(dtype="float64")
exact.eval()
for example, axes, inputs in [
    (x.numpy(), None, [x, x.numpy()]),
    (x, {0: "images"}, [x, x[:1], x.transpose([0, 2, 1]).contiguous().mT]),
]:
    model = vitattn.compile(layer, example, dynamic_axes=axes, require_fusion=True)
    assert model.report["sizes"] == list((axes or {}).values())
    assert all(part.training for part in layer.sublayers(include_self=True))
    for given in inputs:
        expected = exact(paddle.to_tensor(np.array(given), "float64"))
        expect_close(model(given), [y.numpy() for y in expected], axes)
