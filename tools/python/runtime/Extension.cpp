//===- Extension.cpp - The module vitattn._runtime ------------------------===//
//
// Calls a compiled model with Python's arrays. It links nothing of the
// compiler, so that a saved model runs without LLVM.
//
//===----------------------------------------------------------------------===//

#include "Library.h"
#include "Signature.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <stdexcept>

using namespace mlir::vitattn::python;

/// The element type, the shape as text, and the extents.
using Description = std::tuple<std::string, std::string, std::vector<Extent>>;

static std::vector<Parameter>
getParameters(const std::string &role,
              const std::vector<Description> &descriptions) {
  std::vector<Parameter> parameters;
  parameters.reserve(descriptions.size());
  for (const auto &[type, text, extents] : descriptions)
    parameters.push_back({role + " " + std::to_string(parameters.size()), text,
                          parseElementType(type), extents});
  return parameters;
}

static void checkCount(size_t expected, size_t actual, const char *what) {
  if (actual != expected)
    nb::raise_type_error("expected %zu %s, but got %zu", expected, what,
                         actual);
}

namespace {
class Executable {
public:
  /// Takes open files, which give their `path`.
  Executable(nb::object code, nb::object weights,
             const std::vector<Description> &inputs,
             const std::vector<Description> &outputs,
             std::vector<std::string> sizeNames, int threads, int device)
      : code(std::move(code)), weights(std::move(weights)),
        signature{getParameters("input", inputs),
                  getParameters("output", outputs), std::move(sizeNames)},
        library(getPath(this->code), getPath(this->weights), threads, device) {}

  nb::tuple call(const nb::tuple &inputs, const std::optional<nb::tuple> &out);

private:
  static std::string getPath(nb::handle file) {
    return nb::cast<std::string>(file.attr("path"));
  }
  Array share(const Parameter &parameter, nb::handle object,
              bool isOutput) const;

  /// `dlopen` knows a library by its path, which another file could take once
  /// this one is closed. These therefore outlive `library`.
  nb::object code, weights;
  Signature signature;
  Library library;
};
} // namespace

Array Executable::share(const Parameter &parameter, nb::handle object,
                        bool isOutput) const {
  Array array(object, /*mustBeWritable=*/isOutput, library.getDevice());
  if (!array.isValid())
    nb::raise_type_error(
        "expected a%s NumPy array or DLPack tensor of %s, in native byte "
        "order, for %s, but cannot use this %s",
        isOutput ? " writable" : "", toString(parameter.type).c_str(),
        parameter.name.c_str(), nb::inst_name(object).c_str());
  if (int gpu = library.getDevice(); !array.isOn(gpu))
    throw std::invalid_argument(
        parameter.name + " is not on the model's device; move it to " +
        (gpu == Array::kHost ? "the CPU" : "GPU " + std::to_string(gpu)));
  parameter.checkType(array);
  return array;
}

nb::tuple Executable::call(const nb::tuple &inputs,
                           const std::optional<nb::tuple> &out) {
  checkCount(signature.inputs.size(), inputs.size(), "inputs");
  if (out)
    checkCount(signature.outputs.size(), out->size(), "arrays in out");
  std::vector<Array> arrays;
  std::vector<void *> tensors;
  arrays.reserve(inputs.size() + signature.outputs.size());
  tensors.reserve(arrays.capacity());
  for (size_t index = 0; index < inputs.size(); ++index)
    arrays.push_back(
        share(signature.inputs[index], inputs[index], /*isOutput=*/false));
  Sizes sizes = signature.findSizes(arrays);

  auto add = [&](const Parameter &parameter, Array &array, bool mayCopy) {
    signature.checkShape(parameter, array, sizes);
    if (!array.isDense()) {
      if (!mayCopy)
        throw std::invalid_argument(
            parameter.name + " must be row-major, aligned and without gaps; "
                             "use ascontiguousarray() or contiguous()");
      array.makeDense();
    }
    tensors.push_back(array.getData());
  };
  for (size_t index = 0; index < inputs.size(); ++index)
    add(signature.inputs[index], arrays[index],
        /*mayCopy=*/library.getDevice() == Array::kHost);

  nb::list outputs;
  for (const Parameter &parameter : signature.outputs) {
    if (!out) {
      Shape shape = parameter.getShape(sizes);
      auto [data, owner] = library.allocate(parameter.getBytes(shape));
      outputs.append(
          Array::wrap(data, owner, parameter.type, shape, library.getDevice()));
      tensors.push_back(data);
      continue;
    }
    nb::handle object = (*out)[outputs.size()];
    Array array = share(parameter, object, /*isOutput=*/true);
    add(parameter, array, /*mayCopy=*/false);
    for (const Array &other : arrays)
      if (array.overlaps(other))
        throw std::invalid_argument(parameter.name +
                                    " overlaps another array of the call; "
                                    "give it memory of its own");
    arrays.push_back(std::move(array));
    outputs.append(object);
  }
  library.run(tensors.data(), sizes.data());
  return nb::tuple(outputs);
}

// NOLINTNEXTLINE(performance-unnecessary-value-param): the macro declares it.
NB_MODULE(_runtime, module) {
  // A daemon thread may still hold a model when the interpreter exits.
  nb::set_leak_warnings(false);
  module.attr("version") = VITATTN_VERSION;
  nb::class_<Executable>(module, "Executable")
      .def(nb::init<nb::object, nb::object, const std::vector<Description> &,
                    const std::vector<Description> &, std::vector<std::string>,
                    int, int>())
      .def("call", &Executable::call, nb::arg("inputs"), nb::arg("out").none());
}
