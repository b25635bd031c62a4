# Only the schema is used: the library's checker and shape inference are too old
# for current files.
find_package(Protobuf REQUIRED)
find_package(ONNX REQUIRED)

vitattn_add_library(VitAttnImport
  AttentionOps.cpp
  CastOps.cpp
  ConstantMath.cpp
  ConstantOps.cpp
  ControlOps.cpp
  ElementwiseOps.cpp
  FoldingBuilder.cpp
  Importer.cpp
  ModelFile.cpp
  Node.cpp
  ONNX.cpp
  ProductOps.cpp
  Progression.cpp
  ReductionOps.cpp
  ResizeOp.cpp
  Scalar.cpp
  SelectionOps.cpp
  ShapeOps.cpp
  Tensors.cpp
  WindowOps.cpp
  LINK VitAttnReference VitAttnTransforms
)
target_link_libraries(VitAttnImport PRIVATE onnx_proto)
