//===- Decoder.h - Chooses the handler of an instruction --------*- C++ -*-===//

#ifndef VITATTN_TOOLS_EMULATOR_DECODER_H
#define VITATTN_TOOLS_EMULATOR_DECODER_H

#include "Program.h"

#include "llvm/ADT/ArrayRef.h"

namespace mlir::vitattn::emulator {

/// A module's `.target`.
struct Target {
  unsigned capability = 0;
  /// As in sm_90a, which runs on no other device.
  bool isSpecific = false;
};

/// The dot-separated words of an instruction's name. A family of instructions
/// takes those that it understands, and any word left over is an error.
class Decoder {
public:
  Decoder(llvm::StringRef name, llvm::ArrayRef<unsigned> operandSizes,
          Target target, Instruction &instruction);

  /// Takes the leading words, if they are `prefix`.
  bool takeOpcode(llvm::StringRef prefix);
  bool take(llvm::StringRef modifier);
  /// Takes one of `modifiers`, and returns its position among them.
  std::optional<uint8_t> takeOneOf(llvm::ArrayRef<llvm::StringRef> modifiers);
  /// Takes the first word that starts with `prefix`, and returns the rest.
  llvm::StringRef takeStartingWith(llvm::StringRef prefix);
  /// Takes the first type that is left.
  bool takeType(Type &type);
  /// A cluster is one block here, so its shared memory is the block's.
  bool takeShared() {
    return takeOneOf({"shared", "shared::cta", "shared::cluster"}).has_value();
  }
  bool isDone() const { return words.empty(); }

  /// Returns whether the operands have these numbers of scalars.
  bool hasOperands(llvm::ArrayRef<unsigned> sizes) const {
    return operandSizes == sizes;
  }
  /// As `hasOperands`, and notes that the first is the result.
  bool hasResultAndOperands(llvm::ArrayRef<unsigned> sizes);
  /// Returns whether there is one scalar result, and `count` scalars after it.
  bool hasSources(size_t count);

  const llvm::ArrayRef<unsigned> operandSizes;
  const Target target;
  Instruction &instruction;

private:
  llvm::SmallVector<llvm::StringRef, 12> words;
};

// The families. Each returns null for an instruction that it does not have.
Handler decodeInteger(Decoder &decoder);
Handler decodeFloat(Decoder &decoder);
Handler decodeSelection(Decoder &decoder);
Handler decodeConversion(Decoder &decoder);
Handler decodeMemory(Decoder &decoder);
Handler decodeSynchronization(Decoder &decoder);
Handler decodeMemoryBarrier(Decoder &decoder);
Handler decodeTensorCopy(Decoder &decoder);
Handler decodeMatrix(Decoder &decoder);
/// The part of the matrix family that follows `wgmma`.
Handler decodeWarpgroup(Decoder &decoder);

/// The handler of hints, and of fences that the emulator has no use for.
void doNothing(Warp &warp, const Instruction &instruction, LaneMask mask);

/// Completes `instruction`, which has its values, or returns false.
bool decode(llvm::StringRef name, llvm::ArrayRef<unsigned> operandSizes,
            Target target, Instruction &instruction);

} // namespace mlir::vitattn::emulator

#endif // VITATTN_TOOLS_EMULATOR_DECODER_H
