"""Reduces a model's attention weights to maps over its image."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

import vitattn

from .models import Floats, Subject

# Class, distillation and register tokens come before the patches. A model with more
# extra tokens than this, such as a detector, may keep them elsewhere.
MAX_PREFIX = 16


@dataclass(frozen=True)
class Maps:
    # Whose attention this is.
    viewer: str
    block: int
    # [heads, rows, columns]
    heads: Floats
    # [rows, columns]
    rollout: Floats


def compute_maps(subject: Subject, block: int) -> Maps:
    model = vitattn.compile(subject.module, subject.pixels, attention_maps="all")
    attentions = model(subject.pixels)[-len(model.report["attentions"]) :]
    return summarize(attentions, subject.grid, subject.has_class_token, block)


def summarize(
    attentions: Sequence[Floats],
    grid: tuple[int, int],
    has_class_token: bool,
    block: int,
) -> Maps:
    """Takes each attention's weights, as [1, heads, queries, keys]."""
    # A head that pools the tokens has fewer queries than keys, and is no block.
    blocks = [weights for weights in attentions if weights.shape[2] == weights.shape[3]]
    tokens = blocks[0].shape[3] if blocks else 0
    prefix = tokens - grid[0] * grid[1]
    is_global = all((len(b), b.shape[3]) == (1, tokens) for b in blocks)
    if not is_global or not 0 <= prefix <= MAX_PREFIX:
        raise ValueError(
            "the model's blocks do not all attend over one grid of patches; choose a "
            "plain ViT, without windows or stages"
        )
    if not -len(blocks) <= block < len(blocks):
        raise ValueError(f"expected --block from 0 to {len(blocks) - 1}")

    has_class_token &= prefix > 0
    queries = np.zeros(tokens, np.float32)
    if has_class_token:
        queries[0] = 1
    else:
        queries[prefix:] = 1 / (tokens - prefix)

    # Abnar and Zuidema's rollout: each block passes on half of a token unchanged.
    # From the last block back, the product is only ever a row.
    rollout = queries
    for weights in reversed(blocks):
        rollout = (rollout + (rollout @ weights[0]).mean(0)) / 2

    return Maps(
        "class token" if has_class_token else "mean patch",
        block % len(blocks),
        (queries @ blocks[block][0])[:, prefix:].reshape(-1, *grid),
        rollout[prefix:].reshape(grid),
    )
