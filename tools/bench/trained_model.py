"""A trained model from Hugging Face as a workload, with photographs as its inputs."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Literal

import numpy as np
import timm
import torch

from bench import cache, derived
from bench.checkpoint import load_for_timm
from bench.model import Model
from bench.photographs import Image, draw_crops, make_flat_images
from bench.workload import Array

_JUDGED_SEED, _CALIBRATION_SEED = 0, 1
_DEFAULT_RESOLUTION = 224


@dataclass(frozen=True, kw_only=True)
class TrainedModel(Model):
    """The engines get timm's form of it, whose attention the peers can fuse."""

    repository: str
    output: Literal["logits", "pooler_output", "last_hidden_state"]
    layer_norm_epsilon: float
    # How many crops it is judged on, and how many others calibrate a peer.
    crops: int

    @property
    def is_classifier(self) -> bool:
        return self.output == "logits"

    @property
    def subject(self) -> str:
        return f"{self.repository} {self.resolution} {self.output}"

    @property
    def key(self) -> str:
        return cache.digest(
            super().key,
            (self.timm_name, self.layer_norm_epsilon, self.crops),
            cache.digest_code("checkpoint", "photographs", "trained_model"),
            cache.get_versions("transformers", "scikit-image", "scikit-learn"),
        )

    @cached_property
    def x(self) -> Array:
        return self.get_flats_and_crops(self.crops)[1][0][0].copy()

    def draw_samples(self) -> list[Array]:
        return list(self._preprocess(draw_crops(self.crops, _CALIBRATION_SEED)))

    def get_flats_and_crops(self, crops: int) -> list[tuple[list[Array], Array]]:
        """Returns each group's inputs, and Transformers' stacked results in f32."""
        flats = make_flat_images()

        def write(path: Path) -> None:
            inputs = self._preprocess(flats + draw_crops(crops, _JUDGED_SEED))
            np.savez(path, inputs, self._run_original(inputs))

        with np.load(derived.get_file(self, f"{crops} crops.npz", write)) as arrays:
            inputs, results = (np.split(a, [len(flats)]) for a in arrays.values())
        return list(zip(map(list, inputs), results, strict=True))

    def make_module(self, attention: str = "timm") -> torch.nn.Module:
        module = timm.create_model(
            self.timm_name,
            img_size=self.resolution,
            global_pool="" if self.output == "last_hidden_state" else "token",
            norm_layer=partial(torch.nn.LayerNorm, eps=self.layer_norm_epsilon),
            weight_init="skip",
        )
        weights = load_for_timm(self.repository, module.patch_embed.grid_size)
        module.load_state_dict(weights)
        return module.eval().requires_grad_(False)

    def _preprocess(self, images: Sequence[Image]) -> Any:
        """Returns a batch of one for each image."""
        import transformers

        processor = transformers.AutoImageProcessor.from_pretrained(self.repository)
        square = {"height": self.resolution, "width": self.resolution}
        is_default = self.resolution == _DEFAULT_RESOLUTION
        sizes = {} if is_default else {"size": square, "crop_size": square}
        pixels = processor(images, return_tensors="pt", **sizes).pixel_values
        return pixels.contiguous().numpy()[:, None]

    def _run_original(self, inputs: Sequence[Array]) -> Any:
        import transformers

        loader = (
            transformers.AutoModelForImageClassification
            if self.is_classifier
            else transformers.AutoModel
        )
        model = loader.from_pretrained(self.repository).eval().requires_grad_(False)
        return np.stack([model(torch.from_numpy(x))[self.output] for x in inputs])
