# REQUIRES: vitattn-package
# RUN: %package-test

"""Saving, loading and pickling."""

import copy
import json
import os
import pickle
import resource
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import vitattn
from common import expect_close
from layers import TUTORIAL, compile_layer, raises

x, expected = TUTORIAL.x, TUTORIAL.evaluate(TUTORIAL.x)
path = Path("layer.vitattn")
for external_weights in (False, True):
    model = compile_layer(TUTORIAL, external_weights=external_weights)
    model.save(path)
    loaded = vitattn.load(path, threads=2)
    path.write_bytes(b"A loaded model no longer needs its file.")
    for same in (loaded, pickle.loads(pickle.dumps(model)), copy.deepcopy(loaded)):
        expect_close(same(x), expected, external_weights)
        assert same.report == model.report
loaded.save(path)
saved = path.read_bytes()
model.save(path)
assert path.read_bytes() == saved

# The format that docs/python.md gives.
with zipfile.ZipFile(path) as archive:
    parts = {name: archive.read(name) for name in archive.namelist()}
assert list(parts) == ["model.json", "model.so", "model.weights"]
assert json.loads(parts["model.json"]) == {"format": 1, "report": model.report}

# A copy of the package without its tools, in a process with no PATH.
package = Path(vitattn.__file__).parent
shutil.copytree(package, "bare/vitattn", ignore=shutil.ignore_patterns("bin"))
np.save("x.npy", x)
script = """import numpy, vitattn
numpy.savez("y", *vitattn.load("layer.vitattn")(numpy.load("x.npy")))
assert "LLVM" not in open("/proc/self/maps").read()"""
environment = {"PYTHONPATH": "bare", "PATH": ""}
subprocess.run([sys.executable, "-c", script], env=environment, check=True)
expect_close(np.load("y.npz").values(), expected, "without the compiler")

# A write that fails leaves the old file, and nothing else.
before = sorted(os.listdir())
limits = resource.getrlimit(resource.RLIMIT_FSIZE)
resource.setrlimit(resource.RLIMIT_FSIZE, (len(saved) // 2, limits[1]))
with raises(OSError, "too large"):
    model.save(path)
resource.setrlimit(resource.RLIMIT_FSIZE, limits)
assert path.read_bytes() == saved and sorted(os.listdir()) == before
with raises(OSError, "not a regular file"):
    model.save("bare")
with raises(FileNotFoundError, "create its folder"):
    model.save("missing/layer.vitattn")
Path("link").symlink_to("target")
model.save("link")
assert Path("link").is_symlink() and Path("target").read_bytes() == saved

for contents in (b"", saved[:-100], Path("layer.mlir").read_bytes()):
    path.write_bytes(contents)
    with raises(ValueError, "is damaged, or was not written by Model.save"):
        vitattn.load(path)
# Damage anywhere, the archive's directory included, is refused or harmless.
for offset in [*range(0, len(saved), 4999), *range(len(saved) - 250, len(saved))]:
    damaged = bytearray(saved)
    damaged[offset] ^= 0x81
    path.write_bytes(damaged)
    try:
        intact = pickle.dumps(vitattn.load(path)) == pickle.dumps(model)
    except ValueError as error:
        assert "is damaged" in str(error), (offset, error)
    else:
        assert intact, offset
with zipfile.ZipFile(path, "w") as archive:
    archive.writestr("model.json", '{"format": 2}')
with raises(ValueError, "has format 2, but this version reads format 1; upgrade"):
    vitattn.load(path)
