//===- VitAttnInterfaces.td - What graph ops have in common ---------------===//

#ifndef VITATTN_DIALECT_VITATTN_IR_VITATTNINTERFACES_TD
#define VITATTN_DIALECT_VITATTN_IR_VITATTNINTERFACES_TD

include "mlir/IR/OpBase.td"

def VitAttn_GraphOpInterface : OpInterface<"GraphOpInterface"> {
  let cppNamespace = "::mlir::vitattn";
  let description = [{
    An op of the tensor graph. Its one shape rule serves the verifier and the
    inference of run-time sizes.
  }];
  let methods = [
    InterfaceMethod<
      "Checks the operands and returns the shape of each result.",
      "::mlir::FailureOr<::mlir::vitattn::Shapes>", "inferShapes",
      (ins "::mlir::vitattn::ShapeChecker &":$check)>
  ];
  let verify = [{ return ::mlir::vitattn::verifyGraphOp($_op); }];
}

def VitAttn_ViewOpInterface : OpInterface<"ViewOpInterface"> {
  let cppNamespace = "::mlir::vitattn";
  let description = [{
    An op whose results only rearrange, select or repeat the elements of its
    one operand, so that it needs no code of its own.
  }];
  let methods = [
    InterfaceMethod<
      "Returns where a result's elements lie in the row-major operand.",
      "::mlir::vitattn::Layout", "getResultLayout", (ins "unsigned":$index)>
  ];
}

#endif // VITATTN_DIALECT_VITATTN_IR_VITATTNINTERFACES_TD
