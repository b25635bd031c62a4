"""Loads a trained model, and prepares a photograph as its publisher says to."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import numpy.typing as npt

if TYPE_CHECKING:
    from PIL.Image import Image

Floats = npt.NDArray[np.float32]


@dataclass(frozen=True)
class Subject:
    module: Any
    # A tensor of [1, 3, height, width].
    pixels: Any
    patch_size: int | Sequence[int]
    # What the preprocessing subtracted from each channel, and then divided by.
    mean: Sequence[float] | float
    deviation: Sequence[float] | float

    @property
    def grid(self) -> tuple[int, int]:
        rows, columns = np.array(self.pixels.shape[2:]) // self.patch_size
        return int(rows), int(columns)

    @property
    def has_class_token(self) -> bool:
        names = ("cls_token", "class_embedding")
        return any(name.endswith(names) for name, _ in self.module.named_parameters())

    def get_image(self) -> Floats:
        """Returns the part of the photograph that the patches cover."""
        height, width = np.multiply(self.grid, self.patch_size)
        normalized = self.pixels[0, :, :height, :width].permute(1, 2, 0).numpy()
        image = normalized * np.array(self.deviation) + np.array(self.mean)
        return np.asarray(image.clip(0, 1), np.float32)


def load_subject(name: str, photograph: "Image") -> Subject:
    if (config := Path(name, "config.json")).is_file():
        if "pretrained_cfg" in json.loads(config.read_bytes()):
            return _load_timm(f"local-dir:{name}", photograph)
    elif name.startswith("timm/"):
        return _load_timm(f"hf-hub:{name}", photograph)
    elif "/" not in name or ":" in name:
        return _load_timm(name, photograph)
    return _load_transformers(name, photograph)


def _get_patch_size(owner: object, name: str) -> Any:
    if size := getattr(owner, "patch_size", None):
        return size
    raise ValueError(f"{name} has no patches; choose a Vision Transformer")


def _load_timm(name: str, photograph: "Image") -> Subject:
    import timm.data

    module = timm.create_model(name, pretrained=True)
    patch_size = _get_patch_size(getattr(module, "patch_embed", None), name)
    config = timm.data.resolve_model_data_config(module)
    pixels = timm.data.create_transform(**config)(photograph)[None]
    return Subject(module, pixels, patch_size, config["mean"], config["std"])


def _load_transformers(name: str, photograph: "Image") -> Subject:
    import transformers

    # It would list the weights of the task's head, which no picture needs.
    transformers.logging.set_verbosity_error()
    module = transformers.AutoModel.from_pretrained(
        name, dtype="float32", trust_remote_code=False
    )
    # CLIP and SigLIP also hold a text model.
    module = getattr(module, "vision_model", module)
    patch_size = _get_patch_size(module.config, name)
    processor = transformers.AutoImageProcessor.from_pretrained(name)
    pixels = processor(photograph, return_tensors="pt").pixel_values
    if not processor.do_normalize:
        return Subject(module, pixels, patch_size, 0, 1)
    mean, deviation = processor.image_mean, processor.image_std
    return Subject(module, pixels, patch_size, mean, deviation)
