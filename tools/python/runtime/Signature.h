//===- Signature.h - The types and shapes of a call -------------*- C++ -*-===//

#ifndef VITATTN_PYTHON_SIGNATURE_H
#define VITATTN_PYTHON_SIGNATURE_H

#include "Arrays.h"

namespace mlir::vitattn::python {

/// A constant times the run-time sizes with these numbers.
using Extent = std::pair<int64_t, std::vector<size_t>>;
using Sizes = std::vector<int64_t>;

/// An input or an output.
struct Parameter {
  /// Throws unless `array` has this element type and rank.
  void checkType(const Array &array) const;
  /// Throws if that would be too large for any machine.
  Shape getShape(const Sizes &sizes) const;
  size_t getBytes(const Shape &shape) const;

  /// As in "input 0".
  std::string name;
  /// As in "[batch, 3, 224, 224]".
  std::string shapeText;
  nb::dlpack::dtype type;
  std::vector<Extent> extents;
};

struct Signature {
  /// Takes the run-time sizes from the shapes of the inputs.
  Sizes findSizes(const std::vector<Array> &arrays) const;
  /// Throws unless `array` has the shape that `sizes` give `parameter`.
  void checkShape(const Parameter &parameter, const Array &array,
                  const Sizes &sizes) const;

  std::vector<Parameter> inputs, outputs;
  std::vector<std::string> sizeNames;
};

} // namespace mlir::vitattn::python

#endif // VITATTN_PYTHON_SIGNATURE_H
