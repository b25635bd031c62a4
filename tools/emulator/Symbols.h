//===- Symbols.h - The names that a kernel can use --------------*- C++ -*-===//

#ifndef VITATTN_TOOLS_EMULATOR_SYMBOLS_H
#define VITATTN_TOOLS_EMULATOR_SYMBOLS_H

#include "Program.h"

#include "llvm/ADT/StringMap.h"

#include <map>

namespace mlir::vitattn::emulator {

/// An array or scalar in parameter or shared memory.
struct Variable {
  uint32_t bytes = 0, alignment = 1;
  /// Declared with `[]`: the launch gives its size.
  bool isDynamic = false;
};

/// Turns names and literals into rows of the register file. A register or a
/// shared variable takes up room only once it is used.
class Symbols {
public:
  Symbols(Kernel &kernel, const llvm::StringMap<Variable> &moduleVariables)
      : kernel(kernel), sharedVariables(moduleVariables) {}

  void openScope();
  /// Returns false if that was the kernel's outermost scope.
  bool closeScope();

  /// Declares `name`, or `name0` and so on if there is a `count`.
  void addRegisters(llvm::StringRef name, std::optional<uint32_t> count,
                    bool isWide);
  void addParameter(llvm::StringRef name, Variable variable);
  void addShared(llvm::StringRef name, Variable variable);
  /// Names the next instruction.
  void addLabel(llvm::StringRef name);
  /// Points the next instruction at a label, which may come later.
  void addBranch(llvm::StringRef label);

  std::optional<Value> lookUp(llvm::StringRef name);
  Value getConstant(uint64_t bits);

  /// Completes the kernel, and returns a branch that has no label, if any.
  const Instruction *finish();

private:
  struct RegisterRange {
    uint32_t count;
    bool isWide;
  };
  struct Scope {
    unsigned parent = 0;
    llvm::StringMap<RegisterRange> ranges;
    llvm::StringMap<Value> values;
    llvm::StringMap<uint32_t> labels;
  };
  struct Branch {
    size_t instruction;
    unsigned scope;
    llvm::StringRef label;
  };

  Value allocate(bool isWide);
  Value place(const Variable &variable);

  Kernel &kernel;
  llvm::StringMap<Variable> sharedVariables;
  /// The first has the parameters and the shared variables in use.
  std::vector<Scope> scopes{1};
  unsigned current = 0;
  std::vector<Branch> branches;
  std::map<uint64_t, Value> constants;
  std::optional<Value> dynamicShared;
  uint32_t dynamicAlignment = 1;
};

} // namespace mlir::vitattn::emulator

#endif // VITATTN_TOOLS_EMULATOR_SYMBOLS_H
