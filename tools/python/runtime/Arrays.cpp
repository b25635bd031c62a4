//===- Arrays.cpp - Python's arrays as a model's tensors ------------------===//

#include "Arrays.h"

using namespace mlir::vitattn;
using namespace mlir::vitattn::python;
using nb::dlpack::dtype;
using nb::dlpack::dtype_code;

static constexpr dtype makeType(dtype_code code, int bits) {
  return {uint8_t(code), uint8_t(bits), /*lanes=*/1};
}

// NumPy has bf16 from the package ml_dtypes, and cannot share such an array. It
// therefore comes and goes as 16-bit integers.
static constexpr dtype kBF16 = makeType(dtype_code::Bfloat, 16);

dtype python::parseElementType(const std::string &name) {
  if (name == "bf16")
    return kBF16;
  if (name == "i1")
    return nb::dtype<bool>();
  return makeType(name.starts_with('f') ? dtype_code::Float : dtype_code::Int,
                  std::stoi(name.substr(1)));
}

std::string python::toString(dtype type) {
  constexpr const char *kKinds[] = {"int",    "uint",   "float",
                                    "opaque", "bfloat", "complex"};
  if (type == nb::dtype<bool>())
    return "bool";
  return (type.code < std::size(kKinds) ? kKinds[type.code] : "float") +
         std::to_string(type.bits);
}

static nb::object getLoadedModule(const char *name) {
  return nb::borrow(PyImport_GetModuleDict()).attr("get")(name);
}

/// Returns a capsule for a tensor on a GPU. Its owner makes the stream that we
/// use, the legacy default one, wait for all pending work on the tensor.
static nb::object exportToDefaultStream(nb::handle tensor) {
  constexpr int kLegacyDefaultStream = 1;
  nb::object method = tensor.attr("__dlpack__");
  try {
    return method(nb::arg("stream") = kLegacyDefaultStream,
                  nb::arg("max_version") = nb::make_tuple(1, 0));
  } catch (nb::python_error &error) {
    // The protocol asks for this retry: older libraries lack `max_version`.
    if (!error.matches(PyExc_TypeError))
      throw;
  }
  return method(nb::arg("stream") = kLegacyDefaultStream);
}

/// PyTorch's `__dlpack__` ignores a view's pending negation, refuses tensors
/// that need gradients or are not on the current GPU, and spends microseconds
/// on checks that a CPU does not need.
static nb::object exportTorchTensor(nb::handle tensor, bool mustBeWritable) {
  nb::object resolved = tensor.attr("resolve_neg")();
  if (mustBeWritable && !resolved.is(tensor))
    return nb::none();
  if (nb::cast<bool>(resolved.attr("is_cpu")))
    return getLoadedModule("torch.utils.dlpack").attr("to_dlpack")(resolved);
  if (!nb::cast<bool>(nb::getattr(resolved, "is_cuda", nb::bool_(true))))
    return resolved;
  resolved = resolved.attr("detach")();
  nb::object cuda = getLoadedModule("torch.cuda");
  if (cuda.is_none())
    return exportToDefaultStream(resolved);
  // As `with torch.cuda.device(tensor.device):` would.
  nb::object onItsGPU = cuda.attr("device")(resolved.attr("device"));
  onItsGPU.attr("__enter__")();
  nb::object capsule;
  std::exception_ptr error;
  try {
    capsule = exportToDefaultStream(resolved);
  } catch (nb::python_error &) {
    error = std::current_exception();
  }
  onItsGPU.attr("__exit__")(nb::none(), nb::none(), nb::none());
  if (error)
    std::rethrow_exception(error);
  return capsule;
}

/// Returns what to import in place of `object`.
static nb::object prepare(nb::handle object, bool mustBeWritable, int gpu) {
  if (nb::hasattr(object, "resolve_neg"))
    return exportTorchTensor(object, mustBeWritable);
  if (gpu == Array::kHost || !nb::hasattr(object, "__dlpack__"))
    return nb::borrow(object);
  // Only tensors on a GPU take a stream.
  if (nb::hasattr(object, "__dlpack_device__"))
    if (int device =
            nb::cast<int>(nb::int_(object.attr("__dlpack_device__")()[0]));
        device != nb::device::cuda::value &&
        device != nb::device::cuda_managed::value)
      return nb::borrow(object);
  return exportToDefaultStream(object);
}

Array::Array(nb::handle object, bool mustBeWritable, int gpu) {
  auto share = [&](nb::handle source) {
    if (!mustBeWritable)
      return nb::try_cast(source, view, /*convert=*/false) && isValid();
    nb::ndarray<> writable;
    if (nb::try_cast(source, writable, /*convert=*/false))
      view = nb::ndarray<nb::ro>(writable);
    return isValid();
  };
  if (share(prepare(object, mustBeWritable, gpu)))
    type = view.dtype();
  else if (nb::str(nb::getattr(object, "dtype", nb::none()))
               .equal(nb::str("bfloat16")) &&
           share(object.attr("view")("uint16")))
    type = kBF16;
}

nb::object Array::wrap(void *data, nb::handle owner, dtype type,
                       const Shape &shape, int gpu) {
  if (gpu != kHost)
    return nb::ndarray<nb::array_api>(data, shape.size(), shape.data(), owner,
                                      /*strides=*/nullptr, type,
                                      nb::device::cuda::value, gpu)
        .cast();
  nb::object array =
      nb::ndarray<nb::numpy>(data, shape.size(), shape.data(), owner,
                             /*strides=*/nullptr,
                             type == kBF16 ? nb::dtype<uint16_t>() : type)
          .cast();
  if (type != kBF16)
    return array;
  return array.attr("view")(nb::module_::import_("ml_dtypes").attr("bfloat16"));
}

bool Array::isOn(int gpu) const {
  int device = view.device_type();
  if (gpu == kHost)
    return device == nb::device::cpu::value ||
           device == nb::device::cuda_host::value;
  return device == nb::device::cuda_managed::value ||
         (device == nb::device::cuda::value && view.device_id() == gpu);
}

bool Array::isDense() const {
  int64_t stride = 1;
  for (size_t axis = view.ndim(); axis-- > 0;) {
    if (view.shape(axis) > 1 && view.stride(axis) != stride)
      return false;
    stride *= int64_t(view.shape(axis));
  }
  return reinterpret_cast<uintptr_t>(getData()) % view.itemsize() == 0;
}

bool Array::overlaps(const Array &other) const {
  auto first = reinterpret_cast<uintptr_t>(getData());
  auto second = reinterpret_cast<uintptr_t>(other.getData());
  return first < second + other.view.nbytes() && second < first + view.nbytes();
}

void Array::makeDense() {
  // As integers, NumPy can copy elements of any type.
  nb::ndarray<nb::numpy, nb::ro> bits(getData(), view.ndim(), getShape().data(),
                                      /*owner=*/{}, view.stride_ptr(),
                                      makeType(dtype_code::UInt, type.bits));
  nb::object copy = bits.cast(nb::rv_policy::reference).attr("copy")("C");
  view = nb::cast<nb::ndarray<nb::ro>>(copy);
}
