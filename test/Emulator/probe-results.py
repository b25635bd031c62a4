# REQUIRES: python-packages
# RUN: env LD_LIBRARY_PATH=%emulator PYTHONPATH=%source/tools %python %s

"""Checks each probe on the emulator against the PTX manual, restated in NumPy."""

import numpy as np
from numpy.lib.stride_tricks import as_strided

from bench.pack.driver import Driver
from bench.pack.probes import MMA_TYPES, WGMMA_FORMS, encode, make_probes


def decode(words, kind):
    words = np.ascontiguousarray(words)
    if kind == "f16":
        return words.view(np.float16).astype(float)
    bits = words & 0xFFFFE000
    if kind == "bf16":
        bits = words.view(np.uint16).astype(np.uint32) << 16
    return bits.view(np.float32).astype(float)


def gather_left(words, kind):
    """From (warp, quad, lane in quad, half of depth, half of rows, in word)."""
    numbers = decode(words, kind).reshape(4, 8, 4, 2, 2, -1)
    return numbers.transpose(0, 4, 1, 3, 2, 5).reshape(4, 16, -1)


def scatter_result(matrix):
    """From (warp, half of rows, quad, tile, lane in quad, column in pair)."""
    tiles = matrix.reshape(4, 2, 8, -1, 4, 2)
    return tiles.transpose(0, 2, 4, 3, 1, 5).reshape(128, -1)


def swizzle(offsets, swizzle_bytes):
    chunks = max(swizzle_bytes // 16, 1)
    return offsets ^ (offsets // 128 % chunks * 16)


def expect_ldmatrix(probe):
    rows = probe.input[:128].view(np.uint16).reshape(32, 8)
    matrices = rows[probe.input[128:]].reshape(4, 8, 8)
    registers = [
        (matrix.T if is_transposed else matrix).ravel().view(np.uint32)
        for count in (4, 2, 1)
        for is_transposed in (False, True)
        for matrix in matrices[:count]
    ]
    return np.pad(np.stack(registers, axis=1), [(0, 0), (0, 2)])


def expect_cp_async(probe):
    source = probe.input.view(np.uint8).reshape(32, 16)
    lanes = np.arange(32)[:, None]
    copies = [source[:, :n] * (np.arange(n) < lanes % (n + 1)) for n in (16, 16, 8, 4)]
    return np.hstack([*copies, np.full((32, 4), 255, np.uint8)]).view(np.uint32)


def expect_mma(probe):
    kind = MMA_TYPES[probe.input[0, 10]]
    left = gather_left(probe.input[:, :4], kind)
    right = decode(probe.input[:, 8:10], kind).reshape(4, 8, 4, 2, -1)
    right = right.transpose(0, 1, 3, 2, 4).reshape(4, 8, -1)
    product = (left[:, :, None] * right[:, None]).sum(axis=-1)
    exact = scatter_result(product) + probe.input[:, 4:8].view(np.float32)
    nearest = exact.astype(np.float32)
    return nearest.view(np.uint32) - (abs(nearest) > abs(exact))


def expect_approx(probe):
    x, y = probe.input.astype(float).T
    is_huge = abs(y) > 2.0**126
    results = [2**x, 2**x * (x >= -126), x / y * ~is_huge, x / y, 1 / y * ~is_huge]
    results += [abs(y) ** 0.5, abs(y) ** -0.5, np.zeros_like(x)]
    return encode(np.stack(results, axis=1), "f32")


def expect_cvt(probe):
    bits, x = probe.input.view(np.uint32), probe.input[:, 0].astype(float)

    def pair(halves):
        halves = np.where(np.isnan(probe.input), 0x7FFF, halves).astype(np.uint32)
        return halves[:, 0] << 16 | halves[:, 1]

    results = [
        pair((bits + 0x7FFF + (bits >> 16 & 1)) >> 16),
        pair(bits >> 16),
        pair(probe.input.astype(np.float16).view(np.uint16)),
        (bits[:, 0] + 0x1000) & 0xFFFFE000,
        *(
            np.clip(to_integer(x), -(2**31), 2**31 - 1).astype(np.int32)
            for to_integer in (np.rint, np.trunc, np.floor)
        ),
        probe.input.view(np.int64)[:, 0].astype(np.float32),
    ]
    return np.stack([result.view(np.uint32) for result in results], axis=1)


def expect_tma(probe):
    margin = 64
    starts = probe.input[2::-1] + margin
    window = tuple(slice(s, s + n) for s, n in zip(starts, probe.box, strict=True))
    box = np.pad(probe.tensor, margin)[window].ravel()
    image = np.empty_like(box)
    image[swizzle(2 * np.arange(box.size), probe.swizzle_bytes) // 2] = box
    return image.view(np.uint32).reshape(128, 4)


def read_operand(memory, descriptor, rows, is_transposed):
    """Follows the manual's table of canonical layouts, in bytes."""
    start, lbo, sbo = ((descriptor >> bit & 0x3FFF) * 16 for bit in (0, 16, 32))
    span = (0, 128, 64, 32)[descriptor >> 62]
    # Outermost first: the modes of the rows, then those of the depth.
    if not is_transposed:
        modes = [(8, sbo), (8, span or 16), (2, 16 if span else lbo), (8, 2)]
    elif span:
        modes = [(128 // span, lbo), (span // 2, 2), (2, sbo), (8, span)]
    else:
        modes = [(8, sbo), (8, 2), (2, lbo), (8, 16)]
    shape, strides = zip(*modes, strict=True)
    offsets = np.arange(start, 1 << 16)
    offsets = as_strided(offsets, shape, np.multiply(strides, offsets.itemsize))
    return memory[swizzle(offsets.reshape(64, 16)[:rows], span) // 2]


def expect_wgmma(probe):
    a, b, index = map(int, probe.input[4608:].view(np.uint64))
    form = WGMMA_FORMS[index]
    kind = "f16" if form.startswith("f16") else "bf16"
    memory = decode(probe.input[:4096], kind)
    if form[0] == "r" or form == "f16-no-add":
        left = gather_left(probe.input[4096:4608], kind).reshape(64, 16)
    else:
        left = read_operand(memory, a, 64, form[0] == "t")
    product = left @ read_operand(memory, b, 32, form[1] == "t").T
    result = {"f16-negated": 1 - product, "f16-no-add": product}.get(form, 1 + product)
    return encode(scatter_result(result), "f32")


np.seterr(all="ignore")
with Driver() as driver:
    assert driver.is_emulated
    differences = {
        probe.name: probe.count_differences(
            probe.run(driver), globals()[f"expect_{probe.kernel}"](probe)
        )
        for probe in make_probes()
    }
assert differences
assert not any(differences.values()), {k: v for k, v in differences.items() if v}
