//===- CommandLine.cpp - The flags that the compiling tools share ---------===//

#include "vitattn/Driver/CommandLine.h"

#include "llvm/Config/llvm-config.h"
#include "llvm/Support/WithColor.h"

using namespace mlir;
using namespace mlir::vitattn;
namespace cl = llvm::cl;

/// libLLVM registers hundreds of flags of its own, `--threads` among them.
static const char *removeLLVMFlags() {
  for (cl::Option *option :
       llvm::to_vector(llvm::make_second_range(cl::getRegisteredOptions())))
    if (!llvm::is_contained({"h", "help", "help-hidden", "version"},
                            option->ArgStr))
      option->removeArgument();
  return "Options";
}

CommandLine::CommandLine()
    : category(removeLLVMFlags()),
      model(cl::Positional, cl::desc("MODEL"), cl::cat(category)),
      name(
          "name", cl::value_desc("NAME"), cl::cat(category),
          cl::desc("The prefix of the C symbols (default: the output's stem)")),
      cpu("cpu", cl::init("native"), cl::value_desc("CPU"), cl::cat(category),
          cl::desc("native (default), x86-64-v3, x86-64-v4, znver4, ...")),
      scheduleFor("schedule-for", cl::Hidden, cl::value_desc("CPU"),
                  cl::cat(category),
                  cl::desc("Use another CPU's tiles and vector width")),
      dims("dim", cl::CommaSeparated, cl::value_desc("NAME=N"),
           cl::cat(category),
           cl::desc("Fix a run-time size, as in --dim=batch=8")),
      target("target", cl::desc("Where the model runs"), cl::cat(category),
             cl::values(clEnumValN(Target::CPU, "cpu", "x86-64 (default)"))),
      precision("precision", cl::desc("The arithmetic inside the model"),
                cl::cat(category),
                cl::values(clEnumValN(Precision::F32, "f32", "(default)"))),
      noOptimize("no-optimize", cl::cat(category),
                 cl::desc("Compile the graph as written, with no fusion")),
      remarks("remarks", cl::cat(category),
              cl::desc("Say for each softmax whether it fused, and why not")) {}

void vitattn::setVersionPrinter() {
  cl::SetVersionPrinter([](raw_ostream &os) {
    os << "vitattn " VITATTN_VERSION " (LLVM " LLVM_VERSION_STRING ")\n";
  });
}

void CommandLine::parse(int argc, char **argv, StringRef overview) {
  setVersionPrinter();
  std::string problems;
  llvm::raw_string_ostream os(problems);
  if (cl::ParseCommandLineOptions(argc, argv, overview, &os) && !model.empty())
    return;
  llvm::errs() << problems;
  llvm::WithColor::error() << (model.empty() ? "no model was given"
                                             : "the command line is not valid")
                           << "; see " << argv[0] << " --help\n";
  std::exit(EXIT_FAILURE);
}

OwningOpRef<ModuleOp> CommandLine::load(MLIRContext *context) const {
  OwningOpRef<ModuleOp> module = loadModel(context, model);
  if (!module || failed(bindSizes(*module, dims)))
    return nullptr;
  return module;
}

CompileOptions CommandLine::getOptions() const {
  return {name, cpu, scheduleFor, !noOptimize, remarks};
}
