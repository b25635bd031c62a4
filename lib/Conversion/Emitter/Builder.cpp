//===- Builder.cpp - Typed values and loops for emitters ------------------===//

#include "vitattn/Conversion/Emitter/Builder.h"

#include "vitattn/Dialect/VitAttn/IR/VitAttn.h"

#include "mlir/AsmParser/AsmParser.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::vitattn;
using namespace mlir::vitattn::emitter;

//===----------------------------------------------------------------------===//
// Bool and Int
//===----------------------------------------------------------------------===//

Value Bool::materialize(Builder &b) const {
  return value ? value : arith::ConstantOp::create(b, b.getBoolAttr(constant));
}

Value Int::materialize(Builder &b) const {
  return value ? value
               : arith::ConstantOp::create(b, b.getI64IntegerAttr(constant));
}

template <typename Op, typename Fold>
Int Int::apply(Int lhs, Int rhs, Fold fold) {
  if (lhs.isConstant() && rhs.isConstant())
    return fold(lhs.constant, rhs.constant);
  Builder &b = lhs.builder ? *lhs.builder : *rhs.builder;
  Value left = lhs.materialize(b), right = rhs.materialize(b);
  return {b, Op::create(b, left, right)};
}

namespace mlir::vitattn::emitter {

Bool operator&(Bool lhs, Bool rhs) {
  if (lhs.is(false) || rhs.is(true))
    return lhs;
  if (rhs.is(false) || lhs.is(true))
    return rhs;
  return {*lhs.builder,
          arith::AndIOp::create(*lhs.builder, lhs.value, rhs.value)};
}

Int operator+(Int lhs, Int rhs) {
  if (lhs.is(0) || rhs.is(0))
    return lhs.is(0) ? rhs : lhs;
  return Int::apply<arith::AddIOp>(lhs, rhs, std::plus());
}

Int operator-(Int lhs, Int rhs) {
  return rhs.is(0) ? lhs : Int::apply<arith::SubIOp>(lhs, rhs, std::minus());
}

Int operator*(Int lhs, Int rhs) {
  if (lhs.is(0) || rhs.is(1))
    return lhs;
  if (rhs.is(0) || lhs.is(1))
    return rhs;
  return Int::apply<arith::MulIOp>(lhs, rhs, std::multiplies());
}

Int operator/(Int lhs, Int rhs) {
  if (lhs.is(0) || rhs.is(1))
    return lhs;
  return Int::apply<arith::DivUIOp>(lhs, rhs, std::divides());
}

Int operator%(Int lhs, Int rhs) {
  if (lhs.is(0) || rhs.is(1))
    return 0;
  return Int::apply<arith::RemUIOp>(lhs, rhs, std::modulus());
}

Int operator^(Int lhs, Int rhs) {
  return Int::apply<arith::XOrIOp>(lhs, rhs, std::bit_xor());
}

Bool operator<(Int lhs, Int rhs) {
  if (lhs.isConstant() && rhs.isConstant())
    return lhs.constant < rhs.constant;
  Builder &b = lhs.builder ? *lhs.builder : *rhs.builder;
  Value left = lhs.materialize(b), right = rhs.materialize(b);
  return {b, arith::CmpIOp::create(b, arith::CmpIPredicate::slt, left, right)};
}

Int select(Bool condition, Int ifTrue, Int ifFalse) {
  if (!condition.value)
    return condition.constant ? ifTrue : ifFalse;
  Builder &b = *condition.builder;
  Value chosen = ifTrue.materialize(b), other = ifFalse.materialize(b);
  return {b, arith::SelectOp::create(b, condition.value, chosen, other)};
}

Int min(Int lhs, Int rhs) {
  return Int::apply<arith::MinSIOp>(lhs, rhs, std::ranges::min);
}

Int max(Int lhs, Int rhs) {
  return Int::apply<arith::MaxSIOp>(lhs, rhs, std::ranges::max);
}

} // namespace mlir::vitattn::emitter

//===----------------------------------------------------------------------===//
// Vec
//===----------------------------------------------------------------------===//

Vec emitter::operator+(Vec lhs, Vec rhs) {
  return apply<arith::AddFOp>(lhs, rhs);
}
Vec emitter::operator-(Vec lhs, Vec rhs) {
  return apply<arith::SubFOp>(lhs, rhs);
}
Vec emitter::operator*(Vec lhs, Vec rhs) {
  return apply<arith::MulFOp>(lhs, rhs);
}
Vec emitter::operator/(Vec lhs, Vec rhs) {
  return apply<arith::DivFOp>(lhs, rhs);
}
Vec emitter::operator-(Vec operand) { return apply<arith::NegFOp>(operand); }

Vec emitter::abs(Vec operand) { return apply<math::AbsFOp>(operand); }
Vec emitter::sqrt(Vec operand) { return apply<math::SqrtOp>(operand); }

Vec emitter::operator>(Vec lhs, Vec rhs) {
  return {lhs.builder,
          arith::CmpFOp::create(*lhs.builder, arith::CmpFPredicate::OGT,
                                lhs.value, rhs.value)};
}

Vec emitter::isNaN(Vec operand) {
  return {operand.builder,
          arith::CmpFOp::create(*operand.builder, arith::CmpFPredicate::UNO,
                                operand.value, operand.value)};
}

Vec emitter::toBits(Vec values) {
  Builder &b = *values.builder;
  return {&b, arith::BitcastOp::create(b, b.getVectorType(b.getI32Type()),
                                       values.value)};
}

Vec emitter::fromBits(Vec bits) {
  Builder &b = *bits.builder;
  return {&b, arith::BitcastOp::create(b, b.getVectorType(b.getF32Type()),
                                       bits.value)};
}

Vec emitter::fma(Vec lhs, Vec rhs, Vec addend) {
  return apply<math::FmaOp>(lhs, rhs, addend);
}

Vec emitter::contractible(Vec result) {
  Operation *op = result.value.getDefiningOp();
  if (isa<arith::AddFOp, arith::SubFOp, arith::MulFOp>(op))
    op->setAttr("fastmath", result.builder->getAttr<arith::FastMathFlagsAttr>(
                                arith::FastMathFlags::contract));
  return result;
}

Vec emitter::select(Vec condition, Vec ifTrue, Vec ifFalse) {
  return apply<arith::SelectOp>(condition, ifTrue, ifFalse);
}

Vec emitter::select(Bool condition, Vec ifTrue, Vec ifFalse) {
  if (condition.is(true) || condition.is(false))
    return condition.is(true) ? ifTrue : ifFalse;
  Builder &b = *ifTrue.builder;
  return select(Vec{&b, condition.materialize(b)}, ifTrue, ifFalse);
}

//===----------------------------------------------------------------------===//
// Memory
//===----------------------------------------------------------------------===//

/// Users' tensors are aligned only to their elements.
static unsigned getAlignment(Type type) {
  type = getElementTypeOrSelf(type);
  return type.isIntOrFloat() ? getElementBytes(type) : 0;
}

Pointer Pointer::operator+(Int offset) const {
  if (offset.is(0))
    return *this;
  return builder->getPointer(LLVM::GEPOp::create(*builder, address.getType(),
                                                 element, address,
                                                 offset.materialize(*builder)),
                             element);
}

Value Pointer::load(Type type, unsigned alignment) const {
  type = type ? type : element;
  return LLVM::LoadOp::create(*builder, type, address,
                              alignment ? alignment : getAlignment(type));
}

void Pointer::store(Value value, unsigned alignment) const {
  LLVM::StoreOp::create(*builder, value, address,
                        alignment ? alignment : getAlignment(value.getType()));
}

void Pointer::prefetch() const {
  LLVM::Prefetch::create(*builder, address, /*rw=*/0, /*hint=*/2, /*cache=*/1);
}

Vec Pointer::loadVector() const {
  return {builder, load(builder->getVectorType(element))};
}

Vec Pointer::loadSplat() const { return builder->splat(load()); }

Variable::Variable(Vec initial)
    : slot(initial.builder->allocate(initial.value.getType())) {
  set(initial);
}

Variables emitter::createVariables(int64_t count, Vec initial) {
  Variables variables;
  while (llvm::size(variables) < count)
    variables.emplace_back(initial);
  return variables;
}

//===----------------------------------------------------------------------===//
// Builder
//===----------------------------------------------------------------------===//

emitter::Builder::Builder(Location loc, Block *entry, int64_t lanes)
    : ImplicitLocOpBuilder(loc, entry, entry->end()), entry(entry),
      lanes(lanes) {}

void emitter::Builder::loadSizes(ArrayAttr names, Value array) {
  for (auto [index, name] :
       llvm::enumerate(names.getAsValueRange<StringAttr>()))
    setSize(name, (getPointer(array, getI64Type()) + int64_t(index)).load());
}

Int emitter::Builder::evaluate(const Extent &extent) {
  Int product = extent.getFactor();
  for (StringRef name : extent.getSymbols())
    product = product * sizes.at(name);
  return product;
}

Int emitter::Builder::evaluate(const ExtentSum &sum) {
  Int total;
  for (const Extent &term : sum.getTerms())
    total = total + evaluate(term);
  return total;
}

SmallVector<Int> emitter::Builder::getDigits(const Dimension &dimension,
                                             Int index) {
  ArrayRef<Step> steps = dimension.getSteps();
  SmallVector<Int> digits(steps.size(), index);
  for (size_t place = steps.size(); place > 1; --place) {
    Int size = evaluate(steps[place - 1].size);
    digits[place - 2] = digits[place - 1] / size;
    digits[place - 1] = digits[place - 1] % size;
  }
  return digits;
}

Int emitter::Builder::getOffset(const Dimension &dimension, Int index) {
  Int offset;
  for (auto [digit, step] :
       llvm::zip_equal(getDigits(dimension, index), dimension.getSteps()))
    offset = offset + digit * evaluate(step.stride);
  return offset;
}

Pointer emitter::Builder::allocate(Type element, int64_t count) {
  InsertionGuard guard(*this);
  setInsertionPointToStart(entry);
  return getPointer(
      LLVM::AllocaOp::create(*this, getType<LLVM::LLVMPointerType>(), element,
                             Int(count).materialize(*this)),
      element);
}

Vec emitter::Builder::splat(float constant) {
  TypedAttr value = getF32FloatAttr(constant);
  if (auto vector = dyn_cast<VectorType>(getVectorType(getF32Type())))
    value = DenseElementsAttr::get(vector, constant);
  return {this, arith::ConstantOp::create(*this, value)};
}

Vec emitter::Builder::splat(Value scalar) {
  if (lanes == 1)
    return {this, scalar};
  return {this, vector::BroadcastOp::create(
                    *this, getVectorType(scalar.getType()), scalar)};
}

Vec emitter::Builder::splatI32(int32_t constant) {
  return splat(arith::ConstantOp::create(*this, getI32IntegerAttr(constant))
                   .getResult());
}

Vec emitter::Builder::splat(Int count) {
  return splat(
      arith::SIToFPOp::create(*this, getF32Type(), count.materialize(*this))
          .getResult());
}

void emitter::Builder::loop(Int begin, Int end, int64_t step,
                            function_ref<void(Int)> body) {
  if (begin.isConstant() && end.isConstant() &&
      end.getConstant() - begin.getConstant() <= step) {
    when(begin < end, [&] { body(begin); });
    return;
  }
  Value first = begin.materialize(*this), last = end.materialize(*this);
  auto op =
      scf::ForOp::create(*this, first, last, Int(step).materialize(*this));
  InsertionGuard guard(*this);
  setInsertionPointToStart(op.getBody());
  body({*this, op.getInductionVar()});
}

void emitter::Builder::rolledLoop(Int begin, Int end, int64_t step,
                                  function_ref<void(Int)> body) {
  Block *outside = getInsertionBlock();
  loop(begin, end, step, [&](Int index) {
    if (Block *inside = getInsertionBlock(); inside != outside)
      inside->getParentOp()->setAttr(
          "loop_annotation",
          parseAttribute("#llvm.loop_annotation<unroll = <disable = true>>",
                         getContext()));
    body(index);
  });
}

void emitter::Builder::when(Bool condition, function_ref<void()> body) {
  if (condition.is(false))
    return;
  if (condition.is(true))
    return body();
  auto op = scf::IfOp::create(*this, condition.materialize(*this),
                              /*withElseRegion=*/false);
  InsertionGuard guard(*this);
  setInsertionPointToStart(op.thenBlock());
  body();
}

void emitter::Builder::forEachTile(const Interval &range, int64_t tile,
                                   function_ref<void(const Span &)> body) {
  Int total = evaluate(range.total);
  Int remainder = range.total.getFactor() % tile == 0 ? 0 : total % tile;
  Int wholeEnd =
      remainder.is(0) ? range.end : min(range.end, total - remainder);
  if (!(total / tile).is(0))
    loop(range.begin, wholeEnd, tile,
         [&](Int begin) { body({begin, tile, tile, tile}); });
  if (remainder.is(0))
    return;
  int64_t bound = remainder.isConstant() ? remainder.getConstant() : tile - 1;
  when(wholeEnd < range.end,
       [&] { body({total - remainder, remainder, bound, tile}); });
}

void emitter::Builder::forEachRowTile(const Interval &range, int64_t tile,
                                      function_ref<void(const Span &)> body) {
  if (!range.begin.isConstant() || !range.end.isConstant())
    return forEachTile(range, tile, body);
  int64_t size = (range.end - range.begin).getConstant();
  int64_t count = llvm::divideCeilSigned(size, tile), rows = size / count;
  Int middle = range.begin + size % count * (rows + 1);
  loop(range.begin, middle, rows + 1,
       [&](Int begin) { body({begin, rows + 1, rows + 1}); });
  loop(middle, range.end, rows, [&](Int begin) { body({begin, rows, rows}); });
}

void emitter::Builder::forEachColumnTile(
    const Interval &range, int64_t tile,
    function_ref<void(ArrayRef<Span>)> body) {
  forEachTile(range, tile, [&](const Span &span) {
    if (!span.size.isConstant()) {
      Int end = span.begin + span.size;
      return loop(span.begin, end, lanes, [&](Int begin) {
        body(Span{begin, min(end - begin, lanes), lanes, lanes});
      });
    }
    SmallVector<Span> vectors;
    for (int64_t first = 0; first < span.bound; first += lanes) {
      int64_t size = std::min(lanes, span.bound - first);
      vectors.push_back({span.begin + first, size, size, lanes});
    }
    body(vectors);
  });
}
