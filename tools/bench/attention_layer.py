"""One attention layer: its shapes, its seeded data and its result in float64."""

import zlib
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import numpy.typing as npt

from bench.workload import Array


@dataclass(frozen=True)
class AttentionLayer:
    batch: int
    tokens: int
    width: int
    heads: int
    # Also return the attention weights.
    weights: bool = False
    qkv_bias: bool = True
    # Add a constant to each head's scores, as Swin does.
    score_bias: bool = False
    # Take `is_key` as a second input.
    masked: bool = False

    @property
    def head_size(self) -> int:
        return self.width // self.heads

    @property
    def inner(self) -> int:
        return self.heads * self.head_size

    @property
    def scale(self) -> float:
        return float(np.float32(self.head_size**-0.5))

    @property
    def flops(self) -> int:
        rows = self.batch * self.tokens
        return rows * self.inner * (8 * self.width + 4 * self.tokens)

    @cached_property
    def x(self) -> Array:
        return _draw("x", 1, (self.batch, self.tokens, self.width))

    @property
    def is_key(self) -> npt.NDArray[np.bool_]:
        """The first sample keeps only its last key, and the last one keeps all."""
        hidden = np.linspace(self.tokens - 1, 0, self.batch).reshape(-1, 1, 1, 1)
        return np.arange(self.tokens) >= hidden

    @cached_property
    def constants(self) -> dict[str, Array]:
        """The biases, and the weights, which are [in, out]."""
        deviations_and_shapes: dict[str, tuple[float, tuple[int, ...]]] = {
            "w_qkv": (self.width**-0.5, (self.width, 3 * self.inner)),
            "b_qkv": (0.1 * self.qkv_bias, (3 * self.inner,)),
            "w_out": (self.inner**-0.5, (self.inner, self.width)),
            "b_out": (0.1, (self.width,)),
        }
        if self.score_bias:
            shape = (1, self.heads, self.tokens, self.tokens)
            deviations_and_shapes["b_scores"] = (1, shape)
        return {name: _draw(name, *how) for name, how in deviations_and_shapes.items()}

    def evaluate(self, x: Array) -> list[Array]:
        """Returns the outputs for the input `x`, in float64."""
        exact = {name: array.astype(float) for name, array in self.constants.items()}
        qkv = x.astype(float) @ exact["w_qkv"] + exact["b_qkv"]
        by_head = qkv.reshape(self.batch, self.tokens, 3, self.heads, -1)
        q, k, v = by_head.transpose(2, 0, 3, 1, 4)
        p = (q * self.scale) @ k.swapaxes(-1, -2)
        if self.score_bias:
            p += exact["b_scores"]
        if self.masked:
            p += np.where(self.is_key, 0, -np.inf)
        p -= p.max(-1, keepdims=True)
        np.exp(p, out=p)
        p /= p.sum(-1, keepdims=True)
        merged = (p @ v).swapaxes(1, 2).reshape(self.batch, self.tokens, -1)
        y = merged @ exact["w_out"] + exact["b_out"]
        return [y, p] if self.weights else [y]


def _draw(name: str, deviation: float, shape: tuple[int, ...]) -> Array:
    # Unlike Generator, RandomState draws the same numbers in every NumPy.
    random = np.random.RandomState(zlib.crc32(name.encode()))
    return random.normal(0, deviation, shape).astype(np.float32)
