//===- SelectInstructions.cpp - Moves, comparisons and selections ---------===//

#include "Floats.h"
#include "Lanewise.h"

using namespace mlir::vitattn;
using namespace mlir::vitattn::emulator;

namespace {
/// A comparison's `mode` is the set of outcomes for which it holds.
enum Outcome : uint8_t { Less = 1, Equal = 2, Greater = 4, Unordered = 8 };
/// Its `count` is how it combines with a third source.
enum Combination : uint8_t { And, Or, Xor, Alone };
} // namespace

template <typename T>
static LaneMask compare(const Lanes<T> &a, const Lanes<T> &b,
                        unsigned outcomes) {
  LaneMask less = 0, equal = 0, greater = 0;
  for (unsigned lane = 0; lane < kLanes; ++lane) {
    less |= kLaneBits[lane] & (a[lane] < b[lane] ? kAllLanes : 0);
    equal |= kLaneBits[lane] & (a[lane] == b[lane] ? kAllLanes : 0);
    greater |= kLaneBits[lane] & (a[lane] > b[lane] ? kAllLanes : 0);
  }
  return (outcomes & Less ? less : 0) | (outcomes & Equal ? equal : 0) |
         (outcomes & Greater ? greater : 0) |
         (outcomes & Unordered ? ~(less | equal | greater) : 0);
}

/// The second result, if there is one, gets `second`.
static void writeComparison(Warp &warp, const Instruction &instruction,
                            LaneMask first, LaneMask second, LaneMask mask) {
  LaneMask other = instruction.count == Alone
                       ? 0
                       : warp.readPredicate(instruction.values.back());
  for (unsigned index = 0; index < instruction.resultCount; ++index) {
    LaneMask holds = index == 0 ? first : second;
    holds = instruction.count == And  ? holds & other
            : instruction.count == Or ? holds | other
                                      : holds ^ other;
    warp.writePredicate(instruction.values[index], holds, mask);
  }
}

template <typename T>
static void compareIntegers(Warp &warp, const Instruction &instruction,
                            LaneMask mask) {
  const Value *sources = &instruction.values[instruction.resultCount];
  LaneMask holds = compare(warp.read<T>(sources[0]), warp.read<T>(sources[1]),
                           instruction.mode);
  writeComparison(warp, instruction, holds, ~holds, mask);
}

static void compareFloats(Warp &warp, const Instruction &instruction,
                          LaneMask mask) {
  auto read = [&](unsigned source, unsigned part) {
    Lanes<float> numbers =
        readFloats(warp, instruction.values[instruction.resultCount + source],
                   instruction.type, part);
    if (instruction.flushes)
      for (float &number : numbers)
        number = flushDenormal(number);
    return numbers;
  };
  auto comparePart = [&](unsigned part) {
    return compare(read(0, part), read(1, part), instruction.mode);
  };
  LaneMask holds = comparePart(0);
  writeComparison(warp, instruction, holds,
                  instruction.type.isPair ? comparePart(1) : ~holds, mask);
}

static Handler decodeComparison(Decoder &decoder) {
  Instruction &instruction = decoder.instruction;
  Type type = instruction.type;
  // Each name is at the position of its set of outcomes.
  std::optional<uint8_t> outcomes =
      decoder.takeOneOf({"", "lt", "eq", "le", "gt", "ne", "ge", "num", "nan",
                         "ltu", "equ", "leu", "gtu", "neu", "geu"});
  if (!outcomes && type.kind == Type::Unsigned)
    outcomes = decoder.takeOneOf({"", "lo", "", "ls", "hi", "", "hs"});
  instruction.count = decoder.takeOneOf({"and", "or", "xor"}).value_or(Alone);
  llvm::SmallVector<unsigned> sizes(instruction.count == Alone ? 3 : 4, 1);
  sizes[0] += instruction.values.size() > sizes.size();
  if (!outcomes || !decoder.hasResultAndOperands(sizes))
    return nullptr;
  instruction.mode = *outcomes;
  if (type.isInteger())
    return withInteger(
        type, []<typename T>(T) -> Handler { return compareIntegers<T>; });
  instruction.flushes = type.isF32() && decoder.take("ftz");
  return type.isF32() || type.isHalf() ? compareFloats : nullptr;
}

static void pack(Warp &warp, const Instruction &instruction, LaneMask mask) {
  unsigned bits = instruction.type.bits / instruction.count;
  Lanes<uint64_t> whole{};
  for (unsigned part = 0; part < instruction.count; ++part) {
    Lanes<uint32_t> parts = warp.read<uint32_t>(instruction.values[1 + part]);
    for (unsigned lane = 0; lane < kLanes; ++lane)
      whole[lane] |= uint64_t(parts[lane] & ~0U >> (32 - bits)) << bits * part;
  }
  warp.write(instruction.values[0], whole, mask);
}

static void unpack(Warp &warp, const Instruction &instruction, LaneMask mask) {
  Lanes<uint64_t> rest = warp.read<uint64_t>(instruction.values.back());
  for (unsigned part = 0; part < instruction.count; ++part) {
    warp.write(instruction.values[part], rest, mask);
    for (uint64_t &bits : rest)
      bits >>= instruction.type.bits / instruction.count;
  }
}

template <typename T>
static void move(Warp &warp, const Instruction &instruction, LaneMask mask) {
  Lanes<T> bits = warp.read<T>(instruction.values[1]);
  for (T &word : bits)
    word += instruction.values[1].offset;
  warp.write(instruction.values[0], bits, mask);
}

static Handler decodeMove(Decoder &decoder) {
  Instruction &instruction = decoder.instruction;
  instruction.registerUse = RegisterUse::Copy;
  if (decoder.hasSources(1))
    return instruction.type.bits == 64 ? move<uint64_t> : move<uint32_t>;
  for (unsigned count : {2, 4}) {
    instruction.count = count;
    if (instruction.type.bits < 8 * count)
      break;
    if (decoder.hasResultAndOperands({1, count}))
      return pack;
    if (decoder.hasResultAndOperands({count, 1}))
      return unpack;
  }
  return nullptr;
}

Handler emulator::decodeSelection(Decoder &decoder) {
  if (!decoder.takeType(decoder.instruction.type))
    return nullptr;
  if (decoder.takeOpcode("mov"))
    return decodeMove(decoder);
  if (decoder.takeOpcode("setp"))
    return decodeComparison(decoder);
  if (!decoder.takeOpcode("selp"))
    return nullptr;
  return withInteger(decoder.instruction.type, [&]<typename T>(T) {
    using Bits = std::make_unsigned_t<T>;
    return lanewise(
        decoder, [](Bits a, Bits b, bool isFirst) { return isFirst ? a : b; });
  });
}
