//===- ExecEnums.td - Enumerations of the dialect -------------------------===//

#ifndef VITATTN_DIALECT_EXEC_IR_EXECENUMS_TD
#define VITATTN_DIALECT_EXEC_IR_EXECENUMS_TD

include "mlir/IR/EnumAttr.td"

def Exec_Arrangement : I32Enum<"Arrangement", "how a format's entries lie", [
    I32EnumCase<"Strided", 0, "strided">,
    I32EnumCase<"Rows", 1, "rows">,
    I32EnumCase<"Panels", 2, "panels">,
    I32EnumCase<"Heads", 3, "heads">]> {
  let cppNamespace = "::mlir::vitattn::exec";
}

#endif // VITATTN_DIALECT_EXEC_IR_EXECENUMS_TD
