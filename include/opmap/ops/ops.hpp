#pragma once

// Every standard ONNX op, as a type in opmap::ops.

#include "opmap/graph/builder.hpp"
#include "opmap/ops/generated.hpp"

#ifndef OPMAP_COMPILED
#include "opmap/detail/ops/infer/all.hpp"
#endif
