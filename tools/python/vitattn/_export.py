"""Writes a PyTorch or Paddle module as ONNX, with the framework's own exporter."""

import contextlib
import copy
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

Axes = Mapping[int, str]
DynamicAxes = Axes | Sequence[Axes | None]


def export(
    module: object, examples: Any, dynamic_axes: DynamicAxes | None, path: Path
) -> None:
    # A framework that has not been imported cannot have made the module.
    torch, paddle = sys.modules.get("torch"), sys.modules.get("paddle")
    if torch and isinstance(module, torch.nn.Module):
        write = _export_torch
    elif paddle and isinstance(module, paddle.nn.Layer):
        write = _export_paddle
    else:
        raise TypeError(
            "expected a path, a torch.nn.Module or a paddle.nn.Layer, but got "
            + type(module).__name__
        )

    examples = list(examples) if isinstance(examples, tuple | list) else [examples]
    if not all(hasattr(example, "shape") for example in examples):
        raise TypeError("a module needs example_inputs: an array, or a tuple of arrays")
    write(module, examples, _list_axes(examples, dynamic_axes), path)


def _list_axes(examples: list[Any], dynamic_axes: DynamicAxes | None) -> list[Axes]:
    """Returns each input's run-time sizes, by axis from 0."""
    if dynamic_axes is None or isinstance(dynamic_axes, Mapping):
        dynamic_axes = [dynamic_axes] * len(examples)
    if len(dynamic_axes) != len(examples):
        raise ValueError("a list of dynamic_axes needs an entry for each input")
    listed: list[Axes] = []
    for index, (example, axes) in enumerate(zip(examples, dynamic_axes, strict=True)):
        rank, names = len(example.shape), axes or {}
        if any(axis not in range(-rank, rank) for axis in names):
            raise ValueError(
                f"expected dynamic_axes like {{0: 'batch'}}, with axes below {rank} "
                f"for input {index}, but got {axes}"
            )
        listed.append({axis % rank: name for axis, name in names.items()})
    return listed


@contextlib.contextmanager
def _evaluating(module: Any) -> Iterator[None]:
    """Prepares a PyTorch module for export, and then restores it.

    A copy would not do: PyTorch cannot copy a module that keeps its activations.
    """
    import torch

    with contextlib.ExitStack() as restore:
        # `train` also sets a module's children, so they are restored after it.
        for part in reversed(list(module.modules())):
            restore.callback(part.train, part.training)
        # A trainable attention bias has no ONNX form, nor has the fused encoder layer.
        for parameter in module.parameters():
            restore.callback(parameter.requires_grad_, parameter.requires_grad)
        fused = torch.backends.mha
        restore.callback(fused.set_fastpath_enabled, fused.get_fastpath_enabled())
        fused.set_fastpath_enabled(False)
        module.eval()
        module.requires_grad_(False)
        yield


def _export_torch(
    module: Any, examples: list[Any], axes: list[Axes], path: Path
) -> None:
    import torch

    inputs = []
    for example, names in zip(examples, axes, strict=True):
        # PyTorch takes a size of 1 for a constant, and one tensor twice for one input.
        tensor = torch.asarray(example, copy=True, requires_grad=False)
        for axis in names:
            if tensor.shape[axis] == 1:
                tensor = torch.cat([tensor, tensor], axis)
        inputs.append(tensor)
    with _evaluating(module):
        torch.onnx.export(
            module,
            tuple(inputs),
            path,
            dynamic_shapes=tuple(axes) if any(axes) else None,
            dynamo=True,
            verbose=False,
        )


def _export_paddle(
    module: Any, examples: list[Any], axes: list[Axes], path: Path
) -> None:
    import onnx
    import paddle
    import paddle2onnx

    specs = [
        paddle.static.InputSpec(
            [None if axis in names else size for axis, size in enumerate(x.shape)],
            x.dtype,
            name=f"input_{index}",
        )
        for index, (x, names) in enumerate(zip(examples, axes, strict=True))
    ]
    # Saving rewrites the methods of the layer that it is given.
    layer = copy.deepcopy(module)
    layer.eval()
    # paddle.onnx.export takes these two steps as well, but only logs their errors.
    paddle.jit.save(layer, str(path.with_suffix("")), specs)
    graph, weights = path.with_suffix(".json"), path.with_suffix(".pdiparams")
    paddle2onnx.export(
        str(graph),
        str(weights) if weights.exists() else "",
        str(path),
        opset_version=17,
        optimize_tool=None,
    )

    # The exporter numbers the run-time sizes.
    model = onnx.load(path, load_external_data=False)
    names_by_input = {spec.name: names for spec, names in zip(specs, axes, strict=True)}
    for value in model.graph.input:
        for axis, name in names_by_input[value.name].items():
            value.type.tensor_type.shape.dim[axis].dim_param = name
    onnx.save(model, path)
