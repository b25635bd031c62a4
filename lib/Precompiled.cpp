//===- Precompiled.cpp - Anchor for the precompiled header ----------------===//

#include "Precompiled.h"
