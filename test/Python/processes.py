# REQUIRES: vitattn-package
# RUN: %package-test

"""Threads, forks, and many models in one process."""

import gc
import os
import pickle
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from common import expect_close
from layers import TUTORIAL, compile_layer

from bench.attention_layer import AttentionLayer


def count(what):
    return len(os.listdir(f"/proc/self/{what}"))


model, x = compile_layer(TUTORIAL, run_time_sizes=True, threads=2), TUTORIAL.x
expected = TUTORIAL.evaluate(x)


def check_batch(index):
    batch = 1 + index % len(x)
    expect_close(model(x[:batch]), [y[:batch] for y in expected], index)


with ThreadPoolExecutor(4) as pool:
    list(pool.map(check_batch, range(200)))


def keep_calling(calls):
    while not stop and next(calls, False):
        model(x)


# With no forced switches, this thread goes on only if the other releases the GIL.
sys.setswitchinterval(1000)
stop, calls = False, iter(range(1, 100_000))
(busy := threading.Thread(target=keep_calling, args=(calls,))).start()
assert next(calls, False)

# The other thread is now in the middle of a call.
if (child := os.fork()) == 0:
    check_batch(3)
    threads = count("task")
    model = None
    os._exit(0 if threads >= 2 else 1)
stop = True
busy.join()
assert os.waitpid(child, 0)[1] == 0

# Models come and go, under one name and with the same file descriptors.
other = AttentionLayer(4, 16, 96, 2)
cases = [
    (pickle.dumps(model), expected),
    (pickle.dumps(compile_layer(other, threads=2)), other.evaluate(x)),
]
model = None
descriptors, live, kept = count("fd"), {}, []
for slot, case in np.random.default_rng(0).integers(0, (3, 2), (40, 2)):
    live.pop(slot, None)
    live[slot] = pickle.loads(cases[case][0])
    kept.append((live[slot](x), cases[case][1]))
live.clear()
gc.collect()
assert count("fd") == descriptors
with open("/proc/self/maps") as maps:
    assert "memfd:vitattn" not in maps.read()
for actual, wanted in kept:
    expect_close(actual, wanted, "outputs outlive their model")

# The interpreter exits cleanly while a daemon thread is in a call.
script = """import numpy, pickle, sys, threading, time
model, x = pickle.load(sys.stdin.buffer), numpy.ones((4, 16, 96), "f")
def spin():
    while True:
        model(x)
class Slow:
    def __del__(self, sleep=time.sleep):
        sleep(0.05)
threading.Thread(target=spin, daemon=True).start()
sys.slow = Slow()
time.sleep(0.05)"""
subprocess.run([sys.executable, "-c", script], input=cases[0][0], check=True)
