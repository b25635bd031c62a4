# REQUIRES: python-packages
# RUN: rm -rf %t && mkdir %t && cd %t
# RUN: env PYTHONPATH=%source/tools %python -m bench.pack.make pack \
# RUN:   --only tutorial run-time-sizes misaligned mha_padded swin-b64
# RUN: %python %s %emulator/libcuda.so.1 %S/Inputs
# RUN: env LD_LIBRARY_PATH=%emulator PYTHONPATH=%source/tools \
# RUN:   %python -m bench.pack.probes compare good/probes.npz

"""A small pack passes on the emulator, and fails when anything in it goes wrong."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np

emulator, mocks = sys.argv[1:]
builds = json.loads(Path("pack/manifest.json").read_text())["builds"]


def run(output, *flags, passes, **variables):
    """Returns the summary, and the outcomes of each kind of step."""
    command = [sys.executable, "pack/run.py", "--emulate", emulator, "--skip", "time"]
    path = f"{mocks}{os.pathsep}{os.environ['PATH']}"
    result = subprocess.run(
        [*command, "--output", output, *flags],
        env={**os.environ, "PATH": path, **variables},
        check=False,
    )
    results = json.loads(Path(output, "results.json").read_text())
    assert result.returncode == int(not passes) and results["has_passed"] == passes
    outcomes = {}
    for outcome in results["outcomes"]:
        outcomes.setdefault(outcome["step"]["task"], []).append(outcome)
    return Path(output, "results.md").read_text(), outcomes


def get_failures(outcomes):
    return [outcome for outcome in outcomes if outcome["status"] == "failed"]


NO_SANITIZER = ("--skip", "time", "sanitize")

# Tiles mean nothing to a fused layer, so of its candidates only one remains.
assert [b["tuning_flags"] for b in builds["swin-b64"]] == [[], [], ["--no-fuse-layers"]]
assert len({build["weights"] for build in builds["swin-b64"]}) == 1

summary, outcomes = run("good", *NO_SANITIZER, passes=True)
assert "Nothing was timed" in summary
assert len(outcomes["check"]) == sum(map(len, builds.values()))

# An older GPU runs its own builds, and a sanitizer's finding fails the run.
older = {"VITATTN_EMULATED_GPU": "sm_80"}
_, outcomes = run(
    "race", "--only", "tutorial", passes=False, FAILING_TOOL="racecheck", **older
)
assert len(outcomes["check"]) == 3 and not get_failures(outcomes["check"])
failures = get_failures(outcomes["sanitize"])
assert len(failures) == 2 and len(outcomes["sanitize"]) == 6
assert all("racecheck found an error" in failure["message"] for failure in failures)

# One that fails even without a kernel is reported as not working.
summary, _ = run(
    "unsupported", "--only", "tutorial", passes=True, FAILING_TOOL="memcheck", **older
)
assert "NOT SANITIZED" in summary

# One row that is off by a thousandth is too much for f32 only.
path = "pack/models/mha_padded/expected_0.npy"
expected = np.load(path)
expected[0, 0] *= 1.001
np.save(path, expected)
summary, outcomes = run("wrong", "--only", "mha_padded", *NO_SANITIZER, passes=False)
assert "FAILED" in summary and "worst_row_error is" in summary
assert [f["figures"]["precision"] for f in get_failures(outcomes["check"])] == [
    "f32"
] * 2

# A library that reaches outside its tensors fails only its own check.
build = builds["misaligned"][0]
shutil.copy(
    Path("pack", builds["swin-b64"][0]["library"]), Path("pack", build["library"])
)
shutil.copy(Path("pack", builds["swin-b64"][0]["weights"]), "pack/other.weights")
build["weights"] = "other.weights"
Path("pack/manifest.json").write_text(json.dumps({"compiler": "", "builds": builds}))
_, outcomes = run("fault", "--only", "misaligned", *NO_SANITIZER, passes=False)
assert [o["status"] for o in outcomes["check"]] == ["failed"] + ["passed"] * 5

summary, _ = run("no-gpu", passes=False, VITATTN_EMULATED_GPU="none")
assert "CUDA_ERROR_NO_DEVICE" in summary
