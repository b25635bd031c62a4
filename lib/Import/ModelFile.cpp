//===- ModelFile.cpp - The Protobuf encoding of a model -------------------===//

#include "ModelFile.h"

#include "mlir/IR/Diagnostics.h"

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/unknown_field_set.h>
#include <google/protobuf/wire_format_lite.h>

using namespace mlir;
using namespace mlir::vitattn;
using namespace mlir::vitattn::importer;
namespace protobuf = google::protobuf;

namespace {
/// Walks an encoded message without building it. Two bytes of a file can make
/// an object of hundreds, so the objects are counted first.
class Census {
public:
  /// A graph lies three messages inside another, and its types five more.
  static constexpr int kMaxDepth = 3 * kMaxNesting + 16;
  static constexpr int64_t kMaxObjects = 10'000'000;

  explicit Census(protobuf::io::CodedInputStream &input) : input(input) {}

  /// Returns false if the message is malformed, or past a limit.
  bool walk(const protobuf::Descriptor *type, int depth);

  int64_t objects = 0;
  bool isTooDeep = false;

private:
  protobuf::io::CodedInputStream &input;
};
} // namespace

bool Census::walk(const protobuf::Descriptor *type, int depth) {
  using Wire = protobuf::internal::WireFormatLite;
  isTooDeep = depth > kMaxDepth;
  while (uint32_t tag = isTooDeep ? 0 : input.ReadTag()) {
    const protobuf::FieldDescriptor *field =
        type->FindFieldByNumber(Wire::GetTagFieldNumber(tag));
    Wire::WireType wire = Wire::GetTagWireType(tag);
    bool hasLength = wire == Wire::WIRETYPE_LENGTH_DELIMITED;
    if (wire == Wire::WIRETYPE_START_GROUP ||
        (hasLength && ++objects > kMaxObjects))
      return false;
    if (!hasLength || !field || !field->message_type()) {
      if (!Wire::SkipField(&input, tag))
        return false;
      continue;
    }
    protobuf::io::CodedInputStream::Limit outer =
        input.ReadLengthAndPushLimit();
    if (!walk(field->message_type(), depth + 1))
      return false;
    input.PopLimit(outer);
  }
  return !isTooDeep && input.ConsumedEntireMessage();
}

LogicalResult importer::parseModel(Location loc, StringRef bytes,
                                   onnx::ModelProto &model) {
  if (bytes.starts_with("version https://git-lfs"))
    return emitError(loc, "this is a Git LFS pointer, not the model; run 'git "
                          "lfs pull' to fetch it");
  if (bytes.size() > INT_MAX)
    return emitError(loc, "an ONNX file holds at most 2 GiB; export the model "
                          "with its weights as external data");

  protobuf::io::CodedInputStream counted(bytes.bytes_begin(),
                                         int(bytes.size())),
      parsed(bytes.bytes_begin(), int(bytes.size()));
  parsed.SetRecursionLimit(Census::kMaxDepth);
  Census census(counted);
  if (census.walk(model.GetDescriptor(), 0) &&
      model.ParseFromCodedStream(&parsed) && model.graph().output_size() > 0)
    return success();
  if (census.isTooDeep)
    return emitError(loc) << "graphs may nest only " << kMaxNesting
                          << " deep; export a flatter model";
  if (census.objects > Census::kMaxObjects)
    return emitError(loc) << "the file has more than " << Census::kMaxObjects
                          << " nodes, names and attributes; export a smaller "
                          << "part of the model";
  return emitError(loc, "this is not an ONNX model, or it is cut short; export "
                        "or download it again");
}

std::optional<int64_t> importer::findOpset(
    const protobuf::RepeatedPtrField<onnx::OperatorSetIdProto> &list) {
  for (const onnx::OperatorSetIdProto &entry : llvm::reverse(list))
    if (entry.domain().empty() || entry.domain() == "ai.onnx")
      return entry.version();
  return std::nullopt;
}

/// Returns the bytes of each string or message in the field `number`, whether
/// or not the schema knows it.
static std::vector<std::string> getField(const protobuf::Message &message,
                                         int number) {
  std::vector<std::string> values;
  const protobuf::Reflection *reflection = message.GetReflection();
  if (auto *field = message.GetDescriptor()->FindFieldByNumber(number)) {
    if (!field->is_repeated())
      return {reflection->GetString(message, field)};
    for (int index = 0; index < reflection->FieldSize(message, field); ++index)
      values.push_back(reflection->GetRepeatedMessage(message, field, index)
                           .SerializeAsString());
  }
  const protobuf::UnknownFieldSet &fields =
      reflection->GetUnknownFields(message);
  for (int index = 0; index < fields.field_count(); ++index) {
    const protobuf::UnknownField &field = fields.field(index);
    if (field.number() == number &&
        field.type() == protobuf::UnknownField::TYPE_LENGTH_DELIMITED)
      values.push_back(field.length_delimited());
  }
  return values;
}

// The entry reads "path: class/path.child: class/node: op".
std::string importer::getModulePath(const onnx::NodeProto &node) {
  constexpr int kMetadataField = 9;
  for (const std::string &bytes : getField(node, kMetadataField)) {
    onnx::StringStringEntryProto entry;
    if (!entry.ParseFromString(bytes) || entry.key() != "namespace")
      continue;
    StringRef modules = StringRef(entry.value()).rsplit('/').first;
    return modules.substr(modules.rfind('/') + 1).split(':').first.str();
  }
  return "";
}

static std::string joinSignature(StringRef domain, StringRef name,
                                 ArrayRef<std::string> overload) {
  return (domain + "::" + name +
          "::" + (overload.empty() ? "" : overload.back()))
      .str();
}

std::string importer::getSignature(const onnx::NodeProto &call) {
  constexpr int kOverloadField = 8;
  return joinSignature(call.domain(), call.op_type(),
                       getField(call, kOverloadField));
}

std::string importer::getSignature(const onnx::FunctionProto &function) {
  constexpr int kOverloadField = 13;
  return joinSignature(function.domain(), function.name(),
                       getField(function, kOverloadField));
}

std::vector<onnx::AttributeProto>
importer::getDefaultAttributes(const onnx::FunctionProto &function) {
  constexpr int kDefaultsField = 11;
  std::vector<onnx::AttributeProto> attributes;
  for (const std::string &bytes : getField(function, kDefaultsField))
    if (!attributes.emplace_back().ParseFromString(bytes))
      attributes.pop_back();
  return attributes;
}
