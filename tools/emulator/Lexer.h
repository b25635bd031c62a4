//===- Lexer.h - The tokens of PTX ------------------------------*- C++ -*-===//

#ifndef VITATTN_TOOLS_EMULATOR_LEXER_H
#define VITATTN_TOOLS_EMULATOR_LEXER_H

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringRef.h"

namespace mlir::vitattn::emulator {

/// A token is a word, which may have dots and `::` in it, a string, or one
/// other character. It is empty at the end of the text.
class Lexer {
public:
  explicit Lexer(llvm::StringRef text) : rest(text) { next(); }

  llvm::StringRef peek() const { return token; }
  unsigned getLine() const { return line; }

  llvm::StringRef next() {
    llvm::StringRef previous = token;
    skipBlanks();
    size_t size = 0;
    while (size < rest.size()) {
      if (rest.substr(size).starts_with("::"))
        size += 2;
      else if (isWordCharacter(rest[size]))
        ++size;
      else
        break;
    }
    if (size == 0)
      size = rest.starts_with("\"") ? rest.find('"', 1) + 1 : 1;
    token = rest.substr(0, size);
    rest = rest.substr(size);
    return previous;
  }

  bool consume(llvm::StringRef expected) {
    if (token != expected)
      return false;
    next();
    return true;
  }

  void skipLine() {
    for (unsigned start = line; !token.empty() && line == start;)
      next();
  }

  void skipPast(llvm::StringRef last) {
    while (!token.empty() && next() != last)
      ;
  }

private:
  static bool isWordCharacter(char character) {
    return llvm::isAlnum(character) ||
           llvm::StringRef("_$%.").contains(character);
  }

  void skipBlanks() {
    for (;;) {
      llvm::StringRef after = rest.ltrim();
      if (after.starts_with("//"))
        after = after.substr(after.find('\n'));
      else if (after.starts_with("/*"))
        after = after.split("*/").second;
      if (after.size() == rest.size())
        return;
      line += rest.drop_back(after.size()).count('\n');
      rest = after;
    }
  }

  llvm::StringRef rest, token;
  unsigned line = 1;
};

} // namespace mlir::vitattn::emulator

#endif // VITATTN_TOOLS_EMULATOR_LEXER_H
