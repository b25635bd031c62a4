"""The cached files that several engines derive from a workload."""

import warnings
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch

from bench import cache
from bench.fused_attention import fuse_attention
from bench.workload import Array, Workload


def get_file(
    workload: Workload, name: str, write: Callable[[Path], object], version: str = ""
) -> Path:
    def fill(folder: Path) -> None:
        write(folder / name)

    key = cache.digest(workload.key, get_export_key(), version)
    return cache.get_folder(workload.subject, name, key, fill) / name


def get_export_key() -> str:
    code = cache.digest_code("derived", "fused_attention")
    return cache.digest(code, cache.get_versions("torch", "onnx"))


def get_reference(workload: Workload) -> list[Array]:
    path = get_file(
        workload, "float64.npz", lambda path: np.savez(path, *workload.get_expected())
    )
    with np.load(path) as arrays:
        return list(arrays.values())


def get_flops(workload: Workload) -> int:
    path = get_file(
        workload, "flops.txt", lambda path: path.write_text(str(workload.count_flops()))
    )
    return int(path.read_text())


def export(
    module: torch.nn.Module, x: Array, path: Path, run_time_batch: bool = False
) -> None:
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            module,
            (torch.from_numpy(x),),
            path,
            input_names=["x"],
            dynamic_axes={"x": {0: "batch"}} if run_time_batch else None,
            dynamo=False,
        )


def get_onnx(workload: Workload, form: str = "plain") -> Path:
    """`form` is "plain", "run-time batch" or a fused op of ONNX Runtime's."""

    def write(path: Path) -> None:
        module = workload.make_module(workload.attentions[0])
        if form not in ("plain", "run-time batch"):
            module = fuse_attention(module, form)
        export(module, workload.x, path, form == "run-time batch")

    return get_file(workload, f"{form}.onnx", write)
