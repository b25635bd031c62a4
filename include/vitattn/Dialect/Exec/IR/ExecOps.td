//===- ExecOps.td - Kernels, dispatches and buffers -----------------------===//

#ifndef VITATTN_DIALECT_EXEC_IR_EXECOPS_TD
#define VITATTN_DIALECT_EXEC_IR_EXECOPS_TD

include "mlir/IR/SymbolInterfaces.td"
include "vitattn/Dialect/Exec/IR/ExecBase.td"
include "vitattn/Dialect/Exec/IR/ExecInterfaces.td"

class Exec_Op<string mnemonic, list<Trait> traits = []>
    : Op<Exec_Dialect, mnemonic, traits>;

//===----------------------------------------------------------------------===//
// Kernels
//===----------------------------------------------------------------------===//

def Exec_LayoutsAttr : TypedArrayAttrBase<VitAttn_LayoutAttr, "layouts">;

def Exec_StorageAttr
    : TypedArrayAttrBase<AnyAttrOf<[TypeAttr, Exec_FormatAttr]>, "types or formats">;

class Exec_KernelOp<string mnemonic, dag attributes, list<string> methods = [],
                    list<Trait> traits = []>
    : Exec_Op<mnemonic, traits # [
        IsolatedFromAbove, Symbol,
        DeclareOpInterfaceMethods<Exec_KernelOpInterface, methods>]> {
  let arguments = !con(
    (ins SymbolNameAttr:$sym_name), attributes,
    (ins OptionalAttr<Exec_StorageAttr>:$storage,
         OptionalAttr<Exec_CPUScheduleAttr>:$schedule));
  let regions = (region MaxSizedRegion<1>:$body);
  let assemblyFormat = "$sym_name attr-dict-with-keyword ($body^)?";
  let hasRegionVerifier = 1;
}

class Exec_ProductOp<string mnemonic, dag attributes, list<string> methods = []>
    : Exec_KernelOp<mnemonic, !con(attributes, (ins
        OptionalAttr<Exec_FormatAttr>:$format,
        OptionalAttr<Exec_GPUTilingAttr>:$tiling)), methods # ["getFlops"]>;

def Exec_MatmulOp : Exec_ProductOp<"matmul", (ins
    VitAttn_LayoutAttr:$lhs,
    VitAttn_LayoutAttr:$rhs,
    Exec_LayoutsAttr:$extras,
    VitAttn_LayoutAttr:$result,
    OptionalAttr<VitAttn_PackedAttr>:$packed,
    UnitAttr:$linear,
    UnitAttr:$reads_patches)> {
  let summary = "A matrix product with an epilogue";
  let description = [{
    ```
    result[b, m, n] = body(sum(lhs[b, m, k] * rhs[b, k, n] for k), extras[b, m, n])
    ```

    With `packed`, the right operand is stored in panels and its layout gives
    only its shape. Otherwise each task packs the panels that it needs.

    Two facts from the graph guide the choice of a format. In a `linear`, the
    right operand is a matrix of weights. With `reads_patches`, the left one is
    the windows of an image.
  }];
  let extraClassDeclaration = [{
    /// Returns true if the weights for one block of a result in a format are
    /// too large to stay in a cache.
    bool needsSlabs(FormatAttr result, int64_t cacheBytes);
  }];
}

def Exec_AttentionOp : Exec_ProductOp<"attention", (ins
    VitAttn_LayoutAttr:$query,
    VitAttn_LayoutAttr:$key,
    VitAttn_LayoutAttr:$value,
    Exec_LayoutsAttr:$extras,
    UnitAttr:$quantized_heads,
    VitAttn_LayoutAttr:$output,
    OptionalAttr<VitAttn_LayoutAttr>:$weights,
    F32Attr:$scale,
    UnitAttr:$zero_nan_rows,
    DefaultValuedAttr<ConfinedAttr<VitAttn_IntAttr, [IntPositive]>, "1">:$averaged_heads),
    ["getResultCount"]> {
  let summary = "Fused attention";
  let description = [{
    Computes what `vitattn.attention` does, with the body as its `scores`
    region. The weights of each `averaged_heads` batch entries share one matrix,
    which receives their mean.

    With `quantized_heads`, one more buffer comes before the results. It holds
    the keys and values in the kernel's format.
  }];
  let extraClassDeclaration = [{
    /// Returns what a CPU's blocks of keys must be a multiple of.
    int64_t getKeyUnit(int64_t lanes, int64_t tileRows);
  }];
}

def Exec_LayerOp : Exec_KernelOp<"layer", (ins
    OptionalAttr<Exec_GPUTilingAttr>:$tiling), ["getFlops", "getResultCount"],
    [NoTerminator, SymbolTable]> {
  let summary = "A whole attention layer, for a GPU";
  let description = [{
    The body holds three kernels: the projection to queries, keys and values,
    the attention, and the projection of its output. What passes between them
    stays on the chip, and one thread block computes one sequence.

    The buffers are the three kernels' other inputs, in order, then the last
    one's result, and then any attention weights. The tiling has the padded
    number of tokens as its rows and columns, and a step is one head.
  }];
  let extraClassDeclaration = [{
    LayerParts getParts();
  }];
}

def Exec_SoftmaxOp : Exec_KernelOp<"softmax", (ins
    VitAttn_LayoutAttr:$input,
    VitAttn_LayoutAttr:$result)> {
  let summary = "Softmax of each row";
  let description = [{
    ```
    result[b, m, :] = softmax(input[b, m, :])
    ```
  }];
}

def Exec_LayerNormOp : Exec_KernelOp<"layer_norm", (ins
    VitAttn_LayoutAttr:$input,
    Exec_LayoutsAttr:$extras,
    VitAttn_LayoutAttr:$result,
    F32Attr:$epsilon,
    UnitAttr:$rms)> {
  let summary = "Layer norm of each row";
  let description = [{
    Computes what `vitattn.layer_norm` does, with the body as its epilogue.
  }];
}

def Exec_ReduceOp : Exec_KernelOp<"reduce", (ins
    VitAttn_LayoutAttr:$input,
    VitAttn_LayoutAttr:$result,
    VitAttn_ReductionAttr:$kind)> {
  let summary = "A reduction of each column";
  let description = [{
    ```
    result[b, 0, n] = kind(body(input[b, m, n]) for m)
    ```

    Only a CPU takes a body.
  }];
}

def Exec_MapOp : Exec_KernelOp<"map", (ins
    Exec_LayoutsAttr:$inputs,
    VitAttn_LayoutAttr:$result)> {
  let summary = "Elementwise work or a copy";
  let description = [{
    ```
    result[b, m, n] = body(inputs[b, m, n])
    ```

    A body that yields its argument is a copy from one layout to another.
  }];
}

def Exec_QuantizeOp : Exec_KernelOp<"quantize", (ins
    Exec_ArrangementAttr:$arrangement,
    Exec_LayoutsAttr:$inputs,
    VitAttn_LayoutAttr:$result)> {
  let summary = "Converts a product's factors to a format";
  let description = [{
    The format is the result's storage.

    | Arrangement | Inputs | Result |
    |---|---|---|
    | `strided` | A GPU's factor | As its layout says |
    | `rows` | A CPU's left factor, and any balance to multiply it by | Each row's words, then its scales |
    | `panels` | A CPU's right factor, and any balance to divide it by | Panels as wide as the schedule's tile |
    | `heads` | A CPU's keys and values | Blocks of as many keys as the schedule's tile has rows |

    But for `strided`, the result's layout gives only the first input's shape.
  }];
}

//===----------------------------------------------------------------------===//
// The program
//===----------------------------------------------------------------------===//

def Exec_SizesAttr : TypedArrayAttrBase<VitAttn_SizeAttr, "sizes">;

def Exec_ProgramOp
    : Exec_Op<"program", [IsolatedFromAbove, NoTerminator, SingleBlock]> {
  let summary = "The dispatches of one call, in order";
  let description = [{
    The block's arguments are the caller's buffers: the inputs, then the
    outputs. `sizes` names the run-time sizes in the order that the caller
    passes them, and `elements` bounds the element count of every tensor.
    `inputs` and `outputs` give the bytes of the caller's buffers. `workspace`
    is the number of bytes that the planned allocations take.

    At first the block also holds the graph ops that compute the weights.
    `--vitattn-evaluate-weights` replaces those by the bytes in `weights`.
  }];
  let arguments = (ins
    StrArrayAttr:$sizes,
    VitAttn_SizeAttr:$elements,
    Exec_SizesAttr:$inputs,
    Exec_SizesAttr:$outputs,
    OptionalAttr<ElementsAttr>:$weights,
    OptionalAttr<VitAttn_SizeAttr>:$workspace);
  let regions = (region SizedRegion<1>:$bodyRegion);
  let assemblyFormat = "attr-dict-with-keyword $bodyRegion";
  let hasRegionVerifier = 1;
}

def Exec_AllocOp : Exec_Op<"alloc", [HasParent<"ProgramOp">]> {
  let summary = "A buffer in the workspace";
  let description = [{
    It lives from the first dispatch that uses it to the last.
    `--vitattn-plan-memory` gives it an offset, in bytes.
  }];
  let arguments = (ins
    VitAttn_SizeAttr:$bytes,
    OptionalAttr<VitAttn_SizeAttr>:$offset);
  let results = (outs Exec_Buffer:$result);
  let assemblyFormat = "$bytes (`at` $offset^)? attr-dict `:` qualified(type($result))";
  let hasVerifier = 1;
}

def Exec_ConstantOp : Exec_Op<"constant", [HasParent<"ProgramOp">]> {
  let summary = "A buffer that will hold a weight";
  let description = [{
    The weight is converted to the buffer's format, if that has one. With
    `transposed`, its matrices are stored by columns, each padded to 16 bytes.

    A second buffer asks for balance. It gets an f32 factor for each row of the
    weight, which is that row's share of the columns' norms, with a seeded sign.
    The rows are divided by these, and the reader must multiply its input's
    channels by them. Each channel then has as many levels as its effect deserves.
  }];
  let arguments = (ins VitAttn_Tensor:$weight, UnitAttr:$transposed);
  let results = (outs Exec_Buffer:$result, Optional<Exec_Buffer>:$balance);
  let assemblyFormat = [{
    $weight (`transposed` $transposed^)? attr-dict `:` type($weight) `->`
    qualified(type($result)) (`,` qualified(type($balance))^)?
  }];
  let hasVerifier = 1;
  let extraClassDeclaration = [{
    FormatAttr getFormat() { return getResult().getType().getFormat(); }
    /// Returns the type of an element in the buffer.
    Type getElementType();
    /// Returns the shape of the stored array, if it is `transposed`.
    Shape getTransposedShape();
    /// Returns where the weight's elements lie in the buffer.
    Layout getLayout();
  }];
}

def Exec_WeightsOp : Exec_Op<"weights", [HasParent<"ProgramOp">]> {
  let summary = "A buffer in the program's weights";
  let description = [{
    The offset is in bytes.
  }];
  let arguments = (ins VitAttn_IntAttr:$offset);
  let results = (outs Exec_Buffer:$result);
  let assemblyFormat = "`at` $offset attr-dict `:` qualified(type($result))";
}

def Exec_DispatchOp : Exec_Op<"dispatch", [
    HasParent<"ProgramOp">, DeclareOpInterfaceMethods<SymbolUserOpInterface>]> {
  let summary = "Runs a kernel on buffers";
  let description = [{
    Runs all of the kernel's tasks, in parallel, and waits for them. The buffers
    are the kernel's inputs and then its results.
  }];
  let arguments = (ins FlatSymbolRefAttr:$kernel, Variadic<Exec_Buffer>:$buffers);
  let assemblyFormat = "$kernel `(` $buffers `)` attr-dict `:` qualified(type($buffers))";
}

#endif // VITATTN_DIALECT_EXEC_IR_EXECOPS_TD
