#pragma once

// Every standard ONNX op, as a type in opmap::ops.

#include "opmap/graph/builder.hpp"
#include "opmap/ops/detail/op_structs.hpp"

#ifndef OPMAP_COMPILED
#include "opmap/ops/detail/infer/all.hpp"
#endif
