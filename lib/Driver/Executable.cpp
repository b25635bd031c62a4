//===- Executable.cpp - A compiled model, loaded to run -------------------===//

#include "vitattn/Driver/Executable.h"

#include "vitattn/Dialect/VitAttn/IR/ScalarRegion.h"
#include "vitattn/Dialect/VitAttn/IR/VitAttn.h"
#include "vitattn/Driver/Npy.h"
#include "vitattn/Driver/Progress.h"

#include "mlir/IR/TypeUtilities.h"
#include "llvm/ExecutionEngine/Orc/LLJIT.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/SmallVectorMemoryBuffer.h"

#include <random>

using namespace mlir;
using namespace mlir::vitattn;
using reference::Tensor;

Executable::~Executable() = default;

/// Asks a model for several CPUs which of them it chooses here; 0 if none fits.
static int64_t findVariant(const Executable &model) {
  SmallVector<int64_t> sizes(runtime::kMaxSizes, 1);
  runtime::Plan plan{};
  model.prepare(/*workers=*/1, sizes.data(), &plan);
  return plan.cpu;
}

std::unique_ptr<Executable> Executable::load(OwningOpRef<ModuleOp> model,
                                             CompileOptions options) {
  Location loc = model->getLoc();
  if (const Architecture *architecture = Architecture::find(options.triple);
      architecture && !architecture->isHost()) {
    emitError(loc) << "this machine cannot run code for " << architecture->name
                   << "; leave out --triple, or use vitattn-compile and run "
                   << "the result there";
    return nullptr;
  }
  options.name = "model";
  FailureOr<CompiledModel> compiled = compile(std::move(model), options);
  if (failed(compiled))
    return nullptr;
  Progress progress("generating machine code");
  SmallVector<char, 0> object;
  llvm::raw_svector_ostream os(object);
  compiled->code->emit(MachineCode::Format::Object, os);

  auto executable = std::make_unique<Executable>();
  if (compiled->code->hasWeightFile()) {
    SmallString<128> folder;
    llvm::sys::path::system_temp_directory(/*erasedOnReboot=*/true, folder);
    FailureOr<std::string> path =
        executable->files.emplace(loc.getContext())
            .add(folder + "/vitattn.weights", [&](raw_ostream &file) {
              compiled->code->emitWeightFile(file);
            });
    if (succeeded(path))
      executable->weights = readFile(loc.getContext(), *path);
    if (!executable->weights)
      return nullptr;
    executable->weightPath = *path;
  }
  compiled->code.reset();
  executable->flops = compiled->getFlops();
  executable->signature = compiled->signature;
  executable->dispatches = compiled->dispatches;
  std::unique_ptr<llvm::orc::LLJIT> &jit = executable->jit;
  llvm::Error error = llvm::orc::LLJITBuilder().create().moveInto(jit);
  if (!error)
    error = jit->addObjectFile(std::make_unique<llvm::SmallVectorMemoryBuffer>(
        std::move(object), /*RequiresNullTerminator=*/false));
  auto find = [&]<typename Function>(StringRef symbol, Function *&function) {
    llvm::orc::ExecutorAddr address;
    if (!error)
      error = jit->lookup(symbol).moveInto(address);
    function = address.toPtr<Function *>();
  };
  find("model_create_from_file", executable->createFromFile);
  find("model_destroy", executable->destroy);
  find("model_status_text", executable->getStatusText);
  if (compiled->isForGPU) {
    find("model_run_array", executable->launch);
  } else {
    find("model_run_array", executable->run);
    find("model_attach_weights", executable->attachWeights);
    find("model_prepare", executable->preparePlan);
    find("model_execute", executable->execute);
  }
  if (error) {
    emitError(loc) << "cannot load the compiled model: "
                   << llvm::toString(std::move(error));
    return nullptr;
  }
  if (!compiled->fallbackDispatches.empty())
    if (int64_t variant = findVariant(*executable); variant > 0)
      executable->dispatches = compiled->fallbackDispatches[variant - 1];
  return executable;
}

int Executable::create(int threads, runtime::Context **context) const {
  return createFromFile(threads, weightPath.c_str(), context);
}

int Executable::prepare(int workers, const int64_t *sizes,
                        runtime::Plan *plan) const {
  int status = preparePlan(workers, sizes, plan);
  if (status != runtime::Success || !weights)
    return status;
  return attachWeights(plan, weights->getBufferStart(),
                       weights->getBufferSize());
}

int64_t vitattn::evaluate(const ExtentSum &sum, const Signature &signature,
                          ArrayRef<int64_t> sizes) {
  return sum
      .substitute([&](StringRef name) {
        return sizes[llvm::find(signature.sizes, name) -
                     signature.sizes.begin()];
      })
      .estimate(1);
}

SmallVector<int64_t> vitattn::evaluateShape(Type tensor,
                                            const Signature &signature,
                                            ArrayRef<int64_t> sizes) {
  return llvm::map_to_vector(getShape(tensor), [&](const Extent &extent) {
    return evaluate(extent, signature, sizes);
  });
}

Arguments::Arguments(const Signature &signature, ArrayRef<Tensor> inputs,
                     ArrayRef<int64_t> sizes)
    : signature(signature), sizes(sizes) {
  for (Type type : llvm::concat<const Type>(signature.tensors.getInputs(),
                                            signature.tensors.getResults())) {
    Type element = getElementTypeOrSelf(type);
    size_t bytes = llvm::product_of(evaluateShape(type, signature, sizes)) *
                   getElementBytes(element);
    auto &buffer =
        buffers.emplace_back(llvm::WritableMemoryBuffer::getNewUninitMemBuffer(
            bytes, "", llvm::Align::Constant<64>()));
    if (!buffer)
      llvm::report_bad_alloc_error("cannot allocate the model's tensors");
    if (inputs.empty())
      llvm::fill(buffer->getBuffer(), char(0xFF));
    else
      encode(inputs.consume_front(), element, buffer->getBufferStart());
    pointers.push_back(buffer->getBufferStart());
  }
}

SmallVector<MutableArrayRef<char>> Arguments::getBuffers() const {
  return llvm::map_to_vector(
      buffers, [](const auto &buffer) { return buffer->getBuffer(); });
}

SmallVector<Tensor, 2> Arguments::getOutputs() const {
  ArrayRef<Type> types = signature.tensors.getResults();
  SmallVector<Tensor, 2> outputs;
  for (auto [type, pointer] :
       llvm::zip_equal(types, ArrayRef(pointers).take_back(types.size())))
    outputs.push_back(decode(evaluateShape(type, signature, sizes),
                             getElementTypeOrSelf(type),
                             static_cast<const char *>(pointer)));
  return outputs;
}

SmallVector<Tensor, 2> vitattn::createRandomInputs(ModuleOp model,
                                                   ArrayRef<int64_t> sizes,
                                                   uint32_t seed) {
  Signature signature = getSignature(model);
  func::FuncOp function = *model.getOps<func::FuncOp>().begin();
  std::mt19937 generator(seed);
  std::normal_distribution<float> normal;
  SmallVector<Tensor, 2> inputs;
  for (Value argument : function.getArguments()) {
    Tensor &input = inputs.emplace_back(
        evaluateShape(argument.getType(), signature, sizes));
    Value widened = argument;
    if (argument.hasOneUse() && isCastFromHalf(*argument.user_begin()))
      widened = argument.user_begin()->getResult(0);
    bool isWeight = llvm::any_of(widened.getUsers(), [&](Operation *user) {
      auto linear = dyn_cast<LinearOp>(user);
      return linear && linear.getWeight() == widened;
    });
    float deviation = isWeight ? 1 / std::sqrt(float(input.shape.front())) : 1;
    Type element = getElementTypeOrSelf(argument);
    for (double &value : input.values)
      value = element.isInteger()
                  ? float(normal(generator) > -1)
                  : roundTo(element, normal(generator) * deviation);
  }
  return inputs;
}
