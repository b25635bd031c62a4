vitattn_add_library(VitAttnReference
  Interpreter.cpp
  ScalarFunction.cpp
  Tensor.cpp
  LINK VitAttnDialect
)
