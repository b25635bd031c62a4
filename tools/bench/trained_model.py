"""A trained model from Hugging Face, with PyTorch's f32 results on photographs."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers

from bench import cache, derived
from bench.photographs import draw_crops


class _OneOutput(torch.nn.Module):
    def __init__(self, model: torch.nn.Module, output: str) -> None:
        super().__init__()
        self.model, self.output = model, output

    def forward(self, x: torch.Tensor) -> Any:
        return self.model(x)[self.output]


@dataclass(frozen=True)
class TrainedModel:
    name: str
    is_classifier: bool

    def prepare(self, crops: int) -> Path:
        """Returns a folder with model.onnx, pixels.npy and expected.npy."""
        config = transformers.utils.cached_file(self.name, "config.json")
        # The hub's cache names each snapshot's folder after its commit.
        revision = Path(str(config)).parent.name
        key = cache.digest(
            revision,
            cache.digest_code("trained_model", "photographs"),
            cache.get_versions("transformers", "scikit-image", "scikit-learn"),
            derived.get_export_key(),
        )
        return cache.get_folder(
            self.name, f"{crops} crops", key, lambda folder: self._fill(folder, crops)
        )

    def _fill(self, folder: Path, crops: int) -> None:
        print(f"running {self.name} in PyTorch", flush=True)
        loader, output = (
            (transformers.AutoModelForImageClassification, "logits")
            if self.is_classifier
            else (transformers.AutoModel, "pooler_output")
        )
        model = _OneOutput(loader.from_pretrained(self.name), output)
        model.eval().requires_grad_(False)
        processor = transformers.AutoImageProcessor.from_pretrained(self.name)
        pixels = processor(draw_crops(crops), return_tensors="pt").pixel_values
        pixels = pixels.contiguous()
        np.save(folder / "pixels.npy", pixels.numpy())
        expected = torch.cat([model(batch) for batch in pixels.split(8)])
        np.save(folder / "expected.npy", expected.numpy())
        derived.export(model, pixels[:1].numpy(), folder / "model.onnx")


TRAINED_MODELS = [
    TrainedModel("google/vit-base-patch16-224", is_classifier=True),
    TrainedModel("facebook/dinov2-small", is_classifier=False),
]
