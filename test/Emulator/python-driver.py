# REQUIRES: python-packages
# RUN: env LD_LIBRARY_PATH=%emulator PYTHONPATH=%source/tools %python %s

"""The Python wrapper's graphs and errors, and that it frees what it creates."""

import ctypes
import unittest

import numpy as np

from bench.pack.driver import Driver, DriverError

DOUBLE = """.version 8.0
.target sm_80
.address_size 64
.entry twice(.param .u64 data) {
  .reg .b32 %r;
  .reg .b64 %data;
  ld.param.u64 %data, [data];
  ld.global.b32 %r, [%data];
  add.s32 %r, %r, %r;
  st.global.b32 [%data], %r;
}"""

with Driver() as driver:
    kernel, stream = driver.load_kernel(DOUBLE, "twice"), driver.create_stream()
    data = driver.upload(np.array([3], np.int32))
    replay = driver.capture(
        stream, lambda: driver.launch(kernel, [1], 1, [data], stream=stream)
    )
    replay()
    replay()
    driver.synchronize(stream)
    assert driver.download(data) == [12]
    with unittest.TestCase().assertRaisesRegex(DriverError, "CUDA_ERROR_NOT_FOUND"):
        driver.load_kernel(DOUBLE, "thrice")
assert ctypes.CDLL("libcuda.so.1").cuEmulatorLiveObjects() == 0
