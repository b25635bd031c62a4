"""vitattn-picture's maps against the frameworks' own weights, and its command."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import skimage.data
import timm
import torch
import transformers
from common import expect_close
from PIL import Image
from vitattn.picture.maps import compute_maps
from vitattn.picture.models import load_subject
from vitattn.picture.photographs import read_photograph

photograph = Image.fromarray(skimage.data.astronaut())
small = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2}
torch.manual_seed(0)


def check(name, prefix, rows, get_weights):
    subject = load_subject(name, photograph)
    maps = compute_maps(subject, block=-1)
    weights = get_weights(subject.module.double().eval(), subject.pixels.double())
    expected = weights[0, :, rows, prefix:].mean(1).detach().numpy()
    expect_close([maps.heads], [expected.reshape(-1, *subject.grid)], name, 1e-4)
    return subject


def ask_transformers(module, pixels):
    module.set_attn_implementation("eager")
    return module(pixels, output_attentions=True).attentions[-1]


def ask_timm(module, pixels):
    attention, seen = module.blocks[-1].attn, []
    attention.fused_attn = False
    attention.attn_drop.register_forward_hook(lambda *call: seen.append(call[-1]))
    module(pixels)
    return seen[0]


check("facebook/dinov2-small", 1, [0], ask_transformers)
check("vit_tiny_patch16_224", 1, [0], ask_timm)

# A distillation token, and an image that is not square.
size = {"height": 32, "width": 64}
config = transformers.DeiTConfig(**small, image_size=(32, 64), initializer_range=0.2)
transformers.DeiTModel(config).save_pretrained("deit")
transformers.ViTImageProcessor(size=size).save_pretrained("deit")
subject = check("deit", 2, [0], ask_transformers)
seen = np.asarray(photograph.resize((64, 32), Image.Resampling.BILINEAR)) / 255
assert subject.grid == (2, 4) and np.abs(subject.get_image() - seen).max() < 0.01

# Registers, no class token, and a head that pools by attention.
shape = {"depth": 2, "embed_dim": 32, "num_heads": 2}
shape |= {"class_token": False, "reg_tokens": 4, "global_pool": "map"}
pooled = timm.create_model("vit_tiny_patch16_224", **shape)
timm.models._hub.save_for_hf(pooled, "pooled", model_args=shape)
check("pooled", 4, slice(4, None), ask_timm)


def draw(*arguments):
    command = [sys.executable, "-c", "from vitattn.picture import main; main()"]
    return subprocess.run([*command, *arguments], capture_output=True, check=False)


# Samples of 16 bits give the same picture as those of 8.
grey = photograph.convert("L")
for name in ("deep.png", "deep.tif", "deep.pgm"):
    Image.fromarray(np.asarray(grey, np.uint16) * 257).save(name)
    assert np.array_equal(read_photograph(Path(name)), grey.convert("RGB")), name

grey.save("grey.jpg")
assert draw("deit", "grey.jpg", "-o", "out.png").returncode == 0
assert Image.open("out.png").width == 900
picture = Path("out.png").read_bytes()
for arguments, message in [
    (["deit"], b"required: photograph"),
    (["deit", "missing.jpg"], b"No such file"),
    (["deit", "deit/config.json"], b"cannot identify image"),
    (["deit", "out.png"], b"would replace the photograph"),
    (["no_such_model", "grey.jpg"], b"Unknown model"),
    (["deit", "grey.jpg", "--block=2"], b"expected --block from 0 to 1"),
]:
    result = draw(*arguments, "-o", "out.png")
    assert result.returncode == 1, result
    assert b"error: " in result.stderr and message in result.stderr, result
    assert Path("out.png").read_bytes() == picture
