"""Compiles two trained models, and compares them with PyTorch on photographs.

Run it with `tools/dev pretrained`, or with vitattn's tools on PATH and the
packages of tools/bench/requirements.txt.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import skimage.data
import torch
import transformers

TOLERANCE = 1e-4
PHOTOGRAPHS = ["astronaut", "chelsea", "coffee", "rocket"]


def compare(name: str, model: transformers.PreTrainedModel, folder: Path) -> bool:
    processor = transformers.AutoImageProcessor.from_pretrained(name)
    images = [getattr(skimage.data, photograph)() for photograph in PHOTOGRAPHS]
    pixels = processor(images, return_tensors="pt").pixel_values
    np.save(folder / "pixels.npy", pixels.numpy())

    # Export as usual, with a batch of any size.
    torch.onnx.export(
        model,
        (pixels,),
        folder / "model.onnx",
        dynamic_shapes=({0: "batch"},),
        verbose=False,
    )

    # The export uses SDPA and has no attention maps; the compiler adds one.
    flags = ["--attention-maps=last", "--attention-map-form=class", "--require-fusion"]
    files = ["model.onnx", "--input=pixels.npy", "--output-dir=."]
    subprocess.run(["vitattn-run", *files, *flags], cwd=folder, check=True)

    model.set_attn_implementation("eager")
    *expected, attentions = model(pixels, output_attentions=True).to_tuple()
    expected.append(attentions[-1][:, :, 0])
    matches = True
    for index, tensor in enumerate(expected):
        actual, wanted = np.load(folder / f"output_{index}.npy"), tensor.numpy()
        error = np.linalg.norm(actual - wanted) / np.linalg.norm(wanted)
        print(f"{name}, output {index}: {error:.1e} from PyTorch")
        matches &= bool(error <= TOLERANCE)
    return matches


def main() -> int:
    classifier, embedder = "google/vit-base-patch16-224", "facebook/dinov2-small"
    models = {
        classifier: transformers.AutoModelForImageClassification,
        embedder: transformers.AutoModel,
    }
    matches = True
    for name, loader in models.items():
        model = loader.from_pretrained(name).eval().requires_grad_(False)
        with tempfile.TemporaryDirectory() as folder:
            matches &= compare(name, model, Path(folder))
            if name == classifier:
                best = np.load(Path(folder, "output_0.npy")).argmax(-1)
                for photograph, label in zip(PHOTOGRAPHS, best, strict=True):
                    print(f"{photograph}: {model.config.id2label[label]}")
    return 0 if matches else 1


if __name__ == "__main__":
    sys.exit(main())
