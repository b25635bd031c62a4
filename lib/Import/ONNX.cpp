//===- ONNX.cpp - An ONNX file as a function ------------------------------===//
//
// Reads the file and deals with the model's inputs and outputs. The shapes of
// everything in between are inferred, never taken from the file: exporters give
// them symbols that mean nothing.
//
//===----------------------------------------------------------------------===//

#include "vitattn/Import/ONNX.h"

#include "Importer.h"
#include "ModelFile.h"

#include "vitattn/Dialect/VitAttn/Transforms/Limits.h"
#include "vitattn/Dialect/VitAttn/Transforms/Passes.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/IR/Verifier.h"

using namespace mlir;
using namespace mlir::vitattn;
using namespace mlir::vitattn::importer;

static constexpr int64_t kOldestOpset = 11, kNewestOpset = 29;

static FailureOr<int64_t> getOpset(Location loc,
                                   const onnx::ModelProto &model) {
  int64_t opset = findOpset(model.opset_import()).value_or(0);
  if (opset >= kOldestOpset && opset <= kNewestOpset)
    return opset;
  return emitError(loc) << "expected an opset from " << kOldestOpset << " to "
                        << kNewestOpset << ", but got " << opset
                        << "; export with opset_version=18, for example";
}

static Shape getInputShape(Builder &b, const onnx::ValueInfoProto &input) {
  Shape shape;
  for (const auto &dimension : input.type().tensor_type().shape().dim()) {
    std::string name = dimension.dim_param();
    if (name.empty())
      name = shape.empty() ? "batch"
                           : input.name() + "_" + std::to_string(shape.size());
    shape.push_back(dimension.dim_value() > 0
                        ? Extent(dimension.dim_value())
                        : Extent(b.getStringAttr(toIdentifier(name))));
  }
  return shape;
}

static LogicalResult verifyInput(Type type, Location loc) {
  return verifyTensorType(type, [&] { return emitError(loc); });
}

/// Gives `function` an argument for each input that is not a weight.
static LogicalResult addArguments(func::FuncOp function,
                                  const onnx::GraphProto &graph,
                                  ArrayRef<std::string> bindings) {
  Builder b(function);
  llvm::StringSet<> weights;
  for (const onnx::TensorProto &tensor : graph.initializer())
    weights.insert(tensor.name());
  auto inputs = llvm::make_filter_range(
      graph.input(), [&](const onnx::ValueInfoProto &input) {
        return !weights.contains(input.name());
      });
  if (failed(verifyTensorCount(function.getLoc(),
                               llvm::range_size(inputs) + graph.output_size())))
    return failure();
  for (const onnx::ValueInfoProto &input : inputs) {
    Location loc = NameLoc::get(
        b.getStringAttr("the input '" + input.name() + "'"), function.getLoc());
    const onnx::TypeProto::Tensor &tensor = input.type().tensor_type();
    Type element = getElementType(b.getContext(), tensor.elem_type());
    if (!tensor.has_shape())
      return emitError(loc, "it is not a tensor of known rank; export with an "
                            "example input");
    if (!element)
      return emitError(loc)
             << "inputs of type " << getTypeName(tensor.elem_type())
             << " are not supported; make the model take float32";
    Type type = getTensorType(getInputShape(b, input), element);
    if (failed(verifyInput(type, loc)))
      return failure();
    function.front().addArgument(type, loc);
  }
  return success(succeeded(bindSizes(function, bindings)) &&
                 llvm::all_of(function.getArguments(), [](Value input) {
                   return succeeded(
                       verifyInput(input.getType(), input.getLoc()));
                 }));
}

template <typename ScalarOp>
static Value convert(GraphBuilder &b, Value tensor, Type element) {
  return b.elementwise(
      tensor, [&](ValueRange x) { return ScalarOp::create(b, element, x[0]); });
}

static Item convertInput(GraphBuilder &b, Value input) {
  Type element = getElementTypeOrSelf(input);
  if (element.isInteger(1))
    return {input};
  if (element.isInteger())
    return {convert<arith::SIToFPOp>(b, input, b.getF32Type()),
            /*isInteger=*/true};
  Item item{element.isF32() ? input
                            : convert<arith::ExtFOp>(b, input, b.getF32Type())};
  item.floatType = element;
  return item;
}

static Value convertOutput(GraphBuilder &b, const Item &item,
                           const onnx::ValueInfoProto &output) {
  int32_t declared = output.type().tensor_type().elem_type();
  if (item.isEmpty()) {
    b.emitError() << "the output '" << output.name() << "' has no elements; "
                  << "export without it";
    return nullptr;
  }
  if (!item.value || item.isInteger || declared == onnx::TensorProto::DOUBLE) {
    b.emitError() << "the output '" << output.name() << "' is not a tensor of "
                  << "float32, float16, bfloat16 or bool; export without it";
    return nullptr;
  }
  Type element = getElementType(b.getContext(), declared);
  if (element && element.isFloat(16) &&
      getElementTypeOrSelf(item.value).isF32())
    return convert<arith::TruncFOp>(b, item.value, element);
  return item.value;
}

OwningOpRef<ModuleOp>
vitattn::importONNX(MLIRContext *context,
                    std::unique_ptr<llvm::MemoryBuffer> file, StringRef path,
                    ArrayRef<std::string> bindings, const ONNXLimits &limits) {
  context->loadDialect<func::FuncDialect, VitAttnDialect>();
  Location loc = FileLineColLoc::get(context, path, /*line=*/0, /*column=*/0);
  onnx::ModelProto model;
  if (failed(parseModel(loc, file->getBuffer(), model)))
    return nullptr;
  file.reset();
  FailureOr<int64_t> opset = getOpset(loc, model);

  OwningOpRef<ModuleOp> module = ModuleOp::create(loc);
  OpBuilder outer = OpBuilder::atBlockEnd(module->getBody());
  auto function =
      func::FuncOp::create(outer, loc, "model", outer.getFunctionType({}, {}));
  Block *body = function.addEntryBlock();
  if (failed(opset) || failed(addArguments(function, model.graph(), bindings)))
    return nullptr;

  Importer importer(model, path, *opset, body, loc, limits);
  FoldingBuilder &b = importer.getBuilder();
  std::optional<SmallVector<Item, 0>> outputs = importer.importModel(
      llvm::map_to_vector<0>(body->getArguments(), [&](Value input) {
        return convertInput(b, input);
      }));
  if (!outputs)
    return nullptr;
  SmallVector<Value> results;
  for (auto [item, output] : llvm::zip_equal(*outputs, model.graph().output()))
    if (!results.emplace_back(convertOutput(b, item, output)))
      return nullptr;

  func::ReturnOp::create(b, results);
  function.setType(b.getFunctionType(body->getArgumentTypes(),
                                     ValueRange(results).getTypes()));
  if (failed(b.finish()) || failed(verify(*module)))
    return nullptr;
  return module;
}
