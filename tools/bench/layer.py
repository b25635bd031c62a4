"""An attention layer as a workload for vitattn, PyTorch and ONNX Runtime."""

from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np
import onnx
import torch
from attention_layer import AttentionLayer
from layer_mlir import to_mlir
from layer_torch import attend_sdpa, attend_unfused, to_torch
from onnx.helper import make_node
from runners import Vitattn, onnx_runtime
from workload import Array, Call


@dataclass(frozen=True, kw_only=True)
class Layer(AttentionLayer):
    name: str
    tolerance: float = 1e-5
    # Not every contender has these, so a shapes file cannot ask for them.
    score_bias: bool = field(default=False, init=False)
    masked: bool = field(default=False, init=False)

    def count_flops(self, folder: Path) -> int:
        return self.flops

    def get_expected(self) -> list[Array]:
        return self.evaluate(self.x)

    def get_contenders(self, threads: int, folder: Path) -> dict[str, Call]:
        b, n, x = self.batch, self.tokens, self.x
        source = folder / "layer.mlir"
        source.write_text(to_mlir(self))
        shapes = [x.shape, (b, self.heads, n, n)][: 1 + self.weights]
        tensor = torch.from_numpy(x)
        contenders: dict[str, Call] = {
            "vitattn": Vitattn(source, threads, x, shapes),
            "PyTorch": partial(to_torch(self, attend_unfused, tensor), tensor),
            "ONNX Runtime": onnx_runtime(self.to_onnx(fused=False), threads, x),
        }
        # Neither fused attention can return the weights.
        if not self.weights:
            sdpa = to_torch(self, attend_sdpa, tensor)
            contenders["PyTorch SDPA"] = partial(sdpa, tensor)
            fused = self.to_onnx(fused=True)
            contenders["ONNX Runtime Attention"] = onnx_runtime(fused, threads, x)
        return contenders

    def to_onnx(self, fused: bool) -> bytes:
        b, n = self.batch, self.tokens
        constants = {
            **self.constants,
            "scale": np.array(self.scale, np.float32),
            "by_head": np.array([b, n, self.heads, self.head_size]),
            "by_token": np.array([b, n, self.inner]),
        }
        if fused:
            inputs = ["x", "w_qkv", "b_qkv"]
            nodes = [make_node("Attention", inputs, ["o2"], num_heads=self.heads)]
            nodes[0].domain = "com.microsoft"
        else:
            nodes = [make_node("MatMul", ["x", "w_qkv"], ["qkv"])]
            if self.qkv_bias:
                nodes.append(make_node("Add", ["qkv", "b_qkv"], ["biased"]))
            qkv, parts = nodes[-1].output, ["q0", "k0", "v0"]
            nodes.append(make_node("Split", qkv, parts, axis=-1, num_outputs=3))
            for part in "qkv":
                perm = [0, 2, 3, 1] if part == "k" else [0, 2, 1, 3]
                nodes += [
                    make_node("Reshape", [f"{part}0", "by_head"], [f"{part}1"]),
                    make_node("Transpose", [f"{part}1"], [part], perm=perm),
                ]
            nodes += [
                make_node("MatMul", ["q", "k"], ["s"]),
                make_node("Mul", ["s", "scale"], ["z"]),
                make_node("Softmax", ["z"], ["p"], axis=-1),
                make_node("MatMul", ["p", "v"], ["o"]),
                make_node("Transpose", ["o"], ["o1"], perm=[0, 2, 1, 3]),
                make_node("Reshape", ["o1", "by_token"], ["o2"]),
            ]
        nodes += [
            make_node("MatMul", ["o2", "w_out"], ["projected"]),
            make_node("Add", ["projected", "b_out"], ["y"]),
        ]

        def declare(name: str, shape: tuple[int, ...] | None) -> onnx.ValueInfoProto:
            return onnx.helper.make_tensor_value_info(
                name, onnx.TensorProto.FLOAT, shape
            )

        graph = onnx.helper.make_graph(
            nodes,
            "layer",
            [declare("x", self.x.shape)],
            [declare(name, None) for name in ["y", "p"][: 1 + self.weights]],
            [onnx.numpy_helper.from_array(a, name) for name, a in constants.items()],
        )
        opsets = [("", 18), ("com.microsoft", 1)]
        model = onnx.helper.make_model(
            graph,
            ir_version=10,
            opset_imports=[onnx.helper.make_opsetid(*opset) for opset in opsets],
        )
        return bytes(model.SerializeToString())
