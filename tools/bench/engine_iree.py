"""IREE's LLVM CPU backend, with data tiling and microkernels."""

import subprocess
import sys
import tempfile
from pathlib import Path

from engine import Engine, Setting, as_sequence
from engine_onnx_runtime import quantize
from workload import Array, Call, Workload

_FLAGS = [
    "--iree-hal-target-device=local",
    "--iree-hal-local-target-device-backends=llvm-cpu",
    "--iree-llvmcpu-target-cpu=host",
    "--iree-opt-level=O3",
    "--iree-opt-data-tiling",
    "--iree-llvmcpu-enable-ukernels=all",
]
_BF16_FLAGS = [
    "--iree-global-opt-demote-contraction-inputs-type=bf16",
    "--iree-global-opt-demote-contraction-inputs-operations=matmul",
]


def _run_tool(name: str, *arguments: str | Path) -> None:
    command = [Path(sys.executable).with_name(name), *arguments]
    if subprocess.run(command, check=False).returncode != 0:
        raise RuntimeError(f"{name} fails")


class Iree(Engine):
    name = "IREE"
    packages = ("iree-base-compiler", "iree-base-runtime", "onnxruntime")

    def list_settings(
        self, workload: Workload, precision: str, threads: int
    ) -> list[Setting]:
        return [Setting(precision)]

    def build(self, workload: Workload, setting: Setting, folder: Path) -> None:
        from derived import get_onnx

        source = get_onnx(workload)
        with tempfile.TemporaryDirectory() as scratch:
            if setting.precision == "i8":
                # IREE has no quantiser of its own.
                quantize(source, source := Path(scratch, "i8.onnx"), reduce_range=False)
            imported = Path(scratch, "model.mlir")
            _run_tool("iree-import-onnx", source, "-o", imported)
            flags = _FLAGS + _BF16_FLAGS * (setting.precision == "bf16")
            _run_tool("iree-compile", imported, *flags, "-o", folder / "model.vmfb")

    def load(self, folder: Path, x: Array, threads: int) -> Call:
        from iree import runtime

        runtime.flags.parse_flags(f"--task_topology_group_count={threads}")
        # A cached driver would keep its earlier threads.
        name = "local-task" if threads > 1 else "local-sync"
        driver = runtime._binding.create_hal_driver(name)
        config = runtime.Config(device=driver.create_default_device())
        module = runtime.VmModule.mmap(config.vm_instance, str(folder / "model.vmfb"))
        function = runtime.load_vm_module(module, config).main_graph
        on_device = runtime.asdevicearray(config.device, x)
        return lambda: as_sequence(function(on_device))
