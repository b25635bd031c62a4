"""torch.compile's Inductor, run ahead of time so that its code can be cached."""

import os
import tempfile
from pathlib import Path

from bench import cpu
from bench.engine import Engine, Setting, Unsupported
from bench.engine_pytorch import bind, get_dtype
from bench.workload import Array, Call, Workload

TEMPLATES = "GEMM templates"


class Inductor(Engine):
    name = "torch.compile"
    packages = ("torch", "torchao")

    def list_settings(
        self, workload: Workload, precision: str, threads: int
    ) -> list[Setting]:
        # Max-autotune picks between these two by timings of its own, which a busy
        # machine would spoil and the cache would keep.
        return [Setting(precision, "library"), Setting(precision, TEMPLATES, threads)]

    def build(self, workload: Workload, setting: Setting, folder: Path) -> None:
        import torch
        from torch._inductor import aoti_compile_and_package, config

        if setting.precision == "bf16" and not cpu.HAS_BF16:
            raise Unsupported("needs AVX512-BF16")
        if setting.precision == "i8" and "avx512_vnni" not in cpu.FEATURES:
            raise Unsupported("needs AVX512-VNNI")

        dtype = get_dtype(setting.precision)
        module = workload.make_module(workload.attentions[-1]).to(dtype)
        if setting.precision == "i8":
            from torchao import quantization

            recipe = quantization.Int8DynamicActivationInt8WeightConfig()
            quantization.quantize_(module, recipe)

        options: dict[str, object] = {
            "freezing": True,
            "compile_threads": 1,
            # This spares a trial compilation for each instruction set that the CPU has.
            "cpp.vec_isa_ok": True,
        }
        if setting.form == TEMPLATES:
            torch.set_num_threads(setting.threads)
            options |= {"max_autotune": True, "max_autotune_gemm_backends": "CPP"}
        else:
            # With one thread, it would generate no parallel loops.
            torch.set_num_threads(2)
            options["cpp.dynamic_threads"] = True
        x = torch.from_numpy(workload.x).to(dtype)
        with (
            tempfile.TemporaryDirectory() as scratch,
            torch.no_grad(),
            config.patch(options),
        ):
            # Its own cache would otherwise keep several copies of the weights.
            os.environ["TORCHINDUCTOR_CACHE_DIR"] = scratch
            path = folder / f"{setting.precision}.pt2"
            program = torch.export.export(module, (x,))
            aoti_compile_and_package(program, package_path=str(path))

    def load(self, folder: Path, x: Array, threads: int) -> Call:
        import torch

        (path,) = folder.glob("*.pt2")
        # The public loader adds Python's handling of nested arguments to each call.
        model = torch._C._aoti.AOTIModelPackageLoader(str(path), "model", True, 1, -1)
        return bind(lambda x: model.run([x]), x, get_dtype(path.stem), threads)
