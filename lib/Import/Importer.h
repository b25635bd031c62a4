//===- Importer.h - Walks ONNX graphs ---------------------------*- C++ -*-===//

#ifndef VITATTN_LIB_IMPORT_IMPORTER_H
#define VITATTN_LIB_IMPORT_IMPORTER_H

#include "Node.h"

#include "llvm/ADT/StringSet.h"
#include "llvm/Support/FileSystem/UniqueID.h"

namespace mlir::vitattn::importer {

/// Imports the nodes of a model and of the graphs and functions inside it.
class Importer {
public:
  /// Builds at the end of `block`. Weights are moved out of `model`.
  Importer(onnx::ModelProto &model, StringRef path, int64_t opset, Block *block,
           Location fileLoc, const ONNXLimits &limits);

  FoldingBuilder &getBuilder() { return builder; }
  int64_t getOpset() const { return opset; }

  /// Imports the main graph, and returns its outputs. Reports every node that
  /// fails by itself, but not those that only follow one.
  std::optional<SmallVector<Item, 0>> importModel(ArrayRef<Item> inputs);

  /// Imports a graph that `node` holds, which sees the names around it.
  std::optional<SmallVector<Item, 0>>
  importNested(Node &node, StringRef attribute, ArrayRef<Item> inputs);

  /// Returns a tensor's value, or reports at the builder's location.
  std::optional<Item> importTensor(const onnx::TensorProto &tensor);

private:
  /// A name without a value belongs to a node that failed.
  using Scope = llvm::StringMap<std::optional<Item>>;

  std::optional<SmallVector<Item, 0>> importGraph(const onnx::GraphProto &graph,
                                                  ArrayRef<Item> inputs);
  void importNode(const onnx::NodeProto &proto);
  void importCall(Node &node, const onnx::FunctionProto &function);
  void run(Node &node, function_ref<void(Node &)> handler);
  /// Checks and pays for one more pass over a graph or a function.
  bool canEnter(Node &node, const google::protobuf::Message &body);
  std::optional<Item> lookup(StringRef name);
  void report(const Twine &message);
  /// Returns true if the import is past a limit, which it reports once.
  bool mustStop();

  std::optional<Item> readTensor(const onnx::TensorProto &tensor);
  AsmResourceBlob takeBytes(const onnx::TensorProto &tensor);
  std::optional<AsmResourceBlob> mapBytes(const onnx::TensorProto &tensor,
                                          uint64_t wanted);

  onnx::ModelProto &model;
  std::string path;
  int64_t opset;
  Location fileLoc;
  FoldingBuilder builder;
  Handlers handlers;
  llvm::StringMap<const onnx::FunctionProto *> functions;
  std::vector<Scope> scopes;
  /// The outputs that nodes name but do not give, and those nodes.
  llvm::StringMap<Location> withheld;
  /// The messages so far; a loop's body reports each problem only once.
  llvm::StringSet<> reported;
  llvm::StringSet<> missingFiles;
  /// The first use of a nested graph, a function or a data file's bytes is
  /// free, since the files' sizes bound it.
  DenseSet<const google::protobuf::Message *> entered;
  DenseMap<llvm::sys::fs::UniqueID, uint64_t> mappedBytes;
  bool hasFailed = false, hasStopped = false;
};

/// Returns the graph's type for an ONNX element type, or null if it has none.
Type getElementType(MLIRContext *context, int32_t onnxType);
/// Returns f16 or bf16 for those types, f32 for wider floats, and else null.
Type getFloatType(MLIRContext *context, int32_t onnxType);
/// Returns ONNX's name for an element type.
std::string getTypeName(int32_t onnxType);
bool isIntegerType(int32_t onnxType);
/// Returns the size of an element, or 0 for a type that cannot be read.
unsigned getByteCount(int32_t type);

} // namespace mlir::vitattn::importer

#endif // VITATTN_LIB_IMPORT_IMPORTER_H
