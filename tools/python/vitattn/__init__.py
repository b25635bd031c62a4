"""Compiles Vision Transformers to machine code, and calls them with arrays.

model = vitattn.compile("vit.onnx", attention_maps="last")
logits, attention_map = model(pixels)
"""

from ._compiler import CompileError, compile
from ._model import Model, load
from ._runtime import version as __version__

__all__ = ["CompileError", "Model", "__version__", "compile", "load"]
