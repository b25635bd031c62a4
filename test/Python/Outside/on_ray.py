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

# A rehearsal, with no Ray started, shows what Ray would do with the example's
# settings. The real run comes only if it would stay on this machine.
REHEARSAL = """
import os, runpy, sys
from pathlib import Path

def refuse(event, _):
    assert event not in ("socket.connect", "socket.getaddrinfo"), event

sys.addaudithook(refuse)
sys.modules["ray"] = stub = type(sys)("ray")
stub.init = lambda *given, **options: vars(stub).update(call=(given, options))
runpy.run_path(sys.argv[1])["start_ray"](Path.cwd())
assert stub.call[0] == ("local",) and stub.call[1]["resources"] == {"TPU": 0}
del sys.modules["ray"]

from ray._common.usage import usage_lib
from ray._private import services

usage_lib.get_cloud_from_metadata_requests = lambda: "asked"
path = os.path.expanduser("~/ray_bootstrap_config.yaml")
assert usage_lib.get_cluster_config_to_report(path).cloud_provider == "local"
assert not usage_lib.usage_stats_enabled()
assert not services.ray_constants.ENABLE_RAY_CLUSTER
"""
os.environ.pop("RAY_ADDRESS", None)
subprocess.run([sys.executable, "-c", REHEARSAL, EXAMPLE], check=True)
command = [sys.executable, EXAMPLE, MODEL, "images", "out", "--batch-size=8"]
subprocess.run(command, check=True)

pixels = (images / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
tokens, _ = run(MODEL, [pixels.transpose(0, 3, 1, 2)], "--check")
rows = parquet.read_table("out").to_pylist()
embeddings = {row["path"]: row["embedding"] for row in rows}
assert len(rows) == len(images)
actual = np.array([embeddings[str(path.resolve())] for path in paths])
expect_close([actual], [tokens[:, 0]], f"Ray {ray.__version__}")
