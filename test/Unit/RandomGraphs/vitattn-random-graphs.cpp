//===- vitattn-random-graphs.cpp - Tests the compiler on random graphs ----===//

#include "Trial.h"

#include "llvm/Support/CommandLine.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::vitattn;
using namespace mlir::vitattn::test;
namespace cl = llvm::cl;

static constexpr StringLiteral kVerdicts[] = {"right", "inconclusive", "wrong",
                                              "refused", "crashed"};

int main(int argc, char **argv) {
  cl::OptionCategory category("Options");
  cl::opt<uint32_t> first("first", cl::desc("The first seed"),
                          cl::cat(category));
  cl::opt<uint32_t> count("count", cl::desc("The number of seeds"), cl::init(1),
                          cl::cat(category));
  cl::opt<std::string> outputDir(
      "output-dir", cl::value_desc("DIR"), cl::cat(category),
      cl::desc("Shrink each failure, and write it to DIR/<seed>"));
  cl::opt<bool> verbose("verbose", cl::desc("Print a line for every seed"),
                        cl::cat(category));
  cl::HideUnrelatedOptions(category);
  cl::ParseCommandLineOptions(argc, argv,
                              "Compares compiled random graphs with float64\n");

  std::array<uint32_t, std::size(kVerdicts)> counts{};
  bool hasFailed = false;
  for (uint32_t seed : llvm::seq<uint32_t>(first, first + count)) {
    Trial trial = Trial::draw(seed);
    auto [verdict, judgement] = trial.run();
    ++counts[size_t(verdict)];
    bool fails = verdict >= Verdict::Wrong;
    hasFailed |= fails;
    const Mode &mode = trial.mode;
    if (fails || verbose)
      llvm::errs() << llvm::formatv(
          "seed {0}: {1} on {2} in {3}; error {4:e1} of its bound, bound "
          "{5:e1} of the values\n",
          seed, kVerdicts[size_t(verdict)],
          !mode.gpu.empty()           ? mode.gpu
          : !mode.scheduleFor.empty() ? mode.scheduleFor
                                      : mode.cpu,
          mode.precision, judgement.excess, judgement.looseness);
    if (fails && !outputDir.empty()) {
      shrink(trial, verdict);
      if (failed(trial.write(outputDir + "/" + std::to_string(seed))))
        return EXIT_FAILURE;
    }
  }
  llvm::ListSeparator comma;
  for (auto [number, name] : llvm::zip_equal(counts, kVerdicts))
    llvm::outs() << comma << number << ' ' << name;
  llvm::outs() << '\n';
  return hasFailed ? EXIT_FAILURE : EXIT_SUCCESS;
}
