//===- FloatInstructions.cpp - Arithmetic on floats -----------------------===//
//
// An approximate instruction gives the correctly rounded result, which is
// within the error that the hardware is allowed.
//
//===----------------------------------------------------------------------===//

#include "Floats.h"
#include "Lanewise.h"

using namespace mlir::vitattn;
using namespace mlir::vitattn::emulator;

template <typename Function, size_t... Index>
static void computeF32(Warp &warp, const Instruction &instruction,
                       LaneMask mask) {
  std::array<Lanes<float>, sizeof...(Index)> sources = {
      warp.read<float>(instruction.values[1 + Index])...};
  if (instruction.flushes)
    for (Lanes<float> &source : sources)
      for (float &number : source)
        number = flushDenormal(number);
  Lanes<float> results;
  for (unsigned lane = 0; lane < kLanes; ++lane)
    results[lane] = canonicalize(Function()(sources[Index][lane]...));
  if (instruction.flushes)
    for (float &result : results)
      result = flushDenormal(result);
  warp.write(instruction.values[0], results, mask);
}

template <typename Function, size_t... Index>
static void computeHalves(Warp &warp, const Instruction &instruction,
                          LaneMask mask) {
  Type type = instruction.type;
  Lanes<uint32_t> packed{};
  for (unsigned part = 0; part <= unsigned(type.isPair); ++part) {
    std::array<Lanes<float>, sizeof...(Index)> sources = {
        readFloats(warp, instruction.values[1 + Index], type, part)...};
    Lanes<double> results;
    for (unsigned lane = 0; lane < kLanes; ++lane)
      results[lane] = Function()(double(sources[Index][lane])...);
    Lanes<uint32_t> bits = encodeFloats(results, type, Rounding::NearestEven);
    for (unsigned lane = 0; lane < kLanes; ++lane)
      packed[lane] |= bits[lane] << 16 * part;
  }
  warp.write(instruction.values[0], packed, mask);
}

/// Returns the handler for a generic lambda of `Arity` numbers.
template <size_t Arity, typename Function>
static Handler compute(Decoder &decoder, Function) {
  if (!decoder.hasSources(Arity))
    return nullptr;
  return [&]<size_t... Index>(std::index_sequence<Index...>) -> Handler {
    return decoder.instruction.type.isF32() ? computeF32<Function, Index...>
                                            : computeHalves<Function, Index...>;
  }(std::make_index_sequence<Arity>());
}

/// The commonest instruction, which would otherwise call libm for each lane.
__attribute__((target("fma"))) static void
fuseOnHost(Warp &warp, const Instruction &instruction, LaneMask mask) {
  Lanes<float> a = warp.read<float>(instruction.values[1]);
  Lanes<float> b = warp.read<float>(instruction.values[2]);
  Lanes<float> c = warp.read<float>(instruction.values[3]);
  for (unsigned lane = 0; lane < kLanes; ++lane)
    c[lane] = canonicalize(std::fma(a[lane], b[lane], c[lane]));
  warp.write(instruction.values[0], c, mask);
}

template <bool IsMaximum, bool KeepsNaN>
static Handler decodeExtreme(Decoder &decoder) {
  return compute<2>(decoder, [](auto a, auto b) {
    // Negative zero is less than positive zero.
    bool isLess = a < b || (a == b && std::signbit(a));
    auto result = isLess == IsMaximum ? b : a;
    if (KeepsNaN)
      return std::isunordered(a, b) ? a + b : result;
    return std::isnan(a) ? b : std::isnan(b) ? a : result;
  });
}

static Handler decodeRounded(Decoder &decoder) {
  const Instruction &instruction = decoder.instruction;
  bool isNearest = decoder.take("rn");
  if (decoder.takeOpcode("add"))
    return compute<2>(decoder, std::plus());
  if (decoder.takeOpcode("sub"))
    return compute<2>(decoder, std::minus());
  if (decoder.takeOpcode("mul"))
    return compute<2>(decoder, std::multiplies());
  if (isNearest && decoder.takeOpcode("fma")) {
    Handler handler = compute<3>(
        decoder, [](auto a, auto b, auto c) { return std::fma(a, b, c); });
    bool isPlain = handler && instruction.type.isF32() && !instruction.flushes;
    return isPlain && __builtin_cpu_supports("fma") ? fuseOnHost : handler;
  }

  bool isApproximate = !isNearest && decoder.take("approx");
  if (decoder.takeOpcode("div")) {
    // The reciprocal of more than 2^126 is lost, as the manual says.
    if (isApproximate)
      return compute<2>(decoder, [](auto a, auto b) {
        return std::abs(b) > 0x1p126F ? a * (0 / std::copysign(1.0F, b))
                                      : a / b;
      });
    return isNearest || decoder.take("full")
               ? compute<2>(decoder, std::divides())
               : nullptr;
  }
  if (!isNearest && !isApproximate)
    return nullptr;
  if (decoder.takeOpcode("rcp"))
    return compute<1>(decoder, [](auto a) { return 1 / a; });
  if (decoder.takeOpcode("sqrt"))
    return compute<1>(decoder, [](auto a) { return std::sqrt(a); });
  if (isApproximate && decoder.takeOpcode("rsqrt"))
    return compute<1>(
        decoder, [](auto a) { return decltype(a)(1 / std::sqrt(double(a))); });
  if (isApproximate && decoder.takeOpcode("ex2"))
    return compute<1>(decoder, [](auto a) { return std::exp2(a); });
  if (isApproximate && decoder.takeOpcode("lg2"))
    return compute<1>(decoder, [](auto a) { return std::log2(a); });
  if (isApproximate && decoder.takeOpcode("tanh"))
    return compute<1>(decoder, [](auto a) { return std::tanh(a); });
  return nullptr;
}

Handler emulator::decodeFloat(Decoder &decoder) {
  Type &type = decoder.instruction.type;
  if (!decoder.takeType(type) || !(type.isF32() || type.isHalf()))
    return nullptr;
  decoder.instruction.flushes = type.isF32() && decoder.take("ftz");

  if (decoder.takeOpcode("neg"))
    return compute<1>(decoder, std::negate());
  if (decoder.takeOpcode("abs"))
    return compute<1>(decoder, [](auto a) { return std::abs(a); });
  if (decoder.takeOpcode("copysign"))
    return compute<2>(decoder, [](auto sign, auto magnitude) {
      return std::copysign(magnitude, sign);
    });
  if (decoder.takeOpcode("min"))
    return decoder.take("NaN") ? decodeExtreme<false, true>(decoder)
                               : decodeExtreme<false, false>(decoder);
  if (decoder.takeOpcode("max"))
    return decoder.take("NaN") ? decodeExtreme<true, true>(decoder)
                               : decodeExtreme<true, false>(decoder);
  return decodeRounded(decoder);
}
