//===- ProductOps.cpp - Matrix products -----------------------------------===//

#include "Node.h"
#include "Scalar.h"

#include "llvm/ADT/StringExtras.h"

#include <set>

using namespace mlir;
using namespace mlir::vitattn;
using namespace mlir::vitattn::importer;

/// A product by one constant matrix is a linear. Any other may be attention.
static Value createProduct(FoldingBuilder &b, Value lhs, Value rhs) {
  if (!lhs || !rhs)
    return nullptr;
  size_t rank = getShape(rhs).size();
  if (rank == 2 &&
      (b.isConstant(rhs) || isWeight(rhs) || getShape(lhs).size() == 1))
    return b.linear(lhs, rhs);

  // Channel-first attention multiplies V^T by P^T. Fusion looks for P V.
  auto swap = llvm::to_vector(llvm::seq(int64_t(rank)));
  auto transpose = rhs.getDefiningOp<TransposeOp>();
  if (rank >= 2 && getShape(lhs).size() == rank && transpose &&
      transpose.getInput().getDefiningOp<SoftmaxOp>()) {
    std::swap(swap[rank - 2], swap[rank - 1]);
    if (llvm::equal(transpose.getPerm(), swap))
      return b.transpose(
          b.matmul(transpose.getInput(), lhs, /*transposeRhs=*/true), swap);
  }
  return b.matmul(lhs, rhs);
}

static Value dropAxis(FoldingBuilder &b, Value tensor, int64_t fromEnd) {
  if (!tensor)
    return nullptr;
  Shape shape = getShape(tensor);
  shape.erase(shape.end() - fromEnd);
  return b.reshape(tensor, shape);
}

static void importMatMul(Node &n) {
  // A vector is a row on the left and a column on the right.
  bool isRow = n.getRank(0) == 1, isColumn = n.getRank(1) == 1;
  Value lhs = n.getFactor(0), rhs = n.getFactor(1);
  Value product =
      createProduct(n.b, isRow ? n.b.reshape(lhs, {1, n.getShape(0)[0]}) : lhs,
                    isColumn ? n.b.reshape(rhs, {n.getShape(1)[0], 1}) : rhs);
  if (isRow)
    product = dropAxis(n.b, product, 2);
  n.give(isColumn ? dropAxis(n.b, product, 1) : product);
}

static void importGemm(Node &n) {
  auto getFactor = [&](size_t index, StringRef flag) {
    auto order = llvm::to_vector(llvm::seq(n.getRank(index)));
    if (!n.getInt(flag, 0) || order.size() < 2)
      return n.getNumbers(index);
    std::swap(order.end()[-2], order.back());
    return n.b.transpose(n.getNumbers(index), order);
  };
  auto times = [&](Value tensor, StringRef name) {
    float factor = n.getFloat(name, 1);
    if (factor != std::trunc(factor))
      n.requireFloats("a fraction");
    return factor == 1 ? tensor : n.b.scale(tensor, factor);
  };
  Value lhs = getFactor(0, "transA"), rhs = getFactor(1, "transB");
  Value product = times(createProduct(n.b, lhs, rhs), "alpha");
  bool hasBias = n.has(2) && n.getFloat("beta", 1) != 0;
  n.give(hasBias ? add(n.b, product, times(n.getNumbers(2), "beta")) : product);
}

namespace {
/// A tensor with a letter for each axis.
struct Term {
  Value tensor;
  std::string letters;

  bool has(char letter) const { return StringRef(letters).contains(letter); }
  Extent getSize(char letter) const {
    return has(letter) ? getShape(tensor)[letters.find(letter)] : 1;
  }
  Extent getCount(StringRef group) const {
    return getElementCount(llvm::map_to_vector(
        group, [&](char letter) { return getSize(letter); }));
  }
  /// Returns the tensor with its axes in `order`, a permutation of `letters`.
  Value arrange(GraphBuilder &b, StringRef order) const {
    return b.transpose(tensor, llvm::map_to_vector(order, [&](char letter) {
                         return int64_t(letters.find(letter));
                       }));
  }
  /// Sums over every axis whose letter is not in `needed`.
  void sumOthers(GraphBuilder &b, StringRef needed) {
    for (size_t axis = letters.size(); tensor && axis-- > 0;) {
      if (needed.contains(letters[axis]))
        continue;
      Shape shape = getShape(tensor);
      shape.erase(&shape[axis]);
      tensor =
          b.reshape(b.reduce(tensor, int64_t(axis), Reduction::Sum), shape);
      letters.erase(axis, 1);
    }
  }
};
} // namespace

/// Multiplies two terms, and sums over the shared letters not in `needed`.
static Term contract(FoldingBuilder &b, Term lhs, Term rhs,
                     const std::string &needed) {
  lhs.sumOthers(b, needed + rhs.letters);
  rhs.sumOthers(b, needed + lhs.letters);
  if (!lhs.tensor || !rhs.tensor)
    return {};
  std::string batch, rows, depth, columns;
  for (char letter : lhs.letters)
    (!rhs.has(letter)                     ? rows
     : StringRef(needed).contains(letter) ? batch
                                          : depth) += letter;
  for (char letter : rhs.letters)
    if (!lhs.has(letter))
      columns += letter;

  auto toMatrices = [&](const Term &term, const std::string &first,
                        const std::string &second) {
    Shape shape;
    for (char letter : batch)
      shape.push_back(term.getSize(letter));
    shape.append({term.getCount(first), term.getCount(second)});
    return b.reshape(term.arrange(b, batch + first + second), shape);
  };
  Value left = toMatrices(lhs, rows, depth),
        right = toMatrices(rhs, depth, columns);
  Value product = createProduct(b, left, right);
  if (!product)
    return {};
  Shape shape = getShape(product);
  shape.truncate(batch.size());
  for (char letter : rows + columns)
    shape.push_back((lhs.has(letter) ? lhs : rhs).getSize(letter));
  return {b.reshape(product, shape), batch + rows + columns};
}

static void importEinsum(Node &n) {
  // An ellipsis becomes the last few of these, so that its axes align right.
  constexpr StringLiteral kEllipsis = "0123456789:;";
  std::string equation = n.getString("equation", "").str();
  llvm::erase_if(equation, llvm::isSpace);
  auto [inputs, output] = StringRef(equation).split("->");
  constexpr size_t kMaxInputs = 32;
  if (n.size() > kMaxInputs || inputs.count(',') + 1 != n.size())
    return n.fail("expected a term for each of at most " + Twine(kMaxInputs) +
                  " inputs");
  auto expand = [&](StringRef letters, int64_t count) {
    auto [before, after] = letters.split("...");
    return letters.contains("...")
               ? (before + kEllipsis.take_back(count) + after).str()
               : letters.str();
  };
  auto hasRepeats = [](const std::string &letters) {
    return std::set(letters.begin(), letters.end()).size() != letters.size();
  };

  SmallVector<Term> terms;
  std::string all;
  int64_t ellipsisRank = 0;
  for (StringRef letters : llvm::split(inputs, ',')) {
    size_t index = terms.size();
    int64_t extra =
        std::max<int64_t>(n.getRank(index) + 3 - llvm::size(letters), 0);
    ellipsisRank = std::max(ellipsisRank, letters.contains("...") ? extra : 0);
    Term &term =
        terms.emplace_back(Term{n.getFactor(index), expand(letters, extra)});
    if (llvm::size(term.letters) != n.getRank(index) ||
        hasRepeats(term.letters) ||
        letters.find_first_of(kEllipsis) != StringRef::npos)
      n.fail("the equation '" + equation +
             "' must name each axis of an input once");
    all += term.letters;
  }
  std::string result = expand(output, ellipsisRank);
  if (!StringRef(equation).contains("->")) {
    result = kEllipsis.take_back(ellipsisRank);
    for (char letter : std::set(all.begin(), all.end()))
      if (llvm::isAlpha(letter) && llvm::count(all, letter) == 1)
        result += letter;
  }
  if (hasRepeats(result) || result.find_first_not_of(all) != std::string::npos)
    n.fail("the equation '" + equation +
           "' has an unknown or repeated output axis");
  if (n.hasFailed())
    return;

  Term product = terms.front();
  for (size_t next = 1; next < terms.size(); ++next) {
    std::string needed = result;
    for (const Term &later : llvm::drop_begin(terms, next + 1))
      needed += later.letters;
    product = contract(n.b, product, terms[next], needed);
  }
  product.sumOthers(n.b, result);
  n.give(product.arrange(n.b, result));
}

void importer::addProductOps(Handlers &ops) {
  ops["MatMul"] = importMatMul;
  ops["Gemm"] = importGemm;
  ops["Einsum"] = importEinsum;
}
