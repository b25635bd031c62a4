//===- Signature.cpp - The types and shapes of a call ---------------------===//

#include "Signature.h"

#include <algorithm>
#include <climits>
#include <stdexcept>

using namespace mlir::vitattn::python;

static std::string describeMismatch(const Parameter &parameter,
                                    const Array &array) {
  std::string actual;
  for (size_t size : array.getShape())
    actual += (actual.empty() ? "" : ", ") + std::to_string(size);
  return "expected shape " + parameter.shapeText + " for " + parameter.name +
         ", but got [" + actual + "]";
}

static size_t multiply(size_t left, size_t right) {
  int64_t product = 0;
  if (__builtin_mul_overflow(left, right, &product))
    throw std::invalid_argument("the run-time sizes are too large");
  return product;
}

void Parameter::checkType(const Array &array) const {
  if (array.getType() != type)
    throw nb::type_error(("expected " + toString(type) + " for " + name +
                          ", but got " + toString(array.getType()) +
                          "; convert it with astype() or to()")
                             .c_str());
  Shape shape = array.getShape();
  if (shape.size() != extents.size())
    throw std::invalid_argument(describeMismatch(*this, array));
  if (std::ranges::count(shape, 0) > 0)
    throw std::invalid_argument(describeMismatch(*this, array) +
                                "; every size must be at least 1");
}

Shape Parameter::getShape(const Sizes &sizes) const {
  Shape shape;
  shape.reserve(extents.size());
  for (const auto &[factor, symbols] : extents) {
    size_t &extent = shape.emplace_back(factor);
    for (size_t symbol : symbols)
      extent = multiply(extent, sizes[symbol]);
  }
  return shape;
}

size_t Parameter::getBytes(const Shape &shape) const {
  size_t bytes = type.bits / CHAR_BIT;
  for (size_t extent : shape)
    bytes = multiply(bytes, extent);
  return bytes;
}

Sizes Signature::findSizes(const std::vector<Array> &arrays) const {
  Sizes sizes(sizeNames.size());
  for (size_t index = 0; index < inputs.size(); ++index) {
    Shape shape = arrays[index].getShape();
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      const auto &[factor, symbols] = inputs[index].extents[axis];
      if (symbols.size() == 1 && sizes[symbols[0]] == 0)
        sizes[symbols[0]] = std::max<int64_t>(int64_t(shape[axis]) / factor, 1);
    }
  }
  if (auto unknown = std::ranges::find(sizes, 0); unknown != sizes.end()) {
    const std::string &name = sizeNames[unknown - sizes.begin()];
    throw std::invalid_argument("no input gives the size '" + name +
                                "'; compile with dim={'" + name + "': N}");
  }
  return sizes;
}

void Signature::checkShape(const Parameter &parameter, const Array &array,
                           const Sizes &sizes) const {
  if (array.getShape() == parameter.getShape(sizes))
    return;
  std::string message = describeMismatch(parameter, array);
  for (size_t index = 0; index < sizes.size(); ++index)
    message += "; " + sizeNames[index] + " is " + std::to_string(sizes[index]);
  throw std::invalid_argument(message);
}
