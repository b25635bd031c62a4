"""AMD's backend for torch.compile, which is built for a PyTorch of its own."""

import re
import subprocess
from functools import partial
from pathlib import Path

from bench import cache, cpu
from bench.engine import Setting, Unsupported
from bench.engine_pytorch import PyTorch, bind, load_module
from bench.remote import RemoteCall
from bench.workload import Array, Call, Workload

REQUIREMENTS = cache.HERE / "zentorch.txt"
PYTHON = cache.PROJECT / ".cache" / "zentorch" / "bin" / "python"


def _compile(folder: Path, threads: int, x: Array) -> Call:
    import torch
    import zentorch  # noqa: F401

    module, dtype = load_module(folder)
    compiled = torch.compile(module, backend="zentorch", dynamic=False)
    return bind(compiled, x, dtype, threads)


class Zentorch(PyTorch):
    name = "zentorch"
    # Its int8 takes models from a separate quantiser.
    precisions = ("f32", "bf16")
    runs_in_this_process = False

    def set_up(self) -> None:
        # Without AVX-512 it leaves every graph as it is.
        if cpu.VENDOR != "amd" or "avx512f" not in cpu.FEATURES:
            raise Unsupported("needs an AMD CPU with AVX-512")
        install = [str(cache.PROJECT / "tools" / "dev"), "zentorch"]
        if subprocess.run(install, capture_output=True, check=False).returncode != 0:
            raise Unsupported("does not install; `tools/dev zentorch` shows why")

    def get_version(self) -> str:
        return str(re.findall(r"zentorch==(\S+)", REQUIREMENTS.read_text())[0])

    def get_key(self, workload: Workload) -> str:
        requirements = cache.digest_file(REQUIREMENTS)
        code = cache.digest_code("engine_pytorch")
        return cache.digest(super().get_key(workload), code, requirements)

    def list_settings(
        self, workload: Workload, precision: str, threads: int
    ) -> list[Setting]:
        # Each load compiles, so it gets only the attention that it has a kernel for.
        return [Setting(precision, workload.attentions[-1], threads)]

    def load(self, folder: Path, x: Array, threads: int) -> Call:
        environment = {
            "TORCHINDUCTOR_CACHE_DIR": str(folder / "inductor"),
            "TORCHINDUCTOR_COMPILE_THREADS": "1",
            "TORCHINDUCTOR_FREEZING": "1",
        }
        return RemoteCall(PYTHON, partial(_compile, folder, threads), x, environment)
