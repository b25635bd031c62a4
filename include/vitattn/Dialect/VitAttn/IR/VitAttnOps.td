//===- VitAttnOps.td - Ops of the tensor graph ----------------------------===//

#ifndef VITATTN_DIALECT_VITATTN_IR_VITATTNOPS_TD
#define VITATTN_DIALECT_VITATTN_IR_VITATTNOPS_TD

include "mlir/Interfaces/ControlFlowInterfaces.td"
include "mlir/Interfaces/InferTypeOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"
include "vitattn/Dialect/VitAttn/IR/VitAttnBase.td"
include "vitattn/Dialect/VitAttn/IR/VitAttnInterfaces.td"

class VitAttn_Op<string mnemonic, list<Trait> traits = []>
    : Op<VitAttn_Dialect, mnemonic, !listconcat(traits, [
        Pure, DeclareOpInterfaceMethods<VitAttn_GraphOpInterface>])> {
  let assemblyFormat = "operands attr-dict `:` functional-type(operands, results)";
}

// An op whose one result's type follows from its operands, so that builders need
// none. Its shape rule takes an adaptor, and so also runs before the op exists.
class VitAttn_InferredOp<string mnemonic, list<Trait> traits = []>
    : VitAttn_Op<mnemonic, !listconcat(traits, [
        DeclareOpInterfaceMethods<InferTypeOpInterface, ["refineReturnTypes"]>])> {
  let extraClassDeclaration = [{
    static FailureOr<Shape> inferShape(Adaptor op, ShapeChecker &check);
  }];
  let extraClassDefinition = [{
    FailureOr<Shapes> $cppClass::inferShapes(ShapeChecker &check) {
      return toShapes(inferShape(Adaptor(*this), check));
    }
    LogicalResult $cppClass::inferReturnTypes(
        MLIRContext *, std::optional<Location> loc, ValueRange operands,
        DictionaryAttr attributes, OpaqueProperties properties,
        RegionRange regions, SmallVectorImpl<Type> &types) {
      Adaptor op(operands, attributes, properties, regions);
      return inferResultType(loc, operands, types, [&](ShapeChecker &check) {
        return inferShape(op, check);
      });
    }
    // The shape rule has verified the result, with a more precise message.
    LogicalResult $cppClass::refineReturnTypes(
        MLIRContext *, std::optional<Location>, ValueRange, DictionaryAttr,
        OpaqueProperties, RegionRange, SmallVectorImpl<Type> &) {
      return success();
    }
  }];
}

defvar VitAttn_ViewTraits = [
  SameOperandsAndResultElementType,
  DeclareOpInterfaceMethods<VitAttn_ViewOpInterface>];

// A view whose result's type is part of its meaning.
class VitAttn_ViewLikeOp<string mnemonic>
    : VitAttn_Op<mnemonic, VitAttn_ViewTraits> {
  let results = (outs VitAttn_Tensor:$result);
}

class VitAttn_InferredViewOp<string mnemonic>
    : VitAttn_InferredOp<mnemonic, VitAttn_ViewTraits> {
  let results = (outs VitAttn_Tensor:$result);
}

//===----------------------------------------------------------------------===//
// Arithmetic
//===----------------------------------------------------------------------===//

def VitAttn_LinearOp
    : VitAttn_InferredOp<"linear", [AttrSizedOperandSegments, IsolatedFromAbove]> {
  let summary = "Multiplies by a weight matrix and adds a bias";
  let description = [{
    ```
    result[..., n] = sum(input[..., k] * weight[k, n] for k) + bias[n]
    ```

    The weight is `[in, out]`, and the bias is optional.

    ```mlir
    %y = vitattn.linear %x, %w, %b
        : (tensor<4x16x96xf32>, tensor<96x288xf32>, tensor<288xf32>) -> tensor<4x16x288xf32>
    ```

    An epilogue is a scalar region, as in `vitattn.elementwise`, that is applied
    before the result is stored. Its first argument is the value above; the
    others come from the `with` operands, broadcast to the result.

    ```mlir
    %y = vitattn.linear %x, %w with(%residual) : (...) -> tensor<4x16x96xf32> epilogue {
    ^bb0(%product: f32, %r: f32):
      %sum = arith.addf %product, %r : f32
      vitattn.yield %sum : f32
    }
    ```
  }];
  let arguments = (ins
    VitAttn_FloatTensor:$input,
    VitAttn_FloatTensor:$weight,
    Optional<VitAttn_FloatTensor>:$bias,
    Variadic<VitAttn_Tensor>:$extras);
  let results = (outs VitAttn_FloatTensor:$result);
  let regions = (region MaxSizedRegion<1>:$epilogue);
  let assemblyFormat = [{
    $input `,` $weight (`,` $bias^)? (`with` `(` $extras^ `)`)? attr-dict
    `:` functional-type(operands, results) (`epilogue` $epilogue^)?
  }];
  let hasRegionVerifier = 1;
}

def VitAttn_MatmulOp : VitAttn_InferredOp<"matmul"> {
  let summary = "Multiplies batches of matrices";
  let description = [{
    ```
    result[..., m, n] = sum(lhs[..., m, k] * rhs[..., k, n] for k)
    ```

    With `transpose_rhs`, the right factor is `rhs[..., n, k]`. The leading
    dimensions broadcast.

    ```mlir
    %s = vitattn.matmul %q, %k {transpose_rhs}
        : (tensor<4x8x16x12xf32>, tensor<4x8x16x12xf32>) -> tensor<4x8x16x16xf32>
    ```
  }];
  let arguments = (ins
    VitAttn_FloatTensor:$lhs,
    VitAttn_FloatTensor:$rhs,
    UnitAttr:$transpose_rhs);
  let results = (outs VitAttn_FloatTensor:$result);
  let hasCanonicalizeMethod = 1;
}

def VitAttn_ScaleOp : VitAttn_InferredOp<"scale", [SameOperandsAndResultElementType]> {
  let summary = "Multiplies by a constant";
  let description = [{
    ```
    result[...] = input[...] * factor
    ```

    ```mlir
    %z = vitattn.scale %s {factor = 0.125 : f32} : (tensor<16x16xf32>) -> tensor<16x16xf32>
    ```
  }];
  let arguments = (ins VitAttn_FloatTensor:$input, F32Attr:$factor);
  let results = (outs VitAttn_FloatTensor:$result);
  let hasFolder = 1;
}

def VitAttn_RescaleOp : VitAttn_InferredOp<"rescale", [SameOperandsAndResultElementType]> {
  let summary = "Multiplies by a tensor of factors";
  let description = [{
    ```
    result[...] = input[...] * factors[...]
    ```

    The factors broadcast to the input. Unlike an elementwise product, this one
    is a weight if both operands are, and is then evaluated at compile time.

    ```mlir
    %v = vitattn.rescale %w, %gain : (tensor<96x288xf32>, tensor<96x1xf32>) -> tensor<96x288xf32>
    ```
  }];
  let arguments = (ins VitAttn_FloatTensor:$input, VitAttn_FloatTensor:$factors);
  let results = (outs VitAttn_FloatTensor:$result);
}

def VitAttn_SoftmaxOp : VitAttn_InferredOp<"softmax"> {
  let summary = "Normalises exponentials along one axis";
  let description = [{
    ```
    result[..., i, ...] = exp(input[..., i, ...] - max) / sum(exp(input[..., j, ...] - max) for j)
    ```

    `max` is the largest entry along the axis. An entry of minus infinity gives
    exactly 0. A row that holds NaN, plus infinity, or only minus infinity gives
    NaN throughout.

    ```mlir
    %p = vitattn.softmax %z {axis = -1} : (tensor<16x16xf32>) -> tensor<16x16xf32>
    ```
  }];
  let arguments = (ins VitAttn_FloatTensor:$input, VitAttn_IntAttr:$axis);
  let results = (outs VitAttn_FloatTensor:$result);
}

def VitAttn_LayerNormOp : VitAttn_InferredOp<"layer_norm", [IsolatedFromAbove]> {
  let summary = "Normalises the last axis";
  let description = [{
    ```
    centred[..., i] = input[..., i] - mean(input[..., :])
    result[..., i]  = centred[..., i] / sqrt(mean(centred[..., :] ^ 2) + epsilon)
    ```

    With `rms`, the mean is not subtracted. A gain and a shift are an epilogue,
    as in `vitattn.linear`, or an elementwise op that the compiler makes one.

    ```mlir
    %n = vitattn.layer_norm %x {epsilon = 1.0e-6 : f32} : (tensor<16x96xf32>) -> tensor<16x96xf32>
    ```
  }];
  let arguments = (ins
    VitAttn_FloatTensor:$input,
    Variadic<VitAttn_Tensor>:$extras,
    F32Attr:$epsilon,
    UnitAttr:$rms);
  let results = (outs VitAttn_FloatTensor:$result);
  let regions = (region MaxSizedRegion<1>:$epilogue);
  let assemblyFormat = [{
    $input (`with` `(` $extras^ `)`)? attr-dict
    `:` functional-type(operands, results) (`epilogue` $epilogue^)?
  }];
  let hasRegionVerifier = 1;
}

def VitAttn_ReduceOp : VitAttn_InferredOp<"reduce"> {
  let summary = "Takes the sum, mean or maximum along one axis";
  let description = [{
    ```
    result[..., 0, ...] = kind(input[..., i, ...] for i)
    ```

    The axis stays, with size 1. A maximum over any NaN is NaN.

    ```mlir
    %pooled = vitattn.reduce %x {axis = 1, kind = #vitattn.reduction<mean>}
        : (tensor<4x16x96xf32>) -> tensor<4x1x96xf32>
    ```
  }];
  let arguments = (ins
    VitAttn_FloatTensor:$input,
    VitAttn_IntAttr:$axis,
    VitAttn_ReductionAttr:$kind);
  let results = (outs VitAttn_FloatTensor:$result);
}

def VitAttn_ElementwiseOp : VitAttn_Op<"elementwise", [IsolatedFromAbove]> {
  let summary = "Applies a scalar function to each element";
  let description = [{
    ```
    result[...] = body(inputs[0][...], inputs[1][...], ...)
    ```

    The inputs broadcast against each other. The body may hold these ops:

    | Dialect | Ops |
    |---|---|
    | `arith` | `constant` `addf` `subf` `mulf` `divf` `negf` `maximumf` `minimumf` `cmpf` `select` `andi` `ori` `xori` `uitofp` |
    | `arith`, to and from `f32` | `extf` `truncf` `sitofp` |
    | `math` | `absf` `sqrt` `exp` `log` `tanh` `erf` |

    ```mlir
    %masked = vitattn.elementwise %scores, %keep
        : (tensor<8x16x16xf32>, tensor<16xi1>) -> tensor<8x16x16xf32> {
    ^bb0(%s: f32, %k: i1):
      %never = arith.constant 0xFF800000 : f32
      %r = arith.select %k, %s, %never : f32
      vitattn.yield %r : f32
    }
    ```
  }];
  let arguments = (ins Variadic<VitAttn_Tensor>:$inputs);
  let results = (outs VitAttn_Tensor:$result);
  let regions = (region SizedRegion<1>:$body);
  let assemblyFormat = [{
    operands attr-dict `:` functional-type(operands, results) $body
  }];
  let hasRegionVerifier = 1;
}

def VitAttn_AttentionOp : VitAttn_Op<"attention", [IsolatedFromAbove]> {
  let summary = "Scaled dot-product attention, fused";
  let description = [{
    ```
    score[..., i, j]   = scale * sum(query[..., i, d] * key[..., j, d] for d)
    weights[..., i, j] = softmax over j of scores(score[..., i, j], extras[..., i, j])
    output[..., i, e]  = sum(weights[..., i, j] * value[..., j, e] for j)
    ```

    The leading dimensions broadcast, and the number of queries may differ from
    the number of keys. The weights are an optional second result; without it
    they never exist in memory.

    A bias or mask is a `scores` region, as in `vitattn.elementwise`. Its first
    argument is the scaled score; the others come from the `with` operands,
    broadcast to the scores. With `zero_nan_rows`, a row of weights that softmax
    makes NaN, such as a fully masked one, is 0 instead.

    With `averaged_heads = H`, the second result is the mean of each `H`
    consecutive matrices of weights, with shape `[groups, queries, keys]`.

    ```mlir
    %o, %p = vitattn.attention %q, %k, %v {scale = 0.125 : f32}
        : (tensor<8x5x64xf32>, tensor<8x9x64xf32>, tensor<8x9x64xf32>)
        -> (tensor<8x5x64xf32>, tensor<8x5x9xf32>)
    ```
  }];
  let arguments = (ins
    VitAttn_FloatTensor:$query,
    VitAttn_FloatTensor:$key,
    VitAttn_FloatTensor:$value,
    Variadic<VitAttn_Tensor>:$extras,
    F32Attr:$scale,
    UnitAttr:$zero_nan_rows,
    OptionalAttr<ConfinedAttr<VitAttn_IntAttr, [IntPositive]>>:$averaged_heads);
  let results = (outs
    VitAttn_FloatTensor:$output,
    Optional<VitAttn_FloatTensor>:$weights);
  let regions = (region MaxSizedRegion<1>:$scores);
  let assemblyFormat = [{
    $query `,` $key `,` $value (`with` `(` $extras^ `)`)? attr-dict
    `:` functional-type(operands, results) (`scores` $scores^)?
  }];
  let extraClassDeclaration = [{
    /// Returns the shape of the scores.
    Shape getScoreShape();
    /// Returns true unless both head sizes are constants of at most `limit`.
    bool hasHeadsAbove(int64_t limit);
    /// Creates an attention with the same scale and region, and no averaging.
    AttentionOp rebuild(OpBuilder &builder, ValueRange operands,
                        TypeRange results);
  }];
  let hasCanonicalizeMethod = 1;
  let hasRegionVerifier = 1;
}

def VitAttn_YieldOp
    : Op<VitAttn_Dialect, "yield", [Pure, ReturnLike, Terminator]> {
  let summary = "Gives the value of a scalar region";
  let description = [{
    Ends the body of `vitattn.elementwise`, an epilogue, or a `scores` region.
  }];
  let arguments = (ins AnyType:$value);
  let assemblyFormat = "$value attr-dict `:` type($value)";
}

//===----------------------------------------------------------------------===//
// Views and data movement
//===----------------------------------------------------------------------===//

def VitAttn_ReshapeOp : VitAttn_ViewLikeOp<"reshape"> {
  let summary = "Regroups the elements, keeping their row-major order";
  let description = [{
    The result type gives the new shape, which holds as many elements.

    ```mlir
    %h = vitattn.reshape %q : (tensor<4x16x96xf32>) -> tensor<4x16x8x12xf32>
    ```
  }];
  let arguments = (ins VitAttn_Tensor:$input);
  let hasFolder = 1;
}

def VitAttn_TransposeOp : VitAttn_InferredViewOp<"transpose"> {
  let summary = "Reorders the axes";
  let description = [{
    Axis `i` of the result is axis `perm[i]` of the input.

    ```mlir
    %t = vitattn.transpose %h {perm = array<i64: 0, 2, 1, 3>}
        : (tensor<4x16x8x12xf32>) -> tensor<4x8x16x12xf32>
    ```
  }];
  let arguments = (ins VitAttn_Tensor:$input, DenseI64ArrayAttr:$perm);
  let hasFolder = 1;
}

def VitAttn_SplitOp : VitAttn_ViewLikeOp<"split"> {
  let summary = "Cuts a tensor into consecutive parts along one axis";
  let description = [{
    The result types give the parts' sizes, which are constants and add up to
    the size of the axis.

    ```mlir
    %q, %kv = vitattn.split %qkv {axis = -1}
        : (tensor<16x288xf32>) -> (tensor<16x96xf32>, tensor<16x192xf32>)
    ```
  }];
  let arguments = (ins VitAttn_Tensor:$input, VitAttn_IntAttr:$axis);
  let results = (outs Variadic<VitAttn_Tensor>:$parts);
}

def VitAttn_SliceOp : VitAttn_ViewLikeOp<"slice"> {
  let summary = "Keeps evenly spaced indices of one axis";
  let description = [{
    ```
    result[..., i, ...] = input[..., start + i * step, ...]
    ```

    The result type gives the number of indices.

    ```mlir
    %class = vitattn.slice %x {axis = 1, start = 0} : (tensor<4x197x96xf32>) -> tensor<4x1x96xf32>
    ```
  }];
  let arguments = (ins
    VitAttn_Tensor:$input,
    VitAttn_IntAttr:$axis,
    ConfinedAttr<VitAttn_IntAttr, [IntNonNegative]>:$start,
    DefaultValuedAttr<ConfinedAttr<VitAttn_IntAttr, [IntPositive]>, "1">:$step);
  let hasFolder = 1;
}

def VitAttn_BroadcastOp : VitAttn_ViewLikeOp<"broadcast"> {
  let summary = "Repeats a tensor to fill a larger shape";
  let description = [{
    The result type gives the shape.

    ```mlir
    %tokens = vitattn.broadcast %token : (tensor<1x96xf32>) -> tensor<4x1x96xf32>
    ```
  }];
  let arguments = (ins VitAttn_Tensor:$input);
  let hasFolder = 1;
}

def VitAttn_ViewOp : VitAttn_InferredViewOp<"view"> {
  let summary = "Reads a tensor through a strided layout";
  let description = [{
    ```
    result[indices] = flatten(input)[layout(indices)]
    ```

    This is what a chain of reshapes, transposes, splits, slices and broadcasts
    becomes. Kernels follow the layout as they load or store, so a view costs no
    pass over memory.

    ```mlir
    %k = vitattn.view %qkv {layout = #vitattn.layout<[4:4608, 8:12, 16:288, 12:1] + 96>}
        : (tensor<4x16x288xf32>) -> tensor<4x8x16x12xf32>
    ```
  }];
  let arguments = (ins VitAttn_Tensor:$input, VitAttn_LayoutAttr:$layout);
  let hasFolder = 1;
}

def VitAttn_ConcatOp : VitAttn_InferredOp<"concat", [SameOperandsAndResultElementType]> {
  let summary = "Joins tensors along one axis";
  let description = [{
    The inputs have constant sizes along the axis, and agree on the others.

    ```mlir
    %w = vitattn.concat %wq, %wk {axis = 1}
        : (tensor<96x96xf32>, tensor<96x96xf32>) -> tensor<96x192xf32>
    ```
  }];
  let arguments = (ins Variadic<VitAttn_Tensor>:$inputs, VitAttn_IntAttr:$axis);
  let results = (outs VitAttn_Tensor:$result);
  let hasFolder = 1;
}

def VitAttn_PackOp : VitAttn_Op<"pack"> {
  let summary = "Stores a constant weight matrix in column panels";
  let description = [{
    The values are unchanged; the result's `#vitattn.packed` encoding says how
    they are stored. Packing happens once, at compile time, and only the weight
    of a `vitattn.linear` may be packed.

    ```mlir
    %p = vitattn.pack %w : (tensor<96x288xf32>) -> tensor<96x288xf32, #vitattn.packed<16>>
    ```
  }];
  let arguments = (ins VitAttn_FloatTensor:$input);
  let results = (outs VitAttn_FloatTensor:$result);
}

#endif // VITATTN_DIALECT_VITATTN_IR_VITATTNOPS_TD
