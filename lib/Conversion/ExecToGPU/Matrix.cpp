//===- Matrix.cpp - Global memory, through any layout ---------------------===//

#include "Matrix.h"

#include "vitattn/Conversion/Emitter/ScalarFunction.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

#include <numeric>

using namespace mlir;
using namespace mlir::vitattn;
using namespace mlir::vitattn::device;
using exec::Batch, exec::Rows, exec::Columns;

Matrix::Matrix(ThreadBlock &b, const Operand &operand, const Layout &layout,
               Int batch)
    : b(&b), operand(operand), layout(layout), batch(batch),
      // Booleans are bytes in memory.
      base(b.getPointer(b.getAddress(operand), operand.storage.isInteger(1)
                                                   ? b.getI8Type()
                                                   : operand.storage)) {
  base = base + b.evaluate(layout.getOffset());
  base = base + b.getOffset(layout[Batch], batch);
}

Matrices device::getMatrices(ThreadBlock &b, ArrayRef<Operand> operands,
                             ArrayRef<Layout> layouts, Int batch) {
  Matrices matrices;
  for (auto [operand, layout] : llvm::zip_equal(operands, layouts))
    matrices.emplace_back(b, operand, layout, batch);
  return matrices;
}

Matrix Matrix::transposed() const {
  Matrix result = *this;
  result.layout = layout.transposeMatrices();
  return result;
}

Pointer Matrix::at(Int row, Int column, Int skipped) const {
  if (layout[Rows].isSplit())
    row = row + std::exchange(skipped, 0);
  Pointer start = base + b->getOffset(layout[Rows], row);
  start = start + b->getOffset(layout[Columns], column);
  return start + b->getOffset(layout[Rows], skipped);
}

int64_t Matrix::getAlignment() const {
  int64_t alignment = kVectorBytes / getElementBytes(operand.storage);
  for (const Extent &term : layout.getOffset().getTerms())
    alignment = std::gcd(alignment, term.getFactor());
  for (const Dimension &dimension : layout.getDimensions())
    for (const Step &step : dimension.getSteps())
      if (&dimension != &layout[Columns] ||
          &step != &dimension.getSteps().back())
        alignment = std::gcd(alignment, step.stride.getFactor());
  return alignment;
}

int64_t Matrix::getRun(int64_t limit) const {
  int64_t run = layout[Columns].getRunLength(std::min(limit, getAlignment()));
  return std::gcd(run, layout[Columns].getSize().getFactor());
}

Scalars Matrix::load(Int row, const Span &columns, Int position,
                     int64_t count) const {
  int64_t run = getRun(count);
  Scalars values;
  for (int64_t first = 0; first < count; first += run) {
    Int column = position + first;
    if (!columns.size.is(columns.bound))
      column = min(column, columns.size - run);
    Value piece = at(row, columns.begin + column)
                      .load(VectorType::get({run}, base.element),
                            run * getElementBytes(base.element));
    for (int64_t index : llvm::seq(run)) {
      Value value = LLVM::ExtractElementOp::create(*b, piece, b->toI32(index));
      if (operand.value.isInteger(1))
        value = arith::CmpIOp::create(
            *b, arith::CmpIPredicate::ne, value,
            arith::ConstantOp::create(*b, b->getI8IntegerAttr(0)));
      else if (operand.value != operand.storage)
        value = LLVM::FPExtOp::create(*b, operand.value, value);
      values.push_back({b, value});
    }
  }
  return values;
}

void Matrix::store(Int row, const Span &columns, Int position,
                   ArrayRef<Vec> values) const {
  int64_t run = getRun(llvm::size(values));
  for (int64_t first = 0; first < llvm::size(values); first += run) {
    Scalars piece = llvm::map_to_vector<8>(values.slice(first, run),
                                           [&](Vec x) { return prepare(x); });
    if (operand.value.isInteger(1))
      for (Vec &value : piece)
        value.value = arith::ExtUIOp::create(*b, base.element, value.value);
    b->when(columns.contains(position + first), [&] {
      at(row, columns.begin + (position + first))
          .store(b->pack(piece, base.element),
                 run * getElementBytes(base.element));
    });
  }
}

std::optional<TensorMap> Matrix::getTensorMap(int64_t boxRows,
                                              int64_t boxColumns) const {
  constexpr size_t kMaxRank = 5;
  int64_t bytes = getElementBytes(operand.storage);
  TensorMap map{operand.index, bytes,  layout.getOffset(), {},
                boxColumns,    boxRows};
  for (const Dimension &dimension : {layout[Columns], layout[Rows]}) {
    if (dimension.isSplit() || dimension.isUniform())
      return std::nullopt;
    map.dimensions.push_back(dimension.getSteps().front());
  }
  for (const Step &step : llvm::reverse(layout[Batch].getSteps()))
    if (step.stride != 0)
      map.dimensions.push_back(step);
  if (map.dimensions.front().stride != 1 || map.dimensions.size() > kMaxRank ||
      getAlignment() * bytes != kVectorBytes)
    return std::nullopt;
  return map;
}

SmallVector<Value> Matrix::getCoordinates(Int row, Int column) const {
  SmallVector<Value> coordinates{b->toI32(column), b->toI32(row)};
  SmallVector<Int> digits = b->getDigits(layout[Batch], batch);
  for (auto [digit, step] :
       llvm::reverse(llvm::zip_equal(digits, layout[Batch].getSteps())))
    if (step.stride != 0)
      coordinates.push_back(b->toI32(digit));
  return coordinates;
}

Scalars device::applyBody(ThreadBlock &b, Region &body, ArrayRef<Vec> leading,
                          ArrayRef<Matrix> operands, Int row,
                          const Span &columns, Int position, int64_t count) {
  if (body.empty())
    return Scalars(leading);
  SmallVector<Scalars, 4> arguments(count);
  auto append = [&](ArrayRef<Vec> values) {
    for (auto [list, value] : llvm::zip(arguments, values))
      list.push_back(value);
  };
  append(leading);
  for (const Matrix &operand : operands)
    append(operand.load(row, columns, position, count));
  return llvm::map_to_vector<8>(arguments, [&](const Scalars &list) {
    return applyRegion(b, body, list);
  });
}
