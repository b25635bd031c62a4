//===- MicroKernel.cpp - The product of one tile --------------------------===//

#include "MicroKernel.h"

using namespace mlir;
using namespace mlir::vitattn;
using namespace mlir::vitattn::cpu;

std::unique_ptr<MicroKernel>
MicroKernel::choose(exec::FormatAttr format, const CPU &cpu, int64_t lanes) {
  // The fastest come first.
  for (MicroKernelFamily *create : {createFMAKernel, createX86DotKernel})
    if (std::unique_ptr<MicroKernel> kernel = create(format, cpu, lanes))
      return kernel;
  return createPortableKernel(format, cpu, lanes);
}
