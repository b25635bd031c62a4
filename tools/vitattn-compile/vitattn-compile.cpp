//===- vitattn-compile.cpp - Compiles a model ahead of time ---------------===//

#include "vitattn/Dialect/VitAttn/IR/VitAttn.h"
#include "vitattn/Driver/CommandLine.h"
#include "vitattn/Driver/Files.h"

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

  vitattn-compile layer.mlir -o layer.o
  vitattn-compile layer.mlir -o liblayer.so --name=layer --cpu=x86-64-v3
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
  std::ranges::replace_if(name, std::not_fn(llvm::isAlnum), '_');
  if (!isIdentifier(name))
    name = "model_" + name;
  emitRemark(loc) << "the model is named " << name << "; --name changes that";
  return name;
}

static FailureOr<std::string> addSharedLibrary(OutputFiles &files, Location loc,
                                               MachineCode &code,
                                               StringRef output) {
  llvm::ErrorOr<std::string> linker = llvm::sys::findProgramByName("cc");
  if (!linker)
    return emitError(loc, "linking a .so needs 'cc'; install a C compiler, or "
                          "ask for a .o");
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
  if (llvm::sys::ExecuteAndWait(*linker, {*linker, "-shared", "-o", *library,
                                          *object, "-lm", "-pthread"}) != 0)
    return emitError(loc) << "'" << *linker << "' could not link the library";
  return library;
}

static LogicalResult run(const CommandLine &flags, StringRef output) {
  std::unique_ptr<MLIRContext> context = createContext();
  Location loc = getFileLocation(context.get(), output);
  std::string extension = path::extension(output).lower();
  if (!llvm::is_contained({".o", ".so", ".ll", ".s"}, extension))
    return emitError(loc, "expected -o with a file that ends in .o, .so, .ll "
                          "or .s");
  CompileOptions options = flags.getOptions();
  FailureOr<std::string> name = chooseName(loc, options.name, output);
  if (failed(name))
    return failure();
  options.name = *name;

  OwningOpRef<ModuleOp> model = flags.load(context.get());
  if (!model)
    return failure();
  FailureOr<CompiledModel> compiled = compile(std::move(model), options);
  if (failed(compiled))
    return failure();

  using enum MachineCode::Format;
  MachineCode::Format format = extension == ".ll"  ? LLVMIR
                               : extension == ".s" ? Assembly
                                                   : Object;
  OutputFiles files(context.get());
  if (failed(extension == ".so"
                 ? addSharedLibrary(files, loc, *compiled->code, output)
                 : files.add(output, [&](llvm::raw_pwrite_stream &os) {
                     compiled->code->emit(format, os);
                   })))
    return failure();

  SmallString<128> header = path::parent_path(output);
  path::append(header, *name + ".h");
  if (format == Object && failed(files.add(header, [&](raw_ostream &os) {
        writeHeader(os, *name, compiled->signature);
      })))
    return failure();
  return files.commit();
}

int main(int argc, char **argv) {
  llvm::InitLLVM init(argc, argv);
  CommandLine flags;
  cl::opt<std::string> output(
      "o", cl::value_desc("FILE"), cl::cat(flags.category),
      cl::desc("The output: .o or .so, each with NAME.h beside it, .ll or .s"));
  flags.parse(argc, argv, kOverview);
  return failed(run(flags, output));
}
