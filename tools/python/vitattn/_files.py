"""Files that leave nothing behind, and files that appear only when complete."""

import contextlib
import os
import shutil
import tempfile
import weakref
from collections.abc import Iterator
from pathlib import Path
from typing import IO

StrPath = str | os.PathLike[str]


class MemoryFile:
    """A file in no folder, which lasts as long as this object.

    Its code can be loaded even where the temporary folder is mounted `noexec`.
    """

    def __init__(self, source: IO[bytes] | None = None) -> None:
        descriptor = os.memfd_create("vitattn")
        # Handlers that run at exit may still call a model.
        weakref.finalize(self, os.close, descriptor).atexit = False
        self.path = f"/proc/self/fd/{descriptor}"
        if source:
            with source, open(self.path, "wb") as file:
                shutil.copyfileobj(source, file)


@contextlib.contextmanager
def replace_file(path: StrPath) -> Iterator[IO[bytes]]:
    """Yields a new file, which takes the place of `path` if nothing is raised."""
    target = Path(path).resolve()
    if target.exists() and not target.is_file():
        raise OSError(f"{path} is not a regular file; choose another name")
    if not target.parent.is_dir():
        raise FileNotFoundError(f"cannot write {path}; create its folder first")
    with tempfile.TemporaryDirectory(prefix=".vitattn-", dir=target.parent) as folder:
        with (unfinished := Path(folder, target.name)).open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        unfinished.replace(target)
