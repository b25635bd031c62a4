//===- VitAttn.h - The tensor graph dialect ---------------------*- C++ -*-===//

#ifndef VITATTN_DIALECT_VITATTN_IR_VITATTN_H
#define VITATTN_DIALECT_VITATTN_IR_VITATTN_H

#include "vitattn/Dialect/VitAttn/IR/Layout.h"
#include "vitattn/Dialect/VitAttn/IR/Precision.h"
#include "vitattn/Dialect/VitAttn/IR/ShapeChecker.h"

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/IR/Dialect.h"
#include "mlir/IR/OpDefinition.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/IR/TensorEncoding.h"
#include "mlir/Interfaces/ControlFlowInterfaces.h"
#include "mlir/Interfaces/InferTypeOpInterface.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

#include "vitattn/Dialect/VitAttn/IR/VitAttnAttrInterfaces.h.inc"
#include "vitattn/Dialect/VitAttn/IR/VitAttnDialect.h.inc"
#include "vitattn/Dialect/VitAttn/IR/VitAttnEnums.h.inc"
#include "vitattn/Dialect/VitAttn/IR/VitAttnInterfaces.h.inc"

#define GET_ATTRDEF_CLASSES
#include "vitattn/Dialect/VitAttn/IR/VitAttnAttrs.h.inc"

#define GET_OP_CLASSES
#include "vitattn/Dialect/VitAttn/IR/VitAttnOps.h.inc"

namespace mlir::vitattn {

inline constexpr StringLiteral kTargetAttrName = "vitattn.target";

/// Returns the target of the module that is or holds `op`, by default this CPU
/// in f32. The name of a `cpu` takes the place of the module's machine.
FailureOr<TargetAttrInterface> getTarget(Operation *op, StringRef cpu = "");

/// Returns true for the types that are computed with: f32 and i1.
bool isArithmeticType(Type type);
/// Returns true if tensors may hold `type`.
bool isElementType(Type type);
/// Returns the bytes that one element takes in memory.
int64_t getElementBytes(Type type);

/// Returns true if `name` is a C identifier, as names of sizes must be.
bool isIdentifier(StringRef name);
/// Replaces what is not allowed in one by underscores.
std::string toIdentifier(StringRef name);

/// Returns `axis` counted from the first dimension of `tensor`.
int64_t normalizeAxis(int64_t axis, Value tensor);

/// Returns the panel width of packed weights, or 0 for any other tensor.
int64_t getPanelWidth(Value tensor);

/// Returns true if `tensor` is computed at compile time: a constant, or a
/// view, concatenation, scaling or packing of such tensors.
bool isWeight(Value tensor);
/// A weight is stored row-major, in panels if it is packed, and as one element
/// if it is a splat. The layout of a packed weight gives only its shape.
Layout getStoredLayout(Value weight);
int64_t getStoredBytes(Value weight);

/// Returns the bytes of a constant, unless they are booleans packed as bits. A
/// splat has one element.
std::optional<ArrayRef<char>> getRawData(Value constant);
/// Returns element `index` of such bytes, which need not be aligned.
inline float readFloat(const char *bytes, int64_t index) {
  float value = 0;
  std::memcpy(&value, bytes + index * sizeof(float), sizeof(float));
  return value;
}

/// Returns the layout of `tensor` in its op's operand, if that op is a view.
std::optional<Layout> getViewLayout(Value tensor);

/// Returns the tensor that `tensor` is a view of, through any number of views.
Value getViewRoot(Value tensor);
/// Returns the layout of `tensor` in that tensor, if it is strided.
std::optional<Layout> getLayoutInRoot(Value tensor);

/// Returns true if the kernel of `use`'s op can read that operand through
/// `layout`. An inner loop cannot walk a split dimension.
bool canReadThrough(OpOperand &use, const Layout &layout);

/// Returns how an op's result is stored: row-major, unless the op has a
/// `vitattn.storage` attribute.
Layout getStorage(OpResult result);
void setStorage(OpResult result, const Layout &storage);

/// Returns the product of two scale factors, unless it leaves the range in
/// which it could stand for both.
std::optional<APFloat> combineFactors(const APFloat &lhs, const APFloat &rhs);

} // namespace mlir::vitattn

#endif // VITATTN_DIALECT_VITATTN_IR_VITATTN_H
