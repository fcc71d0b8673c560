#pragma once

// Every standard ONNX op, as a type in opmap::ops.

#include "opmap/graph/builder.hpp"
#include "opmap/ops/generated/op_structs.hpp"

#ifndef OPMAP_COMPILED
#include "opmap/ops/infer/all.hpp"
#endif
