//===- Decoder.cpp - Chooses the handler of an instruction ----------------===//

#include "Decoder.h"

#include "llvm/ADT/STLExtras.h"

using namespace mlir::vitattn;
using namespace mlir::vitattn::emulator;
using llvm::ArrayRef;
using llvm::StringRef;

std::optional<Type> Type::parse(StringRef name) {
  if (name == "pred")
    return Type{Predicate, 1};
  if (name == "tf32")
    return Type{TF32, 32};
  bool isPair = name.consume_back("x2");
  if (name == "f16" || name == "bf16")
    return Type{name == "f16" ? Float : BFloat, 16, isPair};
  uint8_t bits = 0;
  if (isPair || name.substr(1).getAsInteger(10, bits) ||
      !llvm::is_contained({8, 16, 32, 64}, bits))
    return std::nullopt;
  if (name[0] == 'b' || name[0] == 'u')
    return Type{Unsigned, bits};
  if (name[0] == 's')
    return Type{Signed, bits};
  if (name[0] == 'f' && bits >= 32)
    return Type{Float, bits};
  return std::nullopt;
}

Decoder::Decoder(StringRef name, ArrayRef<unsigned> operandSizes, Target target,
                 Instruction &instruction)
    : operandSizes(operandSizes), target(target), instruction(instruction) {
  name.split(words, '.');
}

bool Decoder::takeOpcode(StringRef prefix) {
  size_t count = 0;
  for (; !prefix.empty(); ++count) {
    auto [word, rest] = prefix.split('.');
    if (count == words.size() || words[count] != word)
      return false;
    prefix = rest;
  }
  words.erase(words.begin(), words.begin() + count);
  return true;
}

bool Decoder::take(StringRef modifier) {
  auto *word = llvm::find(words, modifier);
  if (word == words.end())
    return false;
  words.erase(word);
  return true;
}

std::optional<uint8_t> Decoder::takeOneOf(ArrayRef<StringRef> modifiers) {
  for (auto [index, modifier] : llvm::enumerate(modifiers))
    if (take(modifier))
      return index;
  return std::nullopt;
}

StringRef Decoder::takeStartingWith(StringRef prefix) {
  for (StringRef word : words)
    if (word.starts_with(prefix) && take(word))
      return word.substr(prefix.size());
  return "";
}

bool Decoder::takeType(Type &type) {
  for (StringRef word : words)
    if (std::optional<Type> parsed = Type::parse(word)) {
      type = *parsed;
      return take(word);
    }
  return false;
}

bool Decoder::hasResultAndOperands(ArrayRef<unsigned> sizes) {
  instruction.resultCount = sizes.front();
  return hasOperands(sizes);
}

bool Decoder::hasSources(size_t count) {
  return hasResultAndOperands(llvm::SmallVector<unsigned>(count + 1, 1));
}

void emulator::doNothing(Warp &, const Instruction &, LaneMask) {}

bool emulator::decode(StringRef name, ArrayRef<unsigned> operandSizes,
                      Target target, Instruction &instruction) {
  for (auto family : {decodeSelection, decodeInteger, decodeFloat,
                      decodeConversion, decodeMemory, decodeSynchronization,
                      decodeMemoryBarrier, decodeTensorCopy, decodeMatrix}) {
    Instruction attempt = instruction;
    Decoder decoder(name, operandSizes, target, attempt);
    attempt.run = family(decoder);
    if (attempt.run && decoder.isDone()) {
      instruction = std::move(attempt);
      return true;
    }
  }
  return false;
}
