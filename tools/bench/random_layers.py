"""Draws layers that no schedule can have been tuned for."""

import math
import random

from bench.layer import Layer

HEAD_SIZES = (12, 16, 20, 24, 32, 40, 48, 64, 72, 80, 88, 96, 104, 128)
MAX_WIDTH, MAX_FLOPS = 1536, 1e10


def draw_layers(count: int, seed: int) -> list[Layer]:
    generator = random.Random(seed)

    def draw_size(low: int, high: int) -> int:
        """Each doubling is as likely as the next."""
        return int(math.exp(generator.uniform(math.log(low), math.log(high + 1))))

    layers: dict[str, Layer] = {}
    while len(layers) < count:
        batch, tokens, heads = draw_size(1, 32), draw_size(16, 2048), draw_size(2, 16)
        width = heads * generator.choice(HEAD_SIZES)
        weights = generator.random() < 0.25
        name = f"B={batch} N={tokens} E={width} H={heads}" + ", with weights" * weights
        layer = Layer(batch, tokens, width, heads, weights, name=name)
        if width <= MAX_WIDTH and layer.flops <= MAX_FLOPS:
            layers[name] = layer
    return list(layers.values())
