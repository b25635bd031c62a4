//===- Symbols.cpp - The names that a kernel can use ----------------------===//

#include "Symbols.h"

#include "llvm/ADT/StringSwitch.h"
#include "llvm/Support/MathExtras.h"

using namespace mlir::vitattn::emulator;
using llvm::StringRef;

void Symbols::openScope() {
  scopes.emplace_back().parent = current;
  current = scopes.size() - 1;
}

bool Symbols::closeScope() {
  current = scopes[current].parent;
  return current != 0;
}

Value Symbols::allocate(bool isWide) {
  Value value{.row = kernel.rowCount, .isWide = isWide};
  kernel.rowCount += isWide ? 2 : 1;
  return value;
}

void Symbols::addRegisters(StringRef name, std::optional<uint32_t> count,
                           bool isWide) {
  if (count)
    scopes[current].ranges[name] = {*count, isWide};
  else
    scopes[current].values[name] = allocate(isWide);
}

void Symbols::addParameter(StringRef name, Variable variable) {
  uint32_t offset = llvm::alignTo(kernel.parameterBytes, variable.alignment);
  kernel.parameters.push_back({offset, variable.bytes});
  kernel.parameterBytes = offset + variable.bytes;
  scopes.front().values[name] = getConstant(offset);
}

void Symbols::addShared(StringRef name, Variable variable) {
  sharedVariables[name] = variable;
}

void Symbols::addLabel(StringRef name) {
  scopes[current].labels[name] = kernel.code.size();
}

void Symbols::addBranch(StringRef label) {
  branches.push_back({kernel.code.size(), current, label});
}

Value Symbols::getConstant(uint64_t bits) {
  auto [entry, isNew] = constants.try_emplace(bits);
  if (isNew) {
    entry->second = allocate(/*isWide=*/true);
    kernel.constants.push_back({entry->second.row, bits});
  }
  return entry->second;
}

Value Symbols::place(const Variable &variable) {
  if (variable.isDynamic) {
    dynamicAlignment = std::max(dynamicAlignment, variable.alignment);
    if (!dynamicShared)
      dynamicShared = allocate(/*isWide=*/true);
    return *dynamicShared;
  }
  uint32_t offset = llvm::alignTo(kernel.staticSharedBytes, variable.alignment);
  kernel.staticSharedBytes = offset + variable.bytes;
  return getConstant(kSharedBase + offset);
}

static std::optional<Value> lookUpSpecial(StringRef name) {
  if (name == "_")
    return Value{.row = SinkRow, .isWide = true};
  if (name == "%laneid")
    return Value{.row = LaneIndexRow};
  if (name == "%warpid")
    return Value{.row = WarpIndexRow};
  auto [vector, axis] = name.split('.');
  auto first = llvm::StringSwitch<std::optional<uint32_t>>(vector)
                   .Case("%tid", ThreadIndexRow)
                   .Case("%ntid", BlockSizeRow)
                   .Case("%ctaid", BlockIndexRow)
                   .Case("%nctaid", GridSizeRow)
                   .Default(std::nullopt);
  if (!first || (axis != "x" && axis != "y" && axis != "z"))
    return std::nullopt;
  return Value{.row = *first + (axis[0] - 'x')};
}

std::optional<Value> Symbols::lookUp(StringRef name) {
  StringRef stem = name.rtrim("0123456789");
  uint32_t number = 0;
  bool isNumbered = !name.substr(stem.size()).getAsInteger(10, number);
  for (unsigned index = current;; index = scopes[index].parent) {
    Scope &scope = scopes[index];
    if (auto known = scope.values.find(name); known != scope.values.end())
      return known->second;
    auto range = scope.ranges.find(stem);
    if (isNumbered && range != scope.ranges.end() &&
        number < range->second.count)
      return scope.values[name] = allocate(range->second.isWide);
    if (index == 0)
      break;
  }
  if (auto shared = sharedVariables.find(name); shared != sharedVariables.end())
    return scopes.front().values[name] = place(shared->second);
  return lookUpSpecial(name);
}

const Instruction *Symbols::finish() {
  kernel.staticSharedBytes =
      llvm::alignTo(kernel.staticSharedBytes, dynamicAlignment);
  if (dynamicShared)
    kernel.constants.push_back(
        {dynamicShared->row, kSharedBase + kernel.staticSharedBytes});

  for (auto [instruction, scope, label] : branches) {
    while (scope != 0 && !scopes[scope].labels.contains(label))
      scope = scopes[scope].parent;
    if (scope == 0)
      return &kernel.code[instruction];
    kernel.code[instruction].target = scopes[scope].labels[label];
  }
  return nullptr;
}
