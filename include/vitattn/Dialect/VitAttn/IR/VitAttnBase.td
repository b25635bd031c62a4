//===- VitAttnBase.td - The dialect and its attributes --------------------===//

#ifndef VITATTN_DIALECT_VITATTN_IR_VITATTNBASE_TD
#define VITATTN_DIALECT_VITATTN_IR_VITATTNBASE_TD

include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/EnumAttr.td"
include "mlir/IR/OpBase.td"
include "mlir/IR/TensorEncoding.td"

def VitAttn_Dialect : Dialect {
  let name = "vitattn";
  let cppNamespace = "::mlir::vitattn";
  let summary = "Tensor graphs of Vision Transformers";
  let description = [{
    A model is one `func.func` whose body is a list of these ops on ranked
    tensors. Weights are function arguments or `arith.constant`s, written
    `dense` or `dense_resource`. Attention is written out as `matmul`,
    `softmax` and `matmul`; the compiler finds it.

    Arithmetic is on `f32`, with `i1` for masks. Tensors may also be `f16` or
    `bf16`: they are computed in `f32`, and rounded where they are returned.
    Inputs may be `i32` or `i64`, which an elementwise op converts.

    Where an op broadcasts, it aligns the last dimensions and repeats those of
    size 1, as NumPy does. A negative axis counts from the last one.

    The module may have a `vitattn.target`, which `--vitattn-set-target` writes
    and every pass reads. Without one, passes work for this CPU in f32.
  }];
  let dependentDialects = [
    "::mlir::arith::ArithDialect", "::mlir::math::MathDialect"
  ];
  let useDefaultAttributePrinterParser = 1;
  let hasOperationAttrVerify = 1;
  let extraClassDeclaration = [{
    /// Returns the target for a CPU's name and a precision. A back end sets it.
    FailureOr<TargetAttrInterface> (*describeCPU)(
        StringRef name, StringRef precision, Location loc) = nullptr;
  }];
}

class VitAttn_Attr<string name, string attrMnemonic, list<Trait> traits = []>
    : AttrDef<VitAttn_Dialect, name, traits> {
  let mnemonic = attrMnemonic;
}

// A parameter whose C++ class has `parse` and `operator<<`.
class VitAttn_Parameter<string class_>
    : AttrOrTypeParameter<"::mlir::vitattn::" # class_, ""> {
  let cppAccessorType = "const " # cppType # " &";
  let parser = cppType # "::parse($_parser)";
  let printer = "$_printer.getStream() << $_self";
}

def VitAttn_ShapeParameter : AttrParameter<
    "::mlir::vitattn::Shape", "", "::llvm::ArrayRef<::mlir::vitattn::Extent>">;

def VitAttn_ExtentsAttr : VitAttn_Attr<"Extents", "extents",
    [DeclareAttrInterfaceMethods<VerifiableTensorEncoding>]> {
  let summary = "Names the run-time extents of a tensor";
  let description = [{
    A tensor encoding with one entry for each `?`, in order. An entry is a
    constant times run-time sizes:

    ```mlir
    tensor<?x?x64xf32, #vitattn.extents<12 * batch, tokens>>
    ```

    A model may leave all of them out; `--vitattn-name-sizes` then infers them.
  }];
  // An extent may own memory, and MLIR never destroys an array parameter.
  let parameters = (ins VitAttn_ShapeParameter:$extents);
  let hasCustomAssemblyFormat = 1;
}

def VitAttn_PackedAttr : VitAttn_Attr<"Packed", "packed"> {
  let summary = "Marks weights that are stored in column panels";
  let description = [{
    A tensor encoding for a `[K, N]` matrix that is stored as
    `[ceil(N / width), K, width]`, padded with zeros, so that a register tile
    reads its weights as one stream.
  }];
  let parameters = (ins "int64_t":$width);
  let assemblyFormat = "`<` $width `>`";
  let genVerifyDecl = 1;
}

def VitAttn_LayoutAttr : VitAttn_Attr<"Layout", "layout"> {
  let summary = "A strided map from tensor indices to positions in an array";
  let description = [{
    Each dimension is `size:stride`, in elements. A split dimension lists
    several such steps in parentheses, outermost first; its index is written in
    their mixed radix. A stride of 0 repeats an element. An offset may follow.

    ```mlir
    // The keys, as [4, 8, 16, 12], inside a [4, 16, 288] projection.
    #vitattn.layout<[4:4608, 8:12, 16:288, 12:1] + 96>
    // A [8, 16, 12] tensor read as [16, 96].
    #vitattn.layout<[16:12, (8:192, 12:1)]>
    ```
  }];
  let parameters = (ins VitAttn_Parameter<"Layout">:$value);
  let assemblyFormat = "`<` $value `>`";
  let returnType = "::mlir::vitattn::Layout";
  let convertFromStorage = "$_self.getValue()";
  let constBuilderCall =
      "::mlir::vitattn::LayoutAttr::get($_builder.getContext(), $0)";
}

def VitAttn_SizeAttr : VitAttn_Attr<"Size", "size"> {
  let summary = "A number that may depend on run-time sizes";
  let description = [{
    A sum of extents, such as `#vitattn.size<4096 + 1152 * batch * tokens>`.
  }];
  let parameters = (ins VitAttn_Parameter<"ExtentSum">:$value);
  let assemblyFormat = "`<` $value `>`";
  let returnType = "::mlir::vitattn::ExtentSum";
  let convertFromStorage = "$_self.getValue()";
  let constBuilderCall =
      "::mlir::vitattn::SizeAttr::get($_builder.getContext(), $0)";
}

def VitAttn_Reduction : I32Enum<"Reduction", "how a reduction combines elements", [
    I32EnumCase<"Sum", 0, "sum">,
    I32EnumCase<"Mean", 1, "mean">,
    I32EnumCase<"Max", 2, "max">]> {
  let cppNamespace = "::mlir::vitattn";
}

def VitAttn_ReductionAttr
    : EnumAttr<VitAttn_Dialect, VitAttn_Reduction, "reduction"> {
  let assemblyFormat = "`<` $value `>`";
}

// An `i64` attribute whose accessor keeps the sign.
def VitAttn_IntAttr : TypedSignlessIntegerAttrBase<I64, "int64_t", "integer"> {
  let convertFromStorage = "$_self.getInt()";
}

def VitAttn_Tensor : RankedTensorOf<[F32, I1, F16, BF16, I32, I64]>;
def VitAttn_FloatTensor : RankedTensorOf<[F32, F16, BF16]>;

#endif // VITATTN_DIALECT_VITATTN_IR_VITATTNBASE_TD
