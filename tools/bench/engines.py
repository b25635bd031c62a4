"""The field."""

from collections.abc import Sequence

from engine import Engine
from engine_inductor import Inductor
from engine_iree import Iree
from engine_onnx_runtime import OnnxRuntime
from engine_openvino import OpenVino
from engine_pytorch import PyTorch
from engine_vitattn import Vitattn


def list_engines(flags: Sequence[str] = ()) -> list[Engine]:
    return [Vitattn(flags), PyTorch(), OnnxRuntime(), OpenVino(), Inductor(), Iree()]
