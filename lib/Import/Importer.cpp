//===- Importer.cpp - Walks ONNX graphs -----------------------------------===//

#include "Importer.h"

#include "ModelFile.h"
#include "Scalar.h"

#include "llvm/ADT/ScopeExit.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;
using namespace mlir::vitattn;
using namespace mlir::vitattn::importer;

static std::string describe(const onnx::NodeProto &proto) {
  std::string name = proto.name();
  if (name.empty() && proto.output_size() > 0)
    name = proto.output(0);
  std::string text = proto.op_type() + " '" + name + "'";
  if (std::string module = getModulePath(proto); !module.empty())
    text += " in " + module;
  return text;
}

static bool isQuantised(StringRef op) {
  return op.contains("Quantize") || op.starts_with("Dequantize") ||
         op.starts_with("QLinear") || op.ends_with("Integer") ||
         op == "MatMulNBits" || op == "QAttention" || op == "QGemm";
}

Importer::Importer(onnx::ModelProto &model, StringRef path, int64_t opset,
                   Block *block, Location fileLoc, const ONNXLimits &limits)
    : model(model), path(path), opset(opset), fileLoc(fileLoc),
      builder(fileLoc, block, limits) {
  for (auto add :
       {addAttentionOps, addCastOps, addConstantMathOps, addConstantOps,
        addControlOps, addElementwiseOps, addProductOps, addReductionOps,
        addSelectionOps, addShapeOps, addWindowOps})
    add(handlers);
  for (const onnx::FunctionProto &function : model.functions())
    functions[getSignature(function)] = &function;
}

void Importer::report(const Twine &message) {
  hasFailed = true;
  auto name = dyn_cast<NameLoc>(builder.getLoc());
  if (reported.insert(((name ? name.getName().getValue() : "") + message).str())
          .second)
    builder.emitError(message);
}

bool Importer::mustStop() {
  constexpr size_t kMaxErrors = 100;
  builder.classifyNewOps();
  if (!hasStopped && builder.budget.isSpent())
    report(builder.budget.getProblem());
  hasStopped = builder.budget.isSpent() || reported.size() >= kMaxErrors;
  return hasStopped;
}

std::optional<Item> Importer::lookup(StringRef name) {
  for (const Scope &scope : llvm::reverse(scopes)) {
    auto found = scope.find(name);
    if (found == scope.end())
      continue;
    if (found->second)
      builder.budget.spend(llvm::size(found->second->sequence),
                           Budget::kObjectSteps);
    return mustStop() ? std::nullopt : found->second;
  }
  if (auto owner = withheld.find(name); owner != withheld.end()) {
    Location user = builder.getLoc();
    builder.setLoc(owner->second);
    report("its optional output '" + name +
           "' is not supported; export without using it");
    builder.setLoc(user);
  } else {
    report("nothing before this point gives a value to '" + name +
           "'; the model is damaged, so export it again");
  }
  return std::nullopt;
}

/// Sizes come in sets, such as an image's height and width. If any but a batch
/// is to blame, this adds the others, which would be next.
static void addRelatedSizes(SetVector<StringRef> &blamed, Block *entry) {
  SetVector<StringRef> batches, others;
  for (Value input : entry->getArguments())
    for (auto [axis, extent] : llvm::enumerate(getShape(input)))
      (axis == 0 ? batches : others).insert_range(extent.getSymbols());
  others.set_subtract(batches);
  if (llvm::any_of(blamed,
                   [&](StringRef name) { return others.contains(name); }))
    blamed.insert_range(others);
}

/// Gives a float the type that a handler left open. In ONNX, that is the type
/// of the node's first input of floats.
static void inheritFloatType(Node &node, Item &output) {
  if (output.floatType || output.isInteger || isBoolean(output.value))
    return;
  for (size_t index = 0; index < node.size() && !output.floatType; ++index)
    if (node.has(index))
      output.floatType = node.getItem(index).floatType;
  if (!output.floatType && !output.isSequence())
    output.floatType = node.b.getF32Type();
}

void Importer::run(Node &node, function_ref<void(Node &)> handler) {
  Location loc = builder.getLoc();
  {
    llvm::SaveAndRestore<decltype(builder.onProblem)> redirect(
        builder.onProblem, std::bind_front(&Node::fail, &node));
    handler(node);
  }
  builder.setLoc(loc);
  for (Item &output : node.outputs) {
    node.checkShape(output.getShape());
    inheritFloatType(node, output);
  }
  if (!mustStop() && !node.hasFailed())
    return;
  node.outputs.clear();
  if (hasStopped)
    return;
  addRelatedSizes(node.blamedSizes, builder.getBlock());
  if (!node.blamedSizes.empty())
    report(node.problem + "; " + suggestFixing(node.blamedSizes.getArrayRef()));
  else if (StringRef(node.problem).contains(';'))
    report(node.problem);
  else
    report(node.problem +
           "; change this part of the model, or export without it");
}

void Importer::importNode(const onnx::NodeProto &proto) {
  builder.setLoc(NameLoc::get(builder.getStringAttr(describe(proto)), fileLoc));
  builder.budget.spendNode();
  builder.budget.spend(proto.input_size() + proto.output_size(),
                       Budget::kOpSteps / 2);
  if (mustStop())
    return;
  bool isStandard = proto.domain().empty() || proto.domain() == "ai.onnx";
  auto handler = isStandard ? handlers.find(proto.op_type()) : handlers.end();
  const onnx::FunctionProto *function = functions.lookup(getSignature(proto));
  bool isReady = handler != handlers.end() || function;
  if (!isReady && !isStandard)
    report("ops of the domain '" + proto.domain() +
           "' are not supported; use "
           "the model as exported, before any runtime optimised it");
  else if (!isReady)
    report("this op is not supported; replace it in the model by ops that are, "
           "or export only the part before it");

  SmallVector<std::optional<Item>, 0> inputs;
  for (const std::string &name : proto.input()) {
    inputs.push_back(name.empty() ? std::nullopt : lookup(name));
    isReady &= name.empty() || inputs.back();
    if (hasStopped)
      return;
  }
  Node node(*this, proto, std::move(inputs));
  if (isReady && function)
    run(node, [&](Node &call) { importCall(call, *function); });
  else if (isReady)
    run(node, handler->second);

  for (auto [index, name] : llvm::enumerate(proto.output())) {
    if (index < node.outputs.size())
      scopes.back()[name] = node.outputs[index];
    else if (node.outputs.empty() && hasFailed)
      scopes.back()[name] = std::nullopt;
    else
      withheld.insert_or_assign(name, builder.getLoc());
  }
}

bool Importer::canEnter(Node &node, const google::protobuf::Message &body) {
  if (scopes.size() > kMaxNesting)
    node.fail("graphs and function calls may nest only " + Twine(kMaxNesting) +
              " deep; export a flatter model");
  if (!entered.insert(&body).second)
    builder.budget.spend(int64_t(body.ByteSizeLong()));
  return !node.hasFailed() && !mustStop();
}

namespace {
/// What a call means for the nodes of its function.
struct Arguments {
  llvm::StringMap<const onnx::AttributeProto *> attributes;
  llvm::StringSet<> omittedInputs;

  /// Rewrites `node`, and the graphs in it, as the call has it.
  void apply(onnx::NodeProto &node, Budget &budget) const;
};
} // namespace

void Arguments::apply(onnx::NodeProto &node, Budget &budget) const {
  for (std::string &name : *node.mutable_input())
    if (omittedInputs.contains(name))
      name.clear();
  for (onnx::AttributeProto &attribute : *node.mutable_attribute()) {
    if (attribute.has_g())
      for (onnx::NodeProto &inner : *attribute.mutable_g()->mutable_node())
        apply(inner, budget);
    if (attribute.ref_attr_name().empty() || budget.isSpent())
      continue;
    const onnx::AttributeProto *given =
        attributes.lookup(attribute.ref_attr_name());
    std::string name = given ? attribute.name() : "";
    attribute = given ? *given : onnx::AttributeProto();
    attribute.set_name(name);
    budget.spend(int64_t(attribute.SpaceUsedLong()));
  }
}

void Importer::importCall(Node &node, const onnx::FunctionProto &function) {
  if (!canEnter(node, function))
    return;
  llvm::SaveAndRestore version(
      opset, findOpset(function.opset_import()).value_or(opset));
  scopes.emplace_back();
  llvm::scope_exit leave([&] { scopes.pop_back(); });

  Arguments arguments;
  for (auto [index, name] : llvm::enumerate(function.input())) {
    if (node.has(index))
      scopes.back()[name] = node.getItem(index);
    else
      arguments.omittedInputs.insert(name);
  }
  std::vector<onnx::AttributeProto> defaults = getDefaultAttributes(function);
  for (const onnx::AttributeProto &attribute :
       llvm::concat<const onnx::AttributeProto>(defaults,
                                                node.proto.attribute()))
    arguments.attributes[attribute.name()] = &attribute;

  for (onnx::NodeProto inner : function.node()) {
    arguments.apply(inner, builder.budget);
    importNode(inner);
    if (hasStopped)
      return;
  }
  for (const std::string &name : function.output()) {
    std::optional<Item> output = lookup(name);
    if (!output)
      return node.outputs.clear();
    node.give(*output);
  }
}

std::optional<SmallVector<Item, 0>>
Importer::importGraph(const onnx::GraphProto &graph, ArrayRef<Item> inputs) {
  scopes.emplace_back();
  llvm::scope_exit leave([&] { scopes.pop_back(); });
  Location outer = builder.getLoc();
  for (const onnx::TensorProto &tensor : graph.initializer()) {
    builder.setLoc(NameLoc::get(
        builder.getStringAttr("the weight '" + tensor.name() + "'"), fileLoc));
    scopes.back()[tensor.name()] = importTensor(tensor);
    if (mustStop())
      return std::nullopt;
  }
  // Old models list their weights among the inputs too.
  for (const onnx::ValueInfoProto &input : graph.input())
    if (!scopes.back().contains(input.name()) && !inputs.empty())
      scopes.back()[input.name()] = inputs.consume_front();
  for (const onnx::NodeProto &node : graph.node()) {
    importNode(node);
    if (hasStopped)
      return std::nullopt;
  }

  builder.setLoc(outer);
  builder.budget.spend(graph.output_size(), Budget::kObjectSteps);
  SmallVector<Item, 0> outputs;
  for (const onnx::ValueInfoProto &output : graph.output()) {
    std::optional<Item> item = lookup(output.name());
    if (!item)
      return std::nullopt;
    outputs.push_back(*item);
  }
  return outputs;
}

std::optional<SmallVector<Item, 0>>
Importer::importNested(Node &node, StringRef attribute, ArrayRef<Item> inputs) {
  const onnx::AttributeProto *graph =
      node.findAttribute(attribute, onnx::AttributeProto::GRAPH);
  if (!graph) {
    node.fail("the attribute '" + attribute + "' is missing");
    return std::nullopt;
  }
  builder.budget.spendNode();
  for (const Item &input : inputs)
    builder.budget.spend(1 + llvm::size(input.sequence), Budget::kObjectSteps);
  return canEnter(node, graph->g()) ? importGraph(graph->g(), inputs)
                                    : std::nullopt;
}

std::optional<SmallVector<Item, 0>>
Importer::importModel(ArrayRef<Item> inputs) {
  for (const onnx::NodeProto &node : model.graph().node()) {
    if (isQuantised(node.op_type())) {
      report("the model is quantised: it has " + describe(node) +
             "; use the floating-point model that it was made from");
      return std::nullopt;
    }
  }
  std::optional<SmallVector<Item, 0>> outputs =
      importGraph(model.graph(), inputs);
  return hasFailed ? std::nullopt : outputs;
}
