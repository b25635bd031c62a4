//===- Tool.cpp - How every tool starts -----------------------------------===//

#include "vitattn/Driver/Tool.h"

#include "vitattn/Driver/Progress.h"

#include "llvm/Config/llvm-config.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/Signals.h"
#include "llvm/Support/WithColor.h"

#include <csignal>
#include <pthread.h>

using namespace mlir;
using namespace mlir::vitattn;
namespace cl = llvm::cl;

/// Allocates nothing.
[[noreturn]] static void exitWithError(const char *message) {
  Progress::erase();
  llvm::errs() << "error: " << message << '\n';
  llvm::sys::RunInterruptHandlers(); // Removes half-written outputs.
  std::_Exit(EXIT_FAILURE);
}

static thread_local const char *crashMessage;

CrashBlame::CrashBlame(std::string message) : message(std::move(message)) {
  crashMessage = this->message.c_str();
}

CrashBlame::~CrashBlame() { crashMessage = nullptr; }

/// The limits on nesting keep text from overflowing the stack, but MLIR reads
/// bytecode and affine maps by recursion before they can be measured.
static void handleCrashes() {
  static struct sigaction crash;
  static void *stackEnd;
  pthread_attr_t thread;
  size_t size = 0;
  if (pthread_getattr_np(pthread_self(), &thread) != 0)
    return;
  pthread_attr_getstack(&thread, &stackEnd, &size);
  pthread_attr_destroy(&thread);

  struct sigaction action = {};
  action.sa_flags = SA_SIGINFO | SA_ONSTACK; // LLVM has set up a second stack.
  action.sa_sigaction = [](int, siginfo_t *fault, void *) {
    constexpr intptr_t kLargestFrame = 1 << 16;
    if (std::abs(intptr_t(fault->si_addr) - intptr_t(stackEnd)) < kLargestFrame)
      exitWithError("out of stack; the input nests too deeply, so flatten it");
    if (crashMessage)
      exitWithError(crashMessage);
    sigaction(SIGSEGV, &crash, nullptr);
    std::raise(SIGSEGV);
  };
  sigaction(SIGSEGV, &action, &crash);
}

void vitattn::initializeTool() {
  llvm::install_bad_alloc_error_handler([](void *, const char *, bool) {
    exitWithError("out of memory; the model or its inputs are too large for "
                  "this machine");
  });
  // Such as a full disk behind standard output.
  llvm::install_fatal_error_handler(
      [](void *, const char *reason, bool) { exitWithError(reason); });
  handleCrashes();
  // Past `ulimit -f`, a write then fails as it does on a full disk.
  std::signal(SIGXFSZ, SIG_IGN);
  cl::SetVersionPrinter([](raw_ostream &os) {
    os << "vitattn " VITATTN_VERSION " (LLVM " LLVM_VERSION_STRING ")\n";
  });
}

void vitattn::hideFlagsExcept(ArrayRef<StringRef> shown) {
  for (cl::Option *option : llvm::make_second_range(cl::getRegisteredOptions()))
    if (option->hasArgStr() && !llvm::is_contained(shown, option->ArgStr) &&
        !llvm::is_contained({"help", "version"}, option->ArgStr))
      option->setHiddenFlag(cl::Hidden);
}

void vitattn::parseFlags(int argc, char **argv, StringRef overview,
                         function_ref<std::string()> findConflict) {
  std::string details;
  llvm::raw_string_ostream os(details);
  std::string problem;
  if (!cl::ParseCommandLineOptions(argc, argv, overview, &os))
    problem = "the command line is not valid";
  else if (findConflict)
    problem = findConflict();
  if (problem.empty())
    return;
  llvm::errs() << details;
  llvm::WithColor::error() << problem << "; see " << argv[0] << " --help\n";
  std::exit(EXIT_FAILURE);
}
