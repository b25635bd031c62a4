//===- Npy.cpp - Tensors as bytes and as NumPy files ----------------------===//
//
// A .npy file is a magic string, a version, the length of a header, the header
// as a Python dictionary, and then the elements.
//
//===----------------------------------------------------------------------===//

#include "vitattn/Driver/Npy.h"

#include "vitattn/Dialect/VitAttn/IR/VitAttn.h"
#include "vitattn/Driver/Files.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/DataExtractor.h"
#include "llvm/Support/EndianStream.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/Regex.h"

using namespace mlir;
using namespace mlir::vitattn;
using reference::Tensor;

static constexpr StringLiteral kMagic = "\x93NUMPY";

void vitattn::encode(const Tensor &tensor, Type element, char *bytes) {
  if (element.isF32())
    llvm::copy(tensor.values, reinterpret_cast<float *>(bytes));
  else
    llvm::copy(tensor.values, bytes);
}

Tensor vitattn::decode(ArrayRef<int64_t> shape, Type element,
                       const char *bytes) {
  Tensor tensor(shape);
  if (element.isF32())
    std::copy_n(reinterpret_cast<const float *>(bytes), tensor.values.size(),
                tensor.values.begin());
  else
    std::copy_n(bytes, tensor.values.size(), tensor.values.begin());
  return tensor;
}

namespace {
struct NpyHeader {
  /// NumPy's type string, such as "<f4".
  StringRef type;
  bool isFortranOrder = false;
  SmallVector<int64_t> shape;
};
} // namespace

/// Takes the header off the front of `file`.
static std::optional<NpyHeader> parseHeader(StringRef &file) {
  if (!file.consume_front(kMagic))
    return std::nullopt;
  llvm::DataExtractor reader(file, /*IsLittleEndian=*/true, /*AddressSize=*/0);
  uint64_t offset = 0;
  bool isVersion1 = reader.getU16(&offset) == 1;
  uint64_t length = reader.getUnsigned(&offset, isVersion1 ? 2 : 4);
  StringRef dictionary = reader.getBytes(&offset, length);
  file = file.drop_front(offset);

  auto find = [&](const Twine &pattern) -> std::optional<StringRef> {
    SmallVector<StringRef> groups;
    if (!llvm::Regex(pattern.str()).match(dictionary, &groups))
      return std::nullopt;
    return groups[1];
  };
  std::optional<StringRef> type = find("'descr': *'([^']*)'"),
                           order = find("'fortran_order': *(True|False)"),
                           shape = find(R"('shape': *\(([0-9, ]*)\))");
  if (!type || !order || !shape)
    return std::nullopt;
  NpyHeader header{*type, *order == "True", {}};
  for (StringRef size : llvm::split(*shape, ','))
    if (!size.trim().empty() &&
        size.trim().getAsInteger(10, header.shape.emplace_back()))
      return std::nullopt;
  return header;
}

static double toFloat(uint64_t bits, unsigned bytes) {
  if (bytes == 2)
    return APFloat(APFloat::IEEEhalf(), APInt(16, bits)).convertToFloat();
  return bytes == 4 ? std::bit_cast<float>(uint32_t(bits))
                    : float(std::bit_cast<double>(bits));
}

FailureOr<Tensor> vitattn::readNpy(StringRef path, Type element) {
  std::unique_ptr<llvm::MemoryBuffer> file =
      readFile(element.getContext(), path);
  if (!file)
    return failure();
  Location loc = getFileLocation(element.getContext(), path);
  StringRef data = file->getBuffer();
  std::optional<NpyHeader> header = parseHeader(data);
  if (!header)
    return emitError(loc, "not a .npy file of plain numbers; write it with "
                          "numpy.save");

  StringRef kind = header->type.substr(1);
  if (element.isF32() ? !llvm::is_contained({"f2", "f4", "f8"}, kind)
                      : kind != "b1")
    return emitError(loc) << "expected elements of type "
                          << (element.isF32() ? "float32" : "bool")
                          << ", but got '" << header->type
                          << "'; convert them with astype";
  unsigned bytes = kind.back() - '0';
  Shape extents(header->shape.begin(), header->shape.end());
  if (Extent wanted = getElementCount(extents) * bytes;
      wanted != int64_t(data.size()))
    return emitError(loc) << "expected " << wanted.str() << " bytes for shape "
                          << toString(extents) << ", but got " << data.size()
                          << "; the file is damaged";

  Tensor tensor(header->shape);
  llvm::DataExtractor reader(data, !header->type.starts_with(">"),
                             /*AddressSize=*/0);
  for (uint64_t offset = 0; double &value : tensor.values) {
    uint64_t bits = reader.getUnsigned(&offset, bytes);
    value = element.isF32() ? toFloat(bits, bytes) : double(bits != 0);
  }
  if (!header->isFortranOrder)
    return tensor;
  std::ranges::reverse(tensor.shape);
  return tensor.transpose(
      llvm::to_vector(llvm::reverse(llvm::seq<int64_t>(tensor.shape.size()))));
}

void vitattn::writeNpy(raw_ostream &os, const Tensor &tensor, Type element) {
  constexpr size_t kPrefixBytes = kMagic.size() + 4, kAlignment = 64;
  std::string header = llvm::formatv(
      "{{'descr': '{0}', 'fortran_order': False, 'shape': ({1}{2}), }",
      element.isF32() ? "<f4" : "|b1", llvm::iterator_range(tensor.shape),
      tensor.shape.size() == 1 ? "," : "");
  header.resize(llvm::alignTo(kPrefixBytes + header.size() + 1, kAlignment) -
                    kPrefixBytes,
                ' ');
  header.back() = '\n';

  os << kMagic << '\1' << '\0';
  llvm::support::endian::write(os, uint16_t(header.size()),
                               llvm::endianness::little);
  std::string bytes(tensor.values.size() * getElementBytes(element), '\0');
  encode(tensor, element, bytes.data());
  os << header << bytes;
}
