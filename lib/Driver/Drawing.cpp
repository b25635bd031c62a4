//===- Drawing.cpp - A graph as a picture ---------------------------------===//
//
// MLIR's own --view-op-graph draws every constant and scalar op, which buries a
// model's structure. Labels here hold only identifiers and numbers, so nothing
// needs escaping.
//
//===----------------------------------------------------------------------===//

#include "vitattn/Driver/Drawing.h"

#include "vitattn/Dialect/VitAttn/IR/VitAttn.h"

#include "llvm/ADT/SetVector.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace mlir::vitattn;

static constexpr StringLiteral kStart = R"(digraph model {
  nodesep=0.2 ranksep=0.25
  node [fontname=Helvetica fontsize=11 shape=box style="filled,rounded" height=0.3 color=gray40]
  edge [arrowsize=0.6 color=gray40]
)";

static StringRef getColor(Operation *op) {
  if (isa<AttentionOp>(op))
    return "orange";
  if (isa<LinearOp, MatmulOp>(op))
    return "lightskyblue";
  return isa<ViewOpInterface>(op) ? "gray93" : "lightgoldenrod1";
}

/// Returns the op's name, and under it the kinds of scalar work that it holds.
static std::string getTitle(Operation *op) {
  SetVector<StringRef> scalars;
  for (Region &region : op->getRegions())
    for (Operation &inner : region.getOps())
      if (inner.getNumOperands() > 0 && !isa<YieldOp>(inner))
        scalars.insert(inner.getName().stripDialect());
  std::string title = op->getName().stripDialect().str();
  return scalars.empty() ? title : title + "\\n" + llvm::join(scalars, ", ");
}

void vitattn::drawGraph(raw_ostream &os, func::FuncOp function) {
  DenseMap<Value, int> sources;
  int count = 0;
  auto addNode = [&](const Twine &title, StringRef color, ValueRange operands,
                     ValueRange results) {
    os << "  " << count << " [fillcolor=" << color << " label=\"" << title;
    SmallVector<std::string> shapes;
    for (Value result : results)
      shapes.push_back(toString(getShape(result)));
    for (const std::string &shape :
         llvm::make_range(shapes.begin(), llvm::unique(shapes)))
      os << "\\n" << shape;
    os << "\"]\n";
    for (Value operand : operands)
      if (auto source = sources.find(operand); source != sources.end())
        os << "  " << source->second << " -> " << count << '\n';
    for (Value result : results)
      sources[result] = count;
    ++count;
  };

  os << kStart;
  for (BlockArgument input : function.getArguments())
    addNode("input " + Twine(input.getArgNumber()), "white", {}, input);
  for (Operation &op : function.front().without_terminator())
    if (!isWeight(op.getResult(0)))
      addNode(getTitle(&op), getColor(&op), op.getOperands(), op.getResults());
  for (OpOperand &output : function.front().getTerminator()->getOpOperands())
    addNode("output " + Twine(output.getOperandNumber()), "white", output.get(),
            {});
  os << "}\n";
}
