"""Embeds a folder of images with Ray Data, and writes the vectors as Parquet.

    pip install "ray[data]" pillow tqdm
    python embed_images.py dinov2.onnx photographs/ embeddings/

The model takes [batch, 3, height, width] with a run-time batch. Its first output is
the embedding, or else tokens, of which the first is taken. This starts a local Ray
unless RAY_ADDRESS names a cluster, whose machines must all see both folders.
"""

import argparse
import os
import site
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import vitattn
from PIL import ImageOps
from vitattn.picture.photographs import read_photograph

# ImageNet's statistics; use those that your model was trained with.
MEAN = np.array([0.485, 0.456, 0.406], np.float32)
DEVIATION = np.array([0.229, 0.224, 0.225], np.float32)
SUFFIXES = {".bmp", ".jpeg", ".jpg", ".png", ".tif", ".tiff", ".webp"}


class Embedder:
    """Ray makes one of these in each worker, and hands it batch after batch."""

    def __init__(self, shared_model: Any) -> None:
        import ray

        self.model: vitattn.Model = ray.get(shared_model)
        _, _, height, width = self.model.report["inputs"][0]["shape"]
        self.size = width, height

    def read(self, path: str) -> Any:
        image = read_photograph(Path(path))
        pixels = np.asarray(ImageOps.fit(image, self.size), np.float32) / 255
        return ((pixels - MEAN) / DEVIATION).transpose(2, 0, 1)

    def __call__(self, batch: dict[str, Any]) -> dict[str, Any]:
        output, *_ = self.model(np.stack([self.read(path) for path in batch["path"]]))
        embedding = output[:, 0] if output.ndim == 3 else output
        return {"path": batch["path"], "embedding": embedding}


def start_ray(home: Path) -> Any:
    """Returns the module, connected. A local Ray talks to no other machine."""
    is_local = os.environ.get("RAY_ADDRESS", "") in ("", "local")
    if is_local:
        # Even with usage statistics off, Ray asks the clouds' metadata services
        # where it runs, unless this file in its home folder says so.
        (home / "ray_bootstrap_config.yaml").write_text("provider: {type: local}")
        os.environ.update(
            PYTHONUSERBASE=site.getuserbase(),  # The workers still need these packages.
            HOME=str(home),
            RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0",  # Listen on loopback only.
            RAY_USAGE_STATS_ENABLED="0",
        )
    import ray  # It reads those variables as it loads.

    if is_local:
        # Describing a TPU would also ask a metadata service.
        ray.init("local", include_dashboard=False, resources={"TPU": 0})
    else:
        ray.init()
    return ray


def main(home: Path) -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    for name in ("model", "images", "output"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--cpu", default="native", help="as in x86-64-v3,x86-64-v4")
    parser.add_argument("--batch-size", type=int, default=16)
    options = parser.parse_args()
    files = options.images.resolve().rglob("*")
    paths = sorted(str(path) for path in files if path.suffix.lower() in SUFFIXES)
    if not paths:
        raise SystemExit(f"error: there are no images in {options.images}")
    if options.output.exists():
        raise SystemExit(f"error: {options.output} exists; name a new folder")

    # Compile once. Each worker takes one core, and unpickles its own copy.
    model = vitattn.compile(options.model, cpu=options.cpu, threads=1)
    ray = start_ray(home)
    batches = -(-len(paths) // options.batch_size)
    workers = max(1, min(batches, int(ray.cluster_resources()["CPU"])))
    rows = [{"path": path} for path in paths]
    embeddings = ray.data.from_items(rows, override_num_blocks=batches).map_batches(
        Embedder,
        fn_constructor_args=(ray.put(model),),
        batch_size=options.batch_size,
        compute=ray.data.ActorPoolStrategy(size=workers),
        num_cpus=1,
    )
    # The workers hold every core, so the writer must not wait for one.
    embeddings.write_parquet(
        str(options.output.resolve()), concurrency=1, ray_remote_args={"num_cpus": 0}
    )
    print(f"Wrote {len(paths)} embeddings to {options.output}, with {workers} workers.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
