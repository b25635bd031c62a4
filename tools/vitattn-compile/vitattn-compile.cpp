//===- vitattn-compile.cpp - Compiles a model ahead of time ---------------===//

#include "vitattn/Dialect/VitAttn/Transforms/Passes.h"
#include "vitattn/Driver/CommandLine.h"
#include "vitattn/Driver/Drawing.h"
#include "vitattn/Driver/Files.h"
#include "vitattn/Driver/Progress.h"
#include "vitattn/Driver/Report.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/InitLLVM.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Program.h"

using namespace mlir;
using namespace mlir::vitattn;
namespace cl = llvm::cl;
namespace path = llvm::sys::path;

static constexpr StringLiteral kOverview =
    R"(Compiles a model to an object file and a C header

  vitattn-compile vit.onnx -o vit.o
  vitattn-compile vit.onnx --attention-maps=last --report
  vitattn-compile layer.mlir -o liblayer.so --name=layer --cpu=x86-64-v3
  vitattn-compile vit.onnx -o vit.o --cpu=x86-64-v3,x86-64-v4
  vitattn-compile vit.onnx -o vit.o --triple=aarch64-linux-gnu
  vitattn-compile vit.onnx -o vit.o --target=cuda --gpu=sm_90a --precision=bf16
  vitattn-compile vit.onnx -o vit.dot
)";

/// Returns `--name`, or else the output's stem made into a C identifier.
static FailureOr<std::string> chooseName(Location loc, StringRef given,
                                         StringRef output) {
  if (isIdentifier(given))
    return given.str();
  if (!given.empty())
    return emitError(loc) << "--name=" << given << " is not a C identifier; "
                          << "use letters, digits and underscores";
  std::string name = path::stem(output).str();
  if (isIdentifier(name))
    return name;
  name = toIdentifier(name);
  emitRemark(loc) << "the model is named " << name << "; --name changes that";
  return name;
}

static void warnOfHiddenHeader(Location loc, StringRef name) {
  // The C compiler keeps these in a folder of its own.
  if (llvm::is_contained({"float", "iso646", "stdalign", "stdarg", "stdatomic",
                          "stdbool", "stddef", "stdnoreturn"},
                         name) ||
      llvm::sys::fs::exists("/usr/include/" + name + ".h"))
    emitWarning(loc) << name << ".h hides the system's <" << name
                     << ".h> if its folder is given to -I; use another --name";
}

/// Returns true if `file` may hold an ONNX model's external data.
static bool isDataOf(StringRef model, const Twine &file) {
  auto open = [](const Twine &name) {
    return llvm::MemoryBuffer::getFile(name, /*IsText=*/false,
                                       /*RequiresNullTerminator=*/false);
  };
  runtime::WeightFileHeader header;
  auto data = open(file);
  if (!data ||
      (*data)->getBuffer().starts_with({header.magic, sizeof(header.magic)}))
    return false;
  auto source = open(model);
  return source && (*source)->getBuffer().contains(path::filename(file.str()));
}

static FailureOr<std::string> addSharedLibrary(OutputFiles &files, Location loc,
                                               MachineCode &code,
                                               StringRef output) {
  StringRef program = code.getArchitecture().linker;
  llvm::ErrorOr<std::string> linker = llvm::sys::findProgramByName(program);
  if (!linker)
    return emitError(loc) << "linking a .so needs '" << program
                          << "'; install that C compiler, or ask for a .o";
  OutputFiles scratch(loc.getContext());
  FailureOr<std::string> object =
      scratch.add(output, [&](llvm::raw_pwrite_stream &os) {
        code.emit(MachineCode::Format::Object, os);
      });
  if (failed(object))
    return failure();
  FailureOr<std::string> library = files.add(output, [](raw_ostream &) {});
  if (failed(library))
    return failure();
  Progress::erase();
  if (llvm::sys::ExecuteAndWait(*linker, {*linker, "-shared", "-o", *library,
                                          *object, "-lm", "-pthread"}) != 0)
    return emitError(loc) << "'" << *linker << "' could not link the library";
  return library;
}

namespace {
enum class ReportFormat : uint8_t { None, Text, JSON };
} // namespace

static LogicalResult addCode(OutputFiles &files, Location loc, StringRef model,
                             CompiledModel &compiled, StringRef name,
                             StringRef output) {
  Progress progress("generating machine code");
  using enum MachineCode::Format;
  MachineCode &code = *compiled.code;
  std::string extension = path::extension(output).lower();
  MachineCode::Format format = extension == ".ll"    ? LLVMIR
                               : extension == ".s"   ? Assembly
                               : extension == ".ptx" ? PTX
                                                     : Object;
  if (failed(extension == ".so"
                 ? addSharedLibrary(files, loc, code, output)
                 : files.add(output, [&](llvm::raw_pwrite_stream &os) {
                     code.emit(format, os);
                   })))
    return failure();

  SmallString<128> stem = path::parent_path(output);
  path::append(stem, name);
  if (format == Object)
    warnOfHiddenHeader(loc, name);
  if (format == Object && failed(files.add(stem + ".h", [&](raw_ostream &os) {
        writeHeader(os, name, compiled.signature, compiled.isForGPU);
      })))
    return failure();
  if (format != PTX && code.hasWeightFile()) {
    if (isDataOf(model, stem + ".weights"))
      return emitError(loc) << stem << ".weights would replace the model's own "
                            << "data; use another --name or folder";
    if (failed(files.add(stem + ".weights",
                         [&](raw_ostream &os) { code.emitWeightFile(os); })))
      return failure();
    emitRemark(loc) << "the weights are in " << stem
                    << ".weights; ship that too";
  }
  return success();
}

static LogicalResult draw(Location loc, const CompileFlags &flags,
                          StringRef output) {
  OwningOpRef<ModuleOp> model = flags.load(loc.getContext());
  OutputFiles files(loc.getContext(), flags.getModelPath());
  // The CPU decides only how weights are packed, and those are not drawn.
  CompileOptions options = flags.getOptions();
  options.cpu = "native";
  if (!model || failed(optimize(*model, options)) ||
      failed(files.add(
          output, [&](raw_ostream &os) { drawGraph(os, *getGraph(*model)); })))
    return failure();
  return files.commit();
}

static LogicalResult run(const CompileFlags &flags, StringRef output,
                         ReportFormat report) {
  std::unique_ptr<MLIRContext> context = createContext();
  Location loc = getFileLocation(context.get(), output);
  CompileOptions options = flags.getOptions();
  options.releaseWeights = true;
  bool onlyReports = output.empty() && report != ReportFormat::None;
  std::string extension = path::extension(output).lower();
  if (extension == ".dot")
    return report == ReportFormat::None
               ? draw(loc, flags, output)
               : emitError(loc,
                           "a drawing takes no --report; ask for each apart");
  if (!onlyReports &&
      !llvm::is_contained({".o", ".so", ".ll", ".s", ".ptx"}, extension))
    return emitError(
        loc,
        "expected -o with a file that ends in .o, .so, .ll, .s, .ptx or .dot");
  if (extension == ".ptx" && options.gpu.empty())
    return emitError(loc, "a .ptx file needs --target=cuda");
  FailureOr<std::string> name =
      chooseName(loc, options.name, onlyReports ? "model" : output);
  if (failed(name))
    return failure();
  options.name = *name;

  OwningOpRef<ModuleOp> model = flags.load(context.get());
  if (!model)
    return failure();
  FailureOr<CompiledModel> compiled = compile(std::move(model), options);
  OutputFiles files(context.get(), flags.getModelPath());
  if (failed(compiled) ||
      (!onlyReports && failed(addCode(files, loc, flags.getModelPath(),
                                      *compiled, *name, output))))
    return failure();
  if (report != ReportFormat::None)
    (report == ReportFormat::JSON ? printReportAsJSON
                                  : printReport)(llvm::outs(), *compiled);
  llvm::outs().flush();
  // LLVM reports that error on exit.
  return llvm::outs().has_error() ? failure() : files.commit();
}

int main(int argc, char **argv) {
  llvm::InitLLVM init(argc, argv);
  CompileFlags flags;
  cl::opt<std::string> output(
      "o", cl::value_desc("FILE"), cl::cat(flags.category),
      cl::desc("The output: .o or .so, each with "
               "NAME.h beside it, .ll, .s, .ptx, or a drawing, .dot"));
  cl::opt<ReportFormat> report(
      "report", cl::ValueOptional, cl::cat(flags.category),
      cl::desc("Print the inputs, outputs, attentions, FLOPs and memory"),
      cl::values(clEnumValN(ReportFormat::Text, "", ""),
                 clEnumValN(ReportFormat::Text, "text", "for people"),
                 clEnumValN(ReportFormat::JSON, "json", "for programs")));
  flags.parse(argc, argv, kOverview);
  return failed(run(flags, output, report));
}
