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

def VitAttn_TargetAttrInterface : AttrInterface<"TargetAttrInterface"> {
  let cppNamespace = "::mlir::vitattn";
  let description = [{
    The value of a module's `vitattn.target`: a machine and a precision. The
    graph's passes and its lowering know a back end only by these answers.
  }];
  let methods = [
    InterfaceMethod<
      "Returns the name of one of `kPrecisions`.",
      "::llvm::StringRef", "getPrecision">,
    InterfaceMethod<
      "Returns how wide a weight's panels should be, or 0 to leave it unpacked.",
      "int64_t", "getPanelWidth", (ins "int64_t":$columns), "", "return 0;">,
    InterfaceMethod<
      "Returns the largest head that fused attention takes, if there is a limit.",
      "std::optional<int64_t>", "getMaxHeadSize", (ins), "", "return {};">,
    InterfaceMethod<
      "Returns true if a head's keys and values should lie together in memory.",
      "bool", "prefersGroupedHeads", (ins), "", "return false;">,
    InterfaceMethod<
      "Returns true if attention reads a bias or mask one key after the other.",
      "bool", "readsScoresByKey", (ins), "", "return false;">,
    InterfaceMethod<
      "Returns true if kernels convert 16-bit floats as they load and store.",
      "bool", "convertsHalvesOnAccess", (ins), "", "return false;">
  ];
}

#endif // VITATTN_DIALECT_VITATTN_IR_VITATTNINTERFACES_TD
