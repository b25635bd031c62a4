"""What this machine has installed."""

import os
import platform
import shutil
import subprocess
from importlib import metadata


def get_version(package: str) -> str | None:
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return None


def find_sanitizer() -> str | None:
    toolkit = os.environ.get("CUDA_HOME", "/usr/local/cuda")
    folders = [*os.get_exec_path(), f"{toolkit}/bin", f"{toolkit}/compute-sanitizer"]
    return shutil.which("compute-sanitizer", path=os.pathsep.join(folders))


def describe_gpus() -> str:
    query = "--query-gpu=name,driver_version,clocks.max.sm,power.limit"
    try:
        command = ["nvidia-smi", query, "--format=csv,noheader"]
        lines = subprocess.check_output(command, text=True, timeout=10).splitlines()
    except (OSError, subprocess.SubprocessError):
        return "unknown to nvidia-smi"
    return "; ".join(lines)


def describe_software() -> str:
    versions = {name: get_version(name) for name in ("numpy", "torch", "triton")}
    packages = [f"{name} {version}" for name, version in versions.items() if version]
    return ", ".join([f"Python {platform.python_version()}", *packages])
