//===- Trial.h - One random graph, compiled one way -------------*- C++ -*-===//

#ifndef VITATTN_TEST_UNIT_RANDOMGRAPHS_TRIAL_H
#define VITATTN_TEST_UNIT_RANDOMGRAPHS_TRIAL_H

#include "Judge.h"

namespace mlir::vitattn::test {

enum class Verdict : uint8_t {
  Right,
  /// Right, but rounding alone could have changed a result by half.
  Inconclusive,
  /// Wrong values, or runs that disagree with each other.
  Wrong,
  Refused,
  /// Also a hang, and any access to a guard page.
  Crashed
};

struct Outcome {
  Verdict verdict = Verdict::Crashed;
  Judgement judgement;
};

struct Trial {
  /// Draws the mode, and then a graph that suits it.
  static Trial draw(uint32_t seed);

  /// Compiles, runs and judges in a child process, which may print why it
  /// fails.
  Outcome run(bool isQuiet = false) const;

  /// Writes the graph and its inputs, with commands that repeat the run.
  LogicalResult write(StringRef folder) const;

  Example example;
  Mode mode;
  /// Graph passes to run first, separated by commas.
  std::string passes;
  /// Changes the graph that is compiled, to test the judge and the shrinker.
  std::function<void(func::FuncOp)> plantFault;
};

/// Removes all from a trial's graph that its `verdict` does not depend on.
void shrink(Trial &trial, Verdict verdict);

} // namespace mlir::vitattn::test

#endif // VITATTN_TEST_UNIT_RANDOMGRAPHS_TRIAL_H
