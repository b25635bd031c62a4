vitattn_add_library(VitAttnEmitter
  Builder.cpp
  HostEmitter.cpp
  LoopsToLLVM.cpp
  ScalarFunction.cpp
  LINK VitAttnExecDialect
)
