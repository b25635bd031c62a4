//===- ScalarFunction.cpp - Scalar regions in float64 ---------------------===//

#include "ScalarFunction.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "llvm/ADT/TypeSwitch.h"

#include <cmath>

using namespace mlir;
using namespace mlir::vitattn;
using namespace mlir::vitattn::reference;

namespace {
/// An op as a function of its up to three operands.
using Function = std::function<double(double, double, double)>;
} // namespace

static double toDouble(Attribute scalar) {
  if (auto real = dyn_cast<FloatAttr>(scalar))
    return real.getValueAsDouble();
  return double(cast<IntegerAttr>(scalar).getValue().getZExtValue());
}

double reference::roundToFloat(Type type, double value) {
  APFloat rounded(value);
  bool losesInfo = false;
  rounded.convert(cast<FloatType>(type).getFloatSemantics(),
                  APFloat::rmNearestTiesToEven, &losesInfo);
  return rounded.convertToDouble();
}

static Function getFunction(Operation *op) {
#define SCALAR_OP(Op, expression)                                              \
  Case([&](Op typed) -> Function {                                             \
    return [typed](double x, double y, double z) mutable -> double {           \
      (void)typed;                                                             \
      return expression;                                                       \
    };                                                                         \
  })
  return TypeSwitch<Operation *, Function>(op)
      .SCALAR_OP(arith::ConstantOp, toDouble(typed.getValue()))
      .SCALAR_OP(arith::AddFOp, x + y)
      .SCALAR_OP(arith::SubFOp, x - y)
      .SCALAR_OP(arith::MulFOp, x * y)
      .SCALAR_OP(arith::DivFOp, x / y)
      .SCALAR_OP(arith::NegFOp, -x)
      .SCALAR_OP(arith::MaximumFOp, x > y || std::isnan(x) ? x : y)
      .SCALAR_OP(arith::MinimumFOp, x < y || std::isnan(x) ? x : y)
      .SCALAR_OP(arith::CmpFOp,
                 arith::applyCmpPredicate(typed.getPredicate(), APFloat(x),
                                          APFloat(y)))
      .SCALAR_OP(arith::SelectOp, x != 0 ? y : z)
      .SCALAR_OP(arith::AndIOp, x != 0 && y != 0)
      .SCALAR_OP(arith::OrIOp, x != 0 || y != 0)
      .SCALAR_OP(arith::XOrIOp, x != y)
      .SCALAR_OP(arith::UIToFPOp, x)
      .SCALAR_OP(arith::SIToFPOp, typed.getIn().getType().isInteger(1) ? -x : x)
      .SCALAR_OP(arith::ExtFOp, x)
      .SCALAR_OP(arith::TruncFOp, roundToFloat(typed.getType(), x))
      .SCALAR_OP(math::LogOp, std::log(x))
      .SCALAR_OP(math::AbsFOp, std::abs(x))
      .SCALAR_OP(math::SqrtOp, std::sqrt(x))
      .SCALAR_OP(math::ExpOp, std::exp(x))
      .SCALAR_OP(math::TanhOp, std::tanh(x))
      .SCALAR_OP(math::ErfOp, std::erf(x))
      .DefaultUnreachable("the verifier admits no other op");
#undef SCALAR_OP
}

Tensor reference::applyRegion(Region &region,
                              ArrayRef<const Tensor *> arguments,
                              ArrayRef<int64_t> shape) {
  if (region.empty())
    return arguments.front()->broadcast(shape);

  // Each value has a register, in order of definition.
  struct Instruction {
    Function function;
    std::array<size_t, 3> operands{};
  };
  DenseMap<Value, size_t> registerOf;
  for (BlockArgument argument : region.getArguments())
    registerOf.try_emplace(argument, registerOf.size());
  SmallVector<Instruction> program;
  for (Operation &op : region.front().without_terminator()) {
    Instruction &instruction =
        program.emplace_back(Instruction{getFunction(&op)});
    for (auto [slot, operand] :
         llvm::zip(instruction.operands, op.getOperands()))
      slot = registerOf.at(operand);
    registerOf.try_emplace(op.getResult(0), registerOf.size());
  }
  size_t yielded = registerOf.at(region.front().getTerminator()->getOperand(0));

  auto inputs = llvm::map_to_vector(arguments, [&](const Tensor *tensor) {
    return tensor->broadcast(shape);
  });
  Tensor result(shape);
  SmallVector<double> registers;
  for (auto [index, value] : llvm::enumerate(result.values)) {
    registers.clear();
    for (const Tensor &input : inputs)
      registers.push_back(input.values[index]);
    for (const auto &[function, operands] : program)
      registers.push_back(function(registers[operands[0]],
                                   registers[operands[1]],
                                   registers[operands[2]]));
    value = registers[yielded];
  }
  return result;
}
