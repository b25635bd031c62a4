"""Writes the tutorial layer in PaddlePaddle, exported by paddle2onnx.

usage: export_paddle.py FOLDER    (paddlepaddle 3.3.1, paddle2onnx 2.1.0)
"""

import sys
from pathlib import Path

import numpy as np
import paddle


class Attention(paddle.nn.Layer):
    def __init__(self, width, heads):
        super().__init__()
        self.heads, self.head_size = heads, width // heads
        inner = heads * self.head_size
        self.qkv = paddle.nn.Linear(width, 3 * inner, bias_attr=False)
        self.dropout = paddle.nn.Dropout(0.1)
        self.projection = paddle.nn.Linear(inner, width)

    def split_heads(self, x):
        x = x.reshape([*x.shape[:-1], self.heads, self.head_size])
        return x.transpose([0, 2, 1, 3])

    def forward(self, x):
        batch, tokens, _ = x.shape
        q, k, v = map(self.split_heads, self.qkv(x).chunk(3, -1))
        scores = self.head_size**-0.5 * paddle.matmul(q, k, transpose_y=True)
        weights = paddle.nn.functional.softmax(scores)
        heads = paddle.matmul(self.dropout(weights), v).transpose([0, 2, 1, 3])
        return self.projection(heads.reshape([batch, tokens, -1])), weights


folder = Path(sys.argv[1])
folder.mkdir(parents=True, exist_ok=True)
paddle.seed(0)
layer = Attention(96, 8)
layer.projection.bias.set_value(paddle.randn([96]) * 0.2)
layer.eval()
x = paddle.randn([4, 16, 96])
np.save(folder / "input_0.npy", x.numpy())
for index, output in enumerate(layer(x)):
    np.save(folder / f"expected_{index}.npy", output.numpy())
spec = [paddle.static.InputSpec([None, 16, 96], "float32")]
paddle.onnx.export(layer, str(folder / "model"), input_spec=spec, opset_version=17)
