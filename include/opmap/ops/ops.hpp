#pragma once

// Every standard ONNX op, as a type in opmap::ops.

#include "opmap/detail/ops/op_structs.hpp"
#include "opmap/graph/builder.hpp"

#ifndef OPMAP_COMPILED
#include "opmap/detail/ops/infer/all.hpp"
#endif
