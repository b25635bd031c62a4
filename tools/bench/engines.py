"""The field."""

from collections.abc import Sequence

from bench.engine import Engine
from bench.engine_inductor import Inductor
from bench.engine_iree import Iree
from bench.engine_onnx_runtime import OnnxRuntime
from bench.engine_openvino import CalibratedOpenVino, OpenVino
from bench.engine_pytorch import PyTorch
from bench.engine_vitattn import Vitattn
from bench.engine_zentorch import Zentorch


def list_engines(flags: Sequence[str] = ()) -> list[Engine]:
    return [
        Vitattn(flags),
        PyTorch(),
        OnnxRuntime(),
        OpenVino(),
        CalibratedOpenVino(),
        Inductor(),
        Zentorch(),
        Iree(),
    ]
