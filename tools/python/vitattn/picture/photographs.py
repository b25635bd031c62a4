"""Reads a photograph as it is shown: upright, and in 8-bit RGB."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageOps


def read_photograph(path: Path) -> Image.Image:
    with Image.open(path) as stored:
        # Pillow opens 16-bit Netpbm files as 32-bit integers.
        has_words = stored.mode.startswith("I;16") or (
            stored.mode == "I" and stored.format == "PPM"
        )
        image = ImageOps.exif_transpose(stored)
    # `convert` would clip wider samples at 255.
    if has_words:
        image = Image.fromarray(np.rint(np.asarray(image) / 257).astype(np.uint8))
    elif image.mode in ("I", "F"):
        raise ValueError(
            f"{path} holds 32-bit numbers with no fixed white; save it as a PNG"
        )
    return image.convert("RGB")
