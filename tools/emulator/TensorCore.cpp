//===- TensorCore.cpp - One 16x8 tile of a matrix product -----------------===//
//
// In every fragment, the four lanes of a quad share a row of the left operand
// and of the result, or a column of the right operand.
//
//===----------------------------------------------------------------------===//

#include "TensorCore.h"

#include "Floats.h"

using namespace mlir::vitattn;
using namespace mlir::vitattn::emulator;

/// Calls `place(quad, depth, number)` for the numbers in one register, which
/// spans 16 bytes of depth from the start of the `half` given.
template <typename Function>
static void unpack(const Warp &warp, Value value, Type type, unsigned half,
                   Function place) {
  if (type.kind == Type::TF32) {
    Lanes<uint32_t> bits = warp.read<uint32_t>(value);
    for (unsigned lane = 0; lane < kLanes; ++lane)
      place(lane / 4, 4 * half + lane % 4,
            std::bit_cast<float>(bits[lane] & ~0x1FFFU));
    return;
  }
  Lanes<float> even = readFloats(warp, value, type, 0);
  Lanes<float> odd = readFloats(warp, value, type, 1);
#pragma clang loop unroll(full)
  for (unsigned lane = 0; lane < kLanes; ++lane) {
    place(lane / 4, 8 * half + lane % 4 * 2, even[lane]);
    place(lane / 4, 8 * half + lane % 4 * 2 + 1, odd[lane]);
  }
}

void emulator::readLeftTile(const Warp &warp, const Value *registers, Type type,
                            LeftTile &tile) {
  for (unsigned index = 0; index < 4; ++index)
    unpack(warp, registers[index], type, index / 2,
           [&](size_t quad, size_t depth, float number) {
             tile[index % 2 * size_t(8) + quad][depth] = number;
           });
}

void emulator::readRightTile(const Warp &warp, const Value *registers,
                             Type type, RightTile &tile) {
  for (unsigned index = 0; index < 2; ++index)
    unpack(warp, registers[index], type, index,
           [&](size_t quad, size_t depth, float number) {
             tile[depth][quad] = number;
           });
}

/// The even and the odd columns of the upper eight rows, then of the lower.
using Accumulators = std::array<Lanes<float>, 4>;

// The products are exact, so the result is the same with and without FMA.
__attribute__((target_clones("arch=x86-64-v3", "default"))) static void
accumulate(const LeftTile &left, const RightTile &right, unsigned depth,
           Accumulators &accumulators) {
  using Floats = float __attribute__((ext_vector_type(kTileColumns)));
  using Doubles = double __attribute__((ext_vector_type(kTileColumns)));
  using Bits = uint64_t __attribute__((ext_vector_type(kTileColumns)));
  constexpr uint64_t kBitsOfF32 = ~uint64_t(0) << 29;
  // Several rows at a time hide the latency of the additions.
  constexpr size_t kRows = 4;

  for (size_t first = 0; first < kTileRows; first += kRows) {
    float *even = &accumulators[first / 8 * 2][first % 8 * 4];
    float *odd = &accumulators[first / 8 * 2 + 1][first % 8 * 4];
    Doubles sums[kRows];
    for (size_t row = 0; row < kRows; ++row) {
      Floats addends{};
      auto evenAddends = addends.even, oddAddends = addends.odd;
      __builtin_memcpy(&evenAddends, even + 4 * row, sizeof(evenAddends));
      __builtin_memcpy(&oddAddends, odd + 4 * row, sizeof(oddAddends));
      addends.even = evenAddends;
      addends.odd = oddAddends;
      sums[row] = __builtin_convertvector(addends, Doubles);
    }
    for (size_t step = 0; step < depth; ++step) {
      Doubles factors;
      __builtin_memcpy(&factors, right[step].data(), sizeof(factors));
      for (size_t row = 0; row < kRows; ++row)
        sums[row] += left[first + row][step] * factors;
    }
    for (size_t row = 0; row < kRows; ++row) {
      Floats results = __builtin_convertvector(
          Doubles(Bits(sums[row]) & kBitsOfF32), Floats);
      auto evenResults = results.even, oddResults = results.odd;
      __builtin_memcpy(even + 4 * row, &evenResults, sizeof(evenResults));
      __builtin_memcpy(odd + 4 * row, &oddResults, sizeof(oddResults));
    }
  }
  for (Lanes<float> &results : accumulators)
    for (float &result : results)
      result = canonicalize(result);
}

void emulator::multiplyTiles(Warp &warp, const LeftTile &left,
                             const RightTile &right, Type type,
                             const Value *addends, const Value *results) {
  Accumulators accumulators;
  for (unsigned index = 0; index < accumulators.size(); ++index)
    accumulators[index] =
        addends ? warp.read<float>(addends[index]) : Lanes<float>();
  accumulate(left, right, type.isHalf() ? kTileDepth : kTileDepth / 2,
             accumulators);
  for (unsigned index = 0; index < accumulators.size(); ++index)
    warp.write(results[index], accumulators[index], kAllLanes);
}

bool emulator::checkFullWarp(Warp &warp, LaneMask mask) {
  return mask == kAllLanes ||
         warp.fail(IllegalInstruction, std::countr_zero(mask),
                   "a matrix instruction needs all 32 lanes of the warp");
}
