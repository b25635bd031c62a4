//===- Trial.cpp - One random graph, compiled one way ---------------------===//

#include "Trial.h"

#include "Generator.h"

#include "vitattn/Driver/Npy.h"

#include "mlir/IR/TypeUtilities.h"
#include "llvm/Support/FormatVariadic.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

using namespace mlir;
using namespace mlir::vitattn;
using namespace mlir::vitattn::test;

static constexpr unsigned kHangSeconds = 300;

static Mode drawMode(Random &random) {
  Mode mode("native", "", /*optimize=*/!random.oneIn(5));
  mode.threads = random.pick({2, 3, 4, 7});
  if (random.oneIn(4)) {
    mode.gpu = random.pick({"sm_80", "sm_90a"});
    mode.precision = random.pick({"f32", "f32", "bf16", "f16"});
    // Left alone, small problems get small tiles.
    if (random.oneIn(4)) {
      mode.matmulTile = {128, random.pick({48, 128}), random.between(3, 4)};
      mode.attentionTile = {random.pick({64, 128}), random.pick({32, 128}), 2};
    }
    return mode;
  }
  if (random.oneIn(3))
    mode.precision =
        random.pick({"i16", "i16", "i8", "i8", "i7", "bf16", "f16"});
  if (mode.precision == "bf16")
    mode.scheduleFor = "znver4";
  else if (random.oneIn(3))
    mode.scheduleFor = random.pick({"x86-64-v4", "znver4"});
  else if (random.oneIn(4))
    mode.cpu = random.pick({"x86-64", "x86-64-v2"});
  return mode;
}

/// Returns some of the graph passes, in any order.
static std::string drawPasses(Random &random) {
  std::string passes = "vitattn-name-sizes,vitattn-widen-floats";
  SmallVector<StringRef> names{
      "compose-views",  "fold-scales",    "fuse-layer-norm", "fuse-elementwise",
      "fuse-attention", "narrow-weights", "fuse-epilogues",  "drop-masks",
      "fold-kv-biases", "narrow-rows",    "merge-qkv",       "assign-layouts",
      "pack-weights",   "decompose",      "fold-gains"};
  bool isShuffled = random.oneIn(3);
  for (auto [index, shuffled] :
       llvm::enumerate(random.permutation(llvm::size(names)))) {
    if (!random.oneIn(4))
      passes += (",vitattn-" + names[isShuffled ? shuffled : index]).str();
    if (random.oneIn(16))
      passes += ",canonicalize";
  }
  return passes;
}

Trial Trial::draw(uint32_t seed) {
  Random random(seed);
  Mode mode = drawMode(random);
  std::string passes = random.oneIn(5) ? drawPasses(random) : "";
  bool isQuantized = mode.gpu.empty() && mode.precision != "f32";
  Generator generator(random, /*isWide=*/isQuantized || random.oneIn(6),
                      /*allowsF16=*/mode.cpu == "native");
  return {generator.generate(), mode, passes, {}};
}

static Outcome runHere(const Trial &trial) {
  Example compiled = trial.example.clone();
  if (trial.plantFault)
    trial.plantFault(compiled.getFunction());
  if (!trial.passes.empty())
    compiled.module = compiled.transform("func.func(" + trial.passes + ")");
  Judgement judgement =
      judge(trial.example, trial.mode.precision, compiled.run(trial.mode));
  if (judgement.excess > 1 || testing::Test::HasFailure())
    return {Verdict::Wrong, judgement};
  return {judgement.looseness < 0.5 ? Verdict::Right : Verdict::Inconclusive,
          judgement};
}

Outcome Trial::run(bool isQuiet) const {
  int channel[2];
  std::fflush(nullptr);
  pid_t child = pipe(channel) == 0 ? fork() : -1;
  if (child < 0)
    llvm::reportFatalUsageError("cannot start a process");
  if (child == 0) {
    if (isQuiet)
      for (int stream : {STDOUT_FILENO, STDERR_FILENO})
        dup2(open("/dev/null", O_WRONLY), stream);
    alarm(kHangSeconds);
    Outcome outcome = runHere(*this);
    std::fflush(nullptr);
    _exit(::write(channel[1], &outcome, sizeof(outcome)) < 0);
  }
  close(channel[1]);
  Outcome outcome;
  int status = 0;
  waitpid(child, &status, 0);
  if (read(channel[0], &outcome, sizeof(outcome)) <= 0 && WIFEXITED(status))
    outcome.verdict = Verdict::Refused;
  close(channel[0]);
  return outcome;
}

static void printCommands(const Trial &trial, raw_ostream &os) {
  const Mode &mode = trial.mode;
  if (!trial.passes.empty())
    os << "// vitattn-opt graph.mlir -o passed.mlir --pass-pipeline="
       << "'builtin.module(func.func(" << trial.passes << "))'\n";
  os << "// vitattn-run " << (trial.passes.empty() ? "graph" : "passed")
     << ".mlir --check --precision=" << mode.precision;
  if (mode.gpu.empty())
    os << " --cpu=" << mode.cpu << " --threads=" << mode.threads;
  else
    os << " --target=cuda --emulate --gpu=" << mode.gpu;
  if (!mode.matmulTile.empty())
    os << llvm::formatv(" --matmul-tile={0:$[,]} --attention-tile={1:$[,]}",
                        llvm::iterator_range(mode.matmulTile),
                        llvm::iterator_range(mode.attentionTile));
  if (!mode.scheduleFor.empty())
    os << " --schedule-for=" << mode.scheduleFor;
  if (!mode.optimize)
    os << " --no-optimize";
  for (StringRef name : getSignature(*trial.example.module).sizes)
    os << " --dim=" << name << "=" << trial.example.sizes.at(name);
  for (size_t index : llvm::seq(trial.example.inputs.size()))
    os << " --input=" << index << ".npy";
  os << '\n';
}

LogicalResult Trial::write(StringRef folder) const {
  func::FuncOp function = example.getFunction();
  OutputFiles files(function.getContext());
  // Any error shows when the files are written.
  std::ignore = llvm::sys::fs::create_directories(folder);
  for (auto [index, input, type] :
       llvm::enumerate(example.inputs, function.getArgumentTypes()))
    if (failed(files.add(folder + "/" + Twine(index) + ".npy",
                         [&](raw_ostream &os) {
                           writeNpy(os, input, getElementTypeOrSelf(type));
                         })))
      return failure();
  auto writeGraph = [&](raw_ostream &os) {
    printCommands(*this, os);
    example.module.get().print(os);
  };
  return failure(failed(files.add(folder + "/graph.mlir", writeGraph)) ||
                 failed(files.commit()));
}
