"""Runs docs/examples/embed_images.py on a local Ray."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import ray.data  # Registers the type of the embeddings' column.
from common import MODELS, expect_close, generator, run
from PIL import Image
from pyarrow import parquet

EXAMPLE = Path(__file__).parents[3] / "docs/examples/embed_images.py"
MODEL = MODELS / "hf_vit/model.onnx"

side = np.load(MODELS / "hf_vit/input_0.npy").shape[-1]
images = generator.integers(0, 256, (37, side, side, 3), np.uint8)
Path("images/more").mkdir(parents=True)
Path("images/notes.txt").touch()
paths = [Path("images", "more" * (i % 2), f"é {i}.PNG") for i in range(len(images))]
for image, path in zip(images, paths, strict=True):
    Image.fromarray(image).save(path)

# Without this file Ray asks the clouds' metadata services where it is running.
Path("ray_bootstrap_config.yaml").write_text("provider: {type: local}")
local = {
    "HOME": os.getcwd(),
    "RAY_ADDRESS": "local",
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # Listen on the loopback address only.
    "RAY_USAGE_STATS_ENABLED": "0",
}
command = [sys.executable, EXAMPLE, MODEL, "images", "out", "--batch-size=8"]
subprocess.run(command, env=os.environ | local, check=True)

pixels = (images / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
tokens, _ = run(MODEL, [pixels.transpose(0, 3, 1, 2)], "--check")
rows = parquet.read_table("out").to_pylist()
embeddings = {row["path"]: row["embedding"] for row in rows}
assert len(rows) == len(images)
actual = np.array([embeddings[str(path.resolve())] for path in paths])
expect_close([actual], [tokens[:, 0]], f"Ray {ray.__version__}")
