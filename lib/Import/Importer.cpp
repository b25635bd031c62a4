//===- Importer.cpp - Walks ONNX graphs -----------------------------------===//

#include "Importer.h"

#include "llvm/ADT/ScopeExit.h"
#include "llvm/ADT/StringExtras.h"

#include <google/protobuf/unknown_field_set.h>

using namespace mlir;
using namespace mlir::vitattn;
using namespace mlir::vitattn::importer;

/// Limits on graphs inside graphs, and on nodes once loops are unrolled.
static constexpr size_t kMaxNesting = 32;
static constexpr int64_t kMaxNodes = 200'000;

/// Returns the innermost module in a node's metadata, which the installed
/// schema predates. Entries read "path: class/path.child: class/node: op".
static std::string getModulePath(const onnx::NodeProto &proto) {
  constexpr int kMetadataField = 9;
  const google::protobuf::UnknownFieldSet &fields =
      proto.GetReflection()->GetUnknownFields(proto);
  for (int index = 0; index < fields.field_count(); ++index) {
    const google::protobuf::UnknownField &field = fields.field(index);
    onnx::StringStringEntryProto entry;
    if (field.number() != kMetadataField ||
        field.type() != google::protobuf::UnknownField::TYPE_LENGTH_DELIMITED ||
        !entry.ParseFromString(field.length_delimited()) ||
        entry.key() != "namespace")
      continue;
    StringRef modules = StringRef(entry.value()).rsplit('/').first;
    return modules.substr(modules.rfind('/') + 1).split(':').first.str();
  }
  return "";
}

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
                   Block *block, Location fileLoc)
    : model(model), path(path), opset(opset), fileLoc(fileLoc),
      builder(fileLoc, block) {
  for (auto add : {addAttentionOps, addConstantOps, addControlOps,
                   addElementwiseOps, addProductOps, addReductionOps,
                   addSelectionOps, addShapeOps, addWindowOps})
    add(handlers);
  for (const onnx::FunctionProto &function : model.functions())
    functions[function.domain() + "::" + function.name()] = &function;
}

void Importer::report(const Twine &message) {
  hasFailed = true;
  auto name = dyn_cast<NameLoc>(builder.getLoc());
  if (reported.insert(((name ? name.getName().getValue() : "") + message).str())
          .second)
    builder.emitError(message);
}

std::optional<Item> Importer::lookup(StringRef name) {
  for (const Scope &scope : llvm::reverse(scopes))
    if (auto found = scope.find(name); found != scope.end())
      return found->second;
  report("nothing before this point gives a value to '" + name +
         "'; if it is an optional output of a node, export without using it");
  return std::nullopt;
}

/// Returns the flags that would fix the run-time sizes that `node` meets. The
/// batch rarely is the obstacle, so it is named only if nothing else is left.
static std::string suggestDims(Node &node, Block *entry) {
  SetVector<StringRef> names;
  for (size_t index : llvm::seq(node.size())) {
    if (!node.has(index))
      continue;
    Shape extents = node.getShape(index);
    if (Value value = node.getItem(index).value;
        value && node.b.hasSymbols(value))
      extents.append(node.getExtents(index).value_or(Shape()));
    for (const Extent &extent : extents)
      names.insert_range(extent.getSymbols());
  }
  if (names.empty())
    return "";

  // Sizes come in sets, such as an image's height and width.
  SetVector<StringRef> batches, others;
  for (Value input : entry->getArguments())
    for (auto [axis, extent] : llvm::enumerate(getShape(input)))
      (axis == 0 ? batches : others).insert_range(extent.getSymbols());
  others.set_subtract(batches);
  bool blamesOthers = llvm::any_of(
      names, [&](StringRef name) { return others.contains(name); });
  std::string flags;
  for (StringRef name : blamesOthers ? others : names)
    flags += (" --dim=" + name + "=N").str();
  return flags;
}

void Importer::run(Node &node, function_ref<void(Node &)> handler) {
  Location loc = builder.getLoc();
  {
    // The builder's complaints about shapes become the node's own. Reports from
    // nested nodes pass through.
    ScopedDiagnosticHandler capture(
        loc.getContext(), [&](Diagnostic &diagnostic) {
          std::string text = diagnostic.str();
          if (!text.starts_with('\'') || !StringRef(text).contains("' op "))
            return failure();
          node.blamesSizes |= !node.hasFailed();
          node.fail(StringRef(text).split(" op ").second);
          return success();
        });
    handler(node);
  }
  builder.setLoc(loc);
  if (!node.hasFailed())
    return;
  node.outputs.clear();
  std::string flags =
      node.blamesSizes ? suggestDims(node, builder.getBlock()) : "";
  if (!flags.empty())
    report(node.problem + "; fix the run-time size with" + flags);
  else if (StringRef(node.problem).contains(';'))
    report(node.problem);
  else
    report(node.problem +
           "; change this part of the model, or export without it");
}

void Importer::importNode(const onnx::NodeProto &proto) {
  builder.setLoc(NameLoc::get(builder.getStringAttr(describe(proto)), fileLoc));
  bool isStandard = proto.domain().empty() || proto.domain() == "ai.onnx";
  auto handler = isStandard ? handlers.find(proto.op_type()) : handlers.end();
  const onnx::FunctionProto *function =
      functions.lookup(proto.domain() + "::" + proto.op_type());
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
  }
  Node node(*this, proto, std::move(inputs));
  ++nodeCount;
  if (isReady && function)
    run(node, [&](Node &call) { importCall(call, *function); });
  else if (isReady)
    run(node, handler->second);

  for (auto [index, name] : llvm::enumerate(proto.output())) {
    if (index < node.outputs.size())
      scopes.back()[name] = node.outputs[index];
    else if (node.outputs.empty())
      scopes.back()[name] = std::nullopt;
  }
}

bool Importer::canNest(Node &node) {
  if (scopes.size() > kMaxNesting || nodeCount > kMaxNodes)
    node.fail("graphs may nest " + Twine(kMaxNesting) + " deep and unroll to " +
              Twine(kMaxNodes) + " nodes; export a model with fewer loops");
  return !node.hasFailed();
}

void Importer::importCall(Node &node, const onnx::FunctionProto &function) {
  if (!canNest(node))
    return;
  scopes.emplace_back();
  llvm::scope_exit leave([&] { scopes.pop_back(); });
  llvm::StringSet<> omitted;
  for (auto [index, name] : llvm::enumerate(function.input())) {
    if (node.has(index))
      scopes.back()[name] = node.getItem(index);
    else
      omitted.insert(name);
  }

  for (onnx::NodeProto inner : function.node()) {
    for (std::string &name : *inner.mutable_input())
      if (omitted.contains(name))
        name.clear();
    for (onnx::AttributeProto &attribute : *inner.mutable_attribute()) {
      if (attribute.ref_attr_name().empty())
        continue;
      const onnx::AttributeProto *given =
          node.findAttribute(attribute.ref_attr_name());
      // Defaults are in a field that the installed schema lacks.
      if (!given &&
          !llvm::is_contained(function.attribute(), attribute.ref_attr_name()))
        return node.fail("the function's attribute '" +
                         attribute.ref_attr_name() +
                         "' is left to its default; inline the function");
      std::string name = given ? attribute.name() : "";
      attribute = given ? *given : onnx::AttributeProto();
      attribute.set_name(name);
    }
    importNode(inner);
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
  for (const onnx::TensorProto &tensor : graph.initializer()) {
    builder.setLoc(NameLoc::get(
        builder.getStringAttr("the weight '" + tensor.name() + "'"), fileLoc));
    scopes.back()[tensor.name()] = importTensor(tensor);
  }
  // Old models list their weights among the inputs too.
  for (const onnx::ValueInfoProto &input : graph.input())
    if (!scopes.back().contains(input.name()) && !inputs.empty())
      scopes.back()[input.name()] = inputs.consume_front();
  for (const onnx::NodeProto &node : graph.node())
    importNode(node);

  builder.setLoc(fileLoc);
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
  const onnx::AttributeProto *graph = node.findAttribute(attribute);
  if (!graph)
    node.fail("the attribute '" + attribute + "' is missing");
  ++nodeCount;
  return canNest(node) ? importGraph(graph->g(), inputs) : std::nullopt;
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
