//===- Program.h - PTX, decoded for the interpreter -------------*- C++ -*-===//

#ifndef VITATTN_TOOLS_EMULATOR_PROGRAM_H
#define VITATTN_TOOLS_EMULATOR_PROGRAM_H

#include "Status.h"

#include "llvm/ADT/SmallVector.h"
#include "llvm/ADT/StringRef.h"

#include <array>
#include <cstdint>
#include <list>
#include <optional>
#include <string>
#include <vector>

namespace mlir::vitattn::emulator {

inline constexpr unsigned kLanes = 32;
using LaneMask = uint32_t;
inline constexpr LaneMask kAllLanes = ~LaneMask(0);
template <typename T>
using Lanes = std::array<T, kLanes>;

/// A block's shared memory starts here: the system keeps the first kilobyte.
inline constexpr uint32_t kSharedBase = 1024;

struct Type {
  enum Kind : uint8_t { Predicate, Unsigned, Signed, Float, BFloat, TF32 };
  Kind kind = Unsigned;
  uint8_t bits = 32;
  /// Two 16-bit numbers in one register.
  bool isPair = false;

  bool isInteger() const { return kind == Unsigned || kind == Signed; }
  bool isF32() const { return kind == Float && bits == 32; }
  bool isHalf() const { return kind >= Float && bits == 16; }
  static std::optional<Type> parse(llvm::StringRef name);
};

/// A scalar operand. Registers, constants and special registers are all rows
/// of a warp's register file, with 32 bits for each lane.
struct Value {
  uint32_t row = 0;
  /// What `[register+offset]` adds.
  int32_t offset = 0;
  /// The next row has the upper 32 bits.
  bool isWide = false;
  /// `!predicate`.
  bool isNegated = false;
};

/// The rows of the special registers; those with x, y and z have three.
enum SpecialRow : uint8_t {
  ThreadIndexRow = 0,
  BlockSizeRow = 3,
  BlockIndexRow = 6,
  GridSizeRow = 9,
  LaneIndexRow = 12,
  WarpIndexRow,
  /// Takes the results that are written to `_`.
  SinkRow,
  FirstKernelRow = SinkRow + 2
};

struct Warp;
struct Instruction;
using Handler = void (*)(Warp &, const Instruction &, LaneMask);

/// How the lanes of a warp get past an instruction.
enum class Flow : uint8_t {
  Independent,
  Branch,
  Exit,
  /// They wait for each other.
  WholeWarp,
  /// They wait for the lanes that the last operand names.
  Members
};

/// What an instruction may do with registers that a wgmma has yet to write.
enum class RegisterUse : uint8_t { Compute, Copy, Accumulate };

struct Instruction {
  Handler run = nullptr;
  /// The operands, with vectors flattened. Results come first.
  llvm::SmallVector<Value, 4> values;
  std::optional<Value> guard;
  uint32_t line = 0;
  /// Where a branch goes.
  uint32_t target = 0;
  uint8_t resultCount = 0;
  Flow flow = Flow::Independent;
  RegisterUse registerUse = RegisterUse::Compute;

  // What the modifiers said. Each handler gives `mode` its own meaning.
  Type type, sourceType;
  uint8_t mode = 0;
  /// The bytes or elements that it moves.
  uint8_t count = 0;
  bool flushes = false;
  bool saturates = false;
};

using Extent = std::array<uint32_t, 3>;
inline uint64_t getVolume(const Extent &extent) {
  return uint64_t(extent[0]) * extent[1] * extent[2];
}

struct Kernel {
  struct Parameter {
    uint32_t offset, bytes;
  };
  struct Constant {
    uint32_t row;
    uint64_t bits;
  };

  std::string name;
  std::vector<Instruction> code;
  std::vector<Parameter> parameters;
  std::vector<Constant> constants;
  uint32_t parameterBytes = 0;
  uint32_t rowCount = FirstKernelRow;
  /// Includes the padding that aligns the dynamic shared memory after it.
  uint32_t staticSharedBytes = 0;
  std::optional<Extent> requiredBlock, maxBlock;
  bool hasWarpgroupMma = false;
  /// Its `CUfunction`.
  void *handle = nullptr;
  /// As `cuFuncSetAttribute` left it.
  std::optional<uint32_t> maxDynamicSharedBytes;
};

struct Module {
  std::list<Kernel> kernels;
};

/// Decodes `text` for a device of compute `capability` (90 for 9.0), or prints
/// why it cannot.
Status parseModule(llvm::StringRef text, unsigned capability, Module &module);

} // namespace mlir::vitattn::emulator

#endif // VITATTN_TOOLS_EMULATOR_PROGRAM_H
