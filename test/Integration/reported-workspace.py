# The report's workspace is all that a call asks for, conversions included.
#
# REQUIRES: python-packages
# RUN: rm -rf %t && mkdir %t && cd %t && %python %s %examples/uneven-heads.mlir

import ctypes
import json
import subprocess
import sys

for precision in ["f32", "i16", "i8"]:
    flags = [f"--precision={precision}", "--name=m", "--report=json"]
    command = ["vitattn-compile", sys.argv[1], *flags, "-o", f"{precision}.so"]
    report = json.loads(subprocess.check_output(command))
    library = ctypes.CDLL(f"./{precision}.so")
    for threads, batch, tokens in [(1, 1, 1), (3, 1000, 5), (2, 1, 19700)]:
        sizes = {"batch": batch, "tokens": tokens}
        shared = eval(str(report["workspace_bytes"]), sizes)
        each = eval(str(report["workspace_bytes_per_thread"]), sizes)
        plan = (ctypes.c_int64 * 32)()
        assert not library.m_prepare(threads, (ctypes.c_int64 * 2)(batch, tokens), plan)
        assert plan[0] == shared + threads * each, (precision, batch, tokens, plan[0])
