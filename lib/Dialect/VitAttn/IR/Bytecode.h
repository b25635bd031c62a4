//===- Bytecode.h - The dialect's version in bytecode -----------*- C++ -*-===//

#ifndef VITATTN_LIB_DIALECT_VITATTN_IR_BYTECODE_H
#define VITATTN_LIB_DIALECT_VITATTN_IR_BYTECODE_H

#include "mlir/Bytecode/BytecodeImplementation.h"

namespace mlir::vitattn {

/// Writes the dialect's version, and refuses files of a newer one. A file with
/// none is of version 1.
struct BytecodeInterface : BytecodeDialectInterface {
  /// Raise this when an older reader would misread or reject a new file. Then
  /// add `upgradeFromVersion`, and a file of the new version to test/Stored.
  static constexpr uint64_t kVersion = 1;

  explicit BytecodeInterface(Dialect *dialect)
      : BytecodeDialectInterface(dialect) {}

  void writeVersion(DialectBytecodeWriter &writer) const override {
    writer.writeVarInt(kVersion);
  }

  std::unique_ptr<DialectVersion>
  readVersion(DialectBytecodeReader &reader) const override {
    uint64_t version = 0;
    if (failed(reader.readVarInt(version)))
      return nullptr;
    if (version <= kVersion)
      return std::make_unique<DialectVersion>();
    reader.emitError() << "the file has version " << version
                       << " of the vitattn dialect, but this build reads up to "
                       << kVersion << "; upgrade vitattn, or import the model "
                       << "again with this one";
    return nullptr;
  }
};

} // namespace mlir::vitattn

#endif // VITATTN_LIB_DIALECT_VITATTN_IR_BYTECODE_H
