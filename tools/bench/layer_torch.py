"""Writes an attention layer in PyTorch."""

from collections.abc import Callable

import torch
from attention_layer import AttentionLayer
from torch import Tensor
from torch.nn import functional
from torch.nn.attention.flex_attention import flex_attention

# From queries, keys, values, a bias and a scale to the output, then any weights.
Attend = Callable[[Tensor, Tensor, Tensor, Tensor | None, float], list[Tensor]]


def attend_unfused(
    q: Tensor, k: Tensor, v: Tensor, bias: Tensor | None, scale: float
) -> list[Tensor]:
    scores = (q * scale) @ k.mT
    weights = (scores if bias is None else scores + bias).softmax(-1)
    return [weights @ v, weights]


def attend_sdpa(
    q: Tensor, k: Tensor, v: Tensor, bias: Tensor | None, scale: float
) -> list[Tensor]:
    return [functional.scaled_dot_product_attention(q, k, v, bias, scale=scale)]


def attend_flex(
    q: Tensor, k: Tensor, v: Tensor, bias: Tensor | None, scale: float
) -> list[Tensor]:
    def add_bias(score: Tensor, _: Tensor, h: Tensor, i: Tensor, j: Tensor) -> Tensor:
        return score if bias is None else score + bias[0, h, i, j]

    return [flex_attention(q, k, v, add_bias, scale=scale)]


def to_torch(
    layer: AttentionLayer, attend: Attend, like: Tensor
) -> Callable[[Tensor], list[Tensor]]:
    """Returns a layer that has no mask, with the type and the device of `like`."""
    constants = {n: torch.from_numpy(a).to(like) for n, a in layer.constants.items()}
    w_qkv, w_out = (constants[name].T.contiguous() for name in ("w_qkv", "w_out"))
    b_qkv, b_out = constants["b_qkv"] if layer.qkv_bias else None, constants["b_out"]
    b, n, heads, scale = layer.batch, layer.tokens, layer.heads, layer.scale
    output_count = 1 + layer.weights
    bias = constants.get("b_scores")
    if bias is not None:
        # SDPA would copy a bias with misaligned rows in every call.
        bias = functional.pad(bias, (0, -n % 16))[..., :n]

    def forward(x: Tensor) -> list[Tensor]:
        qkv = functional.linear(x, w_qkv, b_qkv)
        q, k, v = qkv.view(b, n, 3, heads, -1).permute(2, 0, 3, 1, 4).unbind()
        o, *weights = attend(q, k, v, bias, scale)
        y = functional.linear(o.transpose(1, 2).reshape(b, n, -1), w_out, b_out)
        return [y, *weights][:output_count]

    return forward
