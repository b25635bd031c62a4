//===- FloatModes.h - A thread's floating-point modes -----------*- C++ -*-===//

#ifndef VITATTN_LIB_RUNTIME_FLOATMODES_H
#define VITATTN_LIB_RUNTIME_FLOATMODES_H

#include <cstdint>

namespace mlir::vitattn::runtime {

/// While it lives, this thread rounds to nearest, keeps subnormal numbers and
/// traps on nothing. Kernels round to integers by adding, so any other mode
/// would change far more than a last bit.
class StandardFloatModes {
public:
  StandardFloatModes() : callers(read()) {
    if (differ())
      write(kStandard);
  }
  ~StandardFloatModes() {
    if (differ())
      write(callers);
  }
  StandardFloatModes(const StandardFloatModes &) = delete;

private:
#ifdef __aarch64__
  using Register = uint64_t;
  static constexpr Register kStandard = 0, kStatusFlags = 0;
  static Register read() {
    Register value = 0;
    __asm__ volatile("mrs %0, fpcr" : "=r"(value));
    return value;
  }
  static void write(Register value) {
    __asm__ volatile("msr fpcr, %0" : : "r"(value) : "memory");
  }
#else
  using Register = uint32_t;
  static constexpr Register kStandard = 0x1F80, kStatusFlags = 0x3F;
  static Register read() { return __builtin_ia32_stmxcsr(); }
  static void write(Register value) { __builtin_ia32_ldmxcsr(value); }
#endif

  /// Writing the register is slow, and nearly all callers leave it alone.
  bool differ() const { return (callers & ~kStatusFlags) != kStandard; }

  Register callers;
};

} // namespace mlir::vitattn::runtime

#endif // VITATTN_LIB_RUNTIME_FLOATMODES_H
