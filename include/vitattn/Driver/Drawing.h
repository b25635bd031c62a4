//===- Drawing.h - A graph as a picture -------------------------*- C++ -*-===//

#ifndef VITATTN_DRIVER_DRAWING_H
#define VITATTN_DRIVER_DRAWING_H

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace mlir::vitattn {

/// Writes a verified graph in Graphviz's language, without its weights.
void drawGraph(raw_ostream &os, func::FuncOp function);

} // namespace mlir::vitattn

#endif // VITATTN_DRIVER_DRAWING_H
