"""Compiles PyTorch modules, and calls them with PyTorch's tensors."""

import copy

import numpy as np
import timm
import torch
import vitattn
from common import expect_close
from layers import raises


class Attention(torch.nn.Module):
    """Keeps its weights, as code that draws them often does."""

    def __init__(self):
        super().__init__()
        self.attend = torch.nn.MultiheadAttention(32, 4, dropout=0.5, batch_first=True)
        self.norm = torch.nn.BatchNorm1d(32)
        self.frozen = torch.nn.Dropout().eval()

    def forward(self, queries, keys):
        y, self.weights = self.attend(queries, keys, keys)
        return self.norm(y.mT), self.weights


def check(model, module, *inputs):
    exact = copy.deepcopy(module).double().eval()(*(x.double() for x in inputs))
    exact = exact if isinstance(exact, tuple) else (exact,)
    expect_close(model(*inputs), [y.detach().numpy() for y in exact], model)


def get_state(module):
    return (
        [part.training for part in module.modules()],
        [parameter.requires_grad for parameter in module.parameters()],
        [tensor.tolist() for tensor in module.state_dict().values()],
        torch.backends.mha.get_fastpath_enabled(),
    )


torch.manual_seed(0)
module, x = Attention(), torch.randn(1, 6, 32)
module(x, x)
module.norm.bias.requires_grad_(False)
state, weights = get_state(module), module.weights
axes = [{0: "batch", -2: "queries"}, {0: "batch", 1: "keys"}]
model = vitattn.compile(module, (x, x), dynamic_axes=axes, require_fusion=True)
assert get_state(module) == state and module.weights is weights
assert model.report["sizes"] == ["batch", "queries", "keys"]
del module.weights
check(model, module, x, x)
check(model, module, torch.randn(3, 5, 32), torch.randn(3, 9, 32))
check(model, module, torch.randn(2, 32, 4).mT, torch.randn(2, 1, 32).requires_grad_())
negated = torch.complex(x, x).conj().imag
assert negated.is_neg()
check(model, module, negated, x)

expected = model(x, x)
out = [torch.empty(y.shape) for y in expected]
model(x, x, out=out)
assert all(map(np.array_equal, out, expected))
with raises(TypeError, "writable"):
    model(x, x, out=[y._neg_view() for y in out])
with raises(TypeError, "expected float32 for input 1, but got bfloat16"):
    model(x, x.bfloat16())
with raises(TypeError, "cannot use this"):
    model(x, x.to("meta"))
with raises(TypeError, "needs example_inputs"):
    vitattn.compile(module)
with raises(ValueError, "axes below 3 for input 0"):
    vitattn.compile(module, (x, x), dynamic_axes={3: "batch"})
with raises(torch.onnx.OnnxExporterError, "missing 1 required|missing a required"):
    vitattn.compile(module, x)
assert get_state(module) == state

linear = torch.nn.Linear(32, 8).bfloat16()
(y,) = vitattn.compile(linear, x.bfloat16())(x.bfloat16())
exact = linear.double()(x.bfloat16().double()).detach().numpy()
expect_close([y.astype(float)], [exact], "bf16", 2**-8)

vit = timm.create_model("vit_tiny_patch16_224", depth=2, drop_path_rate=0.5)
pixels = np.zeros((1, 3, 224, 224), np.float32)
model = vitattn.compile(vit, pixels, dynamic_axes={0: "batch"}, require_fusion=True)
for batch in (1, 3):
    check(model, vit, torch.randn(batch, 3, 224, 224))
