//===- Lanewise.h - Instructions that work lane by lane ---------*- C++ -*-===//

#ifndef VITATTN_TOOLS_EMULATOR_LANEWISE_H
#define VITATTN_TOOLS_EMULATOR_LANEWISE_H

#include "Decoder.h"
#include "Warp.h"

#include <functional>
#include <tuple>

namespace mlir::vitattn::emulator {

namespace detail {
template <typename Function>
struct Signature : Signature<decltype(&Function::operator())> {};

template <typename Closure, typename Result, typename... Sources>
struct Signature<Result (Closure::*)(Sources...) const> {
  static constexpr size_t kArity = sizeof...(Sources);

  template <size_t... Index>
  static Lanes<Result> evaluate(const Warp &warp, const Value *values,
                                Closure function,
                                std::index_sequence<Index...>) {
    return [&](const Lanes<Sources> &...sources) {
      Lanes<Result> results;
      for (unsigned lane = 0; lane < kLanes; ++lane)
        results[lane] = function(sources[lane]...);
      return results;
    }(warp.read<Sources>(values[Index])...);
  }
};
} // namespace detail

/// Returns `function` of the instruction's sources, which are read as the types
/// of its parameters. It runs for every lane, active or not, so it must not
/// trap.
template <typename Function>
auto evaluate(const Warp &warp, const Instruction &instruction,
              Function function) {
  using Signature = detail::Signature<Function>;
  return Signature::evaluate(warp, &instruction.values[instruction.resultCount],
                             function,
                             std::make_index_sequence<Signature::kArity>());
}

/// Returns the handler that computes a lambda without captures, if the
/// instruction has the operands for it.
template <typename Function>
Handler lanewise(Decoder &decoder, Function) {
  if (!decoder.hasSources(detail::Signature<Function>::kArity))
    return nullptr;
  return [](Warp &warp, const Instruction &instruction, LaneMask mask) {
    warp.write(instruction.values[0], evaluate(warp, instruction, Function()),
               mask);
  };
}

/// Calls `function` with a zero of the integer type that holds `type`. Only
/// moves and conversions have 8-bit types, so those are left out by default.
template <bool HasBytes = false, typename Function>
auto withInteger(Type type, Function function) -> decltype(function(0)) {
  bool isSigned = type.kind == Type::Signed;
  if (type.bits == 64)
    return isSigned ? function(int64_t(0)) : function(uint64_t(0));
  if (type.bits == 32 || type.isPair || type.kind == Type::Predicate)
    return isSigned ? function(int32_t(0)) : function(uint32_t(0));
  if (type.bits == 16)
    return isSigned ? function(int16_t(0)) : function(uint16_t(0));
  if constexpr (HasBytes)
    return isSigned ? function(int8_t(0)) : function(uint8_t(0));
  else
    return {};
}

} // namespace mlir::vitattn::emulator

#endif // VITATTN_TOOLS_EMULATOR_LANEWISE_H
