//===- Parsing.cpp - Reading .mlir and .mlirbc within limits --------------===//
//
// MLIR parses, verifies and prints by recursion, with no limit of its own. So
// the brackets of text are counted before it is parsed. Aliases and bytecode
// nest without brackets, so the IR is measured again before it is verified.
//
//===----------------------------------------------------------------------===//

#include "vitattn/Driver/Parsing.h"

#include "vitattn/Dialect/VitAttn/Transforms/Limits.h"
#include "vitattn/Driver/Files.h"
#include "vitattn/Driver/Tool.h"

#include "mlir/Bytecode/BytecodeReader.h"
#include "mlir/IR/Verifier.h"
#include "mlir/Parser/Parser.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/SourceMgr.h"

using namespace mlir;
using namespace mlir::vitattn;

static constexpr int kMaxNesting = 100;
/// Aliases that each use the last one twice would take for ever to print.
static constexpr int64_t kMaxParts = 1'000'000;
/// Far more attributes and types than the largest model has.
static constexpr int64_t kMaxBytecodeReads = 25 * kMaxOps;

static Location getLocation(MLIRContext *context, llvm::MemoryBufferRef file,
                            StringRef rest) {
  StringRef before = file.getBuffer().drop_back(rest.size());
  return FileLineColLoc::get(context, file.getBufferIdentifier(),
                             before.count('\n') + 1,
                             before.size() - before.rfind('\n'));
}

/// Returns what follows a string, given what follows its opening quote.
static StringRef skipString(StringRef text) {
  while (true) {
    StringRef inside = text.take_front(text.find('"'));
    text = text.substr(inside.size() + 1);
    if ((inside.size() - inside.rtrim('\\').size()) % 2 == 0)
      return text;
  }
}

/// Counts open brackets, and the ops that have results.
static LogicalResult checkText(MLIRContext *context, llvm::MemoryBufferRef file,
                               int64_t maxOps) {
  StringRef text = isBytecode(file) ? "" : file.getBuffer();
  int64_t depth = 0, ops = 0;
  while (!text.empty()) {
    StringRef start = text;
    if (text.consume_front("//")) {
      text = text.substr(text.find_first_of("\r\n"));
    } else if (text.consume_front("\"")) {
      text = skipString(text);
    } else if (text.consume_front("%")) {
      text = text.drop_while([](char c) {
        return llvm::isAlnum(c) || StringRef("_$.: ").contains(c);
      });
      if (text.starts_with('=') && ++ops > maxOps)
        return reportTooManyOps(getLocation(context, file, start));
    } else if (!text.consume_front("->")) {
      if (StringRef(")]}>").contains(text.front()))
        depth = std::max<int64_t>(depth - 1, 0);
      else if (StringRef("([{<").contains(text.front()) &&
               ++depth > kMaxNesting)
        return emitError(getLocation(context, file, start))
               << "expected brackets at most " << kMaxNesting
               << " deep; close or flatten them";
      text = text.drop_front();
    }
  }
  return success();
}

namespace {
/// Measures IR, and never recurses further than the limit itself.
class NestingChecker {
public:
  bool fits(Operation &op, int depth);

private:
  struct Measure {
    bool fits() const { return height <= kMaxNesting && parts <= kMaxParts; }

    int height = 1;
    int64_t parts = 1;
  };

  /// Takes an attribute or a type.
  template <typename Element>
  Measure measure(Element element, int depth = 1);

  DenseMap<const void *, Measure> known;
};
} // namespace

template <typename Element>
NestingChecker::Measure NestingChecker::measure(Element element, int depth) {
  if (depth > kMaxNesting)
    return {depth};
  if (auto found = known.find(element.getAsOpaquePointer());
      found != known.end())
    return found->second;
  // A recursive type finds itself here.
  Measure total = known[element.getAsOpaquePointer()];
  auto add = [&](auto part) {
    if (!total.fits())
      return;
    Measure inner = measure(part, depth + 1);
    total = {std::max(total.height, inner.height + 1),
             total.parts + inner.parts};
  };
  element.walkImmediateSubElements(add, add);
  return known[element.getAsOpaquePointer()] = total;
}

bool NestingChecker::fits(Operation &op, int depth) {
  auto valueFits = [&](Value value) {
    return measure(value.getType()).fits() &&
           measure<Attribute>(value.getLoc()).fits();
  };
  if (depth > kMaxNesting || !measure<Attribute>(op.getLoc()).fits() ||
      !measure<Attribute>(op.getAttrDictionary()).fits() ||
      !llvm::all_of(op.getResults(), valueFits))
    return false;
  for (Region &region : op.getRegions())
    for (Block &block : region)
      if (!llvm::all_of(block.getArguments(), valueFits) ||
          !llvm::all_of(
              block, [&](Operation &inner) { return fits(inner, depth + 1); }))
        return false;
  return true;
}

/// The error names only the file, since an op's location may be at fault.
static LogicalResult checkIR(ModuleOp module, StringRef path) {
  if (NestingChecker().fits(*module, 0))
    return success();
  return emitError(getFileLocation(module.getContext(), path))
         << "expected regions, attributes, types and locations at most "
         << kMaxNesting << " deep, with at most " << kMaxParts
         << " parts in each once aliases are expanded; flatten them";
}

static OwningOpRef<ModuleOp>
parseUnverified(MLIRContext *context,
                std::unique_ptr<llvm::MemoryBuffer> file) {
  Location fileLoc = getFileLocation(context, file->getBufferIdentifier());
  ParserConfig config(context, /*verifyAfterParse=*/false);
  // MLIR's reader retries for ever if damage makes an attribute contain itself.
  int64_t reads = 0;
  auto count = [&](DialectBytecodeReader &reader) -> LogicalResult {
    if (++reads <= kMaxBytecodeReads)
      return success();
    return reader.emitError("the file is damaged, or its attributes nest too "
                            "deeply; write it again");
  };
  config.getBytecodeReaderConfig().attachAttributeCallback(
      [&](DialectBytecodeReader &reader, StringRef, Attribute &) {
        return count(reader);
      });
  config.getBytecodeReaderConfig().attachTypeCallback(
      [&](DialectBytecodeReader &reader, StringRef, Type &) {
        return count(reader);
      });

  // It also takes the types of constants on trust.
  std::optional<CrashBlame> blame;
  if (isBytecode(*file))
    blame.emplace(("the file is damaged; copy or write " +
                   file->getBufferIdentifier() + " again")
                      .str());

  // Shared, so that bytecode's weights can stay in the mapped file.
  auto sources = std::make_shared<llvm::SourceMgr>();
  sources->AddNewSourceBuffer(std::move(file), SMLoc());
  // On some damage, MLIR's bytecode reader fails without a word.
  bool hasReported = false;
  ScopedDiagnosticHandler watch(context, [&](Diagnostic &diagnostic) {
    hasReported |= diagnostic.getSeverity() == DiagnosticSeverity::Error;
    return failure();
  });
  OwningOpRef<ModuleOp> module = parseSourceFile<ModuleOp>(sources, config);
  if (!module && !hasReported)
    emitError(fileLoc, "the file is damaged; copy or write it again");
  return module;
}

OwningOpRef<ModuleOp>
vitattn::parseModel(MLIRContext *context,
                    std::unique_ptr<llvm::MemoryBuffer> file) {
  std::string path = file->getBufferIdentifier().str();
  if (failed(checkText(context, *file, kMaxOps)))
    return nullptr;
  OwningOpRef<ModuleOp> model = parseUnverified(context, std::move(file));
  if (!model || failed(checkIR(*model, path)) || failed(verify(*model)))
    return nullptr;
  return model;
}

LogicalResult vitattn::checkNesting(MLIRContext *context,
                                    llvm::MemoryBufferRef file) {
  if (failed(checkText(context, file, INT64_MAX)))
    return failure();
  OwningOpRef<ModuleOp> module;
  {
    // Text may be in pieces, or wrong on purpose.
    ScopedDiagnosticHandler ignore(
        context, [&](Diagnostic &) { return success(!isBytecode(file)); });
    context->allowUnregisteredDialects();
    module = parseUnverified(context, llvm::MemoryBuffer::getMemBuffer(file));
  }
  return module ? checkIR(*module, file.getBufferIdentifier())
                : success(!isBytecode(file));
}
