//===- Passes.td - Passes on the tensor graph -----------------------------===//

#ifndef VITATTN_DIALECT_VITATTN_TRANSFORMS_PASSES_TD
#define VITATTN_DIALECT_VITATTN_TRANSFORMS_PASSES_TD

include "mlir/Pass/PassBase.td"

class VitAttn_Pass<string flag> : Pass<"vitattn-" # flag, "func::FuncOp"> {
  let dependentDialects = ["VitAttnDialect"];
}

def NameSizesPass : VitAttn_Pass<"name-sizes"> {
  let summary = "Give every `?` a name, and bind the names that are known";
  let description = [{
    A plain `?` in an argument is `batch` on the first axis of the argument and
    `tokens` on any other, numbered from 2 where there are several (`tokens2`).
    The ops' shape rules carry the names forward, and sizes that an op needs to
    be equal become one size. Sizes listed in `bind` then become constants.

    Every other pass needs the names.
  }];
  let options = [
    ListOption<"bind", "bind", "std::string", "Sizes to fix, as name=value">
  ];
}

def WidenFloatsPass : VitAttn_Pass<"widen-floats"> {
  let summary = "Compute a graph of f16 or bf16 tensors in f32";
  let description = [{
    The arguments and results keep their types. Inside, values are rounded only
    by an explicit `arith.truncf`, or where `--precision` asks for it.

    Every pass but `--vitattn-name-sizes` needs this.
  }];
}

def ComposeViewsPass : VitAttn_Pass<"compose-views"> {
  let summary = "Turn chains of reshapes, transposes and splits into one view";
  let description = [{
    Each op that only rearranges elements becomes a `vitattn.view`, and a view
    of a view becomes one view wherever the result is still strided.
  }];
}

def FoldScalesPass : VitAttn_Pass<"fold-scales"> {
  let summary = "Move scales to where they cost nothing";
  let description = [{
    A scale on an operand of a matmul, also behind views, moves to its result,
    where attention absorbs it. A scale on the input of a linear moves into
    constant weights.
  }];
}

def FuseLayerNormPass : VitAttn_Pass<"fuse-layer-norm"> {
  let summary = "Find layer norms that are written out";
  let description = [{
    Before opset 17, ONNX spells a layer norm as means, a subtraction, a square,
    a square root and a division.
  }];
}

def FuseElementwisePass : VitAttn_Pass<"fuse-elementwise"> {
  let summary = "Merge chains of elementwise ops";
  let description = [{
    An elementwise op joins its only user, if that is elementwise too and does
    not broadcast it. It also moves past a view that stands between them.
  }];
}

def FuseAttentionPass : VitAttn_Pass<"fuse-attention"> {
  let summary = "Find matmul, softmax, matmul and make it one attention op";
  let description = [{
    Scales, biases and masks before the softmax, a NaN guard after it, and
    reshapes of the leading dimensions anywhere between the products, all become
    part of the op. Other users of the softmax read its second result.
  }];
  let options = [
    Option<"remarks", "remarks", "bool", "false",
           "Say for each softmax whether it fused, and why not">
  ];
}

def NarrowWeightsPass : VitAttn_Pass<"narrow-weights"> {
  let summary = "Compute only the part of the attention weights that is read";
  let description = [{
    When only the mean over heads is read, the attention averages as it goes.
    When only one query's row is, a second attention computes just that.
    Either way no head's whole matrix is ever stored.
  }];
}

def AddAttentionMapsPass : VitAttn_Pass<"add-attention-maps"> {
  let summary = "Return attention weights as further results";
  let description = [{
    Attentions are numbered from 0 in the order in which they run. The maps
    follow the model's own results, in the order asked for. Their shapes are
    `[batch, heads, queries, keys]` for `full`, `[batch, queries, keys]` for
    `mean`, and `[batch, heads, keys]` for `class`, the first query's row.
  }];
  let options = [
    Option<"blocks", "blocks", "std::string", [{"all"}],
           "all, last, or numbers separated by commas">,
    Option<"form", "form", "std::string", [{"full"}], "full, mean or class">
  ];
}

def FuseEpiloguesPass : VitAttn_Pass<"fuse-epilogues"> {
  let summary = "Apply elementwise work before a result is stored";
  let description = [{
    An elementwise op or scale that is the only user of a linear or a layer
    norm, directly or through a view that permutes it, becomes its epilogue. A
    matmul by a single matrix counts as a linear.
  }];
}

def DropMasksPass : VitAttn_Pass<"drop-masks"> {
  let summary = "Remove constant masks that mask nothing";
  let description = [{
    A bias or mask of an attention that repeats one constant becomes a scalar.
    Adding zero and selecting by a constant condition then disappear.
  }];
}

def FoldGainsPass : VitAttn_Pass<"fold-gains"> {
  let summary = "Fold gains and shifts into the weights of a linear";
  let description = [{
    A layer norm's gain and shift move into the constant weights and biases of
    its users, if all of those are linears. So does a gain at the start of a
    linear's own epilogue, such as LayerScale. Nothing moves unless the new
    weights are finite, nor at a precision of f16, whose range is too short.
  }];
}

def FoldKVBiasesPass : VitAttn_Pass<"fold-kv-biases"> {
  let summary = "Remove the biases of keys and values";
  let description = [{
    A constant bias on the keys cancels in the softmax, if the scores are only
    added to or masked by minus infinity. One on the values moves into the bias
    of the next linear, unless the attention has `zero_nan_rows`.
  }];
}

def NarrowRowsPass : VitAttn_Pass<"narrow-rows"> {
  let summary = "Compute only the rows that are read";
  let description = [{
    A linear, layer norm, elementwise op or attention of which views read at
    most half the rows computes only those, and so reads fewer rows itself. When
    only the class token is read, the last block keeps its keys and values and
    does all else for one token.
  }];
}

def MergeQKVPass : VitAttn_Pass<"merge-qkv"> {
  let summary = "Merge projections of one input into one linear";
  let description = [{
    Linears that have the same input and constant weights, and that feed only
    matrix products, become one linear and a split. That saves dispatches and
    reads the input once.
  }];
}

def AssignLayoutsPass : VitAttn_Pass<"assign-layouts"> {
  let summary = "Choose how each result is stored";
  let description = [{
    A result is row-major unless another order saves a copy, or keeps the keys
    and values of one head together. The choice is recorded as a
    `vitattn.storage` attribute, and becomes the producer's store addresses.
  }];
  let options = [
    Option<"groupHeads", "group-heads", "bool", "true",
           "Keep each head's keys and values together, if the target gains">
  ];
}

def PackWeightsPass : VitAttn_Pass<"pack-weights"> {
  let summary = "Store constant weights in the order that the kernel reads";
  let description = [{
    Inserts a `vitattn.pack` before each constant weight of a linear, with
    panels as wide as the target asks for: a CPU's register tile. A GPU's weights
    stay as they are.
  }];
  let options = [
    Option<"cpu", "cpu", "std::string", "", "A CPU to take the target's place">
  ];
}

def DecomposePass : VitAttn_Pass<"decompose"> {
  let summary = "Undo fusion";
  let description = [{
    Attention becomes matmul, scale, softmax and matmul again, epilogues become
    elementwise ops, and weights are unpacked.
  }];
  let options = [
    Option<"headsAbove", "heads-above", "int64_t", "0",
           "Change only attention whose head size is larger than this">,
    Option<"onlyUnsupported", "only-unsupported", "bool", "false",
           "Change only attention that the target cannot run fused">
  ];
}

#endif // VITATTN_DIALECT_VITATTN_TRANSFORMS_PASSES_TD
