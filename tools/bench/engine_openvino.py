"""OpenVINO's CPU plugin, tuned for latency."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from bench import cpu
from bench.engine import Engine, Setting, Unsupported
from bench.workload import Array, Call, Workload

_GROUP_SIZE = "DYNAMIC_QUANTIZATION_GROUP_SIZE"


def _configure(mode: str, threads: int) -> dict[str, object]:
    """`mode` is "f32", "bf16", or "i8" to quantise activations as they arrive."""
    return {
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_NUM_THREADS": threads,
        # Otherwise two virtual CPUs on one core would get one thread.
        "ENABLE_HYPER_THREADING": True,
        # Unasked, it picks bf16 wherever the CPU has that.
        "INFERENCE_PRECISION_HINT": "bf16" if mode == "bf16" else "f32",
        _GROUP_SIZE: 32 if mode == "i8" else 0,
    }


def _compile(source: Any, mode: str, threads: int, folder: Path) -> Any:
    import openvino

    compiled = openvino.Core().compile_model(source, "CPU", _configure(mode, threads))
    (folder / f"{mode}.blob").write_bytes(compiled.export_model().getbuffer())
    return compiled


class _Request:
    def __init__(self, path: Path, x: Array, threads: int) -> None:
        import openvino

        # It points into these arrays without keeping them alive.
        self.x, self.blob = x, np.fromfile(path, np.uint8)
        blob = openvino.Tensor(self.blob, shared_memory=True)
        config = _configure(path.stem, threads)
        compiled = openvino.Core().import_model(blob, "CPU", config)
        self.request = compiled.create_infer_request()
        self.request.set_input_tensor(openvino.Tensor(x, shared_memory=True))

    def __call__(self) -> list[Array]:
        return list(self.request.infer(share_outputs=True).values())


class OpenVino(Engine):
    name = "OpenVINO"
    packages = ("openvino", "nncf")

    def list_settings(
        self, workload: Workload, precision: str, threads: int
    ) -> list[Setting]:
        return [Setting(precision, form, threads) for form in workload.attentions]

    def convert(self, workload: Workload, attention: str) -> Any:
        """Returns the model in f32."""
        import openvino
        import torch

        def make() -> Any:
            module, x = workload.make_module(attention), workload.x
            program = torch.export.export(module, (torch.from_numpy(x),))
            return openvino.convert_model(program, input=list(x.shape))

        return self.get_model(workload, attention, make)

    def get_model(self, workload: Workload, name: str, make: Callable[[], Any]) -> Any:
        """Makes a model once, for every mode and number of threads."""
        import openvino

        from bench.derived import get_file

        def write(path: Path) -> None:
            openvino.save_model(make(), path, compress_to_fp16=False)

        path = get_file(workload, f"{name}.xml", write, self.get_key(workload))
        return openvino.Core().read_model(path)

    def build(self, workload: Workload, setting: Setting, folder: Path) -> None:
        import openvino

        core, x = openvino.Core(), workload.x
        capabilities = core.get_property("CPU", "OPTIMIZATION_CAPABILITIES")
        if setting.precision == "bf16" and "BF16" not in capabilities:
            raise Unsupported("runs it in f32")
        model = self.convert(workload, setting.form)
        if setting.precision == "i8":
            import nncf

            model = nncf.compress_weights(model)
        compiled = _compile(model, setting.precision, setting.threads, folder)
        if setting.precision == "i8":
            # It does not say when it ignores the request to quantise activations.
            plain = core.compile_model(model, "CPU", _configure("f32", setting.threads))
            if np.array_equal(compiled(x)[0], plain(x)[0]):
                raise Unsupported("stores int8 weights, but multiplies in f32")

    def load(self, folder: Path, x: Array, threads: int) -> Call:
        (path,) = folder.glob("*.blob")
        return _Request(path, x, threads)


class CalibratedOpenVino(OpenVino):
    """NNCF fixes each activation's scale beforehand, from samples."""

    name = "OpenVINO calibrated"
    precisions = ("i8",)

    def list_settings(
        self, workload: Workload, precision: str, threads: int
    ) -> list[Setting]:
        # The hint is the type of whatever is left unquantised.
        return [
            Setting(precision, f"{attention} {hint}", threads)
            for attention in workload.attentions
            for hint in ["f32", *["bf16"] * cpu.HAS_BF16]
        ]

    def build(self, workload: Workload, setting: Setting, folder: Path) -> None:
        attention, hint = setting.form.split()

        def calibrate() -> Any:
            import nncf

            samples = workload.draw_samples()
            # Without VNNI, its 16-bit sums saturate unless the weights have 7 bits.
            fix = nncf.OverflowFix.DISABLE if cpu.HAS_VNNI else nncf.OverflowFix.ENABLE
            return nncf.quantize(
                self.convert(workload, attention),
                nncf.Dataset(samples),
                subset_size=len(samples),
                model_type=nncf.ModelType.TRANSFORMER,
                advanced_parameters=nncf.AdvancedQuantizationParameters(
                    overflow_fix=fix
                ),
            )

        name = f"{attention} calibrated with{'out' * (not cpu.HAS_VNNI)} VNNI"
        _compile(
            self.get_model(workload, name, calibrate), hint, setting.threads, folder
        )
