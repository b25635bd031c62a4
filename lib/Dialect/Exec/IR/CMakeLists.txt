vitattn_add_library(VitAttnExecDialect Exec.cpp Layer.cpp LINK VitAttnDialect)
