"""OpenVINO's CPU plugin, tuned for latency."""

from pathlib import Path

import numpy as np

from bench.engine import Engine, Setting, Unsupported
from bench.workload import Array, Call, Workload

_GROUP_SIZE = "DYNAMIC_QUANTIZATION_GROUP_SIZE"


def _configure(precision: str, threads: int) -> dict[str, object]:
    return {
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_NUM_THREADS": threads,
        # Otherwise two virtual CPUs on one core would get one thread.
        "ENABLE_HYPER_THREADING": True,
        # Unasked, it picks bf16 wherever the CPU has that.
        "INFERENCE_PRECISION_HINT": "bf16" if precision == "bf16" else "f32",
        _GROUP_SIZE: 32 if precision == "i8" else 0,
    }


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

    def build(self, workload: Workload, setting: Setting, folder: Path) -> None:
        import openvino
        import torch

        core, x = openvino.Core(), workload.x
        capabilities = core.get_property("CPU", "OPTIMIZATION_CAPABILITIES")
        if setting.precision == "bf16" and "BF16" not in capabilities:
            raise Unsupported("runs it in f32")
        module = workload.make_module(setting.form)
        program = torch.export.export(module, (torch.from_numpy(x),))
        model = openvino.convert_model(program, input=list(x.shape))
        if setting.precision == "i8":
            import nncf

            model = nncf.compress_weights(model)
        config = _configure(setting.precision, setting.threads)
        compiled = core.compile_model(model, "CPU", config)
        if setting.precision == "i8":
            # It does not say when it ignores the request to quantise activations.
            plain = core.compile_model(model, "CPU", config | {_GROUP_SIZE: 0})
            if np.array_equal(compiled(x)[0], plain(x)[0]):
                raise Unsupported("stores int8 weights, but multiplies in f32")
        path = folder / f"{setting.precision}.blob"
        path.write_bytes(compiled.export_model().getbuffer())

    def load(self, folder: Path, x: Array, threads: int) -> Call:
        (path,) = folder.glob("*.blob")
        return _Request(path, x, threads)
