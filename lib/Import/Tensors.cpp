//===- Tensors.cpp - Reads initializers and external data -----------------===//
//
// Large f32 weights are never copied: the graph refers to the bytes in the
// parsed model, or in the mapped data file.
//
//===----------------------------------------------------------------------===//

#include "Importer.h"

#include "vitattn/Dialect/VitAttn/IR/Halves.h"

#include "llvm/Support/DataExtractor.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Path.h"

#include <bit>

using namespace mlir;
using namespace mlir::vitattn;
using namespace mlir::vitattn::importer;
using Proto = onnx::TensorProto;
namespace fs = llvm::sys::fs;
namespace paths = llvm::sys::path;

Type importer::getElementType(MLIRContext *context, int32_t onnxType) {
  Builder b(context);
  switch (onnxType) {
  case Proto::FLOAT:
    return b.getF32Type();
  case Proto::FLOAT16:
    return b.getF16Type();
  case Proto::BFLOAT16:
    return b.getBF16Type();
  case Proto::BOOL:
    return b.getI1Type();
  case Proto::INT32:
    return b.getI32Type();
  case Proto::INT64:
    return b.getI64Type();
  default:
    return nullptr;
  }
}

std::string importer::getTypeName(int32_t onnxType) {
  return Proto::DataType_IsValid(onnxType)
             ? Proto::DataType_Name(onnxType)
             : "number " + std::to_string(onnxType);
}

Type importer::getFloatType(MLIRContext *context, int32_t onnxType) {
  if (isIntegerType(onnxType) || onnxType == Proto::BOOL)
    return nullptr;
  return getElementType(context,
                        onnxType == Proto::DOUBLE ? Proto::FLOAT : onnxType);
}

bool importer::isIntegerType(int32_t onnxType) {
  return StringRef(getTypeName(onnxType)).contains("INT");
}

unsigned importer::getByteCount(int32_t type) {
  switch (type) {
  case Proto::BOOL:
  case Proto::INT8:
  case Proto::UINT8:
    return 1;
  case Proto::FLOAT16:
  case Proto::BFLOAT16:
  case Proto::INT16:
  case Proto::UINT16:
    return 2;
  case Proto::FLOAT:
  case Proto::INT32:
  case Proto::UINT32:
    return 4;
  case Proto::DOUBLE:
  case Proto::INT64:
  case Proto::UINT64:
    return 8;
  default:
    return 0;
  }
}

static double fromBits(int32_t type, uint64_t bits) {
  switch (type) {
  case Proto::BOOL:
    return bits != 0;
  case Proto::FLOAT:
    return std::bit_cast<float>(uint32_t(bits));
  case Proto::DOUBLE:
    return std::bit_cast<double>(bits);
  case Proto::FLOAT16:
    return widenF16(bits);
  case Proto::BFLOAT16:
    return widenBF16(bits);
  case Proto::INT8:
  case Proto::INT16:
  case Proto::INT32:
  case Proto::INT64:
    return double(llvm::SignExtend64(bits, 8 * getByteCount(type)));
  default:
    return double(bits);
  }
}

/// A tensor without raw bytes lists its elements in the field for its type.
static int64_t countFields(const Proto &tensor) {
  switch (tensor.data_type()) {
  case Proto::FLOAT:
    return tensor.float_data_size();
  case Proto::DOUBLE:
    return tensor.double_data_size();
  case Proto::INT64:
    return tensor.int64_data_size();
  case Proto::UINT32:
  case Proto::UINT64:
    return tensor.uint64_data_size();
  default:
    return tensor.int32_data_size();
  }
}

static double readField(const Proto &tensor, int index) {
  switch (tensor.data_type()) {
  case Proto::FLOAT:
    return tensor.float_data(index);
  case Proto::DOUBLE:
    return tensor.double_data(index);
  case Proto::INT64:
    return double(tensor.int64_data(index));
  case Proto::UINT32:
  case Proto::UINT64:
    return double(tensor.uint64_data(index));
  default:
    return fromBits(tensor.data_type(), uint32_t(tensor.int32_data(index)));
  }
}

/// Returns a blob that keeps `owner` alive.
template <typename Owner>
static AsmResourceBlob makeBlob(StringRef bytes, std::unique_ptr<Owner> owner) {
  return UnmanagedAsmResourceBlob::allocateWithAlign(
      {bytes.data(), bytes.size()}, alignof(float),
      [owner = std::move(owner)](void *, size_t, size_t) {});
}

/// Returns true if `file` lies below the folder of `model`, once links are
/// followed. It may also lie right beside the model's own target, since Hugging
/// Face's cache links every file into one folder elsewhere.
static bool isBesideModel(StringRef file, StringRef model) {
  SmallString<128> target, folder, linked;
  StringRef parent = paths::parent_path(model);
  if (fs::real_path(file, target) ||
      fs::real_path(parent.empty() ? "." : parent, folder))
    return false;
  return target.starts_with((folder.str().rtrim('/') + "/").str()) ||
         (!fs::real_path(model, linked) &&
          paths::parent_path(target) == paths::parent_path(linked));
}

AsmResourceBlob Importer::takeBytes(const Proto &tensor) {
  // A nested graph may be imported again, so only the main one is emptied.
  auto bytes = std::make_unique<std::string>();
  if (scopes.size() == 1)
    bytes->swap(*const_cast<Proto &>(tensor).mutable_raw_data());
  else
    *bytes = tensor.raw_data();
  StringRef data = *bytes;
  return makeBlob(data, std::move(bytes));
}

std::optional<AsmResourceBlob> Importer::mapBytes(const Proto &tensor,
                                                  uint64_t wanted) {
  llvm::StringMap<StringRef> entries{{"offset", "0"}};
  for (const onnx::StringStringEntryProto &entry : tensor.external_data())
    entries[entry.key()] = entry.value();
  StringRef location = entries["location"];
  auto refuse = [&](const Twine &problem) {
    if (missingFiles.insert(location).second)
      report("its data file '" + location + "' " + problem);
    return std::nullopt;
  };

  // A path that spells a way out is refused without looking where it leads.
  SmallString<128> file = paths::parent_path(path), relative = location;
  paths::remove_dots(relative, /*remove_dot_dot=*/true);
  paths::append(file, relative);
  if (paths::is_absolute(relative) || *paths::begin(relative) == ".." ||
      (fs::exists(file) && !isBesideModel(file, path)))
    return refuse("lies outside the model's folder; copy the model and its "
                  "data into one folder, without links");
  fs::file_status status;
  if (location.contains('\0') || fs::status(file, status) ||
      !fs::is_regular_file(status))
    return refuse("is missing; copy it from the export, to beside the model");

  uint64_t size = status.getSize(), offset = 0, length = wanted;
  if (entries["offset"].getAsInteger(10, offset) ||
      (entries.contains("length") &&
       entries["length"].getAsInteger(10, length)) ||
      length != wanted)
    return refuse("is given an offset or length that does not fit the tensor; "
                  "the model is damaged, so export it again");
  if (offset > size || length > size - offset)
    return refuse("has only " + Twine(size) +
                  " bytes; it is cut short or a Git "
                  "LFS pointer, so download it again or run 'git lfs pull'");
  // Tensors that overlap in a file can be any amount larger than it.
  uint64_t &mapped = mappedBytes[status.getUniqueID()];
  mapped += length;
  if (mapped > size && !builder.budget.spend(int64_t(length) / 2))
    return std::nullopt;
  auto buffer = llvm::MemoryBuffer::getFileSlice(file, length, offset);
  if (!buffer)
    return refuse("cannot be read: " + buffer.getError().message());
  StringRef data = (*buffer)->getBuffer();
  return makeBlob(data, std::move(*buffer));
}

std::optional<Item> Importer::importTensor(const Proto &tensor) {
  std::optional<Item> item = readTensor(tensor);
  if (item)
    item->floatType = getFloatType(builder.getContext(), tensor.data_type());
  return item;
}

std::optional<Item> Importer::readTensor(const Proto &tensor) {
  // Smaller tensors may be shapes or scales, and are read at once.
  constexpr int64_t kMinWeightCount = 65;

  int32_t type = tensor.data_type();
  unsigned width = getByteCount(type);
  if (width == 0) {
    report("tensors of type " + getTypeName(type) +
           " are not supported; export the model in float32");
    return std::nullopt;
  }
  // One size too many is enough for the message.
  SmallVector<int64_t> sizes(ArrayRef(tensor.dims().data(), tensor.dims_size())
                                 .take_front(kMaxRank + 1));
  Shape shape(sizes.begin(), sizes.end());
  if (std::string problem = findShapeProblem(shape); !problem.empty()) {
    report(problem + "; export the model again");
    return std::nullopt;
  }
  int64_t count = getElementCount(shape).getFactor();
  if (count == 0)
    return Item{nullptr, isIntegerType(type), shape};

  std::optional<AsmResourceBlob> blob =
      tensor.data_location() == Proto::EXTERNAL
          ? mapBytes(tensor, count * width)
          : takeBytes(tensor);
  if (!blob)
    return std::nullopt;
  ArrayRef<char> bytes = blob->getData();
  if (bytes.empty() ? countFields(tensor) != count
                    : llvm::size(bytes) != count * width) {
    report("the data does not fill the shape " + toString(shape) +
           "; the file is damaged, so export it again");
    return std::nullopt;
  }

  llvm::DataExtractor reader(StringRef(bytes.data(), bytes.size()),
                             /*IsLittleEndian=*/true, /*AddressSize=*/0);
  auto readNext = [&, offset = uint64_t(0), index = 0]() mutable {
    return bytes.empty() ? readField(tensor, index++)
                         : fromBits(type, reader.getUnsigned(&offset, width));
  };
  if (count >= kMinWeightCount && type != Proto::BOOL && !isIntegerType(type))
    return Item{builder.constant(sizes,
                                 type == Proto::FLOAT && !bytes.empty()
                                     ? std::move(*blob)
                                     : makeFloats(count, readNext),
                                 tensor.name())};
  if (!builder.budget.spend(count))
    return std::nullopt;
  Tensor values(sizes);
  std::ranges::generate(values.values, readNext);
  return Item{builder.constant(std::move(values), type == Proto::BOOL),
              isIntegerType(type)};
}
