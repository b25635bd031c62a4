//===- Harness.cpp - Builds, runs and judges small models -----------------===//

#include "Harness.h"

#include "vitattn/Dialect/VitAttn/IR/ScalarRegion.h"
#include "vitattn/Driver/GPUCall.h"
#include "vitattn/Driver/Npy.h"
#include "vitattn/Pipelines/Pipelines.h"
#include "vitattn/Runtime/ThreadPool.h"

#include "mlir/IR/TypeUtilities.h"
#include "mlir/Pass/PassRegistry.h"
#include "llvm/Support/Process.h"

#include <list>
#include <sys/mman.h>

using namespace mlir;
using namespace mlir::vitattn;
using namespace mlir::vitattn::test;

//===----------------------------------------------------------------------===//
// Tensors
//===----------------------------------------------------------------------===//

Tensor test::makeTensor(ArrayRef<int64_t> shape, ArrayRef<double> values) {
  Tensor tensor(shape);
  for (auto [index, value] : llvm::enumerate(tensor.values))
    value = float(values[index % values.size()]);
  return tensor;
}

testing::AssertionResult
test::isClose(const Tensor &actual, const Tensor &expected, double tolerance) {
  double error = reference::getRelativeError(actual, expected);
  return testing::AssertionResult(error <= tolerance)
         << "the relative error is " << error;
}

testing::AssertionResult test::areWeights(const Tensor &actual,
                                          const Tensor &expected,
                                          double tolerance) {
  if (testing::AssertionResult close = isClose(actual, expected, tolerance);
      !close)
    return close;
  size_t width = actual.shape.back();
  for (size_t first = 0; first < actual.values.size(); first += width) {
    double sum = llvm::sum_of(ArrayRef(actual.values).slice(first, width));
    double wanted = llvm::sum_of(ArrayRef(expected.values).slice(first, width));
    if (std::abs(sum - wanted) > kTolerance)
      return testing::AssertionFailure() << "a row sums to " << sum;
  }
  for (auto [got, wanted] : llvm::zip_equal(actual.values, expected.values))
    if (wanted == 0 && got != 0)
      return testing::AssertionFailure() << "a masked weight is " << got;
  return testing::AssertionSuccess();
}

SmallVector<int64_t> Random::permutation(int64_t count) {
  auto order = llvm::to_vector(llvm::seq(count));
  llvm::shuffle(order.begin(), order.end(), generator);
  return order;
}

Tensor Random::tensor(ArrayRef<int64_t> shape, double deviation) {
  Tensor result(shape);
  for (double &value : result.values)
    value = float(real() * deviation);
  return result;
}

//===----------------------------------------------------------------------===//
// Building
//===----------------------------------------------------------------------===//

static MLIRContext *getSharedContext() {
  static MLIRContext *context = [] {
    registerPassesAndPipelines();
    MLIRContext *created = createContext().release();
    created->loadAllAvailableDialects();
    return created;
  }();
  return context;
}

Model::Model()
    : GraphBuilder(UnknownLoc::get(getSharedContext()), getSharedContext()) {
  module = ModuleOp::create(getLoc());
  setInsertionPointToStart(module->getBody());
  auto function = func::FuncOp::create(*this, "model", getFunctionType({}, {}));
  setInsertionPointToStart(function.addEntryBlock());
}

Extent Model::size(StringRef name, int64_t value) {
  sizes[name] = value;
  return Extent(getStringAttr(name));
}

SmallVector<int64_t> Model::evaluate(ArrayRef<Extent> shape) const {
  return llvm::map_to_vector(shape, [&](const Extent &extent) {
    return extent.substitute([&](StringRef name) { return sizes.at(name); })
        .getFactor();
  });
}

Value Model::input(const Tensor &tensor) {
  return input(tensor, Shape(tensor.shape.begin(), tensor.shape.end()));
}

Value Model::input(const Tensor &tensor, ArrayRef<Extent> shape, Type element) {
  inputs.push_back(tensor);
  return getFunction().front().addArgument(
      getTensorType(shape, element ? element : getF32Type()), getLoc());
}

Value Model::weight(const Tensor &tensor) {
  return constant(tensor.shape, llvm::to_vector_of<float>(tensor.values));
}

Value Model::guard(Value tensor) {
  Value isNaN = elementwise(tensor, [&](ValueRange x) {
    return arith::CmpFOp::create(*this, arith::CmpFPredicate::UNO, x[0], x[0]);
  });
  return map<arith::SelectOp>(isNaN, constant({}, 0), tensor);
}

void Model::setResults(ValueRange results) {
  func::FuncOp function = getFunction();
  func::ReturnOp::create(*this, results);
  function.setType(
      getFunctionType(function.front().getArgumentTypes(), results.getTypes()));
}

Tensors Model::finish(ValueRange results) {
  setResults(results);
  return interpret(*module);
}

//===----------------------------------------------------------------------===//
// Running
//===----------------------------------------------------------------------===//

static const Mode kModes[] = {{"native", "", true},
                              {"native", "", false},
                              {"native", "x86-64-v4", true},
                              {"native", "x86-64-v4", false},
                              {"x86-64", "", true},
                              {"native", "", true, "sm_80"},
                              {"native", "", true, "sm_90a"},
                              {"native", "", true, "sm_80", "bf16"},
                              {"native", "", true, "sm_90a", "bf16"},
                              {"native", "", true, "sm_80", "f16"},
                              {"native", "", true, "sm_90a", "f16"}};

ArrayRef<Mode> test::getCPUModes() { return ArrayRef(kModes).take_front(5); }
ArrayRef<Mode> test::getModes() { return ArrayRef(kModes).take_front(7); }
ArrayRef<Mode> test::getGPUModes() { return ArrayRef(kModes).drop_front(5); }

SmallVector<Mode, 2> test::getModesAt(StringRef precision) {
  return {{"native", "", true, "", precision},
          {"native", "znver4", true, "", precision}};
}

double Mode::getTolerance() const {
  return Precision::find(precision)->errorBound;
}

namespace {
/// NaN-filled memory that starts or ends at a page which faults.
class GuardedMemory {
public:
  GuardedMemory(size_t bytes, bool guardsEnd) {
    size_t page = llvm::sys::Process::getPageSizeEstimate();
    size_t usable = llvm::alignTo(bytes, page);
    length = usable + 2 * page;
    mapping = static_cast<char *>(
        mmap(nullptr, length, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    mprotect(mapping + page, usable, PROT_READ | PROT_WRITE);
    std::fill_n(mapping + page, usable, char(0xFF));
    data = mapping + page + (guardsEnd ? usable - bytes : 0);
  }
  GuardedMemory(const GuardedMemory &) = delete;
  ~GuardedMemory() { munmap(mapping, length); }

  char *data;

private:
  char *mapping;
  size_t length;
};
} // namespace

static Tensors runGuarded(const Executable &model, ArrayRef<Tensor> inputs,
                          ArrayRef<int64_t> sizes, int threads,
                          bool guardsEnd) {
  const Signature &signature = model.signature;
  std::list<GuardedMemory> memory;
  SmallVector<void *> tensors;
  auto allocate = [&](Type type) {
    size_t bytes = llvm::product_of(evaluateShape(type, signature, sizes)) *
                   getElementBytes(getElementTypeOrSelf(type));
    tensors.push_back(memory.emplace_back(bytes, guardsEnd).data);
    return memory.back().data;
  };
  for (auto [type, input] :
       llvm::zip_equal(signature.tensors.getInputs(), inputs))
    encode(input, getElementTypeOrSelf(type), allocate(type));
  auto results = llvm::map_to_vector(signature.tensors.getResults(), allocate);

  runtime::ThreadPool pool;
  runtime::Plan plan{};
  EXPECT_EQ(pool.start(threads), runtime::Success);
  EXPECT_EQ(model.prepare(threads, sizes.data(), &plan), runtime::Success);
  GuardedMemory workspace(plan.workspaceBytes, guardsEnd);
  EXPECT_EQ(model.execute(&plan, workspace.data,
                          runtime::ThreadPool::parallelFor, &pool,
                          tensors.data()),
            runtime::Success);

  Tensors outputs;
  for (auto [type, data] :
       llvm::zip_equal(signature.tensors.getResults(), results))
    outputs.push_back(decode(evaluateShape(type, signature, sizes),
                             getElementTypeOrSelf(type), data));
  return outputs;
}

static Tensors runEmulated(const Executable &model, ArrayRef<Tensor> inputs,
                           ArrayRef<int64_t> sizes) {
  EXPECT_TRUE(succeeded(
      loadEmulator(VITATTN_EMULATOR, UnknownLoc::get(getSharedContext()))));
  Arguments arguments(model.signature, inputs, sizes);
  runtime::Context *context = nullptr;
  EXPECT_EQ(model.create(0, &context), runtime::Success);
  GPUCall call(model, arguments);
  EXPECT_EQ(call.upload(), runtime::Success);
  EXPECT_EQ(call.run(context), runtime::Success);
  EXPECT_EQ(call.download(), runtime::Success);
  model.destroy(context);
  return arguments.getOutputs();
}

SmallVector<int64_t> Example::getSizes(ModuleOp of) const {
  return llvm::map_to_vector(getSignature(of).sizes,
                             [&](StringRef name) { return sizes.at(name); });
}

Tensors Example::run(const Mode &mode) const {
  CompileOptions options;
  options.cpu = mode.cpu;
  options.gpu = mode.gpu;
  options.precision = mode.precision;
  options.matmulTile = mode.matmulTile;
  options.attentionTile = mode.attentionTile;
  options.scheduleFor = mode.scheduleFor;
  options.optimize = mode.optimize;
  std::unique_ptr<Executable> model =
      Executable::load(module.get().clone(), options);
  if (!model)
    llvm::reportFatalUsageError("the model did not compile");
  if (!mode.gpu.empty())
    return runEmulated(*model, inputs, getSizes(*module));
  Tensors serial = runGuarded(*model, inputs, getSizes(*module), 1, true);
  Tensors threaded =
      runGuarded(*model, inputs, getSizes(*module), mode.threads, false);
  for (auto [one, other] : llvm::zip_equal(serial, threaded))
    EXPECT_EQ(reference::getRelativeError(one, other), 0);
  return serial;
}

void Model::check(ValueRange results, ArrayRef<Mode> modes) {
  Tensors expected = finish(results);
  for (const Mode &mode : modes) {
    SCOPED_TRACE(mode.cpu + " " + mode.scheduleFor + mode.gpu + " " +
                 mode.precision + (mode.optimize ? " fused" : " unfused"));
    for (auto [result, actual, wanted] :
         llvm::zip(results, run(mode), expected)) {
      auto softmax = result.getDefiningOp<SoftmaxOp>();
      EXPECT_TRUE(softmax && softmax.getAxis() == -1
                      ? areWeights(actual, wanted, mode.getTolerance())
                      : isClose(actual, wanted, mode.getTolerance()));
    }
  }
}

OwningOpRef<ModuleOp> Example::transform(StringRef pipeline) const {
  OwningOpRef<ModuleOp> copy = module.get().clone();
  PassManager pm(copy->getContext());
  if (failed(parsePassPipeline(pipeline, pm)) || failed(pm.run(*copy)))
    llvm::reportFatalUsageError("the pipeline failed: " + pipeline);
  return copy;
}

int64_t Example::countOptimized(StringRef opName, StringRef pipeline) const {
  int64_t count = 0;
  transform(pipeline)->walk(
      [&](Operation *op) { count += op->getName().getStringRef() == opName; });
  return count;
}

Tensors Example::interpret(ModuleOp transformed) const {
  return reference::interpret(*transformed.getOps<func::FuncOp>().begin(),
                              inputs, sizes);
}
