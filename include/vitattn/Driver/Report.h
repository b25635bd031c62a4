//===- Report.h - What a compiled model is made of --------------*- C++ -*-===//

#ifndef VITATTN_DRIVER_REPORT_H
#define VITATTN_DRIVER_REPORT_H

#include "vitattn/Driver/Compiler.h"

namespace mlir::vitattn {

/// Print the inputs, outputs, attentions, operations and memory.
void printReport(raw_ostream &os, const CompiledModel &model);
void printReportAsJSON(raw_ostream &os, const CompiledModel &model);

} // namespace mlir::vitattn

#endif // VITATTN_DRIVER_REPORT_H
