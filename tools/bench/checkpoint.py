"""Reads a ViT or DINOv2 checkpoint of Transformers' under timm's names."""

import math
import re

import torch
from huggingface_hub import hf_hub_download, try_to_load_from_cache
from safetensors.torch import load_file
from torch import Tensor

_FILE = "model.safetensors"
# These apply in order.
_RENAMINGS = {
    r"^(vit\.)?(embeddings\.)?": "",
    r"^encoder\.layer": "blocks",
    r"^patch_embeddings\.projection": "patch_embed.proj",
    r"^position_embeddings": "pos_embed",
    r"attention\.attention": "attn",
    r"attention\.output\.dense": "attn.proj",
    r"intermediate\.dense": "mlp.fc1",
    r"output\.dense": "mlp.fc2",
    r"layer_scale(\d)\.lambda1": r"ls\1.gamma",
    r"layernorm_before": "norm1",
    r"layernorm_after": "norm2",
    r"^layernorm": "norm",
    r"^classifier": "head",
}


def _rename(name: str) -> str:
    for pattern, replacement in _RENAMINGS.items():
        name = re.sub(pattern, replacement, name)
    return name


def _resize_positions(positions: Tensor, grid: tuple[int, int]) -> Tensor:
    """Transformers does this in every call, and timm's way gives other values."""
    side = math.isqrt(positions.shape[1] - 1)
    patches = positions[:, 1:].unflatten(1, (side, side)).permute(0, 3, 1, 2)
    patches = torch.nn.functional.interpolate(patches, grid, mode="bicubic")
    return torch.cat([positions[:, :1], patches.flatten(2).mT], dim=1)


def load_for_timm(repository: str, grid: tuple[int, int]) -> dict[str, Tensor]:
    path = try_to_load_from_cache(repository, _FILE)
    stored = load_file(path or hf_hub_download(repository, _FILE))
    weights = {_rename(name): tensor for name, tensor in stored.items()}
    weights.pop("mask_token", None)
    for name in [name for name in weights if "query" in name]:
        parts = [name.replace("query", part) for part in ("query", "key", "value")]
        weights[name.replace("query", "qkv")] = torch.cat([*map(weights.pop, parts)])
    weights["pos_embed"] = _resize_positions(weights["pos_embed"], grid)
    return weights
