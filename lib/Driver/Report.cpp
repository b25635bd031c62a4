//===- Report.cpp - What a compiled model is made of ----------------------===//

#include "vitattn/Driver/Report.h"

#include "vitattn/Driver/Files.h"

#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/JSON.h"

using namespace mlir;
using namespace mlir::vitattn;
namespace json = llvm::json;

static std::string getElementName(Type tensor) {
  return llvm::formatv("{0}", getElementTypeOrSelf(tensor));
}

static size_t countKernels(const CompiledModel &model) {
  llvm::StringSet<> names;
  for (const Dispatch &dispatch : model.dispatches)
    names.insert(dispatch.kernel);
  return names.size();
}

void vitattn::printReport(raw_ostream &os, const CompiledModel &model) {
  auto printTensors = [&](StringRef role, TypeRange types) {
    for (auto [index, type] : llvm::enumerate(types))
      os << llvm::formatv("{0} {1}: {2} {3}\n", role, index,
                          getElementName(type), toString(getShape(type)));
  };
  printTensors("input", model.signature.tensors.getInputs());
  printTensors("output", model.signature.tensors.getResults());
  for (auto [index, attention] : llvm::enumerate(model.attentions))
    os << llvm::formatv(
        "attention {0}: {1}; scores [{2}, {3}, {4}, {5}], head size {6}; {7}\n",
        index,
        attention.whyNotFused.empty()
            ? "fused"
            : "not fused, because " + attention.whyNotFused,
        attention.batch, attention.heads, attention.queries, attention.keys,
        attention.headSize, describeLocation(attention.loc));
  os << "kernels: " << countKernels(model) << ", run "
     << model.dispatches.size() << " times\n"
     << "FLOPs: " << model.getFlops() << '\n'
     << "weight bytes: " << model.weightBytes << '\n'
     << "workspace bytes: " << model.workspaceBytes
     << (model.isForGPU ? "\n" : ", plus each thread's scratch\n");
}

/// A number, or a formula as text if it depends on run-time sizes.
static json::Value toJSON(const ExtentSum &sum) {
  if (llvm::all_of(sum.getTerms(), std::mem_fn(&Extent::isConstant)))
    return sum.estimate(1);
  return sum.str();
}

static json::Array toJSON(TypeRange tensors) {
  json::Array array;
  for (Type type : tensors) {
    json::Array shape;
    for (const Extent &extent : getShape(type))
      shape.push_back(toJSON(extent));
    array.push_back(json::Object{{"type", getElementName(type)},
                                 {"shape", std::move(shape)}});
  }
  return array;
}

void vitattn::printReportAsJSON(raw_ostream &os, const CompiledModel &model) {
  json::Array attentions;
  for (const AttentionSummary &attention : model.attentions) {
    std::string place = describeLocation(attention.loc);
    bool isFused = attention.whyNotFused.empty();
    attentions.push_back(json::Object{
        {"place", json::isUTF8(place) ? place : json::fixUTF8(place)},
        {"fused", isFused},
        {"reason", isFused ? json::Value(nullptr) : attention.whyNotFused},
        {"batch", toJSON(attention.batch)},
        {"heads", toJSON(attention.heads)},
        {"queries", toJSON(attention.queries)},
        {"keys", toJSON(attention.keys)},
        {"head_size", toJSON(attention.headSize)}});
  }
  json::Value report =
      json::Object{{"inputs", toJSON(model.signature.tensors.getInputs())},
                   {"outputs", toJSON(model.signature.tensors.getResults())},
                   {"sizes", json::Array(model.signature.sizes)},
                   {"attentions", std::move(attentions)},
                   {"kernels", countKernels(model)},
                   {"dispatches", model.dispatches.size()},
                   {"flops", toJSON(model.getFlops())},
                   {"weight_bytes", model.weightBytes},
                   {"workspace_bytes", toJSON(model.workspaceBytes)}};
  os << llvm::formatv("{0:2}\n", report);
}
