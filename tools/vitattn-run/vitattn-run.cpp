//===- vitattn-run.cpp - Compiles a model and runs it ---------------------===//

#include "Timing.h"

#include "vitattn/Driver/CommandLine.h"
#include "vitattn/Driver/Files.h"
#include "vitattn/Driver/GPUCall.h"
#include "vitattn/Driver/Npy.h"
#include "vitattn/Driver/Progress.h"
#include "vitattn/Reference/Interpreter.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/ScopeExit.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/InitLLVM.h"
#include "llvm/Support/Path.h"

using namespace mlir;
using namespace mlir::vitattn;
using reference::Tensor;
namespace cl = llvm::cl;

static constexpr StringLiteral kOverview = R"(Compiles a model and runs it

  vitattn-run layer.mlir --input=x.npy --output-dir=results
  vitattn-run layer.mlir --check --bench --profile
  vitattn-run model.onnx --input=photo.npy --compare-precisions

Without --input, the flags that check or time use seeded random inputs.
)";

namespace {
struct Flags : CompileFlags {
  cl::list<std::string> inputs{"input", cl::value_desc("FILE"),
                               cl::cat(category),
                               cl::desc("A .npy file for the next input")};
  cl::opt<std::string> outputDir{"output-dir", cl::value_desc("DIR"),
                                 cl::cat(category),
                                 cl::desc("Write DIR/output_<i>.npy")};
  cl::opt<int> threads{"threads", cl::value_desc("N"), cl::cat(category),
                       cl::desc("The number of threads (default: all cores)")};
  cl::opt<bool> check{"check", cl::cat(category),
                      cl::desc("Compare with the float64 interpreter")};
  cl::opt<double> tolerance{
      "tolerance", cl::value_desc("ERROR"), cl::cat(category),
      cl::desc("The relative L2 error that --check allows (default: 1e-5, or "
               "more with 16-bit floats)")};
  cl::opt<bool> bench{"bench", cl::cat(category), cl::desc("Time whole calls")};
  cl::opt<bool> profile{"profile", cl::cat(category),
                        cl::desc("Time each kernel")};
  cl::opt<bool> comparePrecisions{
      "compare-precisions", cl::cat(category),
      cl::desc("Print each precision's time, and its error against f32")};
  cl::opt<bool> emulate{
      "emulate", cl::cat(category),
      cl::desc("Run a GPU's kernels on the CPU, and check their accesses")};

  std::string findConflict() const override {
    if (emulate && !isForGPU())
      return "--emulate needs --target=cuda";
    if (emulate && bench)
      return "the emulator's time says nothing about a GPU's, so it takes no "
             "--bench";
    if (profile && isForGPU())
      return "--profile is for a CPU; on a GPU, run --bench under Nsight "
             "Systems";
    if (comparePrecisions &&
        (isForGPU() || check || bench || profile || !outputDir.empty() ||
         getOptions().precision != "f32"))
      return "--compare-precisions runs every precision on a CPU, so it takes "
             "no --precision, "
             "--target, --check, --bench, --profile or --output-dir";
    return CompileFlags::findConflict();
  }
};

/// The inputs of a call, and the run-time sizes that they imply.
struct Inputs {
  SmallVector<Tensor, 2> tensors;
  SmallVector<int64_t> sizes;
};
} // namespace

/// Takes the sizes that are still 0 from the extents of `type` that are a
/// constant times one size.
static void learnSizes(const Signature &signature, Type type,
                       ArrayRef<int64_t> shape,
                       MutableArrayRef<int64_t> sizes) {
  for (auto [extent, actual] : llvm::zip(getShape(type), shape))
    for (auto [name, size] : llvm::zip_equal(signature.sizes, sizes))
      if (size == 0 && extent.getSymbols() == ArrayRef(name))
        size = std::max<int64_t>(actual / extent.getFactor(), 1);
}

static FailureOr<Inputs> getInputs(const Flags &flags, ModuleOp model) {
  Signature signature = getSignature(model);
  ArrayRef<Type> types = signature.tensors.getInputs();
  Location loc = getFileLocation(model.getContext(), flags.getModelPath());
  bool isRandom =
      flags.inputs.empty() &&
      (flags.check || flags.bench || flags.profile || flags.comparePrecisions);
  if (!isRandom && flags.inputs.size() != types.size())
    return emitError(loc) << "expected an --input for each of the model's "
                          << types.size() << " inputs, but got "
                          << flags.inputs.size();

  Inputs inputs{{}, SmallVector<int64_t>(signature.sizes.size())};
  auto mismatch = [&](size_t index) {
    ArrayRef<int64_t> actual = inputs.tensors[index].shape;
    InFlightDiagnostic error =
        emitError(getFileLocation(loc.getContext(), flags.inputs[index]))
        << "expected shape " << toString(getShape(types[index]))
        << " for input " << index << ", but got [" << actual << "]";
    for (auto [name, size] : llvm::zip_equal(signature.sizes, inputs.sizes))
      if (size > 0)
        error << "; " << name << " is " << size;
    return error;
  };
  for (auto [index, path] : llvm::enumerate(flags.inputs)) {
    FailureOr<Tensor> tensor =
        readNpy(path, getElementTypeOrSelf(types[index]));
    if (failed(tensor))
      return failure();
    inputs.tensors.push_back(std::move(*tensor));
    ArrayRef<int64_t> shape = inputs.tensors.back().shape;
    if (shape.size() != getShape(types[index]).size())
      return mismatch(index);
    learnSizes(signature, types[index], shape, inputs.sizes);
  }
  for (auto [name, size] : llvm::zip_equal(signature.sizes, inputs.sizes))
    if (size == 0)
      return emitError(loc) << "no input file gives the size '" << name
                            << "'; pass --dim=" << name << "=N";
  for (auto [index, tensor] : llvm::enumerate(inputs.tensors))
    if (tensor.shape != evaluateShape(types[index], signature, inputs.sizes))
      return mismatch(index);

  if (isRandom)
    inputs.tensors = createRandomInputs(model, inputs.sizes);
  return inputs;
}

/// Interprets the model as it was written, so that no pass can mislead the
/// check. Only added attention maps must come from `graph`, which has them.
static SmallVector<Tensor, 2> runReference(const Flags &flags,
                                           ModuleOp original, ModuleOp graph,
                                           const Inputs &inputs) {
  Progress progress("computing the float64 reference");
  Signature signature = getSignature(graph);
  reference::Sizes sizes = flags.getFixedSizes();
  for (auto [name, size] : llvm::zip_equal(signature.sizes, inputs.sizes))
    sizes[name] = size;
  auto interpret = [&](ModuleOp module) {
    return reference::interpret(*module.getOps<func::FuncOp>().begin(),
                                inputs.tensors, sizes);
  };
  SmallVector<Tensor, 2> results = interpret(original);
  if (results.size() < signature.tensors.getNumResults())
    llvm::append_range(results,
                       llvm::drop_begin(interpret(graph), results.size()));
  return results;
}

/// Prints each output's shape, and its error if there is a reference.
static LogicalResult report(Location loc, ArrayRef<Tensor> outputs,
                            ArrayRef<Tensor> expected, double tolerance) {
  double worst = 0;
  for (auto [index, output] : llvm::enumerate(outputs)) {
    llvm::outs() << llvm::formatv("output {0}: [{1}]", index,
                                  llvm::iterator_range(output.shape));
    if (!expected.empty()) {
      double difference = reference::getRelativeError(output, expected[index]);
      llvm::outs() << llvm::format(", %.1e from float64", difference);
      worst = std::max(worst, difference);
    }
    llvm::outs() << '\n';
  }
  llvm::outs().flush();
  if (worst <= tolerance)
    return success();
  if (std::isinf(worst))
    return emitError(loc,
                     "an output has NaN or infinity where the float64 "
                     "reference does not, or the reverse; look for values "
                     "outside the range of the model's types or precision");
  return emitError(loc)
         << llvm::formatv(
                "an output differs from the float64 reference by more than "
                "{0:e1}; "
                "if the model is that sensitive to rounding, raise --tolerance",
                tolerance)
                .str();
}

static LogicalResult writeOutputs(StringRef folder, ArrayRef<Tensor> outputs,
                                  FunctionType types) {
  if (std::error_code error = llvm::sys::fs::create_directories(folder))
    return emitError(getFileLocation(types.getContext(), folder))
           << "cannot create the folder: " << error.message();
  OutputFiles files(types.getContext());
  for (auto [index, output, type] :
       llvm::enumerate(outputs, types.getResults()))
    if (failed(files.add(folder + "/output_" + Twine(index) + ".npy",
                         [&](raw_ostream &os) {
                           writeNpy(os, output, getElementTypeOrSelf(type));
                         })))
      return failure();
  return files.commit();
}

static double getTolerance(const Flags &flags, ModuleOp graph) {
  if (flags.tolerance.getNumOccurrences() > 0)
    return flags.tolerance;
  // Where the graph rounds, any error may tip a value to its neighbour.
  double tolerance = Precision::find(flags.getOptions().precision)->errorBound;
  graph.walk([&](arith::TruncFOp round) {
    tolerance = std::max(tolerance, round.getType().isF16() ? 0x1p-11 : 0x1p-8);
  });
  return tolerance;
}

/// The emulator is a stand-in for the CUDA driver, installed with the tools.
static std::string getEmulatorPath() {
  std::string tool = llvm::sys::fs::getMainExecutable("vitattn-run", nullptr);
  return (llvm::sys::path::parent_path(tool) +
          "/../lib/vitattn/emulator/libcuda.so.1")
      .str();
}

static LogicalResult run(const Flags &flags) {
  std::unique_ptr<MLIRContext> context = createContext();
  Location loc = getFileLocation(context.get(), flags.getModelPath());
  OwningOpRef<ModuleOp> original;
  OwningOpRef<ModuleOp> graph =
      flags.load(context.get(), flags.check ? &original : nullptr);
  if (!graph)
    return failure();
  FailureOr<Inputs> inputs = getInputs(flags, *graph);
  if (failed(inputs))
    return failure();
  if (flags.comparePrecisions)
    return comparePrecisions(*graph, flags.getOptions(), inputs->tensors,
                             inputs->sizes, flags.threads);
  std::unique_ptr<Executable> model =
      Executable::load(graph->clone(), flags.getOptions());
  if (!model || (flags.emulate && failed(loadEmulator(getEmulatorPath(), loc))))
    return failure();
  auto check = [&](int status) -> LogicalResult {
    if (status == runtime::Success)
      return success();
    bool lacksGPU = status == runtime::NoDriver || status == runtime::NoDevice;
    return emitError(loc, "cannot run: ")
           << model->getStatusText(status)
           << (lacksGPU ? ", or pass --emulate" : "");
  };

  runtime::Context *running = nullptr;
  llvm::scope_exit cleanUp([&] { model->destroy(running); });
  Arguments arguments(model->signature, inputs->tensors, inputs->sizes);
  GPUCall onGPU(*model, arguments);
  auto call = [&] {
    return model->launch ? onGPU.run(running)
                         : model->run(running, arguments.getTensors(),
                                      arguments.getSizes());
  };
  if (failed(
          check(model->create(model->launch ? 0 : flags.threads, &running))) ||
      (model->launch && failed(check(onGPU.upload()))) ||
      failed(check(call())) ||
      (model->launch && failed(check(onGPU.download()))))
    return failure();

  SmallVector<Tensor, 2> outputs = arguments.getOutputs();
  SmallVector<Tensor, 2> expected;
  if (flags.check)
    expected = runReference(flags, *original, *graph, *inputs);
  if (failed(report(loc, outputs, expected, getTolerance(flags, *graph))))
    return failure();

  if (flags.bench)
    printBenchmark(call,
                   evaluate(model->flops, model->signature, inputs->sizes));
  if (flags.profile && failed(check(printProfile(
                           *model, arguments, inputs->sizes, flags.threads))))
    return failure();
  if (flags.outputDir.empty())
    return success();
  return writeOutputs(flags.outputDir, outputs, model->signature.tensors);
}

int main(int argc, char **argv) {
  llvm::InitLLVM init(argc, argv);
  Flags flags;
  flags.parse(argc, argv, kOverview);
  return failed(run(flags));
}
