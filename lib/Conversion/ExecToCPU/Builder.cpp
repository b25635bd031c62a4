//===- Builder.cpp - Typed values and loops for emitters ------------------===//

#include "Builder.h"

#include "vitattn/Dialect/VitAttn/IR/VitAttn.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::vitattn;
using namespace mlir::vitattn::cpu;

//===----------------------------------------------------------------------===//
// Int
//===----------------------------------------------------------------------===//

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

namespace mlir::vitattn::cpu {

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

Int min(Int lhs, Int rhs) {
  return Int::apply<arith::MinSIOp>(lhs, rhs, std::ranges::min);
}

Int max(Int lhs, Int rhs) {
  return Int::apply<arith::MaxSIOp>(lhs, rhs, std::ranges::max);
}

} // namespace mlir::vitattn::cpu

//===----------------------------------------------------------------------===//
// Vec
//===----------------------------------------------------------------------===//

template <typename Op, typename... Rest>
static Vec apply(Vec first, Rest... rest) {
  return {first.builder,
          Op::create(*first.builder, first.value, rest.value...)};
}

Vec cpu::operator+(Vec lhs, Vec rhs) { return apply<arith::AddFOp>(lhs, rhs); }
Vec cpu::operator-(Vec lhs, Vec rhs) { return apply<arith::SubFOp>(lhs, rhs); }
Vec cpu::operator*(Vec lhs, Vec rhs) { return apply<arith::MulFOp>(lhs, rhs); }
Vec cpu::operator/(Vec lhs, Vec rhs) { return apply<arith::DivFOp>(lhs, rhs); }
Vec cpu::operator-(Vec operand) { return apply<arith::NegFOp>(operand); }

Vec cpu::operator>(Vec lhs, Vec rhs) {
  return {lhs.builder,
          arith::CmpFOp::create(*lhs.builder, arith::CmpFPredicate::OGT,
                                lhs.value, rhs.value)};
}

Vec cpu::fma(Vec lhs, Vec rhs, Vec addend) {
  return apply<vector::FMAOp>(lhs, rhs, addend);
}

Vec cpu::select(Vec condition, Vec ifTrue, Vec ifFalse) {
  return apply<arith::SelectOp>(condition, ifTrue, ifFalse);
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

Value Pointer::load(Type type) const {
  type = type ? type : element;
  return LLVM::LoadOp::create(*builder, type, address, getAlignment(type));
}

void Pointer::store(Value value) const {
  LLVM::StoreOp::create(*builder, value, address,
                        getAlignment(value.getType()));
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
  slot.element = getElementTypeOrSelf(initial.value);
  set(initial);
}

//===----------------------------------------------------------------------===//
// Builder
//===----------------------------------------------------------------------===//

cpu::Builder::Builder(Location loc, Block *entry, int64_t lanes)
    : ImplicitLocOpBuilder(loc, entry, entry->end()), entry(entry),
      lanes(lanes) {}

void cpu::Builder::loadSizes(ArrayAttr names, Value array) {
  for (auto [index, name] :
       llvm::enumerate(names.getAsValueRange<StringAttr>()))
    sizes[name] = {*this,
                   (getPointer(array, getI64Type()) + int64_t(index)).load()};
}

Int cpu::Builder::evaluate(const Extent &extent) {
  Int product = extent.getFactor();
  for (StringRef name : extent.getSymbols())
    product = product * sizes.at(name);
  return product;
}

Int cpu::Builder::evaluate(const ExtentSum &sum) {
  Int total;
  for (const Extent &term : sum.getTerms())
    total = total + evaluate(term);
  return total;
}

Pointer cpu::Builder::allocate(Type element, int64_t count) {
  InsertionGuard guard(*this);
  setInsertionPointToStart(entry);
  return getPointer(
      LLVM::AllocaOp::create(*this, getType<LLVM::LLVMPointerType>(), element,
                             Int(count).materialize(*this)),
      element);
}

Vec cpu::Builder::splat(float constant) {
  return {this, arith::ConstantOp::create(
                    *this, DenseElementsAttr::get(getVectorType(getF32Type()),
                                                  constant))};
}

Vec cpu::Builder::splat(Value scalar) {
  return {this, vector::BroadcastOp::create(
                    *this, getVectorType(scalar.getType()), scalar)};
}

Vec cpu::Builder::splat(Int count) {
  return splat(
      arith::SIToFPOp::create(*this, getF32Type(), count.materialize(*this))
          .getResult());
}

void cpu::Builder::loop(Int begin, Int end, int64_t step,
                        function_ref<void(Int)> body) {
  if (begin.isConstant() && end.isConstant() &&
      end.getConstant() - begin.getConstant() <= step) {
    ifLess(begin, end, [&] { body(begin); });
    return;
  }
  Value first = begin.materialize(*this), last = end.materialize(*this);
  auto op =
      scf::ForOp::create(*this, first, last, Int(step).materialize(*this));
  InsertionGuard guard(*this);
  setInsertionPointToStart(op.getBody());
  body({*this, op.getInductionVar()});
}

void cpu::Builder::ifLess(Int lhs, Int rhs, function_ref<void()> body) {
  if (lhs.isConstant() && rhs.isConstant()) {
    if (lhs.getConstant() < rhs.getConstant())
      body();
    return;
  }
  Value left = lhs.materialize(*this), right = rhs.materialize(*this);
  auto op = scf::IfOp::create(
      *this,
      arith::CmpIOp::create(*this, arith::CmpIPredicate::slt, left, right),
      /*withElseRegion=*/false);
  InsertionGuard guard(*this);
  setInsertionPointToStart(op.thenBlock());
  body();
}

void cpu::Builder::forEachTile(const Interval &range, int64_t tile,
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
  ifLess(wholeEnd, range.end,
         [&] { body({total - remainder, remainder, bound, tile}); });
}

void cpu::Builder::forEachRowTile(const Interval &range, int64_t tile,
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

void cpu::Builder::forEachColumnTile(const Interval &range, int64_t tile,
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
