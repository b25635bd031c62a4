//===- Arrays.h - Python's arrays as a model's tensors ----------*- C++ -*-===//

#ifndef VITATTN_PYTHON_ARRAYS_H
#define VITATTN_PYTHON_ARRAYS_H

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>

#include <string>
#include <vector>

namespace mlir::vitattn::python {

namespace nb = nanobind;
using Shape = std::vector<size_t>;

/// Takes the name that the compiler's report gives an element type.
nb::dlpack::dtype parseElementType(const std::string &name);

/// Returns NumPy's name for an element type.
std::string toString(nb::dlpack::dtype type);

/// Keeps the memory of a NumPy array or a DLPack tensor alive.
class Array {
public:
  /// Is not valid if `object` is no such array, or must be writable and is not.
  /// Unless `gpu` is `kHost`, the default stream will wait for work on it.
  Array(nb::handle object, bool mustBeWritable, int gpu);

  /// Wraps `data`, which `owner` frees, as a NumPy array, or else as a DLPack
  /// tensor on the GPU numbered `gpu`.
  static nb::object wrap(void *data, nb::handle owner, nb::dlpack::dtype type,
                         const Shape &shape, int gpu);

  bool isValid() const { return view.is_valid(); }
  nb::dlpack::dtype getType() const { return type; }
  void *getData() const { return const_cast<void *>(view.data()); }
  Shape getShape() const {
    return {view.shape_ptr(), view.shape_ptr() + view.ndim()};
  }

  /// Says whether it is in the memory of that GPU, or of the host for `kHost`.
  bool isOn(int gpu) const;
  /// Says whether it is row-major without gaps, with its elements aligned.
  bool isDense() const;
  /// Both arrays must be dense.
  bool overlaps(const Array &other) const;
  /// Replaces an array in the host's memory with a dense copy.
  void makeDense();

  static constexpr int kHost = -1;

private:
  nb::ndarray<nb::ro> view;
  nb::dlpack::dtype type;
};

} // namespace mlir::vitattn::python

#endif // VITATTN_PYTHON_ARRAYS_H
