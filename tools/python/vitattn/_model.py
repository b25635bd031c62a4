"""A compiled model, and the file that stores one."""

import contextlib
import copy
import errno
import functools
import io
import json
import math
import operator
import shutil
import zipfile
from collections.abc import Callable, Iterator, Sequence
from typing import IO, TYPE_CHECKING, Any

from . import _runtime
from ._files import MemoryFile, StrPath, replace_file

# The command-line tools start through this package, and need not wait for NumPy.
if TYPE_CHECKING:
    from numpy.typing import NDArray

FORMAT = 1
MANIFEST, CODE, WEIGHTS = "model.json", "model.so", "model.weights"


class Model:
    """What `compile` and `load` return. Any number of threads may call it at once."""

    def __init__(
        self,
        report: dict[str, Any],
        code: MemoryFile,
        weights: MemoryFile,
        threads: int,
        device: int,
    ) -> None:
        self._report, self._code, self._weights = report, code, weights
        self._placement = operator.index(threads), operator.index(device)

    def __call__(
        self, *inputs: object, out: Sequence[object] | None = None
    ) -> "tuple[NDArray[Any], ...]":
        """Takes NumPy arrays or DLPack tensors, and returns a tuple of new arrays.

        They are NumPy's, or DLPack tensors on a GPU. With `out`, which holds an array
        for each output, the model fills and returns those instead.
        """
        if out is not None and not isinstance(out, tuple | list):
            raise TypeError("out must be a tuple, with an array for each output")
        return self._executable.call(inputs, None if out is None else tuple(out))

    @property
    def report(self) -> dict[str, Any]:
        """The inputs, outputs, attentions and costs, as `--report=json` gives them."""
        return copy.deepcopy(self._report)

    def save(self, path: StrPath) -> None:
        """Writes the one file that `load` needs."""
        with replace_file(path) as file:
            self._write(file)

    def __reduce__(self) -> tuple[Callable[..., "Model"], tuple[bytes, int, int]]:
        self._write(file := io.BytesIO())
        return _unpickle, (file.getvalue(), *self._placement)

    def __repr__(self) -> str:
        inputs, outputs = (
            ", ".join(f"{t['type']} {_to_text(t['shape'])}" for t in self._report[role])
            for role in ("inputs", "outputs")
        )
        return f"<vitattn.Model ({inputs}) -> ({outputs})>"

    @functools.cached_property
    def _executable(self) -> _runtime.Executable:
        """Waits for the first call, since this machine may only compile and save."""
        sizes = self._report["sizes"]

        def parse(extent: int | str) -> tuple[int, list[int]]:
            factors = str(extent).split(" * ")
            constant = math.prod(int(f) for f in factors if f not in sizes)
            return constant, [sizes.index(f) for f in factors if f in sizes]

        inputs, outputs = (
            [
                (t["type"], _to_text(t["shape"]), list(map(parse, t["shape"])))
                for t in self._report[role]
            ]
            for role in ("inputs", "outputs")
        )
        return _runtime.Executable(
            self._code, self._weights, inputs, outputs, sizes, *self._placement
        )

    def _write(self, file: IO[bytes]) -> None:
        manifest = {"format": FORMAT, "report": self._report}
        # A ZipInfo has a fixed date, so that equal models give equal files.
        with zipfile.ZipFile(file, "w") as archive:
            archive.writestr(zipfile.ZipInfo(MANIFEST), json.dumps(manifest, indent=2))
            for name, part in {CODE: self._code, WEIGHTS: self._weights}.items():
                with (
                    open(part.path, "rb") as source,
                    archive.open(name, "w", force_zip64=True) as target,
                ):
                    shutil.copyfileobj(source, target)


def load(path: StrPath, *, threads: int = 0, device: int = 0) -> Model:
    """Reads what `Model.save` wrote. It holds machine code, so you must trust it.

    `threads` and `device` are as for `compile`.
    """
    with open(path, "rb") as file:
        return _read(file, str(path), threads, device)


def _unpickle(contents: bytes, threads: int, device: int) -> Model:
    return _read(io.BytesIO(contents), "the pickle", threads, device)


def _read(file: IO[bytes], name: str, threads: int, device: int) -> Model:
    with _expecting_damage(name):
        archive = zipfile.ZipFile(file)
        manifest = json.loads(archive.read(MANIFEST))
        version = manifest["format"]
    if version != FORMAT:
        raise ValueError(
            f"{name} has format {version}, but this version reads format {FORMAT}; "
            "upgrade vitattn, or compile the model again"
        )
    with _expecting_damage(name):
        code, weights = (MemoryFile(archive.open(part)) for part in (CODE, WEIGHTS))
        report = manifest["report"]
    return Model(report, code, weights, threads, device)


@contextlib.contextmanager
def _expecting_damage(name: str) -> Iterator[None]:
    """zipfile raises errors of a dozen kinds, depending on where the damage is."""
    try:
        yield
    except Exception as error:
        is_system_error = isinstance(error, OSError) and error.errno != errno.EINVAL
        if is_system_error or isinstance(error, MemoryError):
            raise
        raise ValueError(
            f"{name} is damaged, or was not written by Model.save; copy it again, or "
            "use vitattn.compile for a .onnx or .mlir file"
        ) from error


def _to_text(shape: Sequence[int | str]) -> str:
    return f"[{', '.join(map(str, shape))}]"
