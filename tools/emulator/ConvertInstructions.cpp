//===- ConvertInstructions.cpp - cvt --------------------------------------===//

#include "Floats.h"
#include "Lanewise.h"

#include <algorithm>
#include <limits>

using namespace mlir::vitattn;
using namespace mlir::vitattn::emulator;

/// A double that rounds to any narrower float as `integer` does.
template <typename T>
static double toStickyDouble(T integer) {
  if constexpr (sizeof(T) == 8) {
    constexpr T kLowBits = 0xFFF;
    if (std::abs(double(integer)) >= 0x1p53 && (integer & kLowBits))
      integer = (integer & ~kLowBits) | 0x800;
  }
  return double(integer);
}

static double roundToIntegral(double number, Rounding rounding) {
  return rounding == Rounding::Zero   ? std::trunc(number)
         : rounding == Rounding::Down ? std::floor(number)
         : rounding == Rounding::Up   ? std::ceil(number)
                                      : std::nearbyint(number);
}

/// Reads a source, and applies the modifiers that come before its encoding. The
/// instruction's `count` says whether it rounds to an integer.
static Lanes<double> readSource(const Warp &warp,
                                const Instruction &instruction, Value value) {
  Lanes<double> numbers;
  if (instruction.sourceType.isInteger()) {
    withInteger<true>(instruction.sourceType, [&]<typename T>(T) {
      llvm::transform(warp.read<T>(value), numbers.begin(), toStickyDouble<T>);
    });
  } else {
    Lanes<float> floats = readFloats(warp, value, instruction.sourceType);
    if (instruction.flushes)
      llvm::transform(floats, floats.begin(), flushDenormal);
    llvm::copy(floats, numbers.begin());
  }
  if (instruction.count)
    for (double &number : numbers)
      number = roundToIntegral(number, Rounding(instruction.mode));
  if (instruction.saturates && !instruction.type.isInteger())
    for (double &number : numbers)
      number = number > 0 ? std::min(number, 1.0) : 0;
  return numbers;
}

static void convertToFloat(Warp &warp, const Instruction &instruction,
                           LaneMask mask) {
  // The first source of a pair goes to the upper half.
  Lanes<uint32_t> packed{};
  for (Value source : llvm::drop_begin(instruction.values)) {
    Lanes<uint32_t> bits =
        encodeFloats(readSource(warp, instruction, source), instruction.type,
                     Rounding(instruction.mode));
    for (unsigned lane = 0; lane < kLanes; ++lane)
      packed[lane] = packed[lane] << 16 | bits[lane];
  }
  warp.write(instruction.values[0], packed, mask);
}

static void widenHalf(Warp &warp, const Instruction &instruction,
                      LaneMask mask) {
  warp.write(instruction.values[0],
             readFloats(warp, instruction.values[1], instruction.sourceType),
             mask);
}

template <typename T>
static void convertToInteger(Warp &warp, const Instruction &instruction,
                             LaneMask mask) {
  using Limits = std::numeric_limits<T>;
  Lanes<double> numbers = readSource(warp, instruction, instruction.values[1]);
  Lanes<T> results;
  llvm::transform(numbers, results.begin(), [](double number) {
    if (std::isnan(number))
      return sizeof(T) == 8 ? T(INT64_MIN) : T(0);
    return number >= double(Limits::max())   ? Limits::max()
           : number <= double(Limits::min()) ? Limits::min()
                                             : T(number);
  });
  warp.write(instruction.values[0], results, mask);
}

Handler emulator::decodeConversion(Decoder &decoder) {
  Instruction &instruction = decoder.instruction;
  Type &to = instruction.type, &from = instruction.sourceType;
  if (!decoder.takeOpcode("cvt") || !decoder.takeType(to) ||
      !decoder.takeType(from) || !decoder.hasSources(to.isPair ? 2 : 1))
    return nullptr;
  if (to.isInteger() && from.isInteger())
    return withInteger<true>(to, [&]<typename To>(To) {
      return withInteger<true>(from, [&]<typename From>(From) {
        return lanewise(decoder, [](From a) { return To(a); });
      });
    });
  if (!(from.isInteger() || from.isF32() || from.isHalf()) ||
      (to.kind == Type::Float && to.bits == 64) ||
      (to.kind == Type::BFloat && decoder.target.capability < 80))
    return nullptr;

  auto integral = decoder.takeOneOf({"rni", "rzi", "rmi", "rpi"});
  auto rounding =
      integral ? integral : decoder.takeOneOf({"rn", "rz", "rm", "rp", "rna"});
  instruction.count = integral.has_value();
  instruction.mode = rounding.value_or(0);
  instruction.flushes = decoder.take("ftz");
  instruction.saturates = decoder.take("sat");
  if (!to.isInteger()) {
    bool isPlain = !rounding && !instruction.flushes && !instruction.saturates;
    return isPlain && to.isF32() && from.isHalf() ? widenHalf : convertToFloat;
  }
  if (!integral)
    return nullptr;
  return withInteger<true>(
      to, []<typename T>(T) -> Handler { return convertToInteger<T>; });
}
