vitattn_add_library(VitAttnTransforms
  AssignLayouts.cpp
  ComposeViews.cpp
  Decompose.cpp
  FoldScales.cpp
  FuseAttention.cpp
  FuseElementwise.cpp
  FuseEpilogues.cpp
  Graph.cpp
  MergeQKV.cpp
  NameSizes.cpp
  PackWeights.cpp
  Rewriting.cpp
  LINK VitAttnCPU VitAttnDialect
)
