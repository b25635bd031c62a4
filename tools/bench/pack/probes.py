"""Records what single PTX instructions do, or compares with such a record.

    python3 -m bench.pack.probes record h100.npz  # on a GPU
    LD_LIBRARY_PATH=<emulator> python3 -m bench.pack.probes compare h100.npz

The comment at the top of each probe kernel gives its input and output.
"""

import argparse
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from bench.pack.driver import Array, Driver

KERNELS = Path(__file__).resolve().parents[3] / "test/Emulator/Inputs/probes"
MMA_TYPES = ("bf16", "f16", "tf32")
WGMMA_SWIZZLES = {0: 0, 128: 1, 64: 2, 32: 3}
# In the order of the forms in wgmma.ptx. "t" and "n": transposed or not.
WGMMA_FORMS = ("nn", "nt", "tn", "tt", "rn", "rt", "f16-negated", "f16-no-add")
ULP = 2.0**-23


@dataclass(frozen=True)
class Probe:
    name: str
    kernel: str
    threads: int
    input: Array
    output_words: int  # for each thread
    # The relative error allowed in outputs that are f32; 0 asks for equal bits.
    tolerance: float = 0
    capability: int = 80
    tensor: Array | None = None
    box: tuple[int, ...] = ()
    swizzle_bytes: int = 0

    def run(self, driver: Driver, kernels: Path = KERNELS) -> Array:
        ptx = (kernels / f"{self.kernel}.ptx").read_text()
        output = driver.upload(np.zeros((self.threads, self.output_words), np.uint32))
        arguments: list[object] = [driver.upload(self.input), output]
        if self.tensor is not None:
            tensor = driver.upload(self.tensor)
            arguments += [
                driver.encode_tensor_map(tensor, self.box, self.swizzle_bytes)
            ]
        driver.launch(driver.load_kernel(ptx, "probe"), [1], self.threads, arguments)
        return driver.download(output)

    def runs_on(self, capability: int) -> bool:
        return self.capability in (80, capability)

    def record(self, driver: Driver, kernels: Path = KERNELS) -> dict[str, Array]:
        """Keeps the inputs too, since NumPy's versions draw different numbers."""
        arrays = {"input": self.input, "output": self.run(driver, kernels)}
        if self.tensor is not None:
            arrays["tensor"] = self.tensor
        return {f"{self.name}.{role}": array for role, array in arrays.items()}

    def count_differences(self, actual: Array, expected: Array) -> int:
        is_same = actual == expected
        if self.tolerance:
            # Results that are denormal may differ by a few of the smallest steps.
            is_same |= np.isclose(
                actual.view(np.float32),
                expected.view(np.float32),
                rtol=self.tolerance,
                atol=2.0**-147,
                equal_nan=True,
            )
        return int(np.count_nonzero(~is_same))


def encode(numbers: Array, number_type: str) -> Array:
    """Packs the last axis into words, truncating to bf16."""
    bits = numbers.astype(np.float32).view(np.uint32)
    if number_type == "bf16":
        return (bits >> 16).astype(np.uint16).view(np.uint32)
    return numbers.astype(np.float16).view(np.uint32) if number_type == "f16" else bits


def _make_mma_probes(random: np.random.Generator) -> Iterator[Probe]:
    threads = 128

    def make(
        name: str, kind: str, a: Array, b: Array, c: Array, tolerance: float = 0
    ) -> Probe:
        selector = np.full((threads, 2), MMA_TYPES.index(kind), np.uint32)
        parts = [encode(a, kind), encode(c, "f32"), encode(b, kind), selector]
        return Probe(
            f"mma-{kind}-{name}", "mma", threads, np.hstack(parts), 4, tolerance
        )

    for kind in MMA_TYPES:
        per_word = 1 if kind == "tf32" else 2
        shapes = [(threads, 4 * per_word), (threads, 2 * per_word), (threads, 4)]
        a, b, c = (random.integers(-8, 9, shape).astype(float) for shape in shapes)
        yield make("layout", kind, a, b, c)

        # One product for each result, of 0.75 of the last place of C, which is
        # away from zero: rounding to nearest would change C.
        lone = np.zeros(shapes[0])
        lone[::4, [0, per_word]] = 0.75 * 2.0**-11
        signs = np.repeat([[1.0], [-1.0]], threads // 2, axis=0)
        small = np.full(shapes[1], 2.0**-12)
        yield make("truncation", kind, lone * signs, small, 1.5 * signs + 0 * c)

        special = a.copy()
        special[::13, 0], special[5::29, 1] = np.inf, np.nan
        yield make("special", kind, special, b, c, ULP)

        # The hardware drops the low bits of each of the 17 terms, not of the sum.
        a, b, c = (random.uniform(0.5, 2, shape) for shape in shapes)
        yield make("sum", kind, a, b, c, 17 * ULP)

    # Times one, a tf32 input shows what became of its 13 low bits.
    a, ones = np.zeros((threads, 4)), np.ones((threads, 2))
    a[::4, :2] = random.standard_normal((threads // 4, 2))
    yield make("inputs", "tf32", a, ones, 0 * a)


def _make_tma_probes(random: np.random.Generator) -> Iterator[Probe]:
    tensor = random.integers(1, 1 << 16, (3, 70, 72), np.uint16)
    origins = {"inside": (8, 3, 1), "past": (64, 66, 2), "before": (-8, -3, -1)}
    for swizzle in (0, 32, 64, 128):
        width = (swizzle or 64) // tensor.itemsize
        for name, origin in origins.items():
            yield Probe(
                f"tma-{swizzle}-{name}",
                "tma",
                128,
                np.array([*origin, 0], np.int32),
                4,
                capability=90,
                tensor=tensor,
                box=(2, 512 // width, width),
                swizzle_bytes=swizzle,
            )


def _make_wgmma_probes(random: np.random.Generator) -> Iterator[Probe]:
    for swizzle, mode in WGMMA_SWIZZLES.items():
        for form, name in enumerate(WGMMA_FORMS):
            kind = "f16" if name.startswith("f16") else "bf16"
            numbers = encode(random.integers(-8, 9, 9216), kind)
            # B is not transposed in these forms, and starts inside a swizzled row.
            step = 32 if name[1] != "t" and swizzle > 32 else 0
            leading, stride = (2048, 1024) if swizzle else (128, 256)
            layout = leading // 16 << 16 | stride // 16 << 32 | mode << 62
            tail = np.array([layout, layout | (8192 + step) // 16, form], np.uint64)
            words = np.concatenate([numbers, tail.view(np.uint32)])
            yield Probe(f"wgmma-{swizzle}-{name}", "wgmma", 128, words, 16, 0, 90)


def make_probes() -> Iterator[Probe]:
    random = np.random.default_rng(0)
    rows = random.integers(0, 1 << 32, 128, np.uint32)
    order = random.permutation(32).astype(np.uint32)
    yield Probe("ldmatrix", "ldmatrix", 32, np.concatenate([rows, order]), 16)
    yield Probe("cp-async", "cp_async", 32, rows, 12)
    yield from _make_mma_probes(random)

    pairs = random.uniform(-30, 30, (512, 2)).astype(np.float32)
    pairs[:8, 0] = [-np.inf, np.inf, np.nan, 0, -126, -130.5, -200, 128]
    pairs[8:10, 1] = [0, 1.5 * 2.0**126]
    yield Probe("approx", "approx", len(pairs), pairs, 8, 4 * ULP)

    pairs = random.standard_normal((512, 2)) * 2.0 ** random.integers(-28, 34, (512, 2))
    pairs = pairs.astype(np.float32)
    # Ties of bf16, of f16 and tf32, and of integers.
    bits = pairs.view(np.uint32)
    bits[:64] = bits[:64] & 0xFFFF0000 | 0x8000
    bits[64:128] = bits[64:128] & 0xFFFFE000 | 0x1000
    pairs[128:144, 0] = np.arange(-8, 8) + 0.5
    pairs[144:150, 0] = [np.inf, -np.inf, -0.0, 65519, 65520, 1e-40]
    pairs[150, 1] = np.nan
    yield Probe("cvt", "cvt", len(pairs), pairs, 8)

    yield from _make_tma_probes(random)
    yield from _make_wgmma_probes(random)


def save(records: Iterable[dict[str, Array]], is_emulated: bool, path: Path) -> None:
    arrays = {"is_emulated": np.array(is_emulated)}
    for record in records:
        arrays |= record
    np.savez_compressed(path, **arrays)  # type: ignore[arg-type]


def compare(driver: Driver, path: Path, kernels: Path = KERNELS) -> bool:
    """Replays a record, prints the probes that differ, and returns if none do."""
    with np.load(path) as arrays:
        probes = [
            replace(p, input=arrays[key], tensor=arrays.get(f"{p.name}.tensor"))
            for p in make_probes()
            if (key := f"{p.name}.input") in arrays
        ]
        matches = 0
        for probe in probes:
            expected = arrays[f"{probe.name}.output"]
            count = probe.count_differences(probe.run(driver, kernels), expected)
            matches += count == 0
            if count:
                print(f"{probe.name}: {count} of {expected.size} words differ")
        source = "the emulator" if arrays["is_emulated"] else "a GPU"
    print(f"{matches} of {len(probes)} probes match the record from {source}")
    return 0 < matches == len(probes)


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("action", choices=["record", "compare"])
    parser.add_argument("file", type=Path, help="the record, an .npz file")
    parser.add_argument("--kernels", type=Path, default=KERNELS, help="their folder")
    options = parser.parse_args()
    with Driver() as driver:
        if options.action == "compare":
            return 0 if compare(driver, options.file, options.kernels) else 1
        probes = [p for p in make_probes() if p.runs_on(driver.capability)]
        records = [probe.record(driver, options.kernels) for probe in probes]
        save(records, driver.is_emulated, options.file)
    return 0


if __name__ == "__main__":
    sys.exit(main())
