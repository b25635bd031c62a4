//===- Statistics.cpp - Means and norms without cancellation --------------===//

#include "vitattn/Conversion/Emitter/Statistics.h"

using namespace mlir;
using namespace mlir::vitattn;
using namespace mlir::vitattn::emitter;

Vec emitter::chooseMean(Vec plain, Vec first, Vec meanFromFirst) {
  // Further from the mean, the first element would round the others coarsely.
  constexpr float kCloseness = 16;
  Vec distance = abs(meanFromFirst) * plain.builder->splat(kCloseness);
  return select(abs(plain) > distance, first + meanFromFirst, plain);
}

Normalizer::Normalizer(Vec centre, Vec mean, Vec meanSquare, float epsilon)
    : centre(centre) {
  Builder &b = *centre.builder;
  Vec variance = max(meanSquare - mean * mean, b.splat(0.0F));
  factor = b.splat(1.0F) / sqrt(variance + b.splat(epsilon));
  shift = -mean * factor;
}

int emitter::getWeightHeadroom(const Extent &keys) {
  constexpr int64_t kMostKeys = 1 << 20;
  return 1 + int(llvm::Log2_64_Ceil(keys.isConstant() ? keys.getFactor()
                                                      : kMostKeys));
}
