"""Writes an attention layer in PyTorch."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.attention.flex_attention import flex_attention

from bench.attention_layer import AttentionLayer

# From queries, keys, values, a bias and a scale to the output, then any weights.
Attend = Callable[[Tensor, Tensor, Tensor, Tensor | None, float], list[Tensor]]


def attend_unfused(
    q: Tensor, k: Tensor, v: Tensor, bias: Tensor | None, scale: float
) -> list[Tensor]:
    scores = (q * scale) @ k.transpose(-2, -1)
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


def _make_linear(weight: Tensor, bias: Tensor | None) -> torch.nn.Linear:
    """`weight` is [in, out]."""
    linear = torch.nn.Linear(len(weight), weight.shape[1], bias=False, device="meta")
    linear.weight = torch.nn.Parameter(weight.T.contiguous())
    if bias is not None:
        linear.bias = torch.nn.Parameter(bias)
    return linear


class TorchLayer(torch.nn.Module):
    """Its parts are modules, which quantisers look for, and have timm's names."""

    def __init__(self, layer: AttentionLayer, attend: Attend, like: Tensor) -> None:
        super().__init__()
        constants = {
            n: torch.from_numpy(a).to(like) for n, a in layer.constants.items()
        }
        b_qkv = constants["b_qkv"] if layer.qkv_bias else None
        self.qkv = _make_linear(constants["w_qkv"], b_qkv)
        self.proj = _make_linear(constants["w_out"], constants["b_out"])
        self.attend, self.num_heads, self.scale = attend, layer.heads, layer.scale
        self.batch, self.tokens = layer.batch, layer.tokens
        self.output_count = 1 + layer.weights
        self.score_bias = constants.get("b_scores")
        if self.score_bias is not None:
            # SDPA would copy a bias with misaligned rows in every call.
            padded = functional.pad(self.score_bias, (0, -self.tokens % 16))
            self.score_bias = padded[..., : self.tokens]
        self.eval().requires_grad_(False)

    def forward(self, x: Tensor) -> list[Tensor]:
        b, n = self.batch, self.tokens
        qkv = self.qkv(x).view(b, n, 3, self.num_heads, -1)
        q, k, v = qkv.permute(2, 0, 3, 1, 4).unbind()
        o, *weights = self.attend(q, k, v, self.score_bias, self.scale)
        y = self.proj(o.transpose(1, 2).reshape(b, n, -1))
        return [y, *weights][: self.output_count]


def to_torch(
    layer: AttentionLayer, attend: Attend, like: Tensor
) -> Callable[[Tensor], list[Tensor]]:
    """Returns a layer that has no mask, with the type and the device of `like`."""
    return TorchLayer(layer, attend, like).forward
