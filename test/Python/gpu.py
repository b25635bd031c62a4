# REQUIRES: vitattn-package
# RUN: export LD_LIBRARY_PATH=%emulator && %package-test

"""Calls with DLPack tensors on the emulated GPU."""

import ctypes
import dataclasses
import pickle

import numpy as np
from common import expect_close
from layers import compile_layer, raises

from bench.attention_layer import AttentionLayer
from bench.pack.driver import Buffer, Driver

CUDA = 2


class DLTensor(ctypes.Structure):
    _fields_ = (
        ("data", ctypes.c_uint64),
        ("device_type", ctypes.c_int32),
        ("device", ctypes.c_int32),
        ("rank", ctypes.c_int32),
        ("type", ctypes.c_uint8 * 4),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
    )


def open_capsule(capsule):
    get = ctypes.pythonapi.PyCapsule_GetPointer
    get.restype = ctypes.POINTER(DLTensor)
    return get(ctypes.py_object(capsule), b"dltensor").contents


class Tensor:
    """A copy of an array on the GPU, as a framework would share it."""

    def __init__(self, array, device=0):
        self.array, self.buffer, self.device = array, driver.upload(array), device

    def __dlpack__(self, stream=-1):
        self.waiting_stream = stream
        tensor = open_capsule(capsule := self.array.__dlpack__())
        tensor.data = self.buffer.address
        tensor.device_type, tensor.device = CUDA, self.device
        return capsule


class TorchTensor(Tensor):
    """Refuses to be shared as PyTorch's tensors do."""

    is_cpu, is_cuda = False, True

    def resolve_neg(self):
        return self

    def detach(self):
        self.detached = Tensor(self.array)
        return self.detached

    def __dlpack__(self, **_):
        raise BufferError("Can't export tensors that require gradient")


def download(output):
    assert output.__dlpack_device__() == (CUDA, 0)
    tensor = open_capsule(capsule := output.__dlpack__())
    assert list(tensor.type) == [2, 32, 1, 0], capsule  # One float of 32 bits.
    shape = tuple(tensor.shape[: tensor.rank])
    return driver.download(Buffer(tensor.data, shape, np.dtype(np.float32)))


def check(actual, layer):
    expect_close(map(download, actual), layer.evaluate(layer.x), layer)


first = AttentionLayer(2, 9, 32, 2, weights=True)
with Driver() as driver:
    model = compile_layer(first, run_time_sizes=True, target="cuda")
    for layer in (first, dataclasses.replace(first, batch=1, tokens=20)):
        check(model(Tensor(layer.x)), layer)

    expected = first.evaluate(first.x)
    out = [Tensor(np.zeros(y.shape, np.float32)) for y in expected]
    model(Tensor(first.x), out=out)
    expect_close([driver.download(y.buffer) for y in out], expected, "out")

    # The owner of each tensor makes the default stream, number 1, wait for it.
    x, trained = Tensor(first.x), TorchTensor(first.x)
    model(x, out=out)
    check(model(trained), first)
    assert [t.waiting_stream for t in (x, trained.detached, *out)] == [1] * 4

    # An output serves as an input, and outlives its model.
    y, _ = model(Tensor(first.x))
    again = pickle.loads(pickle.dumps(model))(y)
    expect_close(map(download, again), first.evaluate(download(y)), "again")

    for x in (first.x, Tensor(first.x, device=1)):
        with raises(
            ValueError, "input 0 is not on the model's device; move it to GPU 0"
        ):
            model(x)
    with raises(ValueError, "must be row-major"):
        model(Tensor(np.asfortranarray(first.x)))
    with raises(ValueError, "move it to the CPU"):
        compile_layer(first)(y)
    with raises(RuntimeError, "there is no such GPU"):
        compile_layer(first, target="cuda", device=1)(y)
    del model, y, again, _
assert ctypes.CDLL("libcuda.so.1").cuEmulatorLiveObjects() == 0
