//===- LayerEmitter.cpp - A small layer as one kernel ---------------------===//
//
// A block keeps one sequence in shared memory, and its result in registers. The
// heads' weights stream past. For each head it projects queries, keys and
// values, attends, and adds the head's share of the last projection. Only keys
// and values pass through shared memory, because every warp needs them all.
//
//===----------------------------------------------------------------------===//

#include "Product.h"
#include "Softmax.h"

#include "vitattn/Dialect/Exec/IR/Layer.h"

using namespace mlir;
using namespace mlir::vitattn;
using namespace mlir::vitattn::device;
using exec::Batch, exec::Rows, exec::Columns;

namespace {
/// One of a head's four products with weights.
class Projection {
public:
  /// `operands` are the weights, and then the extras.
  Projection(ThreadBlock &b, exec::MatmulOp op,
             const exec::LayerParts::Product &layouts,
             ArrayRef<Operand> operands, int64_t stages)
      : b(b), body(op.getBody()), layouts(layouts), operands(operands),
        depth(ThreadBlock::getWhole(layouts.rhs[Rows].getSize())),
        columns(ThreadBlock::getWhole(layouts.rhs[Columns].getSize())),
        weights(RightFactor::allocate(b, layouts.rhs, depth.bound,
                                      columns.bound, getFactorType(op),
                                      stages)) {}

  const Span &getColumns() const { return columns; }
  RightFactor getWeights(Int stage) const { return weights.atStage(stage); }

  Transfer fetch(Int head, Int stage) const {
    return getWeights(stage).fetch({b, operands.front(), layouts.rhs, head},
                                   depth, columns);
  }
  void applyEpilogue(RegisterTile &tile, const Span &tokens, Int head) const {
    tile.applyBody(body,
                   getMatrices(b, operands.drop_front(), layouts.extras, head),
                   tokens, columns);
  }
  /// Returns the whole product with `input`, and zeros in its padding.
  RegisterTile project(const SharedTile &input, const Span &tokens, Int head,
                       Int stage) const {
    RegisterTile tile =
        multiplyAdd(b, input, getWeights(stage),
                    RegisterTile(b, tokens.bound, columns.bound));
    applyEpilogue(tile, tokens, head);
    tile.transform([&](Vec value, int64_t line, int64_t slot) {
      return select(tokens.contains(tile.getRow(line)) &
                        columns.contains(tile.getColumn(slot)),
                    value, b.splat(0.0F));
    });
    return tile;
  }

private:
  ThreadBlock &b;
  Region &body;
  const exec::LayerParts::Product &layouts;
  ArrayRef<Operand> operands;
  Span depth, columns;
  RightFactor weights;
};
} // namespace

void device::emitKernel(ThreadBlock &b, exec::LayerOp op) {
  exec::LayerParts layer = op.getParts();
  Shape shape = layer.input.getShape();
  int64_t stages = op.getTilingAttr().getStages();
  Span tokens = ThreadBlock::getWhole(shape[Rows]),
       width = ThreadBlock::getWhole(shape[Columns]);
  Int firstHead =
      b.start(tokens.bound / GPU::kStrip, {{shape[Batch], layer.heads}})
          .front()
          .begin;

  ArrayRef<Operand> rest = b.getOperands();
  auto takeOperands = [&](size_t count) {
    return std::exchange(rest, rest.drop_front(count)).take_front(count);
  };
  Matrix input(b, takeOperands(1).front(), layer.input, firstHead);
  ArrayRef<Operand> ofProject = takeOperands(1 + layer.query.extras.size());
  ArrayRef<Operand> biases = takeOperands(layer.attend.getExtras().size());
  Projection query(b, layer.project, layer.query, ofProject, stages),
      key(b, layer.project, layer.key, ofProject, stages),
      value(b, layer.project, layer.value, ofProject, stages),
      merge(b, layer.merge, layer.output,
            takeOperands(1 + layer.output.extras.size()), stages);
  Matrix result(b, takeOperands(1).front(), layer.result, firstHead);
  SmallVector<Layout> attended = layer.attend.getLayouts();

  Type factor = getFactorType(layer.attend);
  SharedTile sequence(b, tokens.bound, width.bound, factor);
  RightFactor keys{{b, tokens.bound, key.getColumns().bound, factor},
                   /*rowsAreDepth=*/false};
  RightFactor values{{b, tokens.bound, value.getColumns().bound, factor},
                     /*rowsAreDepth=*/true};
  Pipeline pipeline(b, stages, getReader(b, factor, tokens.bound));

  auto fetch = [&](Int step, Int stage) -> Transfers {
    Int head = firstHead + step;
    return {query.fetch(head, stage), key.fetch(head, stage),
            value.fetch(head, stage), merge.fetch(head, stage)};
  };
  TileVariable sum(RegisterTile(b, tokens.bound, merge.getColumns().bound));
  auto attend = [&](Int step, Int stage) {
    Int head = firstHead + step;
    RegisterTile projected = key.project(sequence, tokens, head, stage);
    b.synchronize(); // The last head's keys and values have been read.
    projected.store(keys.tile);
    value.project(sequence, tokens, head, stage).store(values.tile);
    RegisterTile queries = query.project(sequence, tokens, head, stage);
    if (usesWarpgroups(b, factor, tokens.bound))
      b.fenceAsyncProxy();
    b.synchronize();

    OnlineSoftmax softmax(b, layer.attend, tokens.bound);
    RegisterTile scores = multiplyAdd(
        b, queries, keys, RegisterTile(b, tokens.bound, tokens.bound));
    softmax.adjust(scores,
                   getMatrices(b, biases,
                               ArrayRef(attended).slice(3, biases.size()),
                               head),
                   tokens, tokens);
    softmax.raise(scores);
    softmax.exponentiate(scores);
    softmax.addToSums(scores);
    softmax.finishSums();
    softmax.normalize(scores);
    for (const Operand &weights : rest)
      scores.store({b, weights, attended.back(), head}, tokens, tokens);

    RegisterTile output =
        multiplyAdd(b, scores, values,
                    RegisterTile(b, tokens.bound, value.getColumns().bound));
    sum.set(multiplyAdd(b, output, merge.getWeights(stage), *sum));
  };
  pipeline.run(layer.heads, {{sequence, input, tokens, width}}, fetch, attend);

  RegisterTile tile = *sum;
  merge.applyEpilogue(tile, tokens, firstHead);
  tile.store(result, tokens, merge.getColumns());
}
