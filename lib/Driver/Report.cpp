//===- Report.cpp - What a compiled model is made of ----------------------===//

#include "vitattn/Driver/Report.h"

#include "vitattn/Driver/Files.h"

#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/MapVector.h"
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

namespace {
/// A kernel that multiplies, its first dispatch, and how many it has.
struct Product {
  const Dispatch *first;
  int64_t runs;
};
} // namespace

static SmallVector<Product> listProducts(const CompiledModel &model) {
  llvm::MapVector<StringRef, Product> products;
  for (const Dispatch &dispatch : model.dispatches)
    if (!dispatch.format.empty())
      ++products.try_emplace(dispatch.kernel, Product{&dispatch, 0})
            .first->second.runs;
  return llvm::to_vector(llvm::make_second_range(products));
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
     << "workspace bytes: " << model.workspaceBytes;
  if (!model.isForGPU)
    os << ", plus " << model.scratchBytes << " for each thread";
  os << '\n';
  for (auto [product, runs] : listProducts(model))
    os << llvm::formatv("product {0}: {1}; run {2} time{3}; {4}\n",
                        product->kernel, product->format, runs,
                        runs == 1 ? "" : "s", describeLocation(product->loc));
}

static std::string toJSON(Location loc) {
  std::string place = describeLocation(loc);
  return json::isUTF8(place) ? place : json::fixUTF8(place);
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
    bool isFused = attention.whyNotFused.empty();
    attentions.push_back(json::Object{
        {"place", toJSON(attention.loc)},
        {"fused", isFused},
        {"reason", isFused ? json::Value(nullptr) : attention.whyNotFused},
        {"batch", toJSON(attention.batch)},
        {"heads", toJSON(attention.heads)},
        {"queries", toJSON(attention.queries)},
        {"keys", toJSON(attention.keys)},
        {"head_size", toJSON(attention.headSize)}});
  }
  json::Array products;
  for (auto [product, runs] : listProducts(model))
    products.push_back(json::Object{{"kernel", product->kernel},
                                    {"format", product->format},
                                    {"runs", runs},
                                    {"flops", toJSON(product->flops * runs)},
                                    {"place", toJSON(product->loc)}});
  json::Value report =
      json::Object{{"inputs", toJSON(model.signature.tensors.getInputs())},
                   {"outputs", toJSON(model.signature.tensors.getResults())},
                   {"sizes", json::Array(model.signature.sizes)},
                   {"attentions", std::move(attentions)},
                   {"kernels", countKernels(model)},
                   {"dispatches", model.dispatches.size()},
                   {"flops", toJSON(model.getFlops())},
                   {"weight_bytes", model.weightBytes},
                   {"workspace_bytes", toJSON(model.workspaceBytes)},
                   {"workspace_bytes_per_thread", toJSON(model.scratchBytes)},
                   {"products", std::move(products)},
                   {"error_bound", model.precision.errorBound}};
  os << llvm::formatv("{0:2}\n", report);
}
