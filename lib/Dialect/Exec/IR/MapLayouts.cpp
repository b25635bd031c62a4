//===- MapLayouts.cpp - The loop order of elementwise work ----------------===//

#include "vitattn/Dialect/Exec/IR/MapLayouts.h"

#include "llvm/ADT/Sequence.h"

using namespace mlir;
using namespace mlir::vitattn;

void exec::regroupForMap(MutableArrayRef<Layout> layouts) {
  auto isRun = [](const Dimension &dimension) {
    return !dimension.getSteps().empty() && dimension.getRunLength(2) == 2;
  };
  auto findRun = [&](const Layout &layout) {
    return llvm::find_if(layout.getDimensions(), isRun) -
           layout.getDimensions().begin();
  };
  int64_t rank = layouts.back().getRank();
  auto order = llvm::to_vector(llvm::seq(rank));
  auto moveLast = [&](int64_t axis) {
    llvm::erase(order, axis);
    order.push_back(axis);
  };

  int64_t columns = findRun(layouts.back());
  bool transposes = false;
  if (columns < rank) {
    for (const Layout &input : layouts.drop_back()) {
      int64_t run = findRun(input);
      if (!transposes && run < rank && run != columns &&
          !input[columns].isUniform()) {
        moveLast(run);
        transposes = true;
      }
    }
    moveLast(columns);
  }
  for (Layout &layout : layouts)
    layout = layout.transpose(order);

  int64_t firstColumn = std::max<int64_t>(rank - 1, 0);
  while (!transposes && firstColumn > 0 &&
         llvm::none_of(layouts, [&](const Layout &layout) {
           return layout.join(firstColumn - 1, rank).isSplit();
         }))
    --firstColumn;
  int64_t firstRow = transposes ? rank - 2 : 0;
  for (Layout &layout : layouts)
    layout = layout.asMatrices(firstRow, firstColumn);
}
