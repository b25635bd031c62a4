"""IREE's LLVM CPU backend, with data tiling and microkernels."""

import subprocess
import sys
import tempfile
from pathlib import Path

from bench.engine import Engine, Setting, as_sequence
from bench.engine_onnx_runtime import quantize
from bench.workload import Array, Call, Workload

_MAX_COMPILE_SECONDS = 300
_STACK_BYTES = 1 << 20
_FLAGS = [
    "--iree-hal-target-device=local",
    "--iree-hal-local-target-device-backends=llvm-cpu",
    "--iree-llvmcpu-target-cpu=host",
    "--iree-opt-level=O3",
    "--iree-opt-data-tiling",
    "--iree-llvmcpu-enable-ukernels=all",
    # Its fused layer norms outgrow its own default limits.
    f"--iree-llvmcpu-stack-allocation-limit={_STACK_BYTES}",
    "--iree-llvmcpu-fail-on-large-vector=false",
]
_BF16_FLAGS = [
    "--iree-global-opt-demote-contraction-inputs-type=bf16",
    "--iree-global-opt-demote-contraction-inputs-operations=matmul",
]


def _run_tool(name: str, *arguments: str | Path) -> None:
    # Unlike a timeout, a limit on CPU time does not depend on the machine's load.
    limit = ["prlimit", f"--cpu={_MAX_COMPILE_SECONDS}"]
    command = [*limit, Path(sys.executable).with_name(name), *arguments]
    if subprocess.run(command, check=False).returncode != 0:
        raise RuntimeError(f"{name} fails")


def _fold_constants(source: Path, target: Path) -> None:
    """An export's arithmetic on shapes would make fixed sizes look dynamic to IREE."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    basic = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.graph_optimization_level = basic
    options.optimized_model_filepath = str(target)
    # The quantiser looks for MatMul.
    fusions = ["MatMulAddFusion"]
    onnxruntime.InferenceSession(source, options, disabled_optimizers=fusions)


class Iree(Engine):
    name = "IREE"
    packages = ("iree-base-compiler", "iree-base-runtime", "onnxruntime")

    def list_settings(
        self, workload: Workload, precision: str, threads: int
    ) -> list[Setting]:
        return [Setting(precision)]

    def build(self, workload: Workload, setting: Setting, folder: Path) -> None:
        from bench.derived import get_onnx

        with tempfile.TemporaryDirectory() as scratch:
            source = Path(scratch, "model.onnx")
            _fold_constants(get_onnx(workload), source)
            if setting.precision == "i8":
                # IREE has no quantiser of its own.
                quantize(source, source, reduce_range=False)
            imported = Path(scratch, "model.mlir")
            _run_tool("iree-import-onnx", source, "-o", imported)
            flags = _FLAGS + _BF16_FLAGS * (setting.precision == "bf16")
            _run_tool("iree-compile", imported, *flags, "-o", folder / "model.vmfb")

    def load(self, folder: Path, x: Array, threads: int) -> Call:
        from iree import runtime

        runtime.flags.parse_flags(
            f"--task_topology_group_count={threads}",
            f"--task_worker_stack_size={2 * _STACK_BYTES}",
        )
        # A cached driver would keep its earlier threads.
        name = "local-task" if threads > 1 else "local-sync"
        driver = runtime._binding.create_hal_driver(name)
        config = runtime.Config(device=driver.create_default_device())
        module = runtime.VmModule.mmap(config.vm_instance, str(folder / "model.vmfb"))
        function = runtime.load_vm_module(module, config).main_graph
        return lambda: as_sequence(function(x))
