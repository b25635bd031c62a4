//===- ModelFile.h - The Protobuf encoding of a model -----------*- C++ -*-===//

#ifndef VITATTN_LIB_IMPORT_MODELFILE_H
#define VITATTN_LIB_IMPORT_MODELFILE_H

#include "mlir/IR/Location.h"

#include <onnx/onnx_pb.h>

namespace mlir::vitattn::importer {

/// How deep graphs and function calls may lie inside the main graph.
inline constexpr size_t kMaxNesting = 32;

LogicalResult parseModel(Location loc, StringRef bytes,
                         onnx::ModelProto &model);

/// Returns the version of the standard ops in a model's or a function's list.
std::optional<int64_t> findOpset(
    const google::protobuf::RepeatedPtrField<onnx::OperatorSetIdProto> &list);

// These read fields that are newer than the schema of Debian's library.

/// Returns the path of the innermost module that made a node, if it is known.
std::string getModulePath(const onnx::NodeProto &node);
/// Return what matches a call with its function: domain, name and overload.
std::string getSignature(const onnx::NodeProto &call);
std::string getSignature(const onnx::FunctionProto &function);
std::vector<onnx::AttributeProto>
getDefaultAttributes(const onnx::FunctionProto &function);

} // namespace mlir::vitattn::importer

#endif // VITATTN_LIB_IMPORT_MODELFILE_H
