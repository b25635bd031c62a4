//===- ExecOps.td - Kernels, dispatches and buffers -----------------------===//

#ifndef VITATTN_DIALECT_EXEC_IR_EXECOPS_TD
#define VITATTN_DIALECT_EXEC_IR_EXECOPS_TD

include "mlir/IR/SymbolInterfaces.td"
include "vitattn/Dialect/Exec/IR/ExecInterfaces.td"
include "vitattn/Dialect/VitAttn/IR/VitAttnBase.td"

def Exec_Dialect : Dialect {
  let name = "exec";
  let cppNamespace = "::mlir::vitattn::exec";
  let summary = "A model as kernels, dispatches and buffers";
  let description = [{
    The stage between the tensor graph and machine code. Tensors have become
    buffers, and each kernel knows where in its buffers every element lies.

    Every kernel sees its operands as batches of matrices, so each layout has
    three dimensions: batch, rows and columns. Higher ranks and views survive as
    split dimensions, and broadcasts as strides of 0.

    A GPU's kernel may have a `storage` attribute, with each buffer's element
    type in memory. It converts between 16-bit floats there and f32 in
    registers. A `precision` is the type that a product's factors are rounded
    to. On a CPU, integers come in blocks with an f32 scale for each, and `i7`
    is bytes whose sums fit in 16 bits. A kernel with `narrows_to` stores its
    result in such a format, for matmuls that have `narrow_lhs`. Any other
    kernel first converts its factors in a step of its own.

    This dialect is internal to the compiler and may change in any release.
  }];
  let dependentDialects = ["::mlir::vitattn::VitAttnDialect"];
  let useDefaultAttributePrinterParser = 1;
  let useDefaultTypePrinterParser = 1;
}

def Exec_Buffer : TypeDef<Exec_Dialect, "Buffer"> {
  let mnemonic = "buffer";
  let summary = "A range of memory";
  let description = [{
    It has no shape or element type; the kernels that use it supply both.
  }];
}

def Exec_ScheduleAttr : AttrDef<Exec_Dialect, "Schedule"> {
  let mnemonic = "schedule";
  let summary = "How a CPU's kernel is cut into tasks and register tiles";
  let description = [{
    A vector holds `lanes` adjacent columns. A register tile is `tile` rows by
    columns, and one task covers `task` rows by columns of one batch entry.

    For attention the matrix is the transposed scores: rows are keys and
    columns are queries. Its tasks cover all keys, `task` rows at a time.

    ```mlir
    #exec.schedule<lanes = 8, tile = [6, 16], task = [102, 48]>
    ```
  }];
  let parameters = (ins
    "int64_t":$lanes,
    "int64_t":$tileRows, "int64_t":$tileColumns,
    "int64_t":$taskRows, "int64_t":$taskColumns);
  let assemblyFormat = [{
    `<` `lanes` `=` $lanes
    `,` `tile` `=` ` ` `[` $tileRows `,` $tileColumns `]`
    `,` `task` `=` ` ` `[` $taskRows `,` $taskColumns `]` `>`
  }];
  let genVerifyDecl = 1;
}

def Exec_TilingAttr : AttrDef<Exec_Dialect, "Tiling"> {
  let mnemonic = "tiling";
  let summary = "How a GPU's product is cut into thread blocks";
  let description = [{
    A block of `warps` computes `tile` rows by columns of the result, and takes
    the tile's third number of the depth in each step. Shared memory holds the
    operands of `stages` steps. Each warp owns strips of 16 whole rows.

    For attention the matrix is the scores: a block keeps its queries, and each
    step brings the next columns of keys. The depth is the padded head size.

    ```mlir
    #exec.tiling<warps = 8, tile = [128, 256, 64], stages = 4>
    ```
  }];
  let parameters = (ins
    "int64_t":$warps, "int64_t":$rows, "int64_t":$columns, "int64_t":$depth,
    "int64_t":$stages);
  let assemblyFormat = [{
    `<` `warps` `=` $warps
    `,` `tile` `=` ` ` `[` $rows `,` $columns `,` $depth `]`
    `,` `stages` `=` $stages `>`
  }];
  let genVerifyDecl = 1;
}

class Exec_Op<string mnemonic, list<Trait> traits = []>
    : Op<Exec_Dialect, mnemonic, traits>;

//===----------------------------------------------------------------------===//
// Kernels
//===----------------------------------------------------------------------===//

def Exec_LayoutsAttr : TypedArrayAttrBase<VitAttn_LayoutAttr, "layouts">;

def Exec_FactorAttr : TypeAttrOf<AnyTypeOf<[BF16, F16, I16, I8, I<7>]>>;

class Exec_KernelOp<string mnemonic, dag attributes, list<string> methods = [],
                    list<Trait> traits = []>
    : Exec_Op<mnemonic, traits # [
        IsolatedFromAbove, Symbol,
        DeclareOpInterfaceMethods<Exec_KernelOpInterface, methods>]> {
  let arguments = !con(
    (ins SymbolNameAttr:$sym_name), attributes,
    (ins OptionalAttr<TypeArrayAttr>:$storage,
         OptionalAttr<Exec_ScheduleAttr>:$schedule));
  let regions = (region MaxSizedRegion<1>:$body);
  let assemblyFormat = "$sym_name attr-dict-with-keyword ($body^)?";
  let hasRegionVerifier = 1;
}

class Exec_ProductOp<string mnemonic, dag attributes, list<string> methods = []>
    : Exec_KernelOp<mnemonic, !con(attributes, (ins
        OptionalAttr<Exec_FactorAttr>:$precision,
        OptionalAttr<Exec_TilingAttr>:$tiling)), methods # ["getFlops"]>;

def Exec_MatmulOp : Exec_ProductOp<"matmul", (ins
    VitAttn_LayoutAttr:$lhs,
    VitAttn_LayoutAttr:$rhs,
    Exec_LayoutsAttr:$extras,
    VitAttn_LayoutAttr:$result,
    OptionalAttr<VitAttn_PackedAttr>:$packed,
    UnitAttr:$narrow_lhs,
    OptionalAttr<Exec_FactorAttr>:$narrows_to)> {
  let summary = "A matrix product with an epilogue";
  let description = [{
    ```
    result[b, m, n] = body(sum(lhs[b, m, k] * rhs[b, k, n] for k), extras[b, m, n])
    ```

    With `packed`, the right operand is stored in panels and its layout gives
    only its shape. Otherwise each task packs the panels that it needs.
  }];
}

def Exec_AttentionOp : Exec_ProductOp<"attention", (ins
    VitAttn_LayoutAttr:$query,
    VitAttn_LayoutAttr:$key,
    VitAttn_LayoutAttr:$value,
    Exec_LayoutsAttr:$extras,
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
  }];
}

def Exec_LayerOp : Exec_KernelOp<"layer", (ins
    OptionalAttr<Exec_TilingAttr>:$tiling), ["getFlops", "getResultCount"],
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
    UnitAttr:$rms,
    OptionalAttr<Exec_FactorAttr>:$narrows_to)> {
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
    result[b, 0, n] = kind(input[b, m, n] for m)
    ```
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
    `weights` holds every constant, evaluated and packed. `workspace` is the
    number of bytes that the planned allocations take.

    A program for a GPU also has the GPU's name, and the bytes of each of its
    `inputs` and `outputs`.
  }];
  let arguments = (ins
    StrArrayAttr:$sizes,
    VitAttn_SizeAttr:$elements,
    OptionalAttr<ElementsAttr>:$weights,
    OptionalAttr<VitAttn_SizeAttr>:$workspace,
    OptionalAttr<StrAttr>:$gpu,
    OptionalAttr<Exec_SizesAttr>:$inputs,
    OptionalAttr<Exec_SizesAttr>:$outputs);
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
  let assemblyFormat = "$bytes (`at` $offset^)? attr-dict";
  let hasVerifier = 1;
}

def Exec_WeightsOp : Exec_Op<"weights", [HasParent<"ProgramOp">]> {
  let summary = "A buffer in the program's weights";
  let description = [{
    The offset is in bytes.
  }];
  let arguments = (ins VitAttn_IntAttr:$offset);
  let results = (outs Exec_Buffer:$result);
  let assemblyFormat = "`at` $offset attr-dict";
}

def Exec_DispatchOp : Exec_Op<"dispatch", [
    HasParent<"ProgramOp">, DeclareOpInterfaceMethods<SymbolUserOpInterface>]> {
  let summary = "Runs a kernel on buffers";
  let description = [{
    Runs all of the kernel's tasks, in parallel, and waits for them. The buffers
    are the kernel's inputs and then its results.
  }];
  let arguments = (ins FlatSymbolRefAttr:$kernel, Variadic<Exec_Buffer>:$buffers);
  let assemblyFormat = "$kernel `(` $buffers `)` attr-dict";
}

#endif // VITATTN_DIALECT_EXEC_IR_EXECOPS_TD
