//===- ONNXMutator.cpp - Changes that keep a model readable ---------------===//
//
// Changed bytes rarely get past Protobuf, let alone to an op's handler. These
// changes go through the schema, and reuse the names that the model has.
//
//===----------------------------------------------------------------------===//

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/SmallVectorExtras.h"
#include "llvm/ADT/StringMap.h"

#include <cmath>
#include <onnx/onnx_pb.h>
#include <random>

using google::protobuf::DynamicCastToGenerated;
using google::protobuf::FieldDescriptor;
using google::protobuf::Message;
using google::protobuf::Reflection;

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t maxSize);

namespace {
class Mutator {
public:
  explicit Mutator(unsigned seed) : random(seed) {}

  /// Changes one field somewhere in `model`.
  void mutate(onnx::ModelProto &model);
  /// Puts the nodes of `second` after those of `first`, reading their values.
  void append(onnx::ModelProto &first, const onnx::ModelProto &second);

  int getBelow(size_t count) { return int(random() % count); }

private:
  template <typename Range>
  auto pick(const Range &range) {
    return range[getBelow(std::size(range))];
  }
  int64_t getInteger();
  float getFloat();
  std::string getString(const FieldDescriptor *field);

  void collect(Message &message);
  void remake(onnx::TensorProto &tensor);
  void setField(Message &message, const FieldDescriptor *field);

  std::minstd_rand random;
  std::vector<Message *> messages;
  /// The names of the values that nodes may read.
  std::vector<std::string> names{""};
  /// Each field's strings in the models so far, such as the ops' names.
  static inline llvm::StringMap<std::vector<std::string>> vocabulary;
};
} // namespace

int64_t Mutator::getInteger() {
  constexpr int64_t kEdges[] = {INT64_MIN, INT32_MIN, INT32_MAX, INT64_MAX};
  switch (getBelow(8)) {
  case 0:
    return pick(kEdges);
  case 1:
    return (int64_t(1) << getBelow(62)) * (getBelow(4) == 0 ? -1 : 1);
  case 2:
    return getBelow(32);
  default:
    return getBelow(8) - 3;
  }
}

float Mutator::getFloat() {
  constexpr float kEdges[] = {NAN, INFINITY, -INFINITY, 1e-40F, 1e38F, 0.5F};
  return getBelow(3) == 0 ? pick(kEdges) : float(getInteger());
}

std::string Mutator::getString(const FieldDescriptor *field) {
  const std::vector<std::string> &known = vocabulary[field->full_name()];
  bool isName = field->name() == "input" || field->name() == "output";
  std::string text = pick(isName || known.empty() ? names : known);
  if (getBelow(8) == 0) {
    size_t size = text.size();
    text.resize(size + 8);
    text.resize(LLVMFuzzerMutate(reinterpret_cast<uint8_t *>(text.data()), size,
                                 text.size()));
  }
  return text;
}

void Mutator::collect(Message &message) {
  constexpr size_t kMaxWords = 200;
  messages.push_back(&message);
  if (auto *node = DynamicCastToGenerated<onnx::NodeProto>(&message))
    llvm::append_range(
        names, llvm::concat<const std::string>(node->input(), node->output()));
  const Reflection *reflection = message.GetReflection();
  std::vector<const FieldDescriptor *> fields;
  reflection->ListFields(message, &fields);
  for (const FieldDescriptor *field : fields) {
    if (field->message_type() && field->is_repeated()) {
      for (int index = 0; index < reflection->FieldSize(message, field);
           ++index)
        collect(*reflection->MutableRepeatedMessage(&message, field, index));
    } else if (field->message_type()) {
      collect(*reflection->MutableMessage(&message, field));
    } else if (field->cpp_type() == FieldDescriptor::CPPTYPE_STRING &&
               !field->is_repeated()) {
      std::vector<std::string> &known = vocabulary[field->full_name()];
      std::string word = reflection->GetString(message, field);
      if (known.size() < kMaxWords && !llvm::is_contained(known, word))
        known.push_back(word);
    }
  }
}

/// Gives `tensor` new elements that fill its shape, and perhaps a new shape.
void Mutator::remake(onnx::TensorProto &tensor) {
  using Proto = onnx::TensorProto;
  constexpr Proto::DataType kTypes[] = {Proto::FLOAT, Proto::INT64,
                                        Proto::BOOL};
  Proto made;
  made.set_name(tensor.name());
  made.set_data_type(getBelow(4) == 0 ? pick(kTypes) : tensor.data_type());
  bool keepsShape = getBelow(2) == 0;
  int rank = keepsShape ? std::min(tensor.dims_size(), 4) : getBelow(4);
  int64_t count = 1;
  for (int axis = 0; axis < rank; ++axis) {
    made.add_dims(keepsShape ? tensor.dims(axis) & 7 : getBelow(5));
    count *= made.dims(axis);
  }
  for (int64_t index = 0; index < count; ++index) {
    if (made.data_type() == Proto::FLOAT)
      made.add_float_data(getFloat());
    else if (made.data_type() == Proto::INT64)
      made.add_int64_data(getInteger());
    else
      made.add_int32_data(getBelow(2));
  }
  tensor = made;
}

/// Sets a single field, or adds to the end of a repeated one.
void Mutator::setField(Message &message, const FieldDescriptor *field) {
  const Reflection *reflection = message.GetReflection();
#define SET_OR_ADD(Type, value)                                                \
  field->is_repeated() ? reflection->Add##Type(&message, field, value)         \
                       : reflection->Set##Type(&message, field, value)
  switch (field->cpp_type()) {
  case FieldDescriptor::CPPTYPE_INT32:
    return SET_OR_ADD(Int32, getBelow(18));
  case FieldDescriptor::CPPTYPE_INT64:
    return SET_OR_ADD(Int64, getInteger());
  case FieldDescriptor::CPPTYPE_FLOAT:
    return SET_OR_ADD(Float, getFloat());
  case FieldDescriptor::CPPTYPE_ENUM:
    return SET_OR_ADD(EnumValue, getBelow(8));
  case FieldDescriptor::CPPTYPE_STRING:
    return SET_OR_ADD(String, getString(field));
  case FieldDescriptor::CPPTYPE_MESSAGE:
    break;
  default:
    return;
  }
#undef SET_OR_ADD

  // A new message is a copy of another one of its type.
  auto peers = llvm::filter_to_vector(messages, [&](const Message *peer) {
    return peer->GetDescriptor() == field->message_type();
  });
  std::string bytes = peers.empty() ? "" : pick(peers)->SerializeAsString();
  (field->is_repeated() ? reflection->AddMessage(&message, field)
                        : reflection->MutableMessage(&message, field))
      ->ParseFromString(bytes);
}

void Mutator::mutate(onnx::ModelProto &model) {
  messages.clear();
  collect(model);
  Message &message = *pick(messages);
  if (auto *tensor = DynamicCastToGenerated<onnx::TensorProto>(&message);
      tensor && getBelow(4) != 0)
    return remake(*tensor);

  // Most fields mean nothing to the importer, so prefer those in use.
  const Reflection *reflection = message.GetReflection();
  const google::protobuf::Descriptor *type = message.GetDescriptor();
  std::vector<const FieldDescriptor *> fields;
  reflection->ListFields(message, &fields);
  fields.push_back(type->field(getBelow(type->field_count())));
  const FieldDescriptor *field = pick(fields);
  if (!field->is_repeated())
    return getBelow(8) == 0 ? reflection->ClearField(&message, field)
                            : setField(message, field);

  // Insert, replace or remove an element.
  int action = getBelow(3);
  if (action < 2)
    setField(message, field);
  int size = reflection->FieldSize(message, field);
  if (size == 0)
    return;
  reflection->SwapElements(&message, field, getBelow(size), size - 1);
  if (action > 0)
    reflection->RemoveLast(&message, field);
}

void Mutator::append(onnx::ModelProto &first, const onnx::ModelProto &second) {
  collect(first);
  onnx::GraphProto added = second.graph();
  std::string suffix(1, char('a' + getBelow(26)));
  auto rename = [&](std::string *name) {
    *name += name->empty() ? "" : suffix;
  };
  for (auto *values : {added.mutable_input(), added.mutable_output()})
    for (onnx::ValueInfoProto &value : *values)
      rename(value.mutable_name());
  for (onnx::TensorProto &tensor : *added.mutable_initializer())
    rename(tensor.mutable_name());
  for (onnx::NodeProto &node : *added.mutable_node()) {
    for (std::string &name : *node.mutable_output())
      rename(&name);
    for (std::string &name : *node.mutable_input()) {
      rename(&name);
      if (getBelow(2 * size_t(node.input_size())) == 0)
        name = pick(names);
    }
  }
  first.mutable_graph()->MergeFrom(added);
  first.mutable_functions()->MergeFrom(second.functions());
}

/// Returns the size of `model` in `data`, or 0 if it does not fit.
static size_t store(const onnx::ModelProto &model, uint8_t *data, size_t room) {
  return model.SerializeToArray(data, int(room)) ? model.ByteSizeLong() : 0;
}

// NOLINTBEGIN(readability-identifier-naming)
extern "C" size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size,
                                          size_t maxSize, unsigned seed) {
  Mutator mutator(seed);
  onnx::ModelProto model;
  if (mutator.getBelow(16) == 0 || !model.ParseFromArray(data, int(size)))
    return LLVMFuzzerMutate(data, size, maxSize);
  mutator.mutate(model);
  return store(model, data, maxSize);
}

extern "C" size_t LLVMFuzzerCustomCrossOver(const uint8_t *data1, size_t size1,
                                            const uint8_t *data2, size_t size2,
                                            uint8_t *out, size_t maxSize,
                                            unsigned seed) {
  onnx::ModelProto first, second;
  if (!first.ParseFromArray(data1, int(size1)) ||
      !second.ParseFromArray(data2, int(size2)))
    return 0;
  Mutator(seed).append(first, second);
  return store(first, out, maxSize);
}
// NOLINTEND(readability-identifier-naming)
