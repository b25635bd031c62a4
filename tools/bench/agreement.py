"""Compares a contender's results on a trained model with the original's in f32."""

from collections.abc import Callable, Sequence

import numpy as np

from bench.records import Accuracy
from bench.workload import Array, Call, get_relative_error, to_arrays

# Some inputs, and the results that they should give, stacked.
Group = tuple[Sequence[Array], Array]


def compare(
    load: Callable[[Array], Call], flats: Group, crops: Group, is_classifier: bool
) -> Accuracy:
    x = crops[0][0].copy()
    call = load(x)

    def run(image: Array) -> Array:
        np.copyto(x, image)
        return to_arrays(call())[0].astype(float)

    flat_errors = [
        get_relative_error(run(image), result)
        for image, result in zip(*flats, strict=True)
    ]
    actual, expected = np.stack([*map(run, crops[0])]), crops[1].astype(float)
    # The last axis holds one token, or one crop's logits.
    norms = np.linalg.norm(actual, axis=-1) * np.linalg.norm(expected, axis=-1)
    agreeing = int((actual.argmax(-1) == expected.argmax(-1)).sum())
    return Accuracy(
        crops=len(expected),
        agreeing=agreeing if is_classifier else None,
        error=get_relative_error(actual, expected),
        worst_cosine=float(((actual * expected).sum(-1) / norms).min()),
        flat_error=float(np.max(flat_errors)),
    )
