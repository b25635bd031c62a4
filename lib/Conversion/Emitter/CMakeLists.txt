vitattn_add_library(VitAttnEmitter
  Builder.cpp
  ElementaryFunctions.cpp
  HostEmitter.cpp
  LoopsToLLVM.cpp
  ScalarFunction.cpp
  Statistics.cpp
  LINK VitAttnExecDialect
)
