"""One attention layer, written for NumPy, vitattn, PyTorch and ONNX Runtime."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import onnx
import torch
from onnx.helper import make_node
from runners import Vitattn, onnx_runtime
from torch.nn import functional
from workload import Array, Call


@dataclass(frozen=True)
class Layer:
    name: str
    batch: int
    tokens: int
    width: int
    heads: int
    weights: bool = False
    qkv_bias: bool = True
    tolerance: float = 1e-5

    @property
    def head_size(self) -> int:
        return self.width // self.heads

    @property
    def inner(self) -> int:
        return self.heads * self.head_size

    @property
    def scale(self) -> float:
        return float(np.float32(self.head_size**-0.5))

    def count_flops(self, folder: Path) -> int:
        rows = self.batch * self.tokens
        return rows * self.inner * (8 * self.width + 4 * self.tokens)

    @cached_property
    def data(self) -> dict[str, Array]:
        """The input and the weights, which are [in, out]."""
        generator = np.random.default_rng(0)

        def normal(deviation: float, *shape: int) -> Array:
            return generator.normal(0, deviation, shape).astype(np.float32)

        return {
            "x": normal(1, self.batch, self.tokens, self.width),
            "w_qkv": normal(self.width**-0.5, self.width, 3 * self.inner),
            "b_qkv": normal(0.1 * self.qkv_bias, 3 * self.inner),
            "w_out": normal(self.inner**-0.5, self.inner, self.width),
            "b_out": normal(0.1, self.width),
        }

    def get_expected(self) -> list[Array]:
        x, w_qkv, b_qkv, w_out, b_out = (a.astype(float) for a in self.data.values())
        qkv = (x @ w_qkv + b_qkv).reshape(self.batch, self.tokens, 3, self.heads, -1)
        q, k, v = qkv.transpose(2, 0, 3, 1, 4)
        p = q @ k.swapaxes(-1, -2) * self.scale
        p -= p.max(-1, keepdims=True)
        np.exp(p, out=p)
        p /= p.sum(-1, keepdims=True)
        y = (p @ v).swapaxes(1, 2).reshape(self.batch, self.tokens, -1) @ w_out + b_out
        return [y, p] if self.weights else [y]

    def get_contenders(self, threads: int, folder: Path) -> dict[str, Call]:
        b, n, x = self.batch, self.tokens, self.data["x"]
        source = folder / "layer.mlir"
        source.write_text(self.to_mlir())
        shapes = [x.shape, (b, self.heads, n, n)][: 1 + self.weights]
        contenders: dict[str, Call] = {
            "vitattn": Vitattn(source, threads, x, shapes),
            "PyTorch": self.to_torch(fused=False),
            "ONNX Runtime": onnx_runtime(self.to_onnx(fused=False), threads, x),
        }
        # Neither fused attention can return the weights.
        if not self.weights:
            contenders["PyTorch SDPA"] = self.to_torch(fused=True)
            fused = self.to_onnx(fused=True)
            contenders["ONNX Runtime Attention"] = onnx_runtime(fused, threads, x)
        return contenders

    def to_mlir(self) -> str:
        b, n, h, d = self.batch, self.tokens, self.heads, self.head_size
        shapes = {name: array.shape for name, array in self.data.items()}

        def type_of(name: str) -> str:
            return f"tensor<{''.join(f'{size}x' for size in shapes[name])}f32>"

        def op(results: str, shape: tuple[int, ...], text: str, extra: str = "") -> str:
            kind, *operands = text.split()
            shapes.update(dict.fromkeys(results.split(), shape))
            return (
                f"%{', %'.join(results.split())} = vitattn.{kind} "
                f"%{', %'.join(operands)} {{{extra}}} : "
                f"({', '.join(map(type_of, operands))}) -> "
                f"({', '.join(map(type_of, results.split()))})"
            )

        swap = "perm = array<i64: 0, 2, 1, 3>"
        lines = [
            f'%{name} = arith.constant dense<"0x{array.tobytes().hex()}"> : '
            + type_of(name)
            for name, array in self.data.items()
            if name != "x"
        ]
        projection = "linear x w_qkv" + " b_qkv" * self.qkv_bias
        lines.append(op("qkv", (b, n, 3 * h * d), projection))
        lines.append(op("q0 k0 v0", (b, n, h * d), "split qkv", "axis = -1"))
        for part in "qkv":
            lines.append(op(f"{part}1", (b, n, h, d), f"reshape {part}0"))
            lines.append(op(part, (b, h, n, d), f"transpose {part}1", swap))
        lines += [
            op("s", (b, h, n, n), "matmul q k", "transpose_rhs"),
            op("z", (b, h, n, n), "scale s", f"factor = {self.scale:.9e} : f32"),
            op("p", (b, h, n, n), "softmax z", "axis = -1"),
            op("o", (b, h, n, d), "matmul p v"),
            op("o1", (b, n, h, d), "transpose o", swap),
            op("o2", (b, n, h * d), "reshape o1"),
            op("y", (b, n, self.width), "linear o2 w_out b_out"),
        ]
        returned = ["y", "p"][: 1 + self.weights]
        types = ", ".join(map(type_of, returned))
        header = f"func.func @layer(%x: {type_of('x')}) -> ({types}) {{"
        footer = f"return %{', %'.join(returned)} : {types}\n}}"
        return "\n".join([header, *lines, footer])

    def to_torch(self, fused: bool) -> Call:
        x, w_qkv, b_qkv, w_out, b_out = map(torch.from_numpy, self.data.values())
        w_qkv, w_out = w_qkv.T.contiguous(), w_out.T.contiguous()
        b, n, heads, scale = self.batch, self.tokens, self.heads, self.scale

        def call() -> list[torch.Tensor]:
            qkv = functional.linear(x, w_qkv, b_qkv if self.qkv_bias else None)
            q, k, v = qkv.view(b, n, 3, heads, -1).permute(2, 0, 3, 1, 4).unbind()
            weights = []
            if fused:
                o = functional.scaled_dot_product_attention(q, k, v, scale=scale)
            else:
                weights.append(((q * scale) @ k.mT).softmax(-1))
                o = weights[0] @ v
            y = functional.linear(o.transpose(1, 2).reshape(b, n, -1), w_out, b_out)
            return [y, *weights] if self.weights else [y]

        return call

    def to_onnx(self, fused: bool) -> bytes:
        b, n = self.batch, self.tokens
        constants = {
            **{name: array for name, array in self.data.items() if name != "x"},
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
            [declare("x", self.data["x"].shape)],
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
