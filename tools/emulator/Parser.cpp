//===- Parser.cpp - Reads a PTX module ------------------------------------===//

#include "Decoder.h"
#include "Lexer.h"
#include "Symbols.h"

#include "llvm/ADT/Twine.h"
#include "llvm/Support/raw_ostream.h"

using namespace mlir::vitattn::emulator;
using llvm::StringRef;
using llvm::Twine;

/// The PTX of CUDA 13.0.
static constexpr unsigned kNewestMajorVersion = 9;

namespace {
/// Each `parse` function returns false once it has printed an error.
class Parser {
public:
  Parser(StringRef text, unsigned capability)
      : lexer(text), capability(capability) {}

  Status parse(Module &module);

private:
  bool fail(const Twine &message, unsigned line = 0) {
    llvm::errs() << "error: emulator: PTX line "
                 << (line ? line : lexer.getLine()) << ": " << message << "\n";
    return false;
  }
  bool failAtToken() { return fail("unexpected '" + lexer.peek() + "'"); }
  bool expect(StringRef token) { return lexer.consume(token) || failAtToken(); }

  bool parseNumber(uint32_t &number);
  bool parseTarget();
  bool parseVariable(StringRef &name, Variable &variable);
  bool parseKernel(Kernel &kernel);
  bool parseTuning(Kernel &kernel);
  bool parseBody(Kernel &kernel, Symbols &symbols);
  bool parseRegisters(Symbols &symbols);
  bool parseStatement(Kernel &kernel, Symbols &symbols);
  bool parseOperand(Symbols &symbols, llvm::SmallVectorImpl<Value> &values);

  Lexer lexer;
  unsigned capability;
  Target target;
  llvm::StringMap<Variable> sharedVariables;
};
} // namespace

static std::optional<uint64_t> parseLiteral(StringRef token) {
  // A float is written as its bits.
  bool isFloat = token.consume_front_insensitive("0f") ||
                 token.consume_front_insensitive("0d");
  token.consume_back("U");
  uint64_t bits = 0;
  if (token.getAsInteger(isFloat ? 16 : 0, bits))
    return std::nullopt;
  return bits;
}

bool Parser::parseNumber(uint32_t &number) {
  if (lexer.peek().getAsInteger(0, number))
    return failAtToken();
  lexer.next();
  return true;
}

bool Parser::parseTarget() {
  if (!expect(".target"))
    return false;
  StringRef name = lexer.peek(), number = name;
  target.isSpecific = number.consume_back("a");
  if (!number.consume_front("sm_") ||
      number.getAsInteger(10, target.capability))
    return failAtToken();
  if (target.isSpecific ? target.capability != capability
                        : target.capability > capability)
    return fail("an sm_" + Twine(capability) + " device cannot run " + name);
  lexer.skipLine();
  return expect(".address_size") && expect("64");
}

bool Parser::parseVariable(StringRef &name, Variable &variable) {
  bool isPointer = false;
  while (lexer.peek().starts_with(".")) {
    uint32_t alignment = 1;
    if (lexer.consume(".align")) {
      if (!parseNumber(alignment))
        return false;
    } else if (lexer.consume(".ptr") || lexer.consume(".global")) {
      isPointer = true;
    } else if (auto type = Type::parse(lexer.peek().drop_front())) {
      alignment = variable.bytes = type->bits / 8;
      lexer.next();
    } else {
      return failAtToken();
    }
    // After `.ptr`, it is the alignment of what is pointed to.
    if (!isPointer)
      variable.alignment = std::max(variable.alignment, alignment);
  }
  name = lexer.next();
  if (!lexer.consume("["))
    return true;
  uint32_t count = 0;
  variable.isDynamic = lexer.peek() == "]";
  if (!variable.isDynamic && !parseNumber(count))
    return false;
  variable.bytes *= count;
  return expect("]");
}

bool Parser::parseRegisters(Symbols &symbols) {
  std::optional<Type> type = Type::parse(lexer.peek().substr(1));
  if (!type)
    return failAtToken();
  lexer.next();
  do {
    StringRef name = lexer.next();
    std::optional<uint32_t> count;
    if (lexer.consume("<") && !(parseNumber(count.emplace()) && expect(">")))
      return false;
    symbols.addRegisters(name, count, type->bits == 64);
  } while (lexer.consume(","));
  return expect(";");
}

bool Parser::parseOperand(Symbols &symbols,
                          llvm::SmallVectorImpl<Value> &values) {
  if (lexer.peek() == "{" || lexer.peek() == "[") {
    StringRef closer = lexer.next() == "{" ? "}" : "]";
    do {
      if (!parseOperand(symbols, values))
        return false;
    } while (lexer.consume(","));
    return expect(closer);
  }

  bool isNegated = lexer.consume("!"), isNegative = lexer.consume("-");
  std::optional<Value> value;
  if (std::optional<uint64_t> bits = parseLiteral(lexer.peek()))
    value = symbols.getConstant(isNegative ? -*bits : *bits);
  else if (!isNegative)
    value = symbols.lookUp(lexer.peek());
  if (!value)
    return fail("unknown operand '" + lexer.peek() + "'");
  lexer.next();
  value->isNegated = isNegated;
  if (lexer.consume("+")) {
    bool isBackward = lexer.consume("-");
    uint32_t distance = 0;
    if (!parseNumber(distance))
      return false;
    value->offset = int32_t(isBackward ? -distance : distance);
  }
  values.push_back(*value);
  return !lexer.consume("|") || parseOperand(symbols, values);
}

bool Parser::parseStatement(Kernel &kernel, Symbols &symbols) {
  Instruction instruction;
  instruction.line = lexer.getLine();
  if (lexer.consume("@")) {
    if (!parseOperand(symbols, instruction.values))
      return false;
    instruction.guard = instruction.values.pop_back_val();
  }
  StringRef name = lexer.next();
  if (lexer.consume(":")) {
    symbols.addLabel(name);
    return true;
  }

  if (name == "bra" || name == "bra.uni") {
    instruction.flow = Flow::Branch;
    symbols.addBranch(lexer.next());
  } else if (name == "ret" || name == "exit") {
    instruction.flow = Flow::Exit;
  } else {
    llvm::SmallVector<unsigned> operandSizes;
    for (bool more = lexer.peek() != ";"; more; more = lexer.consume(",")) {
      size_t before = instruction.values.size();
      if (!parseOperand(symbols, instruction.values))
        return false;
      operandSizes.push_back(instruction.values.size() - before);
    }
    if (!decode(name, operandSizes, target, instruction))
      return fail("unsupported instruction, modifier or operands for this "
                  ".target: '" +
                      name + "'",
                  instruction.line);
    kernel.hasWarpgroupMma |=
        instruction.registerUse == RegisterUse::Accumulate;
  }
  kernel.code.push_back(std::move(instruction));
  return expect(";");
}

bool Parser::parseBody(Kernel &kernel, Symbols &symbols) {
  symbols.openScope();
  for (bool isValid = true; isValid;) {
    if (lexer.consume("{")) {
      symbols.openScope();
    } else if (lexer.consume("}")) {
      if (!symbols.closeScope())
        return true;
    } else if (lexer.consume(".reg")) {
      isValid = parseRegisters(symbols);
    } else if (lexer.consume(".shared")) {
      StringRef name;
      Variable variable;
      isValid = parseVariable(name, variable) && expect(";");
      symbols.addShared(name, variable);
    } else if (lexer.consume(".pragma")) {
      lexer.skipPast(";");
    } else if (lexer.peek() == ".loc") {
      lexer.skipLine();
    } else if (lexer.peek().empty() || lexer.peek().starts_with(".")) {
      isValid = failAtToken();
    } else {
      isValid = parseStatement(kernel, symbols);
    }
  }
  return false;
}

bool Parser::parseTuning(Kernel &kernel) {
  Extent unused, *extent = &unused;
  if (lexer.consume(".reqntid"))
    extent = &kernel.requiredBlock.emplace();
  else if (lexer.consume(".maxntid"))
    extent = &kernel.maxBlock.emplace();
  else if (!lexer.consume(".minnctapersm") && !expect(".maxnreg"))
    return false;
  extent->fill(1);
  for (uint32_t &size : *extent) {
    if (!parseNumber(size))
      return false;
    if (!lexer.consume(","))
      break;
  }
  return true;
}

bool Parser::parseKernel(Kernel &kernel) {
  kernel.name = lexer.next();
  Symbols symbols(kernel, sharedVariables);
  if (lexer.consume("(") && !lexer.consume(")")) {
    do {
      StringRef name;
      Variable variable;
      if (!expect(".param") || !parseVariable(name, variable))
        return false;
      symbols.addParameter(name, variable);
    } while (lexer.consume(","));
    if (!expect(")"))
      return false;
  }
  while (!lexer.consume("{"))
    if (!parseTuning(kernel))
      return false;
  if (!parseBody(kernel, symbols))
    return false;
  kernel.code.emplace_back().flow = Flow::Exit;
  const Instruction *stray = symbols.finish();
  return !stray || fail("unknown label", stray->line);
}

Status Parser::parse(Module &module) {
  unsigned major = 0;
  if (!expect(".version"))
    return InvalidPTX;
  if (lexer.next().split('.').first.getAsInteger(10, major) ||
      major > kNewestMajorVersion)
    return UnsupportedPTXVersion;

  bool isValid = parseTarget();
  while (isValid && !lexer.peek().empty()) {
    if (lexer.consume(".entry")) {
      isValid = parseKernel(module.kernels.emplace_back());
    } else if (lexer.consume(".shared")) {
      StringRef name;
      Variable variable;
      isValid = parseVariable(name, variable) && expect(";");
      sharedVariables[name] = variable;
    } else if (lexer.peek() == ".file") {
      lexer.skipLine();
    } else if (lexer.consume(".section")) {
      lexer.skipPast("}");
    } else {
      isValid = lexer.consume(".visible") || lexer.consume(".weak") ||
                expect(".extern");
    }
  }
  return isValid ? Success : InvalidPTX;
}

Status mlir::vitattn::emulator::parseModule(StringRef text, unsigned capability,
                                            Module &module) {
  return Parser(text, capability).parse(module);
}
