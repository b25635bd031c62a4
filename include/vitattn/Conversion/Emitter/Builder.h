//===- Builder.h - Typed values and loops for emitters ----------*- C++ -*-===//
//
// These wrappers let an emitter read like the code that it emits. `Int` folds
// constants as it goes and loops disappear when their bounds allow, so one
// emitter serves both fixed and run-time sizes.
//
//===----------------------------------------------------------------------===//

#ifndef VITATTN_CONVERSION_EMITTER_BUILDER_H
#define VITATTN_CONVERSION_EMITTER_BUILDER_H

#include "vitattn/Dialect/VitAttn/IR/Layout.h"

#include "mlir/IR/Builders.h"
#include "llvm/ADT/StringMap.h"

namespace mlir::vitattn::emitter {

class Builder;
class Int;

/// A truth value, known now or at run time.
class Bool {
public:
  Bool(bool constant) : constant(constant) {}
  Bool(Builder &builder, Value value) : builder(&builder), value(value) {}

  bool is(bool other) const { return !value && constant == other; }
  Value materialize(Builder &b) const;

  friend Bool operator&(Bool lhs, Bool rhs);
  friend Int select(Bool condition, Int ifTrue, Int ifFalse);

private:
  bool constant = false;
  Builder *builder = nullptr;
  Value value;
};

/// A 64-bit integer, known now or at run time. Division takes it as unsigned.
class Int {
public:
  Int(int64_t constant = 0) : constant(constant) {}
  Int(Builder &builder, Value value) : builder(&builder), value(value) {}

  bool isConstant() const { return !value; }
  bool is(int64_t other) const { return isConstant() && constant == other; }
  int64_t getConstant() const {
    assert(isConstant());
    return constant;
  }
  Value materialize(Builder &b) const;

  friend Int operator+(Int lhs, Int rhs);
  friend Int operator-(Int lhs, Int rhs);
  friend Int operator*(Int lhs, Int rhs);
  friend Int operator/(Int lhs, Int rhs);
  friend Int operator%(Int lhs, Int rhs);
  friend Int operator^(Int lhs, Int rhs);
  friend Bool operator<(Int lhs, Int rhs);
  friend Int select(Bool condition, Int ifTrue, Int ifFalse);
  friend Int min(Int lhs, Int rhs);
  friend Int max(Int lhs, Int rhs);

private:
  template <typename Op, typename Fold>
  static Int apply(Int lhs, Int rhs, Fold fold);

  int64_t constant = 0;
  Builder *builder = nullptr;
  Value value;
};

Int select(Bool condition, Int ifTrue, Int ifFalse);
Int min(Int lhs, Int rhs);
Int max(Int lhs, Int rhs);
inline Int divideCeil(Int lhs, Int rhs) { return (lhs + (rhs - 1)) / rhs; }

/// A register: a vector on a CPU, and one thread's scalar on a GPU.
struct Vec {
  Builder *builder = nullptr;
  Value value;
};

/// Applies an op whose result has its operands' type.
template <typename Op, typename... Rest>
Vec apply(Vec first, Rest... rest) {
  return {first.builder,
          Op::create(*first.builder, first.value, rest.value...)};
}

Vec operator+(Vec lhs, Vec rhs);
Vec operator-(Vec lhs, Vec rhs);
Vec operator*(Vec lhs, Vec rhs);
Vec operator/(Vec lhs, Vec rhs);
Vec operator-(Vec operand);
Vec abs(Vec operand);
Vec sqrt(Vec operand);
/// False in a lane where either side is NaN.
Vec operator>(Vec lhs, Vec rhs);
Vec isNaN(Vec operand);
/// Returns `lhs * rhs + addend`.
Vec fma(Vec lhs, Vec rhs, Vec addend);
/// Lets the op that made `result` merge with another such into a multiply-add.
Vec contractible(Vec result);
Vec select(Vec condition, Vec ifTrue, Vec ifFalse);
Vec select(Bool condition, Vec ifTrue, Vec ifFalse);
/// Returns `best` wherever `candidate` is NaN, which takes one instruction.
inline Vec max(Vec best, Vec candidate) {
  return select(candidate > best, candidate, best);
}
/// Keeps NaN in `x`.
inline Vec atMost(Vec x, Vec most) { return select(x > most, most, x); }
/// Returns the bits of f32 values as integers, and the reverse.
Vec toBits(Vec values);
Vec fromBits(Vec bits);

/// The address of an element.
struct Pointer {
  Builder *builder = nullptr;
  Value address;
  Type element;

  Pointer operator+(Int offset) const;
  /// Loads the element, or another type from its address. The alignment is the
  /// element's, unless one is given.
  Value load(Type type = nullptr, unsigned alignment = 0) const;
  void store(Value value, unsigned alignment = 0) const;

  /// Starts to fetch the cache line into L2. Any address is safe.
  void prefetch() const;

  Vec loadVector() const;
  /// Loads the element into every lane.
  Vec loadSplat() const;
};

/// A value that loops may update. LLVM keeps it in a register.
class Variable {
public:
  explicit Variable(Vec initial);
  Vec operator*() const { return {slot.builder, slot.load()}; }
  void set(Vec vector) const { slot.store(vector.value); }
  void add(Vec term) const { set(**this + term); }

private:
  Pointer slot;
};

using Variables = SmallVector<Variable, 4>;
Variables createVariables(int64_t count, Vec initial);

/// The indices [begin, end) of a dimension that has `total` of them.
struct Interval {
  Int begin, end;
  Extent total;
};

/// A few consecutive indices, for which code is unrolled.
struct Span {
  Int begin;
  /// At least 1 and at most `bound`.
  Int size = 1;
  int64_t bound = 1;
  /// A number that divides `begin`.
  int64_t alignment = 1;

  /// Returns the index at `position`, or the last one if the span is shorter.
  /// Repeating work is cheaper than branching around it.
  Int operator[](int64_t position) const {
    return begin + (position == 0 ? 0 : min(position, size - 1));
  }
  Span operator+(Int distance) const { return {begin + distance, size, bound}; }
  /// Says whether a position below `bound` is also below `size`.
  Bool contains(Int position) const {
    return size.is(bound) ? true : position < size;
  }
};

/// Emits into one function.
class Builder : public ImplicitLocOpBuilder {
public:
  /// Starts at the end of `entry`, with vectors of `lanes` elements, or with
  /// scalars if that is 1.
  Builder(Location loc, Block *entry, int64_t lanes = 1);

  Block *getEntry() const { return entry; }
  int64_t getLanes() const { return lanes; }
  Type getVectorType(Type element) const {
    return lanes == 1 ? element : VectorType::get({lanes}, element);
  }

  void setSize(StringRef name, Value size) { sizes[name] = {*this, size}; }
  /// Reads the run-time sizes from an array that has them in order of `names`.
  void loadSizes(ArrayAttr names, Value array);
  Int evaluate(const Extent &extent);
  Int evaluate(const ExtentSum &sum);
  /// Returns the digits of `index` in the mixed radix of `dimension`.
  SmallVector<Int> getDigits(const Dimension &dimension, Int index);
  /// Returns how many elements into `dimension` the given index lies.
  Int getOffset(const Dimension &dimension, Int index);
  Interval getInterval(const Extent &size) { return {0, evaluate(size), size}; }

  Pointer getPointer(Value address, Type element) {
    return {this, address, element};
  }
  /// Reserves `count` elements on the stack.
  Pointer allocate(Type element, int64_t count = 1);

  Vec splat(float constant);
  Vec splat(Value scalar);
  Vec splatI32(int32_t constant);
  /// Converts `count` to floating point.
  Vec splat(Int count);

  void loop(Int begin, Int end, int64_t step, function_ref<void(Int)> body);
  /// The same, for a loop that LLVM must not unroll.
  void rolledLoop(Int begin, Int end, int64_t step,
                  function_ref<void(Int)> body);
  void when(Bool condition, function_ref<void()> body);

  /// Covers `range`, which starts at a multiple of `tile`, with whole tiles and
  /// then the dimension's remainder.
  void forEachTile(const Interval &range, int64_t tile,
                   function_ref<void(const Span &)> body);
  /// Like `forEachTile`, but cuts a fixed range into nearly equal tiles, since
  /// a tile of few rows cannot hide the latency of its multiply-adds.
  void forEachRowTile(const Interval &range, int64_t tile,
                      function_ref<void(const Span &)> body);
  /// Like `forEachTile` for a tile of several vectors, which `body` receives.
  /// A run-time remainder goes one vector at a time.
  void forEachColumnTile(const Interval &range, int64_t tile,
                         function_ref<void(ArrayRef<Span>)> body);

private:
  Block *entry;
  int64_t lanes;
  llvm::StringMap<Int> sizes;
};

} // namespace mlir::vitattn::emitter

#endif // VITATTN_CONVERSION_EMITTER_BUILDER_H
