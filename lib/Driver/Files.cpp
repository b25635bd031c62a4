//===- Files.cpp - Reading sources and writing results --------------------===//

#include "vitattn/Driver/Files.h"

#include "vitattn/Driver/Progress.h"

#include "mlir/IR/BuiltinAttributes.h"
#include "llvm/ADT/ScopeExit.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/LineIterator.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Process.h"
#include "llvm/Support/Signals.h"
#include "llvm/Support/SourceMgr.h"

#include <csignal>

using namespace mlir;
using namespace mlir::vitattn;

Location vitattn::getFileLocation(MLIRContext *context, StringRef path) {
  return FileLineColLoc::get(context, path, /*line=*/0, /*column=*/0);
}

static bool isControl(char c) { return uint8_t(c) < ' ' || c == '\x7F'; }

/// Keeps names from a model on one line, and away from the terminal's controls.
static std::string escapeControls(StringRef text) {
  std::string escaped;
  for (char c : text)
    escaped += isControl(c) ? "\\x" + llvm::toHex(c) : std::string(1, c);
  return escaped;
}

std::string vitattn::describeLocation(Location loc) {
  if (auto node = loc->findInstanceOf<NameLoc>())
    return escapeControls(node.getName());
  auto place = loc->findInstanceOf<FileLineColLoc>();
  return place ? "line " + std::to_string(place.getLine()) : "unknown place";
}

static std::string getSourceLine(StringRef path, int64_t number) {
  constexpr size_t kMaxShownLength = 400;
  if (number == 0 || !llvm::sys::fs::is_regular_file(path))
    return "";
  auto file = llvm::MemoryBuffer::getFile(path);
  if (!file)
    return "";
  for (llvm::line_iterator line(**file); !line.is_at_end(); ++line)
    if (line.line_number() == number && line->size() <= kMaxShownLength &&
        llvm::none_of(*line, [](char c) { return c != '\t' && isControl(c); }))
      return line->str();
  return "";
}

void vitattn::printDiagnostic(Diagnostic &diagnostic) {
  Progress::erase();
  auto kind = llvm::SourceMgr::DK_Note;
  if (diagnostic.getSeverity() == DiagnosticSeverity::Error)
    kind = llvm::SourceMgr::DK_Error;
  else if (diagnostic.getSeverity() == DiagnosticSeverity::Warning)
    kind = llvm::SourceMgr::DK_Warning;
  else if (diagnostic.getSeverity() == DiagnosticSeverity::Remark)
    kind = llvm::SourceMgr::DK_Remark;

  auto place = diagnostic.getLocation()->findInstanceOf<FileLineColLoc>();
  std::string message = escapeControls(diagnostic.str());
  if (diagnostic.getLocation()->findInstanceOf<NameLoc>())
    message = describeLocation(diagnostic.getLocation()) + ": " + message;
  std::string path = place ? place.getFilename().str() : "";
  std::string line = place ? getSourceLine(path, place.getLine()) : "";
  if (!line.empty()) {
    llvm::SMDiagnostic(llvm::SourceMgr(), SMLoc(), path, int(place.getLine()),
                       int(place.getColumn()) - 1, kind, message, line, {})
        .print(nullptr, llvm::errs());
  } else {
    if (place && place.getLine() > 0)
      path +=
          (":" + Twine(place.getLine()) + ":" + Twine(place.getColumn())).str();
    llvm::SMDiagnostic(path, kind, message).print(nullptr, llvm::errs());
  }
  llvm::for_each(diagnostic.getNotes(), printDiagnostic);
}

std::unique_ptr<llvm::MemoryBuffer> vitattn::readFile(MLIRContext *context,
                                                      StringRef path) {
  // Bytecode asks for the alignment of the weights in it.
  constexpr llvm::Align kAlignment = llvm::Align::Constant<64>();
  auto file = llvm::MemoryBuffer::getFileOrSTDIN(
      path, /*IsText=*/false, /*RequiresNullTerminator=*/true, kAlignment);
  if (!file) {
    emitError(getFileLocation(context, path))
        << "cannot read the file: " << file.getError().message();
    return nullptr;
  }
  StringRef text = (*file)->getBuffer();
  if (text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF")) {
    emitError(getFileLocation(context, path),
              "the file is UTF-16 text; save it as UTF-8");
    return nullptr;
  }
  if (text.consume_front("\xEF\xBB\xBF"))
    return llvm::MemoryBuffer::getMemBufferCopy(text,
                                                (*file)->getBufferIdentifier());
  return std::move(*file);
}

OutputFiles::~OutputFiles() {
  for (const auto &[target, temporary] : pending) {
    std::ignore = llvm::sys::fs::remove(temporary);
    llvm::sys::DontRemoveFileOnSignal(temporary);
  }
}

LogicalResult OutputFiles::report(StringRef path, std::error_code error) {
  return emitError(getFileLocation(context, path))
         << "cannot write the file: " << error.message();
}

FailureOr<std::string>
OutputFiles::add(const Twine &path,
                 function_ref<void(llvm::raw_pwrite_stream &)> write) {
  namespace fs = llvm::sys::fs;
  std::string target = path.str();
  if (SmallString<128> linked;
      fs::is_symlink_file(target) && !fs::real_path(target, linked))
    target = linked.str();

  // Standard output, a device or a pipe has no old contents to keep.
  bool isStream =
      target == "-" || (fs::exists(target) && !fs::is_regular_file(target));
  if (!isStream && source != "-" && fs::equivalent(source, target))
    return emitError(getFileLocation(context, target),
                     "this output would replace the input; use another name");
  // LLVM's TempFile would take a `%` in the folder's name for a wildcard. The
  // leading "./" keeps other programs from taking the name for an option.
  std::string temporary =
      (llvm::sys::path::is_relative(target) ? "./" : "") + target;
  temporary.resize(temporary.rfind('/'));
  temporary += llvm::formatv("/vitattn-{0:x-}.tmp",
                             llvm::sys::Process::GetRandomNumber());
  std::error_code error;
  llvm::raw_fd_ostream os(isStream ? target : temporary, error,
                          isStream ? fs::CD_OpenExisting : fs::CD_CreateNew);
  if (error)
    return report(target, error);
  if (!isStream) {
    llvm::sys::RemoveFileOnSignal(temporary);
    pending.emplace_back(target, temporary);
  }

  write(os);
  // A network file system may report a full disk only on closing.
  isStream ? os.flush() : os.close();
  error = os.error();
  os.clear_error();
  if (error)
    return report(target, error);
  return isStream ? target : temporary;
}

LogicalResult OutputFiles::commit() {
  // An interrupt waits until all the files match again.
  sigset_t all, previous;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, &previous);
  llvm::scope_exit unblock(
      [&] { pthread_sigmask(SIG_SETMASK, &previous, nullptr); });
  for (const auto &[target, temporary] : llvm::reverse(pending))
    if (std::error_code error = llvm::sys::fs::rename(temporary, target))
      return report(target, error);
  return success();
}
