"""The ways in which PyTorch can run a layer."""

from dataclasses import dataclass
from typing import Literal

from bench.attention_layer import AttentionLayer


@dataclass(frozen=True)
class Variant:
    attention: Literal["unfused", "sdpa", "flex"]
    is_compiled: bool = False
    # A member of SDPBackend. Without one, PyTorch chooses.
    backend: str | None = None


VARIANTS = {
    "eager": Variant("unfused"),
    "SDPA cuDNN": Variant("sdpa", backend="CUDNN_ATTENTION"),
    "SDPA flash": Variant("sdpa", backend="FLASH_ATTENTION"),
    "SDPA efficient": Variant("sdpa", backend="EFFICIENT_ATTENTION"),
    "SDPA math": Variant("sdpa", backend="MATH"),
    "compiled": Variant("unfused", is_compiled=True),
    "compiled SDPA": Variant("sdpa", is_compiled=True),
    "compiled FlexAttention": Variant("flex", is_compiled=True),
}


def list_variants(layer: AttentionLayer) -> list[str]:
    """No fused attention returns its weights."""
    return [
        name
        for name, variant in VARIANTS.items()
        if variant.attention == "unfused" or not layer.weights
    ]
