//===- ExecBase.td - The dialect, its attributes and its type -------------===//

#ifndef VITATTN_DIALECT_EXEC_IR_EXECBASE_TD
#define VITATTN_DIALECT_EXEC_IR_EXECBASE_TD

include "vitattn/Dialect/Exec/IR/ExecEnums.td"
include "vitattn/Dialect/VitAttn/IR/VitAttnBase.td"
include "vitattn/Dialect/VitAttn/IR/VitAttnInterfaces.td"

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

    A kernel computes in f32, and a product with a `format` rounds its factors
    to that. `storage` says what each buffer holds, where that is not the
    kernel's own type: a format, or on a GPU a 16-bit float that the kernel
    converts as it loads or stores.

    The two targets may appear in stored graphs, and keep their form. All else
    in this dialect is internal to the compiler, and may change in any release.
  }];
  let dependentDialects = ["::mlir::vitattn::VitAttnDialect"];
  let useDefaultAttributePrinterParser = 1;
  let useDefaultTypePrinterParser = 1;
  let hasOperationAttrVerify = 1;
}

//===----------------------------------------------------------------------===//
// Targets
//===----------------------------------------------------------------------===//

def Exec_CPUAttr : AttrDef<Exec_Dialect, "CPU", [VitAttn_TargetAttrInterface]> {
  let mnemonic = "cpu";
  let summary = "A CPU as the target";
  let description = [{
    It holds every fact that formats and schedules follow from: LLVM's name for
    the CPU, the instruction sets that kernels may use, the f32 lanes of a
    vector, the vector registers, and the bytes in one core's caches.

    ```mlir
    #exec.cpu<name = "x86-64-v3", features = "+avx,+avx2,+fma", lanes = 8,
              registers = 16, l1 = 32768, l2 = 524288, precision = "i8">
    ```
  }];
  let parameters = (ins
    StringRefParameter<>:$name, StringRefParameter<>:$features,
    "int64_t":$lanes, "int64_t":$registers, "int64_t":$l1, "int64_t":$l2,
    StringRefParameter<>:$precision);
  let assemblyFormat = "`<` struct(params) `>`";
  let genVerifyDecl = 1;
  let extraClassDeclaration = [{
    /// Describes the CPU that `name` gives to `CPU::get`, or reports at `loc`.
    static FailureOr<TargetAttrInterface>
    describe(StringRef name, StringRef precision, Location loc);
    CPU getCPU() const;

    int64_t getPanelWidth(int64_t columns) const;
    bool prefersGroupedHeads() const { return true; }
    bool readsScoresByKey() const { return true; }
  }];
}

def Exec_GPUAttr : AttrDef<Exec_Dialect, "GPU", [VitAttn_TargetAttrInterface]> {
  let mnemonic = "gpu";
  let summary = "An NVIDIA architecture as the target";
  let description = [{
    ```mlir
    #exec.gpu<name = "sm_90a", precision = "bf16">
    ```
  }];
  let parameters = (ins StringRefParameter<>:$name, StringRefParameter<>:$precision);
  let assemblyFormat = "`<` struct(params) `>`";
  let genVerifyDecl = 1;
  let extraClassDeclaration = [{
    const GPU &getGPU() const;

    std::optional<int64_t> getMaxHeadSize() const;
    bool convertsHalvesOnAccess() const { return true; }
  }];
}

//===----------------------------------------------------------------------===//
// Formats
//===----------------------------------------------------------------------===//

def Exec_FormatAttr : AttrDef<Exec_Dialect, "Format"> {
  let mnemonic = "format";
  let summary = "The numbers that a product multiplies";
  let description = [{
    A format of floats has only its `entry` type. Unlike a cast, it keeps every
    finite value finite in bf16.

    A format of integers cuts the depth into blocks of `block` entries. Each
    block of each row of the left factor, and of each column of the right, has
    an f32 scale, and its entries reach at most `levels` on either side of 0.
    Their L2 norm is so limited that a block's products add up exactly in `sum`
    bits. With 16 of those, each half of a 32-bit word has a sum of its own.

    An outlier leaves few levels for the rest of its block. Such a block of the
    left factor gets a second term, which holds the first one's rounding error
    in units that are `refinement` times finer.

    With a `rotation`, both factors first pass through a Hadamard transform of
    each run of that many entries. It leaves the product as it is, and spreads a
    large entry over its run.

    In a `paired` format, the sum of two entries is still an entry. Two thirds of
    a block then take half the multiplications, by Winograd's identity.

    ```mlir
    #exec.format<bf16>
    #exec.format<i8, levels = 127, block = 96, sum = 16, refinement = 50, rotation = 32>
    ```
  }];
  let parameters = (ins
    "Type":$entry,
    DefaultValuedParameter<"int64_t", "0">:$levels,
    DefaultValuedParameter<"int64_t", "0">:$block,
    DefaultValuedParameter<"int64_t", "0">:$sum,
    DefaultValuedParameter<"int64_t", "0">:$refinement,
    DefaultValuedParameter<"int64_t", "0">:$rotation,
    DefaultValuedParameter<"bool", "false">:$paired);
  let builders = [AttrBuilderWithInferredContext<(ins "Type":$entry), [{
    return $_get(entry.getContext(), entry, 0, 0, 0, 0, 0, false);
  }]>];
  let assemblyFormat = [{
    `<` $entry (`,` struct($levels, $block, $sum, $refinement, $rotation, $paired)^)? `>`
  }];
  let genVerifyDecl = 1;
  let extraClassDeclaration = [{
    bool isF32() const { return getEntry().isF32(); }
    bool isInteger() const { return getEntry().isInteger(); }
    int64_t getEntryBits() const { return getEntry().getIntOrFloatBitWidth(); }
    bool hasBytes() const { return getEntryBits() == 8; }
    bool hasShortSums() const { return getSum() == 16; }
    /// Returns how many products go into one integer sum.
    int64_t getSumLength() const { return getBlock() * getSum() / 32; }
    /// Returns the largest L2 norm of the entries that go into one sum.
    float getMaxNorm() const;
  }];
}

def Exec_ArrangementAttr : EnumAttr<Exec_Dialect, Exec_Arrangement, "arrangement"> {
  let assemblyFormat = "`<` $value `>`";
}

def Exec_Buffer : TypeDef<Exec_Dialect, "Buffer"> {
  let mnemonic = "buffer";
  let summary = "A range of memory";
  let description = [{
    The kernels that use a plain `!exec.buffer` supply its shape and element
    type. An `!exec.buffer<#exec.format<...>>` holds a product's factors, and
    each kernel that uses it must have that format as its storage.
  }];
  let parameters = (ins OptionalParameter<"FormatAttr">:$format);
  let builders = [TypeBuilder<(ins), [{ return $_get($_ctxt, FormatAttr()); }]>];
  let assemblyFormat = "(`<` qualified($format)^ `>`)?";
}

//===----------------------------------------------------------------------===//
// Tiles
//===----------------------------------------------------------------------===//

def Exec_CPUScheduleAttr : AttrDef<Exec_Dialect, "CPUSchedule"> {
  let mnemonic = "cpu_schedule";
  let summary = "How a CPU's kernel is cut into tasks and register tiles";
  let description = [{
    A vector holds `lanes` adjacent columns. A register tile is `tile` rows by
    columns, and one task covers `task` rows by columns of one batch entry.

    For attention the matrix is the transposed scores: rows are keys and
    columns are queries. Its tasks cover all keys, `task` rows at a time.

    ```mlir
    #exec.cpu_schedule<lanes = 8, tile = [6, 16], task = [102, 48]>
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

def Exec_GPUTilingAttr : AttrDef<Exec_Dialect, "GPUTiling"> {
  let mnemonic = "gpu_tiling";
  let summary = "How a GPU's product is cut into thread blocks";
  let description = [{
    A block of `warps` computes `tile` rows by columns of the result, and takes
    the tile's third number of the depth in each step. Shared memory holds the
    operands of `stages` steps. Each warp owns strips of 16 whole rows.

    For attention the matrix is the scores: a block keeps its queries, and each
    step brings the next columns of keys. The depth is the padded head size.

    ```mlir
    #exec.gpu_tiling<warps = 8, tile = [128, 256, 64], stages = 4>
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

#endif // VITATTN_DIALECT_EXEC_IR_EXECBASE_TD
