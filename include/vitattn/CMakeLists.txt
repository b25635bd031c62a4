# vitattn_tablegen(source.td output1 "flags1" output2 "flags2" ...)
macro(vitattn_tablegen source)
  set(LLVM_TARGET_DEFINITIONS ${source})
  cmake_path(GET LLVM_TARGET_DEFINITIONS PARENT_PATH folder)
  file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/${folder})
  set(pairs ${ARGN})
  while(pairs)
    list(POP_FRONT pairs output flags)
    separate_arguments(flags)
    mlir_tablegen(${folder}/${output} ${flags})
  endwhile()
endmacro()

foreach(dialect VitAttn Exec)
  string(TOLOWER ${dialect} name)
  vitattn_tablegen(Dialect/${dialect}/IR/${dialect}Ops.td
    ${dialect}Dialect.h.inc "-gen-dialect-decls -dialect=${name}"
    ${dialect}Dialect.cpp.inc "-gen-dialect-defs -dialect=${name}"
    ${dialect}Attrs.h.inc "-gen-attrdef-decls -attrdefs-dialect=${name}"
    ${dialect}Attrs.cpp.inc "-gen-attrdef-defs -attrdefs-dialect=${name}"
    ${dialect}Ops.h.inc -gen-op-decls
    ${dialect}Ops.cpp.inc -gen-op-defs
    ${dialect}.md "-gen-dialect-doc -dialect=${name}")
  vitattn_tablegen(Dialect/${dialect}/IR/${dialect}Interfaces.td
    ${dialect}Interfaces.h.inc -gen-op-interface-decls
    ${dialect}Interfaces.cpp.inc -gen-op-interface-defs)
  vitattn_tablegen(Dialect/${dialect}/Transforms/Passes.td
    Passes.h.inc "-gen-pass-decls -name=${dialect}"
    Passes.md -gen-pass-doc)
endforeach()

vitattn_tablegen(Dialect/VitAttn/IR/VitAttnBase.td
  VitAttnEnums.h.inc -gen-enum-decls
  VitAttnEnums.cpp.inc -gen-enum-defs)
vitattn_tablegen(Dialect/VitAttn/IR/VitAttnInterfaces.td
  VitAttnAttrInterfaces.h.inc -gen-attr-interface-decls
  VitAttnAttrInterfaces.cpp.inc -gen-attr-interface-defs)
vitattn_tablegen(Dialect/Exec/IR/ExecEnums.td
  ExecEnums.h.inc -gen-enum-decls
  ExecEnums.cpp.inc -gen-enum-defs)
vitattn_tablegen(Dialect/Exec/IR/ExecOps.td
  ExecTypes.h.inc "-gen-typedef-decls -typedefs-dialect=exec"
  ExecTypes.cpp.inc "-gen-typedef-defs -typedefs-dialect=exec")
vitattn_tablegen(Conversion/Passes.td
  Passes.h.inc "-gen-pass-decls -name=VitAttnConversion"
  Passes.md -gen-pass-doc)

add_public_tablegen_target(VitAttnIncGen)
