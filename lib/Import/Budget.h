//===- Budget.h - What one import may still do ------------------*- C++ -*-===//
//
// A small file can ask for any amount of time and memory, through loops,
// functions and computed constants. Whatever the file's size does not bound is
// therefore paid for here, before it is done.
//
//===----------------------------------------------------------------------===//

#ifndef VITATTN_LIB_IMPORT_BUDGET_H
#define VITATTN_LIB_IMPORT_BUDGET_H

#include "vitattn/Import/ONNX.h"

namespace mlir::vitattn::importer {

class Budget {
public:
  /// A step is one operation on one element of a constant, and holds at most 8
  /// bytes. In steps, these are the prices of building a graph op, and of
  /// copying or following anything smaller, such as an Item or an Extent.
  static constexpr int64_t kOpSteps = 512, kObjectSteps = 64;

  explicit Budget(const ONNXLimits &limits) : limits(limits) {}

  const ONNXLimits limits;

  /// These return false once the import is past a limit, and from then on.
  bool spend(int64_t count, int64_t stepsEach = 1) {
    steps += double(count) * double(stepsEach);
    return !isSpent();
  }
  bool spendNode() {
    ++nodes;
    return !isSpent();
  }
  /// Work that may be left to run time leaves room for work that may not.
  bool canSpare(int64_t count) const {
    return count <= kOpSteps ||
           steps + double(count) <= 0.75 * double(limits.steps);
  }
  bool isSpent() const {
    return nodes > limits.nodes || steps > double(limits.steps);
  }

  /// Names the limit that was passed, and a remedy.
  std::string getProblem() const {
    if (nodes > limits.nodes)
      return "the model has more than " + std::to_string(limits.nodes) +
             " nodes and loop trips once unrolled; export a smaller part of it";
    return "computing the model's constants and building its graph take more "
           "than " +
           std::to_string(limits.steps) +
           " steps; store the constants as weights, or export a smaller part";
  }

private:
  int64_t nodes = 0;
  /// A double cannot overflow.
  double steps = 0;
};

} // namespace mlir::vitattn::importer

#endif // VITATTN_LIB_IMPORT_BUDGET_H
