"""ONNX Runtime's CPU provider."""

from pathlib import Path

from bench import cpu
from bench.engine import Engine, Setting, Unsupported
from bench.workload import Array, Call, Workload


def quantize(source: Path, target: Path, reduce_range: bool) -> None:
    """Makes the linears int8, with activations scaled as they arrive."""
    from onnx import TensorProto
    from onnxruntime.quantization import quantize_dynamic

    quantize_dynamic(
        source,
        target,
        op_types_to_quantize=["MatMul", "Attention"],
        per_channel=True,
        reduce_range=reduce_range,
        extra_options={"DefaultTensorType": TensorProto.FLOAT},
    )


class OnnxRuntime(Engine):
    name = "ONNX Runtime"
    packages = ("onnxruntime",)

    def list_settings(
        self, workload: Workload, precision: str, threads: int
    ) -> list[Setting]:
        can_fuse = workload.attentions[-1] != "plain"
        forms = ["plain", *["Attention", "MultiHeadAttention"] * can_fuse]
        return [Setting(precision, form) for form in forms]

    def build(self, workload: Workload, setting: Setting, folder: Path) -> None:
        from bench.derived import get_onnx

        if setting.precision == "bf16":
            raise Unsupported("has no bf16 MatMul on x86")
        source, target = get_onnx(workload, setting.form), folder / "model.onnx"
        if setting.precision == "i8":
            # Without VNNI, its 16-bit sums saturate unless the weights have 7 bits.
            quantize(source, target, reduce_range=not cpu.HAS_VNNI)
        else:
            target.hardlink_to(source)

    def load(self, folder: Path, x: Array, threads: int) -> Call:
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.log_severity_level = 3
        session = onnxruntime.InferenceSession(
            folder / "model.onnx", options, ["CPUExecutionProvider"]
        )
        return lambda: list(session.run(None, {"x": x}))
