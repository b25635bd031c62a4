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

bool importer::isIntegerType(int32_t onnxType) {
  return StringRef(getTypeName(onnxType)).contains("INT");
}

/// Returns the size of an element, or 0 for a type that cannot be read.
static unsigned getByteCount(int32_t type) {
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

/// Returns the elements of a tensor that lists them in a typed field.
static std::vector<double> readFields(const Proto &tensor) {
  std::vector<double> values(tensor.float_data().begin(),
                             tensor.float_data().end());
  llvm::append_range(values, tensor.double_data());
  llvm::append_range(values, tensor.int64_data());
  llvm::append_range(values, tensor.uint64_data());
  for (int32_t bits : tensor.int32_data())
    values.push_back(fromBits(tensor.data_type(), uint32_t(bits)));
  return values;
}

/// Returns a blob that keeps `owner` alive.
template <typename Owner>
static AsmResourceBlob makeBlob(StringRef bytes, std::unique_ptr<Owner> owner) {
  return UnmanagedAsmResourceBlob::allocateWithAlign(
      {bytes.data(), bytes.size()}, alignof(float),
      [owner = std::move(owner)](void *, size_t, size_t) {});
}

/// Returns true if `file` lies below the folder of `model`. Links are followed
/// for both, and the model's own target counts too, since Hugging Face's cache
/// links every file into one folder elsewhere.
static bool isBesideModel(StringRef file, StringRef model) {
  SmallString<128> target, folder, linked;
  StringRef parent = paths::parent_path(model);
  if (fs::real_path(file, target) ||
      fs::real_path(parent.empty() ? "." : parent, folder) ||
      fs::real_path(model, linked))
    return false;
  auto isBelow = [&](StringRef base) {
    return target.starts_with((base.rtrim('/') + "/").str());
  };
  return isBelow(folder) || isBelow(paths::parent_path(linked));
}

std::optional<AsmResourceBlob> Importer::takeBytes(const Proto &tensor) {
  if (tensor.data_location() != Proto::EXTERNAL) {
    // A nested graph may be imported again, so only the main one is emptied.
    auto bytes = std::make_unique<std::string>();
    if (scopes.size() == 1)
      bytes->swap(*const_cast<Proto &>(tensor).mutable_raw_data());
    else
      *bytes = tensor.raw_data();
    StringRef data = *bytes;
    return makeBlob(data, std::move(bytes));
  }

  llvm::StringMap<StringRef> entries;
  for (const onnx::StringStringEntryProto &entry : tensor.external_data())
    entries[entry.key()] = entry.value();
  StringRef location = entries["location"];
  SmallString<128> file = paths::parent_path(path);
  paths::append(file, location);
  auto refuse = [&](const Twine &problem) {
    if (missingFiles.insert(location).second)
      report("its data file '" + location + "' " + problem);
    return std::nullopt;
  };

  if (paths::is_absolute(location) ||
      (fs::exists(file) && !isBesideModel(file, path)))
    return refuse("lies outside the model's folder; move it beside the model");
  uint64_t size = 0, offset = 0, length = 0;
  if (!fs::is_regular_file(file) || fs::file_size(file, size))
    return refuse("is missing; copy it from the export, to beside the model");
  entries["offset"].getAsInteger(10, offset);
  if (entries["length"].getAsInteger(10, length))
    length = size - std::min(size, offset);
  if (offset > size || length > size - offset)
    return refuse("has only " + Twine(size) +
                  " bytes; it is cut short or a Git "
                  "LFS pointer, so download it again or run 'git lfs pull'");
  auto buffer = llvm::MemoryBuffer::getFileSlice(file, length, offset);
  if (!buffer)
    return refuse("cannot be read: " + buffer.getError().message());
  StringRef data = (*buffer)->getBuffer();
  return makeBlob(data, std::move(*buffer));
}

std::optional<Item> Importer::importTensor(const Proto &tensor) {
  // Smaller tensors may be shapes or scales, and are read at once.
  constexpr int64_t kMinWeightCount = 65;

  int32_t type = tensor.data_type();
  unsigned width = getByteCount(type);
  SmallVector<int64_t> sizes(tensor.dims().begin(), tensor.dims().end());
  Shape shape(sizes.begin(), sizes.end());
  int64_t count = getElementCount(shape).getFactor();
  if (width == 0) {
    report("tensors of type " + getTypeName(type) +
           " are not supported; export the model in float32");
    return std::nullopt;
  }
  if (llvm::size(sizes) > kMaxRank || count > kMaxElementCount ||
      llvm::any_of(sizes, [](int64_t size) { return size < 0; })) {
    report("the shape " + toString(shape) + " is past the limits of rank " +
           Twine(kMaxRank) + " and 2^40 elements");
    return std::nullopt;
  }
  if (count == 0)
    return Item{nullptr, isIntegerType(type), shape};

  std::optional<AsmResourceBlob> blob = takeBytes(tensor);
  if (!blob)
    return std::nullopt;
  ArrayRef<char> bytes = blob->getData();
  Tensor values;
  values.shape = sizes;
  values.values = readFields(tensor);
  if (bytes.empty()
          ? llvm::size(values.values) != count
          : llvm::size(bytes) != count * width || !values.values.empty()) {
    report("the data does not fill the shape " + toString(shape) +
           "; the file is damaged, so export it again");
    return std::nullopt;
  }

  llvm::DataExtractor reader(StringRef(bytes.data(), bytes.size()),
                             /*IsLittleEndian=*/true, /*AddressSize=*/0);
  uint64_t offset = 0;
  auto readNext = [&] {
    return fromBits(type, reader.getUnsigned(&offset, width));
  };
  if (count >= kMinWeightCount && !bytes.empty() && type != Proto::BOOL &&
      !isIntegerType(type)) {
    if (type == Proto::FLOAT)
      return Item{builder.constant(sizes, std::move(*blob), tensor.name())};
    AsmResourceBlob floats =
        HeapAsmResourceBlob::allocate(count * sizeof(float), alignof(float));
    std::generate_n(reinterpret_cast<float *>(floats.getMutableData().data()),
                    count, readNext);
    return Item{builder.constant(sizes, std::move(floats), tensor.name())};
  }
  while (offset < bytes.size())
    values.values.push_back(readNext());
  return Item{builder.constant(std::move(values), type == Proto::BOOL),
              isIntegerType(type)};
}
