//===- CommandLine.cpp - The flags that the tools share -------------------===//

#include "vitattn/Driver/CommandLine.h"

#include "llvm/Config/llvm-config.h"
#include "llvm/Support/Signals.h"
#include "llvm/Support/WithColor.h"

using namespace mlir;
using namespace mlir::vitattn;
namespace cl = llvm::cl;

void vitattn::initializeTool() {
  llvm::install_bad_alloc_error_handler([](void *, const char *, bool) {
    llvm::errs() << "error: out of memory; the model or its inputs are too "
                    "large for this machine\n";
    llvm::sys::RunInterruptHandlers(); // Removes half-written outputs.
    std::_Exit(EXIT_FAILURE);
  });
  cl::SetVersionPrinter([](raw_ostream &os) {
    os << "vitattn " VITATTN_VERSION " (LLVM " LLVM_VERSION_STRING ")\n";
  });
}

/// libLLVM registers hundreds of flags of its own, `--threads` among them, and
/// they must go before the first of ours arrives. Returns our category's name.
static const char *removeLLVMFlags() {
  for (cl::Option *option :
       llvm::to_vector(llvm::make_second_range(cl::getRegisteredOptions())))
    if (!llvm::is_contained({"h", "help", "help-hidden", "version"},
                            option->ArgStr))
      option->removeArgument();
  return "Options";
}

ModelFlags::ModelFlags()
    : category(removeLLVMFlags()),
      model(cl::Positional, cl::desc("MODEL"), cl::cat(category)),
      maps("attention-maps", cl::value_desc("BLOCKS"), cl::cat(category),
           cl::desc(
               "Add outputs with the attention weights of all, last or 0,5")),
      mapForm("attention-map-form", cl::init("full"), cl::value_desc("FORM"),
              cl::cat(category),
              cl::desc("full (default), mean over the heads, or the class "
                       "token's row: class")),
      dims("dim", cl::CommaSeparated, cl::value_desc("NAME=N"),
           cl::cat(category),
           cl::desc("Fix a run-time size, as in --dim=batch=8")) {}

void ModelFlags::parse(int argc, char **argv, StringRef overview) {
  initializeTool();
  std::string details;
  llvm::raw_string_ostream os(details);
  StringRef problem;
  if (!cl::ParseCommandLineOptions(argc, argv, overview, &os))
    problem = "the command line is not valid";
  else if (model.empty())
    problem = "no model was given";
  else if (mapForm.getNumOccurrences() > 0 && maps.empty())
    problem = "--attention-map-form needs --attention-maps";
  else
    return;
  llvm::errs() << details;
  llvm::WithColor::error() << problem << "; see " << argv[0] << " --help\n";
  std::exit(EXIT_FAILURE);
}

OwningOpRef<ModuleOp> ModelFlags::load(MLIRContext *context) const {
  OwningOpRef<ModuleOp> module = loadModel(context, model, dims);
  if (module && maps.getNumOccurrences() > 0 &&
      failed(addAttentionMaps(*module, maps, mapForm)))
    return nullptr;
  return module;
}

CompileFlags::CompileFlags()
    : name(
          "name", cl::value_desc("NAME"), cl::cat(category),
          cl::desc("The prefix of the C symbols (default: the output's stem)")),
      cpu("cpu", cl::init("native"), cl::value_desc("CPU"), cl::cat(category),
          cl::desc("native (default), x86-64-v3, x86-64-v4, znver4, ...")),
      scheduleFor("schedule-for", cl::Hidden, cl::value_desc("CPU"),
                  cl::cat(category),
                  cl::desc("Use another CPU's tiles and vector width")),
      target("target", cl::desc("Where the model runs"), cl::cat(category),
             cl::values(clEnumValN(Target::CPU, "cpu", "x86-64 (default)"))),
      precision("precision", cl::desc("The arithmetic inside the model"),
                cl::cat(category),
                cl::values(clEnumValN(Precision::F32, "f32", "(default)"))),
      noOptimize("no-optimize", cl::cat(category),
                 cl::desc("Compile the graph as written, with no fusion")),
      remarks("remarks", cl::cat(category),
              cl::desc("Say for each softmax whether it fused, and why not")),
      requireFusion("require-fusion", cl::cat(category),
                    cl::desc("Fail if any attention is not fused")),
      externalWeights(
          "external-weights", cl::cat(category),
          cl::desc("Put the weights in NAME.weights, as is done past 2 GB")) {}

CompileOptions CompileFlags::getOptions() const {
  return {name,    cpu,           scheduleFor,    !noOptimize,
          remarks, requireFusion, externalWeights};
}
