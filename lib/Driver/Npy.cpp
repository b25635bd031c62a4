//===- Npy.cpp - Tensors as bytes and as NumPy files ----------------------===//
//
// A .npy file is a magic string, a version, the length of a header, the header
// as a Python dictionary, and then the elements.
//
//===----------------------------------------------------------------------===//

#include "vitattn/Driver/Npy.h"

#include "vitattn/Dialect/VitAttn/IR/Halves.h"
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

static APFloat convert(Type element, double value) {
  APFloat converted(value);
  bool losesInfo = false;
  converted.convert(cast<FloatType>(element).getFloatSemantics(),
                    APFloat::rmNearestTiesToEven, &losesInfo);
  return converted;
}

double vitattn::roundTo(Type element, double value) {
  return element.isF32() ? float(value)
                         : convert(element, value).convertToDouble();
}

/// Returns the value of an element that has `bytes` bytes.
static double fromBits(Type element, unsigned bytes, uint64_t bits) {
  if (element.isInteger())
    return element.isInteger(1) ? bits != 0
                                : double(llvm::SignExtend64(bits, 8 * bytes));
  if (bytes == 2)
    return element.isF16() ? widenF16(bits) : widenBF16(bits);
  return bytes == 4 ? std::bit_cast<float>(uint32_t(bits))
                    : std::bit_cast<double>(bits);
}

static Tensor decodeBytes(ArrayRef<int64_t> shape, Type element, StringRef data,
                          bool isLittleEndian) {
  Tensor tensor(shape);
  unsigned bytes = getElementBytes(element);
  llvm::DataExtractor reader(data, isLittleEndian, /*AddressSize=*/0);
  for (uint64_t offset = 0; double &value : tensor.values)
    value = fromBits(element, bytes, reader.getUnsigned(&offset, bytes));
  return tensor;
}

Tensor vitattn::decode(ArrayRef<int64_t> shape, Type element,
                       const char *bytes) {
  size_t size = llvm::product_of(shape) * getElementBytes(element);
  return decodeBytes(shape, element, {bytes, size}, /*isLittleEndian=*/true);
}

void vitattn::encode(const Tensor &tensor, Type element, char *bytes) {
  if (element.isF32()) {
    llvm::copy(tensor.values, reinterpret_cast<float *>(bytes));
    return;
  }
  size_t width = getElementBytes(element);
  for (auto [index, value] : llvm::enumerate(tensor.values)) {
    uint64_t bits =
        element.isInteger()
            ? int64_t(std::clamp(value, -0x1p62, 0x1p62))
            : convert(element, value).bitcastToAPInt().getZExtValue();
    std::memcpy(bytes + index * width, &bits, width);
  }
}

/// Returns NumPy's code for a type, without the byte order.
static std::string getTypeCode(Type type) {
  char kind = type.isFloat() ? 'f' : type.isInteger(1) ? 'b' : 'i';
  return kind + std::to_string(getElementBytes(type));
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
  // NumPy's own limit, which keeps the searches below quick.
  constexpr uint64_t kMaxLength = 10'000;
  if (!file.consume_front(kMagic))
    return std::nullopt;
  llvm::DataExtractor reader(file, /*IsLittleEndian=*/true, /*AddressSize=*/0);
  uint64_t offset = 0;
  uint16_t version = reader.getU16(&offset);
  uint64_t length = reader.getUnsigned(&offset, version == 1 ? 2 : 4);
  if (version < 1 || version > 3 || length > kMaxLength)
    return std::nullopt;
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

FailureOr<Tensor> vitattn::readNpy(StringRef path, Type element) {
  std::unique_ptr<llvm::MemoryBuffer> file =
      readFile(element.getContext(), path);
  if (!file)
    return failure();
  return parseNpy(getFileLocation(element.getContext(), path),
                  file->getBuffer(), element);
}

FailureOr<Tensor> vitattn::parseNpy(Location loc, StringRef data,
                                    Type element) {
  std::optional<NpyHeader> header = parseHeader(data);
  if (!header)
    return emitError(loc, "not a .npy file of plain numbers; write it with "
                          "numpy.save");

  Builder b(element.getContext());
  SmallVector<Type> accepted{element};
  if (element.isFloat())
    accepted = {b.getF16Type(), b.getF32Type(), b.getF64Type()};
  auto *stored = llvm::find_if(accepted, [&](Type type) {
    return getTypeCode(type) == header->type.substr(1);
  });
  if (stored == accepted.end())
    return emitError(loc) << "expected elements of type " << element
                          << ", but got '" << header->type
                          << "'; convert them with astype";
  int64_t bytes = getElementBytes(*stored);
  Shape extents(header->shape.begin(), header->shape.end());
  Extent count = getElementCount(extents);
  if (count == 0 || llvm::size(extents) > kMaxRank)
    return emitError(loc) << "expected an array with elements, of rank at most "
                          << kMaxRank << ", but got " << toString(extents);
  if (Extent wanted = count * bytes; wanted != int64_t(data.size()))
    return emitError(loc) << "expected " << wanted.str() << " bytes for shape "
                          << toString(extents) << ", but got " << data.size()
                          << "; the file is damaged";

  Tensor tensor =
      decodeBytes(header->shape, *stored, data, !header->type.starts_with(">"));
  if (*stored != element)
    for (double &value : tensor.values)
      value = roundTo(element, value);
  if (!header->isFortranOrder)
    return tensor;
  std::ranges::reverse(tensor.shape);
  return tensor.transpose(
      llvm::to_vector(llvm::reverse(llvm::seq(int64_t(tensor.shape.size())))));
}

void vitattn::writeNpy(raw_ostream &os, const Tensor &tensor, Type element) {
  constexpr size_t kPrefixBytes = kMagic.size() + 4, kAlignment = 64;
  if (element.isBF16())
    element = Float32Type::get(element.getContext());
  std::string header = llvm::formatv(
      "{{'descr': '<{0}', 'fortran_order': False, 'shape': ({1}{2}), }",
      getTypeCode(element), llvm::iterator_range(tensor.shape),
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
