"""Makes a module export its attention as one of ONNX Runtime's fused ops."""

from typing import Any

import timm.layers
import torch
from torch import Tensor

from bench.engine import Unsupported
from bench.layer_torch import TorchLayer


class _FusedOp(torch.autograd.Function):
    """Exists to be exported, so of its result only the shape is right."""

    @staticmethod
    def forward(_: Any, op: str, heads: int, width: int, *operands: Tensor) -> Tensor:
        return operands[0].new_zeros(*operands[0].shape[:2], width)

    @staticmethod
    def symbolic(graph: Any, op: str, heads: int, width: int, *operands: Any) -> Any:
        result = graph.op(f"com.microsoft::{op}", *operands, num_heads_i=heads)
        like = operands[0].type()
        return result.setType(like.with_sizes([*like.varyingSizes()[:2], width]))


class _FusedAttention(torch.nn.Module):
    def __init__(self, attention: Any, op: str) -> None:
        super().__init__()
        self.op, self.heads, self.proj = op, attention.num_heads, attention.proj
        weight, bias = attention.qkv.weight, attention.qkv.bias
        self.width = len(weight) // 3
        self.weight = weight.T.contiguous()
        self.bias = torch.zeros(len(weight)) if bias is None else bias.data
        self.parts = [part.contiguous() for part in self.weight.chunk(3, dim=1)]

    def forward(self, x: Tensor, **_: object) -> Any:
        if self.op == "Attention":
            operands = [x, self.weight, self.bias]
        else:
            # Three products spare it the copy that splitting one would make.
            operands = [*(x @ part for part in self.parts), self.bias]
        return self.proj(_FusedOp.apply(self.op, self.heads, self.width, *operands))


def fuse_attention(module: torch.nn.Module, op: str) -> torch.nn.Module:
    if isinstance(module, TorchLayer):
        return _FusedAttention(module, op).eval()
    names = [n for n, m in module.named_modules() if type(m) is timm.layers.Attention]
    if not names:
        raise Unsupported("its fused attention does not fit this model")
    for name in names:
        module.set_submodule(name, _FusedAttention(module.get_submodule(name), op))
    return module.eval()
