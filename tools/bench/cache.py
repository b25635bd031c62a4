"""Keeps whatever is slow to make and is not being measured."""

import ast
import fcntl
import functools
import hashlib
import os
import re
import shutil
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path

HERE = Path(__file__).resolve().parent
PROJECT = HERE.parents[1]
DEFAULT_ROOT = PROJECT / ".cache" / "bench"
# The root is kept in the environment, where child processes find it.
_VARIABLE = "VITATTN_BENCH_CACHE"


def get_root() -> Path:
    return Path(os.environ.get(_VARIABLE, DEFAULT_ROOT))


def set_root(root: Path) -> None:
    os.environ[_VARIABLE] = str(root.resolve())


def digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


@functools.cache
def digest_file(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


@functools.cache
def digest_code(*modules: str) -> str:
    """Comments and layout do not count, so that editing them costs no rebuild."""
    sources = [(HERE / f"{module}.py").read_text() for module in modules]
    return digest(*(ast.dump(ast.parse(source)) for source in sources))


@functools.cache
def get_versions(*packages: str) -> tuple[str, ...]:
    return tuple(map(version, packages))


def get_folder(subject: str, item: str, key: str, fill: Callable[[Path], None]) -> Path:
    """Returns the folder that `fill` made for `key`, in place of any earlier key's."""
    slot = get_root().joinpath(*(re.sub(r"\W+", "-", n) for n in (subject, item)))
    folder = slot / key
    slot.parent.mkdir(parents=True, exist_ok=True)
    with slot.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not folder.exists():
            shutil.rmtree(slot, ignore_errors=True)
            (unfinished := slot / "unfinished").mkdir(parents=True)
            fill(unfinished)
            unfinished.rename(folder)
    return folder
