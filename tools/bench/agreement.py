"""Compares one of vitattn's precisions with f32, on a trained model."""

import shlex
import tempfile
from pathlib import Path

import numpy as np

from bench.engine_vitattn import Vitattn
from bench.formats import list_i16_fallbacks
from bench.records import Accuracy
from bench.trained_model import TrainedModel


def measure_accuracy(
    model: TrainedModel, engine: Vitattn, precision: str, crops: int, threads: int
) -> Accuracy:
    folder = model.prepare(crops)
    pixels, expected = np.load(folder / "pixels.npy"), np.load(folder / "expected.npy")
    x, actual = np.empty_like(pixels[:1]), np.empty(expected.shape)
    with tempfile.TemporaryDirectory() as built:
        shapes = [expected[:1].shape]
        engine.compile(folder / "model.onnx", precision, Path(built), shapes)
        call = engine.load(Path(built), x, threads)
        for index, crop in enumerate(pixels):
            x[0] = crop
            actual[index] = call()[0][0]

    expected = expected.astype(float)
    norms = np.linalg.norm(actual, axis=1) * np.linalg.norm(expected, axis=1)
    cosines = (actual * expected).sum(1) / norms
    agreeing = int((actual.argmax(1) == expected.argmax(1)).sum())
    return Accuracy(
        model.name,
        precision,
        shlex.join(engine.flags),
        list_i16_fallbacks(engine),
        crops,
        agreeing if model.is_classifier else None,
        float(cosines.min()),
        float(np.linalg.norm(actual - expected) / np.linalg.norm(expected)),
    )
