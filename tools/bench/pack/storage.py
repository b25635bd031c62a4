"""How NumPy holds each type of element."""

import numpy as np

from bench.pack.driver import Array

# NumPy has no bf16, so that is held as its bits.
STORAGE = {"bf16": np.uint16, "f32": np.float32, "f16": np.float16, "i1": np.bool_}


def to_storage(values: Array, element: str) -> Array:
    """Rounds finite `values` to the nearest `element`, with ties to even."""
    if element != "bf16":
        return values.astype(STORAGE[element])
    bits = values.astype(np.float32).view(np.uint32)
    return ((bits + 0x7FFF + (bits >> 16 & 1)) >> 16).astype(np.uint16)


def to_float(stored: Array) -> Array:
    if stored.dtype != STORAGE["bf16"]:
        return stored.astype(np.float32)
    return (stored.astype(np.uint32) << 16).view(np.float32)
