# RUN: %python-test %examples/tutorial.mlir
"""A terminal sees each step, and is left with only the messages."""

import contextlib
import os
import pty
import subprocess
import sys

command = ["vitattn-compile", sys.argv[1], "-o", "m.o", "--remarks"]
piped = subprocess.run(command, capture_output=True, text=True, check=True).stderr
assert "remark" in piped and "..." not in piped

screen, terminal = pty.openpty()
process = subprocess.Popen(command, stderr=terminal, env=os.environ | {"TERM": "dumb"})
os.close(terminal)
received = b""
with contextlib.suppress(OSError):  # How a terminal says that it has closed.
    while chunk := os.read(screen, 4096):
        received += chunk
assert process.wait() == 0
for step in [b"reading the model", b"optimising the graph", b"generating machine code"]:
    assert step in received, received

shown = []
for line in received.decode().split("\n"):
    visible = ""
    for part in line.split("\r"):
        visible = part + visible[len(part) :]
    shown.append(visible.rstrip())
assert shown == [line.rstrip() for line in piped.split("\n")], shown
